#include "handles/access/quota.h"

static const struct pawl_quota built_in_quota = {
    .nodes = 4000000,
    .bytes = (uint64_t)4 << 30,
    .sessions = 250000,
    .handles = 4000000,
    .watches = 1000000,
    .connections = 50000,
};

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

struct pawl_quota quota_in_force(const struct accounts *accounts, const struct acls *acls,
                                 struct text principal, const struct account *account)
{
    struct pawl_quota base = built_in_quota;
    if (accounts->defaults != NULL && !acl_is_administrator(acls, principal))
        base = overlay(&accounts->defaults->limit, &built_in_quota);
    return account != NULL ? overlay(&account->limit, &base) : base;
}

void quota_set(struct accounts *accounts, struct text principal, const struct pawl_quota *quota,
               bool resets)
{
    struct account *account = accounts_get(accounts, principal);
    account->limit = resets ? *quota : overlay(quota, &account->limit);
    unsaved_mark(accounts->unsaved, &account->record, principal.size);
}

uint64_t quota_use_percent(const struct accounts *accounts, const struct acls *acls)
{
    uint64_t percent = 0;
    struct account *account;
    TREE_FOREACH (account, account_tree, &accounts->all) {
        struct pawl_quota limit = quota_in_force(accounts, acls, account->principal, account);
        const uint64_t uses[] = {
            account->used.nodes * 100 / limit.nodes, account->used.bytes * 100 / limit.bytes,
            account->used.handles * 100 / limit.handles,
            usage_weight(account->used) * 100 / account_share(account, accounts->budget)};
        for (size_t i = 0; i < COUNT_OF(uses); i++) percent = MAX(percent, uses[i]);
    }
    return percent;
}
