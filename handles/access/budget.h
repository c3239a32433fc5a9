/* handles/access/budget.h: the cell's memory budget. The log says what each voter can hold, and the
 * least of those is the budget; until the log says so there is none. The state is weighed at fixed
 * prices, never by a replica's real memory, so every replica refuses the same changes. This part
 * keeps the numbers, and operations/limits.c refuses. */
#pragma once

#include "handles/base/support.h"

/* The prices are near what the structures take. They decide refusals, so only a new cell version
 * may alter them. */
#define NODE_PRICE 224
#define HANDLE_PRICE 384
#define LOCK_PRICE 128
#define SESSION_PRICE 2048
#define ACL_NAME_PRICE 192
#define ACL_NAME_BYTE_PRICE 8
#define ACL_LIST_PRICE 160
#define ACL_ENTRY_PRICE 96
#define CREDENTIAL_PRICE 48

struct budget {
    struct voter_budget voters[MAX_VOTER_BUDGETS];
    size_t voter_count;
    struct voter_budget least; /* Zero bytes if there is no budget. */
    /* The budget, or what was in use when it was set if that was more. */
    uint64_t reserve_start_bytes;
    uint64_t used_bytes; /* The weight of all accounts, and of the ACL names and lists in use. */
    bool unsaved;        /* The voters differ from those in the cell's record. */
};

/* What a principal uses. Quotas count the first three, and the budget counts all. */
struct usage {
    uint64_t nodes;
    uint64_t bytes; /* Of paths and contents. */
    uint64_t handles;
    uint64_t sessions;
    uint64_t delays;
    uint64_t lock_bytes; /* Of claims and lock-delays. */
    uint64_t list_bytes; /* Of the ACL lists on the nodes that it created, and of credentials. */
};

/* A lock-delay weighs what its handle and its grant did, so an expiry never needs room. */
static inline uint64_t usage_weight(struct usage usage)
{
    return usage.bytes + usage.lock_bytes + usage.list_bytes + usage.nodes * NODE_PRICE +
           (usage.handles + usage.delays) * HANDLE_PRICE + usage.sessions * SESSION_PRICE;
}

/* How much of `bytes` one principal may take, unless its quota says more. */
static inline uint64_t budget_default_share(uint64_t bytes)
{
    return bytes - bytes / 4;
}

/* False, having altered nothing, if there are too many voters or one can hold nothing. */
bool budget_replace_voters(struct budget *budget, voter_budget_array voters);
voter_budget_array budget_list_voters(const struct budget *budget);
struct allowance budget_result_allowance(const struct budget *budget);
struct allowance budget_watch_allowance(const struct budget *budget);
