/* handles/access/usage.h: counting what each principal uses, and what that weighs against the
 * budget. The prices are near what the structures take. They decide refusals, so only a new cell
 * version may change them. */
#pragma once

#include "handles/state.h"

#define NODE_PRICE 320
#define HANDLE_PRICE 384
#define LOCK_PRICE 128
#define SESSION_PRICE 2048
#define ACL_NAME_PRICE 192
#define ACL_NAME_BYTE_PRICE 8

/* A lock-delay weighs what its handle and its grant did, so an expiry never needs room. */
static inline uint64_t usage_weight(struct usage usage)
{
    return usage.bytes + usage.lock_bytes + usage.nodes * NODE_PRICE +
           (usage.handles + usage.delays) * HANDLE_PRICE + usage.sessions * SESSION_PRICE;
}

/* A sign of -1 wraps round, and so subtracts. */
static inline void usage_add(struct account *account, struct usage usage, uint64_t sign)
{
    account->used.nodes += sign * usage.nodes;
    account->used.bytes += sign * usage.bytes;
    account->used.handles += sign * usage.handles;
    account->used.sessions += sign * usage.sessions;
    account->used.delays += sign * usage.delays;
    account->used.lock_bytes += sign * usage.lock_bytes;
    account->budget->used_bytes += sign * usage_weight(usage);
}

static inline void usage_charge(struct account *account, struct usage usage)
{
    usage_add(account, usage, 1);
}

static inline void usage_refund(struct account *account, struct usage usage)
{
    usage_add(account, usage, UINT64_MAX);
}

/* These are in budget.c. */

/* The most that the account may weigh; UINT64_MAX without a budget. */
uint64_t usage_share(const struct budget *budget, const struct account *account);
/* Refuses a change that, with `more` on top of what it has done, grows past a share or the budget.
 */
enum pawl_status usage_admit(const struct change *change, struct usage more);
