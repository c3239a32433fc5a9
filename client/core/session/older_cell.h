/* client/core/session/older_cell.h: how a master of the first release refuses what is new. It takes
 * new fields, flags and numbers for the client's mistakes. But the client has validated its
 * request, so those refusals can only mean that the cell needs an upgrade. */
#pragma once

#include "client/core/base/call.h"

/* PAWL_UNSUPPORTED, with what to do about it. */
struct failure older_cell_failure(void);
/* That, if `failure` is one of those refusals; otherwise `failure` itself. */
struct failure older_cell_explain(struct failure failure);
/* Whether a change that was refused in this way may have left its number unused. */
bool older_cell_could_not_read(const struct client_outcome *outcome);
