#include "handles/access/account.h"

#include "handles/access/acl.h"
#include "handles/access/usage.h"
#include "handles/base/unsaved.h"

#include <inttypes.h>
#include <sys/param.h>

/* How far a revocation of "admin" may reach past the master's clock. */
#define CLOCK_SKEW_MS ((uint64_t)5 * 60 * 1000)
/* How far claims may pass a quota. A queue that has filled one is emptied only through them. */
#define CLAIM_MARGIN_NODES 64
#define CLAIM_MARGIN_BYTES ((uint64_t)128 * 1024)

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

RB_GENERATE(account_tree, account, link, compare_accounts)

static struct account *find_account(const struct handles *handles, struct text principal)
{
    struct account key;
    key.principal = principal;
    return TREE_FIND(account_tree, &handles->accounts, &key);
}

struct account *account_of(struct handles *handles, struct text principal)
{
    struct account *account = find_account(handles, principal);
    if (account != NULL) return account;
    account = memory_zeroed(sizeof *account + principal.size);
    account->principal = text_place(account->storage, principal);
    account->record.kind = RECORD_ACCOUNT;
    account->budget = &handles->budget;
    RB_INSERT(account_tree, &handles->accounts, account);
    return account;
}

void account_free_all(struct handles *handles)
{
    struct account *account;
    while ((account = RB_ROOT(&handles->accounts)) != NULL) {
        RB_REMOVE(account_tree, &handles->accounts, account);
        free(account);
    }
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

struct pawl_quota handles_quota(const struct handles *handles, struct text principal)
{
    const struct account *account = find_account(handles, principal);
    return account != NULL ? overlay(&account->limit, &default_quota) : default_quota;
}

uint64_t handles_quota_use_percent(const struct handles *handles)
{
    uint64_t percent = 0;
    struct account *account = NULL;
    RB_FOREACH (account, account_tree, (struct account_tree *)&handles->accounts) {
        struct pawl_quota limit = overlay(&account->limit, &default_quota);
        const uint64_t uses[] = {
            account->used.nodes * 100 / limit.nodes, account->used.bytes * 100 / limit.bytes,
            account->used.handles * 100 / limit.handles,
            usage_weight(account->used) * 100 / usage_share(&handles->budget, account)};
        for (size_t i = 0; i < COUNT_OF(uses); i++)
            if (uses[i] > percent) percent = uses[i];
    }
    return percent;
}

void handles_revoke(struct handles *handles, struct text principal, uint64_t before_us)
{
    struct account *account = account_of(handles, principal);
    if (before_us > account->revoked_before_us) account->revoked_before_us = before_us;
    unsaved_mark(handles, &account->record, account->principal.size);
}

bool handles_is_revoked(const struct handles *handles, struct text principal, uint64_t issued_us)
{
    const struct account *account = find_account(handles, principal);
    return account != NULL && issued_us < account->revoked_before_us;
}

static enum pawl_status admit(const struct change *change, const char *what, uint64_t before,
                              uint64_t after, uint64_t limit)
{
    if (after <= limit || after <= before) return PAWL_OK;
    struct text principal = change->account->principal;
    return refuse(change->refusal, PAWL_OVER_LIMIT,
                  "%.*s would pass its quota of %" PRIu64 " %s: free some, or have an "
                  "administrator run \"pawl quota set %.*s --%s N\"",
                  TEXT_ARGUMENTS(principal), limit, what, TEXT_ARGUMENTS(principal), what);
}

enum pawl_status account_admit(const struct change *change, struct usage more)
{
    const struct usage *before = &change->used_before;
    const struct usage *used = &change->account->used;
    struct pawl_quota limit = overlay(&change->account->limit, &default_quota);
    if (change->is_queue_claim) {
        limit.nodes += MIN(CLAIM_MARGIN_NODES, UINT64_MAX - limit.nodes);
        limit.bytes += MIN(CLAIM_MARGIN_BYTES, UINT64_MAX - limit.bytes);
    }
    RETURN_IF_REFUSED(admit(change, "nodes", before->nodes, used->nodes + more.nodes, limit.nodes));
    RETURN_IF_REFUSED(admit(change, "bytes", before->bytes, used->bytes + more.bytes, limit.bytes));
    RETURN_IF_REFUSED(
        admit(change, "handles", before->handles, used->handles + more.handles, limit.handles));
    return usage_admit(change, more);
}

enum pawl_status account_admit_acls(const struct change *change)
{
    if (handles_is_administrator(change->handles, change->caller->principal)) return PAWL_OK;
    return usage_admit(change, (struct usage){0});
}

static enum pawl_status require_administrator(const struct handles *handles, struct text principal,
                                              const char *deed, struct refusal *refusal)
{
    if (handles_is_administrator(handles, principal)) return PAWL_OK;
    return refuse(refusal, PAWL_DENIED,
                  "%.*s may not %s: ask an administrator, or to be listed in " ACL_DIRECTORY
                  "/" ADMINISTRATOR,
                  TEXT_ARGUMENTS(principal), deed);
}

enum pawl_status account_set_quota(struct change *change, const struct request *request)
{
    RETURN_IF_REFUSED(require_administrator(change->handles, change->caller->principal,
                                            "set quotas", change->refusal));
    struct account *account = account_of(change->handles, request->principal);
    account->limit = overlay(&request->set_quota.quota, &account->limit);
    unsaved_mark(change->handles, &account->record, account->principal.size);
    return PAWL_OK;
}

enum pawl_status account_revoke(struct change *change, const struct request *request)
{
    RETURN_IF_REFUSED(require_administrator(change->handles, change->caller->principal,
                                            "revoke certificates", change->refusal));
    uint64_t now_ms = change->caller->time_ms;
    uint64_t before_us = unless_zero(request->revoke.issued_before_us, now_ms * 1000);
    /* A revocation is for good, and the CA's holder must always have a way back in. */
    if (text_equal(request->principal, TEXT(ADMINISTRATOR)) &&
        before_us / 1000 > now_ms + CLOCK_SKEW_MS)
        return refuse(change->refusal, PAWL_INVALID,
                      "that would revoke certificates of " ADMINISTRATOR " that are not yet "
                      "issued: check this machine's clock against the master's");
    handles_revoke(change->handles, request->principal, before_us);
    return PAWL_OK;
}

static void add_row(struct handles *handles, struct text principal)
{
    struct quota_entry row = {.principal = principal, .limit = handles_quota(handles, principal)};
    const struct account *account = find_account(handles, principal);
    row.limit.bytes = MIN(row.limit.bytes, usage_share(&handles->budget, account));
    if (account != NULL) {
        row.used.nodes = account->used.nodes;
        row.used.bytes = account->used.bytes;
        row.used.handles = account->used.handles;
    }
    buffer_append(&handles->rows, &row, sizeof row);
}

static bool is_blank(const struct account *account)
{
    return !account->record.stored && account->record.unsaved_bytes == 0 &&
           (account->used.nodes | account->used.bytes | account->used.handles) == 0;
}

static void add_page(struct handles *handles, const struct request *request, struct result *result)
{
    size_t room = request->page_limit > 0 && request->page_limit < PAGE_ENTRIES
                      ? request->page_limit
                      : PAGE_ENTRIES;
    struct account key = {.principal = request->after};
    struct text last = {0};
    for (struct account *account = RB_NFIND(account_tree, &handles->accounts, &key);
         account != NULL; account = RB_NEXT(account_tree, , account)) {
        if (is_blank(account) || text_equal(account->principal, request->after)) continue;
        if (room-- == 0) {
            result->more = true;
            result->next = last;
            return;
        }
        add_row(handles, account->principal);
        last = account->principal;
    }
}

enum pawl_status account_list(struct handles *handles, struct text principal,
                              const struct request *request, struct result *result,
                              struct refusal *refusal)
{
    if (request->principal.size == 0 && handles_is_administrator(handles, principal)) {
        add_page(handles, request, result);
    } else {
        struct text whose = request->principal.size > 0 ? request->principal : principal;
        if (!text_equal(whose, principal))
            RETURN_IF_REFUSED(
                require_administrator(handles, principal, "read another's quota", refusal));
        buffer_append(&handles->text, whose.data, whose.size);
        add_row(handles, bytes_text(buffer_bytes(&handles->text)));
    }
    result->quotas.items = (struct quota_entry *)handles->rows.data;
    result->quotas.count = handles->rows.size / sizeof(struct quota_entry);
    return PAWL_OK;
}
