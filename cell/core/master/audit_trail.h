/* cell/core/master/audit_trail.h: what the master logs and counts as entries apply. */
#pragma once

#include "cell/core/machine/observer.h"
#include "cell/core/master/context.h"

void audit_trail_on_change(const struct master_context *context,
                           const struct applied_change *change);
void audit_trail_on_expiry(const struct master_context *context, const struct session *session,
                           bool attached);
