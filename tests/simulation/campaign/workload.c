#include "tests/simulation/campaign/workload.h"

#include "tests/simulation/campaign/actor.h"

#define MAX_TROUPES 5
#define MAX_ACTORS 6
#define FOUNDING (30 * SECOND)
#define ROLL_CALL (400 * MILLISECOND)

/* The actors that share a client. */
struct troupe {
    struct workload *workload;
    struct sim_client *client;
    const char *principal;
    bool sheltered;
    size_t reader; /* Which only reads, from 1; or zero. */
    struct actor actors[MAX_ACTORS];
    size_t count;
};

struct workload {
    struct sim *sim;
    struct habits habits;
    struct troupe troupes[MAX_TROUPES];
    size_t count;
    uint64_t pace; /* Between one actor's calls, on average. */
    bool paused;
    struct timer roll_call;
};

static bool has_ended(const struct sim_session *session)
{
    return session->core == NULL || session->state == PAWL_EVENT_EXPIRED ||
           (session->opening->done && session->opening->status != PAWL_OK);
}

/* Returns when it next wants a turn, unless a call's end gives it one. */
static uint64_t act_alone(struct workload *workload, struct actor *actor)
{
    struct world *world = actor->world;
    while (actor->due <= world->now) {
        if (actor->session == NULL || has_ended(actor->session)) {
            /* A program that is refused a session does not ask again at once. */
            if (actor->session != NULL && actor->session->model == NULL)
                actor->due = world->now + 200 * MILLISECOND;
            tenancy_open(actor);
        }
        /* Only the answer to a resume says which handle numbers are free. */
        if (actor->session->opening->request.method == METHOD_RESUME &&
            actor->session->model == NULL)
            return actor->session->opening->done ? world->now + 1 : NEVER;
        if (actor->under_way >= (actor->only_reads ? 1 : actor->window)) return NEVER;
        uint64_t calls = actor->sim->calls;
        actions_take(actor);
        if (actor->only_reads && actor->under_way == 0) {
            /* That came from the cache, and cost nothing. */
            actor->due = world->now + draw_between(world, 1, 40 * MILLISECOND);
            continue;
        }
        /* In bursts, so that calls overlap. */
        calls = MAX(actor->sim->calls - calls, 1);
        if (draw_percent(world, 25)) actor->due += draw_below(world, 8 * calls * workload->pace);
    }
    return actor->due;
}

static uint64_t act(void *context)
{
    struct troupe *troupe = context;
    uint64_t due = NEVER;
    for (size_t i = 0; i < troupe->count; i++) {
        struct actor *actor = &troupe->actors[i];
        uint64_t wanted = troupe->workload->paused ? NEVER : act_alone(troupe->workload, actor);
        uint64_t renewal = tenancy_renew(actor);
        due = MIN(due, MIN(wanted, renewal));
    }
    return due;
}

static void start_client(struct troupe *troupe)
{
    struct sim *sim = troupe->workload->sim;
    troupe->client = sim_client_start(sim, troupe->principal);
    troupe->client->sheltered = troupe->sheltered;
    troupe->client->act = act;
    troupe->client->context = troupe;
    for (size_t i = 0; i < troupe->count; i++)
        troupe->actors[i] = (struct actor){sim,
                                           &sim->world,
                                           &troupe->workload->habits,
                                           troupe->client,
                                           .window = (unsigned)DRAW_FROM(&sim->world, 1, 4, 12),
                                           .due = troupe->actors[i].due,
                                           .only_reads = i + 1 == troupe->reader};
}

static void replace_the_dead(void *context)
{
    struct workload *workload = context;
    struct world *world = &workload->sim->world;
    for (size_t i = 0; i < workload->count; i++) {
        struct troupe *troupe = &workload->troupes[i];
        if (troupe->client == NULL || troupe->client->core == NULL) start_client(troupe);
    }
    timer_set(world, &workload->roll_call, world->now + ROLL_CALL);
}

/* Until every replica has saved that, a restart could make strangers of them for a while. */
static void admit_actors(struct sim *sim, struct sim_session *session)
{
    struct request request = {METHOD_SET, .path = TEXT("/pawl/acl/admitted"), .flags = PAWL_CREATE,
                              .contents = text_bytes(TEXT("ann\nbob\n"))};
    struct sim_call *call = sim_submit(session, NULL, request, 0);
    SIM_RUN_UNTIL(sim, FOUNDING, call->done && sim_is_level(sim));
    REQUIRE(&sim->world, call->status == PAWL_OK, "the actors could not be admitted");
    sim_run(sim, SECOND);
}

/* The actors' principals share the root, which a new cell keeps for its administrators. */
static void open_root(struct sim *sim)
{
    struct sim_client *client = sim_client_start(sim, "admin");
    struct sim_session *session = sim_session_open(client, 0, 0);
    struct request request = {METHOD_SET_ACL, .path = TEXT("/"),
                              .set_acl.names = {TEXT("everyone"), TEXT("everyone")}};
    struct sim_call *call = sim_submit(session, NULL, request, 0);
    SIM_RUN_UNTIL(sim, FOUNDING, call->done);
    REQUIRE(&sim->world, call->status == PAWL_OK, "the root could not be opened");
    if (sim->options.external) admit_actors(sim, session);
    call = sim_session_close(session);
    SIM_RUN_UNTIL(sim, FOUNDING, call->done);
    sim_client_kill(client, false);
}

struct workload *workload_start(struct sim *sim, uint64_t length, uint64_t calls)
{
    static const char *const principals[MAX_TROUPES] = {"admin", "ann", "bob", "bob", "admin"};
    if (sim->options.cell_version >= CELL_VERSION_2) open_root(sim);
    struct world *world = &sim->world;
    struct workload *workload = memory_zeroed(sizeof *workload);
    workload->sim = sim;
    workload->roll_call = (struct timer){replace_the_dead, workload};
    workload->count = draw_between(world, 3, MAX_TROUPES);
    actions_choose_habits(world, &workload->habits);
    size_t sheltered = draw_below(world, 2);
    size_t actors = 0;
    for (size_t i = 0; i < workload->count; i++) {
        workload->troupes[i] =
            (struct troupe){workload, NULL, principals[i], i == sheltered,
                            .count = DRAW_FROM(world, 1, 1, 1, 2, 2, MAX_ACTORS)};
        if (i > 1 && draw_percent(world, 60)) workload->troupes[i].reader = 1;
        actors += workload->troupes[i].count;
    }
    workload->pace = length * actors / calls;
    replace_the_dead(workload);
    return workload;
}

void workload_pause(struct workload *workload)
{
    workload->paused = true;
    timer_cancel(&workload->sim->world, &workload->roll_call);
    for (size_t i = 0; i < workload->count; i++)
        for (size_t j = 0; j < MAX_ACTORS; j++) workload->troupes[i].actors[j].paused = true;
}

void workload_close_sessions(struct workload *workload)
{
    for (size_t i = 0; i < workload->count; i++) {
        struct sim_client *client = workload->troupes[i].client;
        while (client->sessions.count > 0) sim_session_close(client->sessions.items[0]);
    }
}

void workload_free(struct workload *workload)
{
    free(workload);
}
