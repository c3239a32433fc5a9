/* handles/access/account.h: each principal's quota, use and revocation. Use is not stored: loading
 * adds it up. An account is made when it is first needed and is never freed, so replicas differ in
 * which blank accounts they have, and no result may show a blank one. Nothing here refuses. */
#pragma once

#include "handles/access/budget.h"
#include "handles/base/unsaved.h"

#define ACCOUNT_NUMBER_BITS 27

struct account {
    RB_ENTRY(account) by_principal;
    struct record_state record;
    uint32_t number; /* Nodes keep this, being smaller than a pointer. Replicas differ in it. */
    struct text principal;
    struct pawl_quota limit;    /* A zero stands for the default. */
    uint64_t revoked_before_us; /* Certificates that were issued earlier are refused. */
    struct usage used;          /* Altered only by account_charge and account_refund. */
    struct budget *budget;
    char storage[];
};

struct accounts {
    RB_HEAD(account_tree, account) all;
    struct buffer by_number;        /* Of struct account *. */
    const struct account *defaults; /* That of PAWL_DEFAULT_QUOTA, or NULL. It uses nothing. */
    struct budget *budget;
    struct unsaved *unsaved;
};

RB_PROTOTYPE(account_tree, account, by_principal, )

void accounts_free(struct accounts *accounts);
/* NULL if the principal has none yet. */
const struct account *accounts_find(const struct accounts *accounts, struct text principal);
/* Makes the account if need be. */
struct account *accounts_get(struct accounts *accounts, struct text principal);
/* It never takes a revocation back. */
void accounts_revoke(struct accounts *accounts, struct text principal, uint64_t before_us);

/* The most that the account may weigh; UINT64_MAX without a budget. NULL is a blank account. */
uint64_t account_share(const struct account *account, const struct budget *budget);
bool account_is_blank(const struct account *account);

static inline struct account *accounts_at(const struct accounts *accounts, uint32_t number)
{
    return ((struct account **)accounts->by_number.data)[number];
}

/* A sign of -1 wraps round, and so subtracts. */
static inline void account_add(struct account *account, struct usage usage, uint64_t sign)
{
    account->used.nodes += sign * usage.nodes;
    account->used.bytes += sign * usage.bytes;
    account->used.handles += sign * usage.handles;
    account->used.sessions += sign * usage.sessions;
    account->used.delays += sign * usage.delays;
    account->used.lock_bytes += sign * usage.lock_bytes;
    account->used.list_bytes += sign * usage.list_bytes;
    account->budget->used_bytes += sign * usage_weight(usage);
}

static inline void account_charge(struct account *account, struct usage usage)
{
    account_add(account, usage, 1);
}

static inline void account_refund(struct account *account, struct usage usage)
{
    const struct usage *used = &account->used;
    INVARIANT(used->nodes >= usage.nodes && used->bytes >= usage.bytes &&
              used->handles >= usage.handles && used->sessions >= usage.sessions &&
              used->delays >= usage.delays && used->lock_bytes >= usage.lock_bytes &&
              used->list_bytes >= usage.list_bytes);
    account_add(account, usage, UINT64_MAX);
}
