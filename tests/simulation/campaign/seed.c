#include "tests/simulation/campaign/seed.h"

#include "tests/simulation/campaign/faults.h"
#include "tests/simulation/campaign/steward.h"
#include "tests/simulation/campaign/upgrade.h"
#include "tests/simulation/campaign/wipes.h"
#include "tests/simulation/campaign/workload.h"

#define CALLS 1060
#define FAULTS 7
/* After the last fault: a silent link's time-out, a dial's, an election, and a lease. */
#define RECOVERY (12 * SECOND)
#define GLANCE (50 * MILLISECOND)

/* Those that the simulator counts by itself. Replicas bring the names of their own. */
static const char *const rare_paths[] = {
    "cache_hit",
    "call_overdue",
    "eviction",
    "grace_ran_out",
    "grant_to_given_up_wait",
    "jeopardy_and_back",
    "lock_delay",
    "lock_delay_restarted",
    "session_expired",
    "sweep_in_steps",
    "watcher_told_behind",
    "write_failed",
    "write_lost",
    "cell_version_raised",
    "budget_changed",
    "rejoined",
    "applicant_restarted",
    "intruder_refused",
    "container_lapsed",
    "ttl_lapsed",
    "lapse_too_late",
    "nodes_swept_at_once",
    "backlog_followed_up",
    "item_taken",
    "taker_woken",
    "child_of_a_file",
    "generation_missed",
    "generation_wrapped",
    "ten_digits_used_up",
    "denied_by_list",
    "bad_acl_list",
    "counters_set",
    "session_resumed",
    "acted_for_a_caller",
    "gateway_refused",
    "gateway_cut_off",
    "resume_repeated",
    "resume_refused",
    "resumed_with_changes",
    "resumed_with_a_lock",
    "told_of_move",
    "too_new_for_the_cell",
    "change_in_order",
    "watched_raised",
    "shown_only_a_name",
};

static void draw_network(struct world *world, struct network_settings *network)
{
    network->latency = DRAW_FROM(world, 30, 100, 300, 2000);
    network->jitter = DRAW_FROM(world, 0, 100, 1000, 4000);
    network->late_per_10000 = (unsigned)DRAW_FROM(world, 0, 0, 20, 200);
    network->late = 40 * MILLISECOND;
    network->split_percent = (unsigned)DRAW_FROM(world, 0, 0, 3, 20);
    network->window_bytes = DRAW_FROM(world, 512, 8192, 262144, 262144);
    network->turn_delay = DRAW_FROM(world, 10, 100, 1000);
}

/* Each is tiny in some seeds and the product's own, which is zero, in others. */
static void draw_limits(struct world *world, struct replica_settings *replica)
{
    struct paxos_settings *paxos = &replica->paxos;
    paxos->heartbeat_ms = DRAW_FROM(world, 0, 100, 100, 130);
    paxos->stagger_ms = DRAW_FROM(world, 0, 0, 1);
    paxos->stall_ms = DRAW_FROM(world, 0, 500, 1000);
    paxos->flight_bytes = DRAW_FROM(world, 0, 0, 1024);
    paxos->flight_slots = DRAW_FROM(world, 0, 1, 2, 8);
    paxos->message_bytes = DRAW_FROM(world, 0, 0, 256, 2048);
    paxos->keep_bytes = DRAW_FROM(world, 0, 1, 1024, 8192);
    paxos->retain_bytes = paxos->keep_bytes == 0 ? 0 : DRAW_FROM(world, 0, 16384, 65536);
    paxos->trim_slots = DRAW_FROM(world, 0, 1, 16);
    replica->machine.history_bytes = DRAW_FROM(world, 0, 1024, 8192, 65536);
    replica->machine.audit_bytes = DRAW_FROM(world, 0, 0, 1024, 4096);
    replica->machine.batch_steps = (uint32_t)DRAW_FROM(world, 0, 1, 1, 2);
    replica->master.batch_bytes = DRAW_FROM(world, 0, 0, 0, 1, 200);
    replica->master.gather_ms = DRAW_FROM(world, 0, 0, 1, 10);
    replica->master.pipeline_bytes = DRAW_FROM(world, 0, 0, 0, 200, 2048);
    replica->master.sweep_budget = (uint32_t)DRAW_FROM(world, 0, 1, 3);
    replica->storage.save_log_bytes = DRAW_FROM(world, 0, 4096, 4096, 16384);
    replica->storage.save_bytes = DRAW_FROM(world, 0, 0, 4096);
    replica->storage.save_records = DRAW_FROM(world, 0, 0, 20);
    replica->storage.save_idle_ms = DRAW_FROM(world, 0, 0, 100);
    replica->apply_bytes = DRAW_FROM(world, 0, 0, 1, 512);
    replica->storage.page_bytes = DRAW_FROM(world, 0, 256, 2048);
    replica->peers.snapshot_window = (uint32_t)DRAW_FROM(world, 0, 1, 2);
    replica->peers.transfer_ms = DRAW_FROM(world, 700, 3000);
    replica->frontend.client_backlog = DRAW_FROM(world, 0, 0, 512);
    replica->peers.link_silence_ms = DRAW_FROM(world, 0, 1500);
}

