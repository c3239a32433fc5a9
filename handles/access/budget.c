#include "handles/access/budget.h"

/* Three quarters of this hold the largest result of a transaction. */
#define MIN_RESULT_BYTES ((uint64_t)8 << 20)

const struct schema voter_budget_schema =
    SCHEMA(SCHEMA_CLOSED, struct voter_budget, FIELD(struct voter_budget, replica),
           FIELD(struct voter_budget, bytes));

bool budget_replace_voters(struct budget *budget, voter_budget_array voters)
{
    if (voters.count > MAX_VOTER_BUDGETS) return false;
    struct voter_budget least = {0};
    for (size_t i = 0; i < voters.count; i++) {
        if (voters.items[i].bytes == 0 || voters.items[i].bytes > INT64_MAX) return false;
        if (i == 0 || voters.items[i].bytes < least.bytes) least = voters.items[i];
    }
    if (least.bytes != budget->least.bytes)
        budget->reserve_start_bytes = MAX(least.bytes, budget->used_bytes);
    budget->least = least;
    budget->unsaved |= voters.count + budget->voter_count > 0;
    budget->voter_count = voters.count;
    for (size_t i = 0; i < voters.count; i++) budget->voters[i] = voters.items[i];
    return true;
}

voter_budget_array budget_list_voters(const struct budget *budget)
{
    return (voter_budget_array){(struct voter_budget *)budget->voters, budget->voter_count};
}

static struct allowance allowance_of(const struct budget *budget, uint64_t bytes)
{
    if (budget->least.bytes == 0) return (struct allowance){UINT64_MAX, UINT64_MAX};
    return (struct allowance){bytes, budget_default_share(bytes)};
}

struct allowance budget_result_allowance(const struct budget *budget)
{
    return allowance_of(budget, MAX(budget->least.bytes / 8, MIN_RESULT_BYTES));
}

/* Only the master holds watches. It has the room because it never loads a snapshot, for which the
 * other replicas must be able to hold a second copy of the state. */
struct allowance budget_watch_allowance(const struct budget *budget)
{
    return allowance_of(budget, budget->least.bytes / 2);
}
