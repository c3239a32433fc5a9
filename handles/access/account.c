#include "handles/access/account.h"

static const struct pawl_quota default_quota = {
    .nodes = 4000000,
    .bytes = (uint64_t)4 << 30,
    .sessions = 250000,
    .handles = 4000000,
    .watches = 1000000,
    .connections = 50000,
};

static int compare_accounts(const struct account *left, const struct account *right)
{
    return bytes_compare(text_bytes(left->principal), text_bytes(right->principal));
}

RB_GENERATE(account_tree, account, by_principal, compare_accounts)

void accounts_free(struct accounts *accounts)
{
    struct account *account;
    while ((account = RB_ROOT(&accounts->all)) != NULL) {
        RB_REMOVE(account_tree, &accounts->all, account);
        free(account);
    }
    buffer_free(&accounts->by_number);
}

const struct account *accounts_find(const struct accounts *accounts, struct text principal)
{
    struct account key;
    key.principal = principal;
    return TREE_FIND(account_tree, &accounts->all, &key);
}

struct account *accounts_get(struct accounts *accounts, struct text principal)
{
    struct account *account = (struct account *)accounts_find(accounts, principal);
    if (account != NULL) return account;
    account = memory_zeroed(sizeof *account + principal.size);
    account->principal = text_place(account->storage, principal);
    account->record.kind = RECORD_ACCOUNT;
    account->budget = accounts->budget;
    account->number = (uint32_t)(accounts->by_number.size / sizeof(void *));
    INVARIANT(account->number >> ACCOUNT_NUMBER_BITS == 0);
    buffer_append(&accounts->by_number, &account, sizeof(void *));
    RB_INSERT(account_tree, &accounts->all, account);
    return account;
}

static uint64_t unless_zero(uint64_t value, uint64_t otherwise)
{
    return value != 0 ? value : otherwise;
}

static struct pawl_quota overlay(const struct pawl_quota *top, const struct pawl_quota *base)
{
    return (struct pawl_quota){
        .nodes = unless_zero(top->nodes, base->nodes),
        .bytes = unless_zero(top->bytes, base->bytes),
        .sessions = unless_zero(top->sessions, base->sessions),
        .handles = unless_zero(top->handles, base->handles),
        .watches = unless_zero(top->watches, base->watches),
        .connections = unless_zero(top->connections, base->connections),
    };
}

void accounts_set_quota(struct accounts *accounts, struct text principal,
                        const struct pawl_quota *quota)
{
    struct account *account = accounts_get(accounts, principal);
    account->limit = overlay(quota, &account->limit);
    unsaved_mark(accounts->unsaved, &account->record, principal.size);
}

void accounts_revoke(struct accounts *accounts, struct text principal, uint64_t before_us)
{
    struct account *account = accounts_get(accounts, principal);
    account->revoked_before_us = MAX(account->revoked_before_us, before_us);
    unsaved_mark(accounts->unsaved, &account->record, principal.size);
}

uint64_t accounts_use_percent(const struct accounts *accounts)
{
    uint64_t percent = 0;
    struct account *account;
    TREE_FOREACH (account, account_tree, &accounts->all) {
        struct pawl_quota limit = account_quota(account);
        const uint64_t uses[] = {
            account->used.nodes * 100 / limit.nodes, account->used.bytes * 100 / limit.bytes,
            account->used.handles * 100 / limit.handles,
            usage_weight(account->used) * 100 / account_share(account, accounts->budget)};
        for (size_t i = 0; i < COUNT_OF(uses); i++) percent = MAX(percent, uses[i]);
    }
    return percent;
}

struct pawl_quota account_quota(const struct account *account)
{
    return account != NULL ? overlay(&account->limit, &default_quota) : default_quota;
}

uint64_t account_share(const struct account *account, const struct budget *budget)
{
    if (budget->least.bytes == 0) return UINT64_MAX;
    uint64_t quota_bytes = account != NULL ? account->limit.bytes : 0;
    return MAX(budget_default_share(budget->least.bytes), quota_bytes);
}

bool account_is_blank(const struct account *account)
{
    return !account->record.stored && !record_is_unsaved(&account->record) &&
           (account->used.nodes | account->used.bytes | account->used.handles) == 0;
}