struct sim_options seed_draw_options(uint64_t seed)
{
    struct world world = {.chance = ~seed};
    struct sim_options options = {.seed = seed};
    options.replicas = DRAW_FROM(&world, 1, 3, 3, 3, 3, 3, 3, 5, 5, 5, 5, 7);
    options.revision = DRAW_FROM(&world, 0, 0, 0, 0, 0, (1ULL << 31) - 200, (1ULL << 32) - 200,
                                 (1ULL << 53) - 200);
    if (options.revision > 0) options.number = options.revision + 180;
    options.sync_time = DRAW_FROM(&world, 200, 2000, 8000, 20000);
    draw_network(&world, &options.network);
    draw_limits(&world, &options.replica);
    if (draw_percent(&world, 25)) options.cell_version = CELL_VERSION_1;
    options.budgeted = draw_percent(&world, 25);
    options.pods = options.replicas >= 3 && options.cell_version == 0 && draw_percent(&world, 25);
    options.external = options.pods || (options.cell_version == 0 && draw_percent(&world, 20));
    return options;
}

static void settle(struct sim *sim)
{
    uint64_t limit = sim->world.now + RECOVERY;
    for (const char *problem = NULL; (problem = referee_unsettled(sim->referee)) != NULL;) {
        REQUIRE(&sim->world, sim->world.now < limit, "long after the last fault, %s", problem);
        sim_run(sim, GLANCE);
    }
}

/* A new client must be served, and every replica must hold the same. */
static void check_health(struct sim *sim)
{
    struct sim_client *client = sim_client_start(sim, "admin");
    struct sim_session *session = sim_session_open(client, 0, 0);
    struct request write = {METHOD_SET, .path = TEXT("/end"), .flags = PAWL_CREATE};
    /* Permanent files may have filled a budget. A write that adds nothing must work even then. */
    if (sim->options.budgeted) write = (struct request){METHOD_SET, .path = TEXT("/")};
    struct sim_call *call = sim_submit(session, NULL, write, 0);
    SIM_RUN_UNTIL(sim, RECOVERY, call->done);
    REQUIRE(&sim->world, call->status == PAWL_OK, "a write failed after the last fault");
    sim_session_close(session);
    SIM_RUN_UNTIL(sim, RECOVERY, sim_is_level(sim));
    call = sim_operate(client, (struct request){METHOD_VERIFY}, 0);
    SIM_RUN_UNTIL(sim, RECOVERY, call->done);
    REQUIRE(&sim->world, call->status == PAWL_OK && call->result.succeeded,
            "not every replica answered a verify after the last fault");
}

static size_t count_transients(const struct sim *sim)
{
    const struct server *master = sim_master(sim);
    if (master == NULL) return 1;
    uint64_t soon_ms = host_wall_ms(&master->host) + RECOVERY / 2 / MILLISECOND;
    return model_count_transients(referee_model(sim->referee), soon_ms);
}

static void check_nothing_is_left(struct sim *sim)
{
    const struct model *model = referee_model(sim->referee);
    SIM_RUN_UNTIL(sim, RECOVERY, model->totals.sessions == 0 && model->totals.handles == 0);
    /* Each lapse can leave a container empty, which then has its own time to wait. */
    uint64_t limit = sim->world.now + RECOVERY;
    for (uint64_t revision = model->totals.revision; count_transients(sim) > 0;) {
        if (model->totals.revision > revision) limit = sim->world.now + RECOVERY;
        revision = model->totals.revision;
        REQUIRE(&sim->world, sim->world.now < limit, "a node or a lock-delay outlived its cause");
        sim_run(sim, GLANCE);
    }
}

void seed_check_end(struct sim *sim)
{
    check_nothing_is_left(sim);
    check_health(sim);
}

uint64_t seed_run(uint64_t seed, FILE *trace, struct tally *tally)
{
    for (size_t i = 0; i < COUNT_OF(rare_paths); i++) tally_path(tally, rare_paths[i], 0);
    struct sim_options options = seed_draw_options(seed);
    options.trace = trace;
    options.tally = tally;
    struct sim *sim = sim_start(options);
    if (draw_percent(&sim->world, 25)) sim->aliased = sim->servers.items[0];
    uint64_t length = draw_between(&sim->world, 3 * SECOND, 9 * SECOND);
    struct workload *workload = workload_start(sim, length, CALLS);
    struct steward *steward = steward_start(sim, length);
    struct faults *faults = faults_start(sim, length, FAULTS);
    struct upgrade upgrade;
    upgrade_start(&upgrade, sim, length);
    struct wipes wipes;
    wipes_start(&wipes, sim, length);
    sim_run(sim, length);

    wipes_stop(&wipes);
    upgrade_stop(&upgrade);
    faults_stop(faults);
    steward_pause(steward);
    SIM_RUN_UNTIL(sim, RECOVERY, sim_master(sim) != NULL);
    sim_run(sim, 6 * GLANCE);
    workload_pause(workload);
    SIM_RUN_UNTIL(sim, 2 * RECOVERY, steward_is_idle(steward) && wipes_are_healed(sim));
    settle(sim);
    SIM_RUN_UNTIL(sim, RECOVERY, !model_keeps_waiter(referee_model(sim->referee)));
    workload_close_sessions(workload);
    seed_check_end(sim);
    wipes_check_disaster(sim);

    uint64_t digest = sim->world.digest;
    sim_stop(sim);
    workload_free(workload);
    tally->seeds++;
    return digest;
}
