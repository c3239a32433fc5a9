/* handles/access/account.h: each principal's quota, use and revocation. Use is not stored: loading
 * adds it up. An account is made when first needed and then stays, so a blank one must go
 * unnoticed. */
#pragma once

#include "handles/state.h"

struct account *account_of(struct handles *handles, struct text principal);
void account_free_all(struct handles *handles);
/* Refuses a change that, with `more` on top of what it has done, raises a use past its limit. */
enum pawl_status account_admit(const struct change *change, struct usage more);
/* The same for a change of ACLs. An administrator's always passes, as it may shut the cause out. */
enum pawl_status account_admit_acls(const struct change *change);
enum pawl_status account_set_quota(struct change *change, const struct request *request);
enum pawl_status account_revoke(struct change *change, const struct request *request);
enum pawl_status account_list(struct handles *handles, struct text principal,
                              const struct request *request, struct result *result,
                              struct refusal *refusal);
