#include "tests/simulation/zookeeper/seed.h"

#include "tests/simulation/campaign/faults.h"
#include "tests/simulation/campaign/seed.h"
#include "tests/simulation/campaign/steward.h"
#include "tests/simulation/zookeeper/zoo.h"

#define SEED_STRIDE 5
#define REQUESTS 1200
#define CELL_FAULTS 6
/* After the last fault: the cell's recovery, a client's patience, and a lease. */
#define RECOVERY (20 * SECOND)
#define GLANCE (50 * MILLISECOND)

static const char *const rare_paths[] = {
    "zk_backlog",         "zk_connection_loss", "zk_denied",
    "zk_ephemeral_swept", "zk_event",           "zk_event_hidden",
    "zk_event_missed",    "zk_expiry_timed",    "zk_input_paused",
    "zk_multi_undone",    "zk_node_lapsed",     "zk_session_expired",
    "zk_session_resumed", "zk_told_expired",    "zk_watches_set_again",
    "zk_wrong_password",  "zk_out_of_memory",   "zk_write_after_hang_up",
};

/* A client of the cell's own protocol that writes in the gateways' tree. */
struct native {
    struct zoo *zoo;
    struct sim_client *client;
    struct sim_session *session;
    struct sim_call *call;
    uint64_t due;
};

bool zoo_has_seed(uint64_t seed)
{
    return seed % SEED_STRIDE == 0;
}

static uint64_t write_natively(void *context)
{
    struct native *native = context;
    struct zoo *zoo = native->zoo;
    if (zoo->phase != ZOO_WORKING || (native->call != NULL && !native->call->done)) return NEVER;
    if (zoo->world->now < native->due) return native->due;
    if (zoo->sessions.count > 0 && native->session->state != PAWL_EVENT_EXPIRED)
        native->call = sim_submit(native->session, NULL, zoo_draw_native_write(zoo), 0);
    native->due = zoo->world->now + draw_below(zoo->world, 6 * zoo->pace);
    return native->due;
}

static void start_native(struct native *native, struct zoo *zoo)
{
    *native = (struct native){zoo, sim_client_start(zoo->sim, "admin")};
    native->client->sheltered = true;
    native->client->act = write_natively;
    native->client->context = native;
    native->session = sim_session_open(native->client, 0, 0);
}

static void start_client(struct zoo *zoo, size_t place)
{
    struct world *world = zoo->world;
    struct zoo_client *client = &zoo->clients[place];
    *client = (struct zoo_client){.zoo = zoo, .sheltered = place == 0, .gateway = place};
    client->certified = draw_percent(world, 20);
    if (!client->certified)
        client->may_log_in = (unsigned)DRAW_FROM(world, 0, BIT(ZOO_ANN), BIT(ZOO_BOB), ZOO_LOGINS);
    client->asked_timeout_ms =
        (int32_t)(client->sheltered ? DRAW_FROM(world, ZK_DEFAULT_MIN_TIMEOUT_MS, 30000)
                                    : DRAW_FROM(world, 1, 1200, 1500, 3000, 6000));
    if (zoo->root.size == ZOO_LONG_ROOT) client->asked_timeout_ms = ZOO_MAX_TIMEOUT_MS;
    client->timeout_ms = MIN(MAX(client->asked_timeout_ms, ZOO_MIN_TIMEOUT_MS), ZOO_MAX_TIMEOUT_MS);
    client->window = DRAW_FROM(world, 1, 1, 4, 4, 12, 12, 200);
    zoo_client_start(client);
}

static struct sim *start_cell(uint64_t seed, enum zoo_weather weather, FILE *trace,
                              struct tally *tally)
{
    struct sim_options options = seed_draw_options(seed);
    options.trace = trace;
    options.tally = tally;
    /* A gateway needs the latest version, and ZooKeeper has no refusal for a full cell. */
    options.cell_version = 0;
    options.budgeted = false;
    if (weather == ZOO_FAILOVERS) options.replicas = MAX(options.replicas, 3);
    /* Limits that are tiny can slow the cell, or end a watch, and so cost a connection. */
    if (weather != ZOO_STORM) options.replica = (struct replica_settings){0};
    return sim_start(options);
}

