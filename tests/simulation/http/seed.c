#include "tests/simulation/http/seed.h"

#include "tests/simulation/campaign/faults.h"
#include "tests/simulation/campaign/seed.h"
#include "tests/simulation/http/web.h"

#define SEED_STRIDE 10
#define SEED_OFFSET 7
#define CELL_FAULTS 6
/* After the last fault: the cell's recovery, and the lease of a dead gateway's sessions. */
#define RECOVERY (40 * SECOND)
#define GLANCE (50 * MILLISECOND)
#define FAILOVER_GAP (2500 * MILLISECOND)

static const char *const rare_paths[] = {
    "http_hang_up",      "http_item_taken",   "http_key_repeated",          "http_late_request",
    "http_lock_granted", "http_lock_refused", "http_silent_session_expired"};

enum weather {
    CALM,
    GATEWAYS_FAIL, /* And masters, one at a time. */
    STORM,
};

/* A client of the cell's own protocol. It contends for the callers' locks, sometimes deletes one
 * under its waiters, and sometimes evicts a gateway's session. */
struct native {
    struct web *web;
    struct sim_session *session;
    struct sim_handle *handle;
    struct sim_call *call;
    uint64_t due;
};

bool web_has_seed(uint64_t seed)
{
    return seed % SEED_STRIDE == SEED_OFFSET;
}

static void evict_lane(struct native *native)
{
    const struct model *model = referee_model(native->web->sim->referee);
    if (model->sessions.count == 0) return;
    const struct model_session *session =
        model->sessions.items[draw_below(native->web->world, model->sessions.count)];
    if (!session->is_carried && session->owner == NULL)
        sim_submit(native->session, NULL, (struct request){METHOD_EVICT, .evict = {session->id}},
                   0);
}

static uint64_t contend(void *context)
{
    struct native *native = context;
    struct world *world = native->web->world;
    if (native->session->core == NULL || native->session->state == PAWL_EVENT_EXPIRED ||
        (native->call != NULL && !native->call->done))
        return NEVER;
    if (world->now < native->due) return native->due;
    if (native->handle != NULL) {
        if (native->call->status == PAWL_OK && draw_percent(world, 30))
            sim_submit(native->session, native->handle, (struct request){METHOD_DELETE}, 0);
        native->call =
            sim_submit(native->session, native->handle, (struct request){METHOD_CLOSE}, 0);
        native->handle = NULL;
    } else if (!native->web->is_leaving) {
        if (!native->web->is_calm && draw_percent(world, 50)) evict_lane(native);
        struct request open = {.path = text_of(web_locks[draw_below(world, WEB_LOCKS)]),
                               .flags = PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS | PAWL_DIRECTORY,
                               .lifetime = PAWL_EPHEMERAL};
        native->handle = sim_handle_open(native->session, open, 0);
        native->call =
            sim_submit(native->session, native->handle, (struct request){METHOD_ACQUIRE}, 0);
    } else {
        return NEVER;
    }
    return native->due = world->now + draw_below(world, SECOND / 2);
}

static void start_native(struct native *native, struct web *web)
{
    struct sim_client *client = sim_client_start(web->sim, "admin");
    client->sheltered = true;
    client->act = contend;
    client->context = native;
    *native = (struct native){web, sim_session_open(client, 0, 0)};
}

static void check_callers(void *context, const struct entry *entry)
{
    (void)entry;
    const struct web *web = context;
    for (size_t i = 0; i < web->caller_count; i++) web_caller_check(&web->callers[i]);
}

