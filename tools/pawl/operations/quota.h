/* tools/pawl/operations/quota.h: showing a principal's use beside its limits. */
#pragma once

#include "tools/pawl/frame/output.h"

#include <pawl.h>

/* A row for each limit. */
void quota_add_rows(struct table *table, const struct pawl_account *account);