/* A long one makes notices large. They then congest a gateway's link at some point between two of
 * a session's watches, which falls behind on one of them only. */
static struct text draw_root(struct zoo *zoo)
{
    if (zoo->weather < ZOO_GATEWAYS_FAIL || draw_percent(zoo->world, 80)) return TEXT("/zk");
    char *root = memset(sim_allocate(zoo->sim, ZOO_LONG_ROOT), 'z', ZOO_LONG_ROOT);
    for (size_t i = 0; i < ZOO_LONG_ROOT; i += ZOO_LONG_ROOT / 4) root[i] = '/';
    return (struct text){root, ZOO_LONG_ROOT};
}

static void start_zoo(struct zoo *zoo, uint64_t length)
{
    struct world *world = zoo->world;
    zoo->root = draw_root(zoo);
    zoo->tree.sim = zoo->sim;
    zoo->sim->on_entry = zoo_on_entry;
    zoo->sim->entry_context = zoo;
    zoo->patrol = (struct timer){zoo_patrol, zoo};
    zoo_patrol(zoo);
    zoo_choose_habits(zoo);
    zoo->gateway_count = draw_between(world, 2, ZOO_MAX_GATEWAYS);
    for (size_t i = 0; i < zoo->gateway_count; i++) {
        zoo->gateways[i] = (struct zoo_gateway){zoo, .sheltered = i == 0};
        zoo_gateway_start(&zoo->gateways[i]);
    }
    zoo->client_count = draw_between(world, 3, ZOO_MAX_CLIENTS);
    zoo->pace = length * zoo->client_count / REQUESTS;
    if (zoo->root.size == ZOO_LONG_ROOT) zoo->pace /= 3;
    for (size_t i = 0; i < zoo->client_count; i++) start_client(zoo, i);
}

static const char *extra_watch(const struct zoo *zoo, size_t most)
{
    const struct server *master = sim_master(zoo->sim);
    if (master == NULL) return "there is no master";
    struct replica_statistics statistics;
    replica_statistics(master->replica, &statistics);
    return statistics.served.watches > most ? "the master keeps a watch that no client has" : NULL;
}

static const char *unsettled(const struct zoo *zoo)
{
    size_t watches = 0;
    for (size_t i = 0; i < zoo->client_count; i++) {
        const struct zoo_connection *connection = zoo->clients[i].connection;
        if (connection == NULL || !connection->accepted) return "a client has no connection";
        if (!zoo_session_is_live(connection->session)) return "a client has an ended session";
        if (connection->replies < connection->requests.count || connection->logins.count > 0)
            return "a request has not been answered";
        if (zoo_watcher_is_behind(&connection->watcher)) return "a watch has not had its event";
        watches += zoo_watcher_most_watches(&connection->watcher);
    }
    const char *problem = referee_unsettled(zoo->sim->referee);
    return problem != NULL ? problem : extra_watch(zoo, watches);
}

static const char *leftover(const struct zoo *zoo)
{
    for (size_t i = 0; i < zoo->client_count; i++)
        if (zoo->clients[i].session != NULL || zoo->clients[i].connection != NULL)
            return "a client could not close its session";
    for (size_t i = 0; i < zoo->gateway_count; i++) {
        if (zoo->gateways[i].core == NULL) continue;
        const struct zk_statistics *held = zk_gateway_statistics(zoo->gateways[i].core);
        if (held->connections + held->sessions + held->watches + held->outstanding > 0)
            return "a gateway still counts a connection, a session, a watch or a request";
        if (held->memory_bytes > 0) return "a gateway still counts memory";
    }
    /* Each gateway has one of its own. */
    if (referee_model(zoo->sim->referee)->totals.sessions > zoo->gateway_count)
        return "the cell still has a client's session";
    return extra_watch(zoo, 0);
}

