/* Very many sessions and connections, at rest and through a fail-over. One process may not have
 * that many descriptors, so copies of this program each hold a share. Each is told over a socket
 * when to go on to its next step, and answers when it has done it. */
#include "common/base/memory.h"
#include "tools/bench/cluster.h"
#include "tools/bench/meter.h"
#include "tools/bench/swarm.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROCESSES 5
#define CROWD_NICENESS 5

struct crowd_shape {
    size_t connections;
    size_t sessions_per_connection;
    uint32_t lease_ms;
    bool holds_locks;
};

struct holder {
    struct client_session *session;
    struct client_handle *handle;
    uint64_t token;
};

static void await_turn(int link)
{
    char signal = 0;
    if (read(link, &signal, 1) != 1) bench_fail("another process of the crowd has stopped");
}

static void pass_turn(int link)
{
    if (send(link, "", 1, MSG_NOSIGNAL) != 1)
        bench_fail("another process of the crowd has stopped");
}

static void take_lock(struct swarm_client *client, struct holder *holder)
{
    char *path = memory_format("/crowd/%d-%p", getpid(), (void *)holder);
    struct request open = {METHOD_OPEN, .path = text_of(path), .lifetime = PAWL_EPHEMERAL,
                           .flags = PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS};
    holder->handle = client_handle_open(holder->session, &open, &(struct handle_settings){0},
                                        swarm_ticket(client), pawl_now_ms());
    client_submit(holder->session, holder->handle,
                  &(struct request){METHOD_ACQUIRE, .flags = PAWL_TRY}, swarm_ticket(client),
                  pawl_now_ms());
    free(path);
}

static uint64_t token_of(const struct holder *holder)
{
    if (holder->handle == NULL) return 0;
    uint64_t token = 0;
    struct text sequencer;
    enum pawl_status status =
        client_handle_holding(holder->handle, &token, &sequencer, pawl_now_ms());
    if (status != PAWL_OK) bench_fail("a lock was lost: %s", pawl_status_name(status));
    return token;
}

static void join(struct holder *holders, const struct crowd_shape *shape)
{
    struct swarm_client *client = swarm_add();
    struct session_settings settings = {.lease_ms = shape->lease_ms};
    for (size_t i = 0; i < shape->sessions_per_connection; i++) {
        holders[i].session =
            client_session_open(swarm_core(client), &settings, swarm_ticket(client), pawl_now_ms());
        if (shape->holds_locks) take_lock(client, &holders[i]);
    }
    swarm_finish(client);
    for (size_t i = 0; i < shape->sessions_per_connection; i++)
        holders[i].token = token_of(&holders[i]);
}

void crowd_take_part(const char *config)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Real clients have hosts of their own, and cannot starve the master of CPU. */
    if (nice(CROWD_NICENESS) == -1) bench_fail("cannot lower the crowd's priority");
    struct crowd_shape shape;
    if (read(STDIN_FILENO, &shape, sizeof shape) != sizeof shape) _exit(1);
    swarm_start(config);
    size_t count = shape.connections / PROCESSES * shape.sessions_per_connection;
    struct holder *holders = memory_zeroed(count * sizeof *holders);
    for (size_t i = 0; i < count; i += shape.sessions_per_connection) join(&holders[i], &shape);
    pass_turn(STDIN_FILENO);

    swarm_await_input(STDIN_FILENO);
    await_turn(STDIN_FILENO);
    /* A lease that ends later than this was granted from now on. */
    uint64_t time_ms = pawl_now_ms() + shape.lease_ms;
    for (size_t i = 0; i < count; i++) {
        while (client_session_lease_end_ms(holders[i].session) <= time_ms) swarm_run(20);
        if (token_of(&holders[i]) != holders[i].token) bench_fail("a lock changed its token");
    }
    pass_turn(STDIN_FILENO);
    swarm_await_input(STDIN_FILENO);
    _exit(0);
}

static int start_process(const struct bench *bench, const struct crowd_shape *shape)
{
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        bench_fail("cannot make a socket");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, link[1], STDIN_FILENO);
    char *variable = memory_format(CROWD_VARIABLE "=%s", bench->config);
    pid_t child = 0;
    if (posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char *[]){"pawl-bench", NULL},
                    (char *[]){variable, NULL}) != 0)
        bench_fail("cannot start a process for the crowd");
    posix_spawn_file_actions_destroy(&actions);
    free(variable);
    close(link[1]);
    if (write(link[0], shape, sizeof *shape) != sizeof *shape)
        bench_fail("cannot write to a socket");
    return link[0];
}

/* Measures the crowd at rest. Then every session must get a new lease: from a new master, if it
 * holds a lock. */
static json_t *run(struct bench *bench, struct crowd_shape shape)
{
    json_int_t before_mib = (json_int_t)cluster_resident_mib(bench->cluster);
    int links[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++) links[i] = start_process(bench, &shape);
    for (size_t i = 0; i < PROCESSES; i++) await_turn(links[i]);
    struct meter meter = {0};
    meter_run(&meter, bench);

    uint32_t master = cluster_await_health(bench->cluster);
    uint64_t since_ms = pawl_now_ms();
    if (shape.holds_locks) cluster_signal(bench->cluster, master, SIGKILL);
    for (size_t i = 0; i < PROCESSES; i++) pass_turn(links[i]);
    for (size_t i = 0; i < PROCESSES; i++) await_turn(links[i]);
    json_int_t renewed_ms = (json_int_t)(pawl_now_ms() - since_ms);
    for (size_t i = 0; i < PROCESSES; i++) close(links[i]);
    if (shape.holds_locks) cluster_restart(bench->cluster, master);

    json_t *line = meter_report(&meter, bench, NULL);
    json_object_del(line, "generator_cores");
    size_t sessions = shape.connections * shape.sessions_per_connection;
    json_object_update_new(line,
                           json_pack("{s:I,s:I,s:I,s:I}", "sessions", (json_int_t)sessions,
                                     "connections", (json_int_t)shape.connections, "rss_before_mib",
                                     before_mib, "all_renewed_ms", renewed_ms));
    return line;
}

/* Rounds the counts up, so that each process and each connection has an equal share. */
static struct crowd_shape share_out(const struct bench *bench, size_t sessions, size_t connections)
{
    if (bench->sessions != 0) sessions = bench->sessions;
    if (bench->connections != 0) connections = bench->connections;
    connections = roundup(MIN(connections, sessions), PROCESSES);
    return (struct crowd_shape){connections, howmany(sessions, connections), PAWL_DEFAULT_LEASE_MS};
}

json_t *workload_sessions(struct bench *bench)
{
    return run(bench, share_out(bench, 5000, 5000));
}

json_t *workload_crowd(struct bench *bench)
{
    struct crowd_shape shape = share_out(bench, 100000, 10000);
    shape.holds_locks = true;
    return run(bench, shape);
}
