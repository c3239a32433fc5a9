/* handles/operations/limits.h: refuses what would pass a principal's quota, its share of the memory
 * budget, or the budget. A change makes its edits first and is checked afterwards, so nothing has
 * to predict what it will use.
 *
 * Past the share or the budget, a reserve still admits sessions, handles and locks in small
 * numbers, since a client needs those even to delete. */
#pragma once

#include "handles/operations/change.h"

/* `more` is what the change has yet to add, in steps that the editor could not undo. */
enum pawl_status limits_check(const struct change *change, struct usage more);
/* For a change of ACLs. An administrator's always passes, as it may be shutting out the principal
 * that filled the cell. */
enum pawl_status limits_check_acls(const struct change *change);
/* For a change that has added to what another principal pays for. An administrator's passes. */
enum pawl_status limits_check_share(const struct change *change, const struct account *payer);
/* For one more session of the account's principal. */
enum pawl_status limits_check_session(const struct acls *acls, const struct account *account,
                                      struct refusal *refusal);
