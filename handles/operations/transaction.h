/* handles/operations/transaction.h: conditions, and then one of two lists of operations, at one
 * revision. */
#pragma once

#include "handles/state.h"

/* The caller commits or rolls back. */
enum pawl_status transaction_apply(struct change *change, const struct request *request,
                                   struct result *result);
