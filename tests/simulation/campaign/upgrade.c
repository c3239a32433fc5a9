#include "tests/simulation/campaign/upgrade.h"

static void schedule(struct upgrade *upgrade)
{
    struct world *world = &upgrade->sim->world;
    timer_set(world, &upgrade->timer, world->now + draw_below(world, upgrade->longest_pause));
}

static void upgrade_next(void *context)
{
    struct upgrade *upgrade = context;
    struct sim *sim = upgrade->sim;
    for (size_t i = 0; i < sim->servers.count; i++) {
        struct server *server = sim->servers.items[i];
        if (server->retired || server->supported_version == CELL_VERSION_LATEST) continue;
        server->supported_version = CELL_VERSION_LATEST;
        server_shut_down(server, draw_scale(&sim->world, MILLISECOND, SECOND / 5));
        tally_fault(sim->tally, "upgrade", 1);
        schedule(upgrade);
        return;
    }
}

void upgrade_start(struct upgrade *upgrade, struct sim *sim, uint64_t length)
{
    *upgrade = (struct upgrade){sim, {upgrade_next, upgrade}, length / sim->options.replicas};
    tally_fault(sim->tally, "upgrade", 0);
    schedule(upgrade);
}

void upgrade_stop(struct upgrade *upgrade)
{
    timer_cancel(&upgrade->sim->world, &upgrade->timer);
}
