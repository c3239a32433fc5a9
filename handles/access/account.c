#include "handles/access/account.h"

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
    if (text_equal(principal, TEXT(PAWL_DEFAULT_QUOTA))) accounts->defaults = account;
    return account;
}

void accounts_revoke(struct accounts *accounts, struct text principal, uint64_t before_us)
{
    struct account *account = accounts_get(accounts, principal);
    account->revoked_before_us = MAX(account->revoked_before_us, before_us);
    unsaved_mark(accounts->unsaved, &account->record, principal.size);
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
