#include "tests/simulation/cell/pod.h"

#include "tests/simulation/cell/sim.h"

#define PATIENCE_MS 1000

bool pod_is_blank(const struct pod *pod)
{
    return pod->server->number == 0 && !pod->server->retired;
}

static void begin_process(struct pod *pod)
{
    struct sim *sim = pod->server->sim;
    pod->applicant = (struct applicant){pod->server->address, pod->members, sim->options.replicas,
                                        .incarnation = draw(&sim->world) | 1};
}

static void hang_up(struct pod *pod)
{
    socket_close(pod->socket);
    pod->socket = NULL;
    pod->due_ms = host_now_ms(&pod->host) + draw_between(&pod->server->sim->world, 10, 100);
}

static void become_replica(struct pod *pod, const struct format_plan *plan, uint64_t delay)
{
    struct world *world = &pod->server->sim->world;
    server_format(pod->server, plan);
    timer_set(world, &pod->server->restart, world->now + delay);
}

/* The connection stays open, as after a power cut. Its request travels on, and may arrive after one
 * from the next process has been granted. */
static void have_mishap(struct pod *pod)
{
    struct sim *sim = pod->server->sim;
    TRACE(&sim->world, pod->host.name, "ends, and starts again");
    tally_path(sim->tally, "applicant_restarted", 1);
    pod->mishaps--;
    if (pod->socket->other != NULL)
        socket_stall(pod->socket->other, draw_scale(&sim->world, MILLISECOND, SECOND));
    pod->socket = NULL;
    pod->due_ms = 0;
    begin_process(pod);
}

static void ask(struct pod *pod)
{
    bool names_a_member = pod->applicant.lost != 0;
    struct buffer request = {0};
    applicant_ask(&pod->applicant, &request);
    sim_send(pod->server->sim, pod->socket, buffer_bytes(&request));
    buffer_free(&request);
    pod->asked = true;
    if (names_a_member && pod->mishaps > 0) have_mishap(pod);
}

static void take_answer(struct pod *pod)
{
    struct sim *sim = pod->server->sim;
    enum applicant_verdict verdict = applicant_on_input(&pod->applicant, socket_input(pod->socket));
    if (verdict == APPLICANT_ADMITTED) {
        tally_path(sim->tally, "rejoined", 1);
        hang_up(pod);
        become_replica(pod, &pod->applicant.plan, draw_scale(&sim->world, MILLISECOND, SECOND));
    } else if (verdict == APPLICANT_TRY_AGAIN) {
        TRACE(&sim->world, pod->host.name, "tries again: %s", pod->applicant.reason);
        socket_consume(pod->socket, pod->socket->arrived);
        hang_up(pod);
    }
}

static void take_turn(void *context)
{
    struct pod *pod = context;
    struct sim *sim = pod->server->sim;
    if (pod->socket != NULL && pod->socket->state == SOCKET_OPEN && !pod->asked) ask(pod);
    if (pod->socket != NULL && pod->socket->arrived > 0) take_answer(pod);
    if (!pod_is_blank(pod)) return;

    uint64_t now_ms = host_now_ms(&pod->host);
    if (pod->socket != NULL) {
        pod->socket->news = false;
        if (pod->socket->state > SOCKET_OPEN || now_ms >= pod->due_ms) hang_up(pod);
    } else if (now_ms >= pod->due_ms) {
        struct host *remote = sim_resolve(sim, text_of(applicant_next(&pod->applicant)));
        pod->socket = socket_dial(&pod->host, remote, SECOND);
        pod->asked = false;
        pod->due_ms = now_ms + PATIENCE_MS;
    }
    host_wake_at(&pod->host, pod->due_ms);
}

struct pod *pod_start(struct server *server)
{
    struct sim *sim = server->sim;
    struct pod *pod = memory_allocate(sizeof *pod);
    *pod = (struct pod){{.turn = take_turn, .context = pod},
                        server,
                        charter_make_mark(sim->world.now, draw(&sim->world))};
    for (size_t i = 0; i < sim->options.replicas; i++)
        pod->members[i] = sim->servers.items[i]->address;
    VECTOR_PUSH(sim->pods, pod);
    (void)snprintf(pod->host.name, sizeof pod->host.name, "p%.8s", server->host.name + 1);
    host_join(&pod->host, &sim->network);
    host_boot(&pod->host);
    host_wake(&pod->host);
    begin_process(pod);
    return pod;
}

bool pod_found(struct pod *pod, const struct charter *charter)
{
    const struct sim_options *options = &pod->server->sim->options;
    struct paxos_founder founders[PAXOS_MAX_VOTERS];
    for (uint32_t i = 0; i < options->replicas; i++)
        founders[i] = (struct paxos_founder){i + 1, text_of(pod->members[i])};
    /* Every charter gets the same id here, so that safety cannot rest on the ids' differing. */
    struct format_plan plan = {.cell = SIM_CELL,
                               .members = founders,
                               .member_count = options->replicas,
                               .revision = options->revision};
    if (!pod_is_blank(pod) ||
        charter_plan(charter, pod->mark, text_of(pod->server->address), &plan) != NULL)
        return false;
    become_replica(pod, &plan, 0);
    return true;
}

struct charter pods_draw_charter(const struct sim *sim)
{
    struct buffer marks = {0};
    for (size_t i = 0; i < sim->pods.count; i++)
        if (pod_is_blank(sim->pods.items[i]))
            buffer_format(&marks, "%016" PRIx64 "\n", sim->pods.items[i]->mark);
    struct charter charter = {0};
    if (marks.size > 0) INVARIANT(charter_parse((const char *)marks.data, &charter) == NULL);
    buffer_free(&marks);
    return charter;
}

struct pod *pod_wipe(struct server *server, bool power_cut)
{
    struct sim *sim = server->sim;
    TRACE(&sim->world, "fault", "%s loses its volume", server->host.name);
    for (size_t i = 0; i < sim->pods.count; i++) {
        struct pod *pod = sim->pods.items[i];
        if (pod->server == server && pod_is_blank(pod)) host_halt(&pod->host, power_cut);
    }
    server_crash(server, power_cut, NEVER);
    server_retire(server);
    server->leaving = true;
    struct server *successor = server_create(sim);
    memcpy(successor->address, server->address, sizeof server->address);
    return pod_start(successor);
}

struct pod *pod_at(const struct sim *sim, const struct host *host)
{
    for (size_t i = 0; i < sim->pods.count; i++)
        if (&sim->pods.items[i]->host == host) return sim->pods.items[i];
    return NULL;
}

void pod_destroy(struct pod *pod)
{
    if (pod->host.running) host_halt(&pod->host, false);
    free(pod->host.sockets.items);
    free(pod);
}
