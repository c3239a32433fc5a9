/* client/library/restricted.h: what the recipes need of a transaction beyond pawl.h. */
#pragma once

#include <pawl.h>

/* The same transaction with PAWL_DO_RESTRICT first among its `then` operations. It borrows from
 * `transaction`, so free it first. */
struct pawl_transaction *shell_transaction_restricted(const struct pawl_transaction *transaction,
                                                      const char *source);
