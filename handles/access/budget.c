#include "handles/handles.h"

#include "common/api/path.h"
#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/access/usage.h"

#include <inttypes.h>
#include <sys/param.h>

#define MEBIBYTE ((uint64_t)1 << 20)
/* The most that one step may take from the reserve: enough for a lock, its path and a leader's
 * address. */
#define RESERVE_STEP_BYTES 4096
#define RESERVE_VALUE_BYTES 1024
/* Three quarters of this hold the largest result of a transaction. */
#define MIN_RESULT_BYTES (8 * MEBIBYTE)

const struct schema voter_budget_schema =
    SCHEMA(SCHEMA_CLOSED, struct voter_budget, FIELD(struct voter_budget, replica),
           FIELD(struct voter_budget, bytes));

/* What a change adds, and whether the reserve may pay for it. */
struct growth {
    uint64_t own_bytes;  /* The principal's weight afterwards, or zero if that does not rise. */
    uint64_t cell_bytes; /* Likewise. */
    bool is_small;
    uint64_t count; /* Of the principal's sessions, or of its handles, afterwards. */
};

bool budget_set(struct handles *handles, voter_budget_array voters)
{
    if (voters.count > MAX_VOTER_BUDGETS) return false;
    struct voter_budget least = {0};
    for (size_t i = 0; i < voters.count; i++) {
        if (voters.items[i].bytes == 0 || voters.items[i].bytes > INT64_MAX) return false;
        if (i == 0 || voters.items[i].bytes < least.bytes) least = voters.items[i];
    }
    struct budget *budget = &handles->budget;
    if (least.bytes != budget->least.bytes)
        budget->reserve_start_bytes = MAX(least.bytes, budget->used_bytes);
    budget->least = least;
    budget->unsaved |= voters.count + budget->voter_count > 0;
    budget->voter_count = voters.count;
    for (size_t i = 0; i < voters.count; i++) budget->voters[i] = voters.items[i];
    return true;
}

voter_budget_array budget_voters(const struct handles *handles)
{
    const struct budget *budget = &handles->budget;
    return (voter_budget_array){(struct voter_budget *)budget->voters, budget->voter_count};
}

struct budget_report budget_report(const struct handles *handles)
{
    const struct budget *budget = &handles->budget;
    return (struct budget_report){budget->least.bytes, budget->used_bytes, budget->least.replica};
}

uint64_t budget_state_bytes(const struct handles *handles)
{
    return handles->budget.used_bytes + handles->history.bytes;
}

static uint64_t default_share(uint64_t bytes)
{
    return bytes - bytes / 4;
}

uint64_t usage_share(const struct budget *budget, const struct account *account)
{
    if (budget->least.bytes == 0) return UINT64_MAX;
    return MAX(default_share(budget->least.bytes), account != NULL ? account->limit.bytes : 0);
}

/* The reserve is a quarter of the budget. A principal's handles can take half of it at most, and
 * its sessions a quarter. An administrator gets in even when others have used it up. */
static bool reserve_admits(const struct handles *handles, const struct account *account,
                           struct growth growth)
{
    const struct budget *budget = &handles->budget;
    if (!growth.is_small || growth.count * RESERVE_STEP_BYTES > budget->least.bytes / 8)
        return false;
    return growth.cell_bytes <= budget->reserve_start_bytes + budget->least.bytes / 4 ||
           handles_is_administrator(handles, account->principal);
}

