/* handles/budget.h: the cell's memory budget. The log says what each voter can hold, and the least
 * of those is the budget. The state is weighed at fixed prices and never by a replica's real
 * memory, so every replica refuses the same changes. Until the log sets a budget there is none.
 *
 * No principal may take more than its share. Past the share or the budget, a reserve still admits
 * sessions, handles and locks in small numbers, since a client needs those even to delete. */
#pragma once

#include "common/wire/codec.h"
#include "handles/handles.h"

#define MAX_VOTER_BUDGETS 8

struct voter_budget {
    uint32_t replica;
    uint64_t bytes;
};

typedef ARRAY_OF(struct voter_budget) voter_budget_array;

extern const struct schema voter_budget_schema;

struct budget_report {
    uint64_t limit_bytes; /* Zero if there is no budget. */
    uint64_t used_bytes;
    uint32_t replica; /* The voter that can hold least. */
};

/* What the state weighs, with its history: near both its memory and its stored size. */
uint64_t budget_state_bytes(const struct handles *handles);

/* False, having changed nothing, if there are too many or one is zero. Takes nothing away. */
bool budget_set(struct handles *handles, voter_budget_array voters);
/* Lasts until the next budget_set. */
voter_budget_array budget_voters(const struct handles *handles);
struct budget_report budget_report(const struct handles *handles);

/* Sessions are kept elsewhere. Their owner reports each one that it makes, loads or removes. */
enum pawl_status budget_admit_session(struct handles *handles, struct text principal,
                                      struct refusal *refusal);
void budget_add_session(struct handles *handles, struct text principal);
void budget_remove_session(struct handles *handles, struct text principal);

/* Two things have limits of their own beside the budget. Without a budget both are UINT64_MAX. */
struct allowance {
    uint64_t cell_bytes;
    uint64_t principal_bytes;
};

/* For results that sessions have not confirmed. */
struct allowance budget_for_results(const struct handles *handles);
/* For watches, which only the master holds. */
struct allowance budget_for_watches(const struct handles *handles);