static void wait_out(struct zoo *zoo, const char *(*find_problem)(const struct zoo *zoo))
{
    uint64_t limit = zoo->world->now + RECOVERY;
    for (const char *problem = NULL; (problem = find_problem(zoo)) != NULL;) {
        REQUIRE(zoo->world, zoo->world->now < limit, "long after the last fault, %s", problem);
        sim_run(zoo->sim, GLANCE);
    }
}

static void run_faults(struct zoo *zoo, uint64_t length)
{
    struct sim *sim = zoo->sim;
    struct zoo_faults *own = zoo_faults_start(zoo, length);
    bool storm = zoo->weather == ZOO_STORM;
    struct steward *steward = storm ? steward_start(sim, length) : NULL;
    struct faults *cell = storm ? faults_start(sim, length, CELL_FAULTS) : NULL;
    sim_run(sim, length);
    zoo_faults_stop(own);
    if (storm) faults_stop(cell);
    if (storm) steward_pause(steward);
    sim_run(sim, 10 * GLANCE);
    /* The writes stop first: where a seed retains almost no log, no newcomer can outrun them. */
    zoo->phase = ZOO_RESTING;
    if (storm) SIM_RUN_UNTIL(sim, 2 * RECOVERY, steward_is_idle(steward));
}

static void stop_zoo(struct zoo *zoo)
{
    timer_cancel(zoo->world, &zoo->patrol);
    for (size_t i = 0; i < zoo->gateway_count; i++) {
        sim_client_kill(zoo->gateways[i].process, false);
        timer_cancel(zoo->world, &zoo->gateways[i].restart);
    }
    for (size_t i = 0; i < zoo->client_count; i++) {
        host_halt(&zoo->clients[i].host, false);
        free(zoo->clients[i].host.sockets.items);
        zoo->clients[i].host.sockets.items = NULL;
    }
    for (size_t i = 0; i < zoo->connections.count; i++) {
        struct zoo_connection *connection = zoo->connections.items[i];
        zoo_watcher_free(&connection->watcher);
        free(connection->requests.items);
        free(connection->logins.items);
    }
    zoo->sim->on_entry = NULL;
    zoo_tree_free(&zoo->tree);
    free(zoo->connections.items);
    free(zoo->sessions.items);
}

uint64_t zoo_run(uint64_t seed, FILE *trace, struct tally *tally)
{
    for (size_t i = 0; i < COUNT_OF(rare_paths); i++) tally_path(tally, rare_paths[i], 0);
    enum zoo_weather weather = (enum zoo_weather)DRAW_FROM(
        &(struct world){.chance = seed}, ZOO_CALM, ZOO_FAILOVERS, ZOO_FAILOVERS, ZOO_GATEWAYS_FAIL,
        ZOO_GATEWAYS_FAIL, ZOO_STORM, ZOO_STORM, ZOO_STORM, ZOO_STORM);
    struct sim *sim = start_cell(seed, weather, trace, tally);
    struct zoo zoo = {sim, &sim->world, weather};
    TRACE(zoo.world, "fault", "the weather is %d", weather);
    uint64_t length = draw_between(zoo.world, 5 * SECOND, 12 * SECOND);
    start_zoo(&zoo, length);
    struct native native;
    start_native(&native, &zoo);

    run_faults(&zoo, length);
    wait_out(&zoo, unsettled);
    zoo.phase = ZOO_LEAVING;
    for (size_t i = 0; i < zoo.client_count; i++) host_wake(&zoo.clients[i].host);
    sim_session_close(native.session);
    wait_out(&zoo, leftover);
    stop_zoo(&zoo);
    SIM_RUN_UNTIL(sim, RECOVERY, referee_model(sim->referee)->totals.sessions == 0);
    seed_check_end(sim);

    uint64_t digest = sim->world.digest;
    sim_stop(sim);
    tally->seeds++;
    return digest;
}
