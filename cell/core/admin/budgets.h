/* cell/core/admin/budgets.h: keeps the cell's memory budget in step with its voters. Each replica
 * tells its peers how much state it can hold, and the master puts every voter's figure in the log.
 * A voter that is down keeps the figure that the log has. */
#pragma once

#include "cell/core/admin/view.h"
#include "handles/handles.h"

struct budgets {
    const struct view_source *view;
    uint64_t own_bytes;                             /* What this replica can hold. */
    struct voter_budget entered[MAX_VOTER_BUDGETS]; /* The last figures that it gave the log, */
    size_t entered_count;
    uint64_t entered_epoch; /* as master of this epoch. */
    uint64_t noted_bytes;   /* The cell's budget as of the last turn. */
};

/* On the master: true if the log needs new figures. The caller must then put `voters` there. */
bool budgets_have_changed(struct budgets *budgets, voter_budget_array *voters);
/* On any replica: if the cell's budget has changed, logs that and fits the log in flight to it. */
void budgets_follow(struct budgets *budgets);
