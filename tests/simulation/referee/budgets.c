/* The cell's budget is that of its smallest voter, whether or not that one is up. */
#include "tests/simulation/referee/parts.h"

static const struct server *server_numbered(const struct sim *sim, uint32_t number)
{
    for (size_t i = 0; i < sim->servers.count; i++)
        if (sim->servers.items[i]->number == number) return sim->servers.items[i];
    return NULL;
}

void budgets_on_entry(struct referee *referee, voter_budget_array voters)
{
    uint64_t least = 0;
    uint64_t listed = 0;
    for (size_t i = 0; i < voters.count; i++) {
        if (i == 0 || voters.items[i].bytes < least) least = voters.items[i].bytes;
        listed |= (uint64_t)1 << voters.items[i].replica;
    }
    for (uint32_t number = 1; number < 64; number++) {
        if ((referee->budgeted_voters & ~listed & (uint64_t)1 << number) == 0) continue;
        const struct server *server = server_numbered(referee->sim, number);
        REQUIRE(referee->world, server->leaving, "the budget has forgotten %s", server->host.name);
    }
    referee->budgeted_voters = listed;
    tally_path(referee->sim->tally, "budget_changed",
               referee->model->budget != 0 && least != referee->model->budget);
    model_set_budget(referee->model, least);
}

void budgets_on_request(struct referee *referee)
{
    const struct sim_options *options = &referee->sim->options;
    REQUIRE(referee->world,
            !options->budgeted || options->cell_version < CELL_VERSION_2 ||
                referee->model->budget != 0,
            "a request was logged before the cell had a budget");
}

const char *budgets_unsettled(const struct referee *referee)
{
    const struct server *master = sim_master(referee->sim);
    if (master == NULL || !referee->sim->options.budgeted ||
        referee->model->cell_version < CELL_VERSION_2)
        return NULL;
    const struct paxos_members *members = paxos_members(replica_paxos(master->replica));
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < members->count; i++) {
        const struct server *server = server_numbered(referee->sim, members->items[i].number);
        if (members->items[i].voter) least = MIN(least, server->budget_bytes);
    }
    return least == referee->model->budget ? NULL : "the budget is not the smallest voter's";
}