static enum pawl_status admit(const struct handles *handles, const struct account *account,
                              struct growth growth, struct refusal *refusal)
{
    const struct budget *budget = &handles->budget;
    uint64_t share = usage_share(budget, account);
    bool over_budget = budget->least.bytes != 0 && growth.cell_bytes > budget->least.bytes;
    if ((!over_budget && growth.own_bytes <= share) || reserve_admits(handles, account, growth))
        return PAWL_OK;
    if (over_budget)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "the cell would pass its memory budget of %" PRIu64 " MiB: delete files or "
                      "close handles and sessions (\"pawl quota get\" shows whose), or restart "
                      "replica %" PRIu32 ", and any as small, with more memory",
                      budget->least.bytes / MEBIBYTE, budget->least.replica);
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "%.*s would pass its share of the cell's memory budget, %" PRIu64 " MiB: delete "
                  "files or close handles and sessions, or have an administrator run \"pawl quota "
                  "set %.*s --bytes N\"",
                  TEXT_ARGUMENTS(account->principal), share / MEBIBYTE,
                  TEXT_ARGUMENTS(account->principal));
}

/* Whether the change is of a kind that the reserve is for: a step in taking a lock, a queue's
 * claim, or an administrator's edit of an ACL file, which may be how the cause is shut out. */
static bool is_for_reserve(const struct change *change)
{
    const struct request *request = change->request;
    const struct budget *budget = &change->handles->budget;
    if (change->is_queue_claim)
        return usage_weight(change->account->used) <=
               usage_share(budget, change->account) + budget->least.bytes / 16;
    bool made_nodes = change->account->used.nodes > change->used_before.nodes;
    if (request->method == METHOD_OPEN && (!made_nodes || request->lifetime == PAWL_EPHEMERAL))
        return true;
    if (request->method == METHOD_ACQUIRE || (request->flags & PAWL_PUBLISH) != 0)
        return request->contents.size <= RESERVE_VALUE_BYTES;
    return request->path.size > 0 && path_is_within(request->path, TEXT(ACL_DIRECTORY)) &&
           handles_is_administrator(change->handles, change->caller->principal) &&
           budget->used_bytes <= budget->reserve_start_bytes + budget->least.bytes / 4;
}

enum pawl_status usage_admit(const struct change *change, struct usage more)
{
    const struct budget *budget = &change->handles->budget;
    const struct usage *used = &change->account->used;
    uint64_t own_before = usage_weight(change->used_before);
    uint64_t own = usage_weight(*used) + usage_weight(more);
    uint64_t cell = budget->used_bytes + usage_weight(more);
    if (cell <= budget->least.bytes && own <= default_share(budget->least.bytes)) return PAWL_OK;
    struct growth growth = {
        .own_bytes = own > own_before ? own : 0,
        .cell_bytes = cell > change->cell_bytes_before ? cell : 0,
        .is_small = own <= own_before + RESERVE_STEP_BYTES && is_for_reserve(change),
        .count = used->handles + used->delays + more.handles,
    };
    return admit(change->handles, change->account, growth, change->refusal);
}

enum pawl_status budget_admit_session(struct handles *handles, struct text principal,
                                      struct refusal *refusal)
{
    const struct account *account = account_of(handles, principal);
    struct growth growth = {
        .own_bytes = usage_weight(account->used) + SESSION_PRICE,
        .cell_bytes = handles->budget.used_bytes + SESSION_PRICE,
        .is_small = true,
        .count = account->used.sessions + 1,
    };
    return admit(handles, account, growth, refusal);
}

void budget_add_session(struct handles *handles, struct text principal)
{
    usage_charge(account_of(handles, principal), (struct usage){.sessions = 1});
}

void budget_remove_session(struct handles *handles, struct text principal)
{
    usage_refund(account_of(handles, principal), (struct usage){.sessions = 1});
}

static struct allowance allowance_of(const struct handles *handles, uint64_t bytes)
{
    if (handles->budget.least.bytes == 0) return (struct allowance){UINT64_MAX, UINT64_MAX};
    return (struct allowance){bytes, default_share(bytes)};
}

struct allowance budget_for_results(const struct handles *handles)
{
    return allowance_of(handles, MAX(handles->budget.least.bytes / 8, MIN_RESULT_BYTES));
}

/* A master has room for these because it never holds a snapshot's second copy of the state. */
struct allowance budget_for_watches(const struct handles *handles)
{
    return allowance_of(handles, handles->budget.least.bytes / 2);
}
