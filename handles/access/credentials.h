/* handles/access/credentials.h: who a session has identified itself as, for ACL lists. A digest is
 * already a hash here. A set is never altered: identify makes a new one. */
#pragma once

#include "common/api/party.h"
#include "handles/base/support.h"

struct credentials {
    size_t count;
    struct party parties[];
};

/* Who asks for a right. */
struct asker {
    struct text principal;
    const struct credentials *credentials; /* NULL if the session has never identified. */
};

/* Whether each has a scheme that can be proved, and an ip is one address. */
bool credentials_are_valid(credential_array given);
/* Copies valid ones into one allocation, for the caller to free. */
struct credentials *credentials_make(credential_array given);
/* Fills `room`, and borrows the ids. */
credential_array credentials_list(const struct credentials *credentials,
                                  struct credential room[PAWL_MAX_IDENTITIES]);
/* What they weigh in the budget. NULL weighs nothing. */
uint64_t credentials_weight(const struct credentials *credentials);