static void deal_fault(struct web *web, uint64_t *next_failover)
{
    struct world *world = web->world;
    struct sim_client *gateway = web->gateways[draw_below(world, WEB_GATEWAYS)].process;
    struct server *master = sim_master(web->sim);
    uint64_t kind = draw_below(world, 4);
    if (kind == 0) {
        sim_client_kill(gateway, draw_percent(world, 40));
    } else if (kind == 1) {
        host_pause(&gateway->host, draw_scale(world, 10 * MILLISECOND, 3 * SECOND));
    } else if (kind == 2) {
        for (size_t i = 0; i < gateway->host.sockets.count; i++)
            if (gateway->host.sockets.items[i]->state == SOCKET_OPEN)
                socket_reset(gateway->host.sockets.items[i], SECOND / 2);
    } else if (master != NULL && world->now >= *next_failover) {
        server_crash(master, draw_percent(world, 50), draw_scale(world, MILLISECOND, SECOND));
        *next_failover = world->now + FAILOVER_GAP;
    }
}

static void run_faults(struct web *web, enum weather weather)
{
    struct sim *sim = web->sim;
    uint64_t length = draw_between(web->world, 6 * SECOND, 12 * SECOND);
    struct faults *cell = weather == STORM ? faults_start(sim, length, CELL_FAULTS) : NULL;
    uint64_t end = web->world->now + length, next_failover = weather == STORM ? NEVER : 0;
    while (web->world->now < end) {
        sim_run(sim, draw_below(web->world, 3 * SECOND / 2));
        if (weather != CALM) deal_fault(web, &next_failover);
    }
    if (cell != NULL) faults_stop(cell);
    sim_heal(sim);
}

static bool all_callers_have_left(const struct web *web)
{
    for (size_t i = 0; i < web->caller_count; i++)
        if (!web->callers[i].has_left) return false;
    return true;
}

static bool gateways_are_idle(const struct web *web)
{
    for (size_t i = 0; i < WEB_GATEWAYS; i++) {
        const struct web_gateway *gateway = &web->gateways[i];
        if (gateway->core == NULL || gateway->errands.count > 0 ||
            http_gateway_statistics(gateway->core)->exchanges > 0)
            return false;
    }
    return true;
}

uint64_t web_run(uint64_t seed, FILE *trace, struct tally *tally)
{
    for (size_t i = 0; i < COUNT_OF(rare_paths); i++) tally_path(tally, rare_paths[i], 0);
    enum weather weather = (enum weather)DRAW_FROM(&(struct world){.chance = seed}, CALM,
                                                   GATEWAYS_FAIL, GATEWAYS_FAIL, STORM, STORM);
    struct sim_options options = seed_draw_options(seed);
    options.trace = trace;
    options.tally = tally;
    options.cell_version = 0;
    options.budgeted = false;
    if (weather != STORM) options.replica = (struct replica_settings){0};
    struct sim *sim = sim_start(options);
    struct web web = {sim, &sim->world, .is_calm = weather == CALM};
    TRACE(web.world, "fault", "callers over HTTP begin, and the weather is %d", weather);
    sim->on_entry = check_callers;
    sim->entry_context = &web;
    for (size_t i = 0; i < WEB_GATEWAYS; i++) {
        web.gateways[i].web = &web;
        web_gateway_start(&web.gateways[i]);
    }
    web.caller_count = draw_between(web.world, 3, WEB_MAX_CALLERS);
    for (size_t i = 0; i < web.caller_count; i++) {
        web.callers[i] =
            (struct web_caller){&web, {'h', (char)('1' + i)}, .is_patient = i % 2 == 0};
        web_caller_start(&web.callers[i]);
    }
    struct native native;
    start_native(&native, &web);

    run_faults(&web, weather);
    web.is_leaving = true;
    SIM_RUN_UNTIL(sim, RECOVERY, all_callers_have_left(&web));
    SIM_RUN_UNTIL(sim, RECOVERY, gateways_are_idle(&web));
    sim_session_close(native.session);
    web.is_over = true;
    for (size_t i = 0; i < WEB_GATEWAYS; i++) sim_client_kill(web.gateways[i].process, false);
    SIM_RUN_UNTIL(sim, RECOVERY, referee_model(sim->referee)->totals.sessions == 0);
    seed_check_end(sim);
    tally_path(tally, "http_key_repeated", referee_model(sim->referee)->repeated_keys);

    uint64_t digest = sim->world.digest;
    sim_stop(sim);
    return digest;
}
