#include "handles/operations/limits.h"

#include "handles/access/quota.h"

/* How far a queue's takers may pass a quota. Taking an item creates a claim node, so without this a
 * queue that had filled the quota could never be emptied. */
#define CLAIM_MARGIN_NODES 64
#define CLAIM_MARGIN_BYTES ((uint64_t)128 * 1024)
/* The most that one change may take from the reserve: enough for a lock, its path and a leader's
 * address. */
#define RESERVE_STEP_BYTES 4096
#define RESERVE_VALUE_BYTES 1024

/* What a change adds, and whether the reserve may pay for it. */
struct growth {
    uint64_t own_bytes;  /* The principal's weight afterwards, or zero if that does not rise. */
    uint64_t cell_bytes; /* The same for the cell. */
    bool is_small;
    uint64_t count; /* Of the principal's sessions, or of its handles, afterwards. */
};

/* The reserve is a quarter of the budget. */
static uint64_t reserve_end_bytes(const struct budget *budget)
{
    return budget->reserve_start_bytes + budget->least.bytes / 4;
}

/* A principal's handles can take half of the reserve at most, and its sessions a quarter. An
 * administrator gets in even when others have used it up. */
static bool reserve_admits(const struct acls *acls, const struct account *account,
                           struct growth growth)
{
    const struct budget *budget = account->budget;
    if (!growth.is_small || growth.count * RESERVE_STEP_BYTES > budget->least.bytes / 8)
        return false;
    return growth.cell_bytes <= reserve_end_bytes(budget) ||
           acl_is_administrator(acls, account->principal);
}

static enum pawl_status check_growth(const struct acls *acls, const struct account *account,
                                     struct growth growth, struct refusal *refusal)
{
    const struct budget *budget = account->budget;
    uint64_t share = account_share(account, budget);
    bool over_budget = budget->least.bytes != 0 && growth.cell_bytes > budget->least.bytes;
    if ((!over_budget && growth.own_bytes <= share) || reserve_admits(acls, account, growth))
        return PAWL_OK;
    if (over_budget)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "the cell would pass its memory budget of %" PRIu64 " MiB: delete files or "
                      "close handles and sessions (\"pawl quota get\" shows whose), or restart "
                      "replica %" PRIu32 ", and any as small, with more memory",
                      budget->least.bytes >> 20, budget->least.replica);
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "%.*s would pass its share of the cell's memory budget, %" PRIu64 " MiB: delete "
                  "files or close handles and sessions, or have an administrator run \"pawl quota "
                  "set %.*s --bytes N\"",
                  TEXT_ARGUMENTS(account->principal), share >> 20,
                  TEXT_ARGUMENTS(account->principal));
}

/* The reserve is for identifying, for a step in taking a lock, for taking an item from a queue, and
 * for an administrator's write of an ACL file, which may shut out the principal that filled the
 * cell. */
static bool is_for_reserve(const struct change *change)
{
    const struct request *request = change->request;
    const struct account *account = change->account;
    const struct budget *budget = account->budget;
    if (change->is_queue_claim)
        return usage_weight(account->used) <=
               account_share(account, budget) + budget->least.bytes / 16;
    if (request->method == METHOD_IDENTIFY) return true;
    bool made_nodes = account->used.nodes > change->used_before.nodes;
    if (request->method == METHOD_OPEN && (!made_nodes || request->lifetime == PAWL_EPHEMERAL))
        return true;
    if (request->method == METHOD_ACQUIRE || request->method == METHOD_LOCK ||
        (request->flags & PAWL_PUBLISH) != 0)
        return request->contents.size <= RESERVE_VALUE_BYTES;
    return request->path.size > 0 && path_is_within(request->path, TEXT(ACL_DIRECTORY)) &&
           acl_is_administrator(change->tree->acls, account->principal) &&
           budget->used_bytes <= reserve_end_bytes(budget);
}

static enum pawl_status check_budget(const struct change *change, struct usage more)
{
    const struct budget *budget = change->account->budget;
    const struct usage *used = &change->account->used;
    uint64_t own_before = usage_weight(change->used_before);
    uint64_t own = usage_weight(*used) + usage_weight(more);
    uint64_t cell = budget->used_bytes + usage_weight(more);
    if (cell <= budget->least.bytes && own <= budget_default_share(budget->least.bytes))
        return PAWL_OK;
    struct growth growth = {
        .own_bytes = own > own_before ? own : 0,
        .cell_bytes = cell > change->cell_bytes_before ? cell : 0,
        .is_small = own <= own_before + RESERVE_STEP_BYTES && is_for_reserve(change),
        .count = used->handles + used->delays + more.handles,
    };
    return check_growth(change->tree->acls, change->account, growth, change->refusal);
}

static enum pawl_status check_quota(const struct change *change, const char *what, uint64_t before,
                                    uint64_t after, uint64_t limit)
{
    if (after <= limit || after <= before) return PAWL_OK;
    struct text principal = change->account->principal;
    return refuse(change->refusal, PAWL_OVER_LIMIT,
                  "%.*s would pass its quota of %" PRIu64 " %s: free some, or have an "
                  "administrator run \"pawl quota set %.*s --%s N\"",
                  TEXT_ARGUMENTS(principal), limit, what, TEXT_ARGUMENTS(principal), what);
}

enum pawl_status limits_check(const struct change *change, struct usage more)
{
    const struct usage *before = &change->used_before;
    const struct usage *used = &change->account->used;
    struct pawl_quota limit = quota_in_force(change->accounts, change->tree->acls,
                                             change->account->principal, change->account);
    if (change->is_queue_claim) {
        limit.nodes += MIN(CLAIM_MARGIN_NODES, UINT64_MAX - limit.nodes);
        limit.bytes += MIN(CLAIM_MARGIN_BYTES, UINT64_MAX - limit.bytes);
    }
    RETURN_IF_FAILED(
        check_quota(change, "nodes", before->nodes, used->nodes + more.nodes, limit.nodes));
    RETURN_IF_FAILED(
        check_quota(change, "bytes", before->bytes, used->bytes + more.bytes, limit.bytes));
    RETURN_IF_FAILED(check_quota(change, "handles", before->handles, used->handles + more.handles,
                                 limit.handles));
    return check_budget(change, more);
}

enum pawl_status limits_check_acls(const struct change *change)
{
    if (acl_is_administrator(change->tree->acls, change->caller->principal)) return PAWL_OK;
    return check_budget(change, (struct usage){0});
}

enum pawl_status limits_check_share(const struct change *change, const struct account *payer)
{
    if (acl_is_administrator(change->tree->acls, change->caller->principal)) return PAWL_OK;
    struct growth growth = {.own_bytes = usage_weight(payer->used)};
    return check_growth(change->tree->acls, payer, growth, change->refusal);
}

enum pawl_status limits_check_session(const struct acls *acls, const struct account *account,
                                      struct refusal *refusal)
{
    struct growth growth = {
        .own_bytes = usage_weight(account->used) + SESSION_PRICE,
        .cell_bytes = account->budget->used_bytes + SESSION_PRICE,
        .is_small = true,
        .count = account->used.sessions + 1,
    };
    return check_growth(acls, account, growth, refusal);
}
