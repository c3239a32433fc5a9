#include "tests/simulation/campaign/wipes.h"

#include "paxos/config_state.h"

#define MAX_WIPES 3

static bool is_healed(const struct server *server)
{
    const struct config_state *chosen = referee_chosen(server->sim->referee);
    const struct paxos_member *member = members_find(&chosen->members, server->number);
    bool is_founder = server->number <= server->sim->options.replicas;
    return member != NULL && member->voter && (is_founder || config_state_is_settled(chosen));
}

static size_t count_unhealed(const struct sim *sim)
{
    size_t count = 0;
    for (size_t i = 0; i < sim->servers.count; i++)
        count += !sim->servers.items[i]->retired && !is_healed(sim->servers.items[i]);
    return count;
}

static struct server *draw_victim(struct sim *sim)
{
    struct server *server = draw_percent(&sim->world, 30) ? sim_master(sim) : NULL;
    if (draw_percent(&sim->world, 30)) server = sim->servers.items[sim->servers.count - 1];
    while (server == NULL || server->retired)
        server = sim->servers.items[draw_below(&sim->world, sim->servers.count)];
    return server;
}

/* As a job that was restarted would. */
static void found_again(struct sim *sim, const struct charter *charter)
{
    for (size_t i = 0; i < sim->pods.count; i++)
        REQUIRE(&sim->world, !pod_found(sim->pods.items[i], charter),
                "%s became a founder of a cell that had been founded already",
                sim->pods.items[i]->server->host.name);
}

static void schedule(struct wipes *wipes)
{
    struct world *world = &wipes->sim->world;
    uint64_t pause = draw_percent(world, 50) ? draw_below(world, wipes->longest_pause)
                                             : draw_scale(world, MILLISECOND, SECOND);
    if (wipes->left > 0) timer_set(world, &wipes->timer, world->now + pause);
}

static void wipe(void *context)
{
    struct wipes *wipes = context;
    struct sim *sim = wipes->sim;
    struct server *victim = draw_victim(sim);
    if (referee_slot(sim->referee) > 0 &&
        count_unhealed(sim) + is_healed(victim) <= (sim->options.replicas - 1) / 2) {
        wipes->left--;
        tally_fault(sim->tally, "lost_volume", 1);
        struct pod *pod = pod_wipe(victim, draw_percent(&sim->world, 50));
        pod->mishaps = (unsigned)DRAW_FROM(&sim->world, 0, 1, 2);
        found_again(sim, &sim->charter);
    }
    schedule(wipes);
}

void wipes_start(struct wipes *wipes, struct sim *sim, uint64_t length)
{
    *wipes = (struct wipes){sim, {wipe, wipes}, length / 2, MAX_WIPES};
    tally_fault(sim->tally, "lost_volume", 0);
    tally_fault(sim->tally, "lost_majority", 0);
    if (sim->options.pods) schedule(wipes);
}

void wipes_stop(struct wipes *wipes)
{
    timer_cancel(&wipes->sim->world, &wipes->timer);
}

bool wipes_are_healed(const struct sim *sim)
{
    return !sim->options.pods || count_unhealed(sim) == 0;
}

void wipes_check_disaster(struct sim *sim)
{
    if (!sim->options.pods) return;
    size_t replicas = sim->options.replicas;
    size_t count = draw_between(&sim->world, replicas / 2 + 1, replicas);
    size_t first_blank = sim->servers.count;
    for (size_t i = 0; i < count; i++) {
        struct server *victim = draw_victim(sim);
        while (victim->number == 0) victim = draw_victim(sim);
        pod_wipe(victim, draw_percent(&sim->world, 50));
    }
    tally_fault(sim->tally, "lost_majority", 1);
    found_again(sim, &sim->charter);
    /* Only with every volume blank can a person draw up a new charter, and so a new cell. */
    struct charter fresh = pods_draw_charter(sim);
    if (count < replicas) found_again(sim, &fresh);
    sim_run(sim, 2 * SECOND);
    for (size_t i = first_blank; i < sim->servers.count; i++)
        REQUIRE(&sim->world, sim->servers.items[i]->number == 0,
                "%s was admitted by a cell that had no majority", sim->servers.items[i]->host.name);
}
