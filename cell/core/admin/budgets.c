#include "cell/core/admin/budgets.h"

#include "common/api/cell_version.h"

#include <inttypes.h>
#include <sys/param.h>

_Static_assert(PAXOS_MAX_MEMBERS <= MAX_VOTER_BUDGETS, "every voter needs a place");

/* The log in flight may be this share of the budget, so that the smallest voter can hold it. */
#define FLIGHT_SHARES 24
#define MIN_FLIGHT_BYTES ((size_t)1 << 20)

/* Zero if nothing is known of that voter. */
static uint64_t budget_of(const struct budgets *budgets, uint32_t number, voter_budget_array logged)
{
    if (number == budgets->view->state->number) return budgets->own_bytes;
    const struct peer_connection *peer = mesh_find(budgets->view->mesh, number);
    if (peer != NULL && peer->budget_bytes != 0) return peer->budget_bytes;
    for (size_t i = 0; i < logged.count; i++)
        if (logged.items[i].replica == number) return logged.items[i].bytes;
    return 0;
}

static bool are_equal(voter_budget_array left, voter_budget_array right)
{
    bool equal = left.count == right.count;
    for (size_t i = 0; equal && i < left.count; i++)
        equal = left.items[i].replica == right.items[i].replica &&
                left.items[i].bytes == right.items[i].bytes;
    return equal;
}

bool budgets_have_changed(struct budgets *budgets, voter_budget_array *voters)
{
    const struct view_source *view = budgets->view;
    if (paxos_version(view->state->paxos) < CELL_VERSION_2) return false;
    /* What was entered in this epoch is newer than what has applied. */
    voter_budget_array logged = budgets->entered_epoch == view->serving_epoch
                                    ? (voter_budget_array){budgets->entered, budgets->entered_count}
                                    : budget_voters(replica_state_handles(view->state));
    struct voter_budget items[MAX_VOTER_BUDGETS];
    voter_budget_array wanted = {items, 0};
    const struct paxos_members *members = paxos_members(view->state->paxos);
    for (size_t i = 0; i < members->count; i++) {
        uint32_t number = members->items[i].number;
        uint64_t bytes = members->items[i].voter ? budget_of(budgets, number, logged) : 0;
        if (bytes != 0) items[wanted.count++] = (struct voter_budget){number, bytes};
    }
    if (are_equal(wanted, logged)) return false;
    memcpy(budgets->entered, items, wanted.count * sizeof *items);
    budgets->entered_count = wanted.count;
    budgets->entered_epoch = view->serving_epoch;
    *voters = (voter_budget_array){budgets->entered, wanted.count};
    return true;
}

void budgets_follow(struct budgets *budgets)
{
    const struct view_source *view = budgets->view;
    struct budget_report report = budget_report(replica_state_handles(view->state));
    if (report.limit_bytes == budgets->noted_bytes) return;
    budgets->noted_bytes = report.limit_bytes;
    size_t flight_bytes = MAX(report.limit_bytes / FLIGHT_SHARES, MIN_FLIGHT_BYTES);
    paxos_limit_flight(view->state->paxos, report.limit_bytes != 0 ? flight_bytes : SIZE_MAX);
    runtime_log(view->runtime,
                "the cell's memory budget is %" PRIu64 " MiB, which is what replica %" PRIu32
                " can hold; %" PRIu64 " MiB is in use",
                report.limit_bytes >> 20, report.replica, report.used_bytes >> 20);
}
