/* Keeps the cell's budget in step with its voters. Each replica tells its peers what it can hold,
 * and the master logs that for every voter. One that is down keeps the figure that the log has. */
#include "cell/core/replica/parts.h"
#include "cell/core/sizing.h"

#include <inttypes.h>

_Static_assert(PAXOS_MAX_MEMBERS <= MAX_VOTER_BUDGETS, "every voter needs a place");

struct offer {
    uint64_t budget_bytes;
};

static const struct schema offer_schema =
    SCHEMA(SCHEMA_OPEN, struct offer, FIELD(struct offer, budget_bytes));

/* It goes first on the link, so a master knows it of every peer that it has heard from. */
void budgets_on_link_up(struct replica *replica, struct endpoint *link)
{
    if (replica->settings.budget_bytes == 0) return;
    rpc_write_notification(connection_output(&link->connection), BUDGET_METHOD, &offer_schema,
                           &(struct offer){replica->settings.budget_bytes});
}

bool budgets_on_message(struct replica *replica, struct endpoint *link,
                        const struct rpc_message *message)
{
    struct offer offer;
    if (!decoder_convert(&replica->decoder, &message->body, &offer_schema, &offer) ||
        offer.budget_bytes > INT64_MAX)
        return false;
    link->budget_bytes = offer.budget_bytes;
    return true;
}

/* Zero if nothing is known of that voter. */
static uint64_t budget_of(const struct replica *replica, uint32_t number, voter_budget_array logged)
{
    if (number == replica->number) return replica->settings.budget_bytes;
    const struct endpoint *link = mesh_find(replica, number);
    if (link != NULL && link->budget_bytes != 0) return link->budget_bytes;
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

static void enter_if_changed(struct replica *replica)
{
    struct budgets *budgets = &replica->budgets;
    /* What was entered in this epoch is newer than what has applied. */
    voter_budget_array logged = budgets->entered_epoch == replica->serving
                                    ? (voter_budget_array){budgets->entered, budgets->entered_count}
                                    : budget_voters(machine_handles(replica->machine));
    struct voter_budget items[MAX_VOTER_BUDGETS];
    voter_budget_array wanted = {items, 0};
    const struct paxos_members *members = paxos_members(replica->paxos);
    for (size_t i = 0; i < members->count; i++) {
        uint32_t number = members->items[i].number;
        uint64_t bytes = members->items[i].voter ? budget_of(replica, number, logged) : 0;
        if (bytes != 0) items[wanted.count++] = (struct voter_budget){number, bytes};
    }
    if (are_equal(wanted, logged)) return;
    service_enter_budget(replica->service, wanted);
    memcpy(budgets->entered, items, wanted.count * sizeof *items);
    budgets->entered_count = wanted.count;
    budgets->entered_epoch = replica->serving;
}

void budgets_follow(struct replica *replica)
{
    if (replica->serving != 0 && paxos_version(replica->paxos) >= CELL_VERSION_2)
        enter_if_changed(replica);
    struct budget_report report = budget_report(machine_handles(replica->machine));
    if (report.limit_bytes == replica->budgets.noted_bytes) return;
    replica->budgets.noted_bytes = report.limit_bytes;
    paxos_limit_flight(replica->paxos, sizing_flight_bytes(report.limit_bytes));
    replica_log(replica,
                "the cell's memory budget is %" PRIu64 " MiB, which is what replica %" PRIu32
                " can hold; %" PRIu64 " MiB is in use",
                report.limit_bytes >> 20, report.replica, report.used_bytes >> 20);
}
