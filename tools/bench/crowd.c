/* Very many sessions and connections, at rest and through a fail-over. One process may not have
 * that many descriptors, so copies of this program each hold a share. Each is told over a socket
 * when to go on to its next step, and answers when it has done it. */
#include "common/base/memory.h"
#include "tools/bench/cluster.h"
#include "tools/bench/meter.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROCESSES 5
/* One machine does both ends of 10,000 handshakes, which can take longer than the default. */
#define CROWD_LEASE_MS 60000
#define MOST_SESSIONS_PER_CONNECTION 10

struct crowd_shape {
    size_t connections;
    size_t sessions_per_connection;
    uint32_t lease_ms;
    bool holds_locks;
};

struct holder {
    struct pawl_session *session;
    struct pawl_handle *handle;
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

static void take_locks(struct pawl_client *client, struct holder *holders,
                       const struct crowd_shape *shape)
{
    size_t count = shape->sessions_per_connection;
    struct pawl_call *calls[MOST_SESSIONS_PER_CONNECTION];
    for (size_t i = 0; i < count; i++) {
        bench_expect(pawl_session_open(client, PAWL_SESSION_OPTIONS(.lease_ms = shape->lease_ms),
                                       PAWL_OPTIONS(.pipelined = 1), &holders[i].session, NULL),
                     PAWL_PENDING, "opening a session");
        char *path = memory_format("/crowd/%d-%p", getpid(), (void *)&holders[i]);
        bench_expect(pawl_lock(holders[i].session, path,
                               PAWL_OPTIONS(.pipelined = 1, .flags = PAWL_TRY), &holders[i].handle,
                               &calls[i]),
                     PAWL_PENDING, "a lock");
        free(path);
    }
    for (size_t i = 0; i < count; i++) {
        pawl_call_wait(calls[i], PAWL_FOREVER);
        holders[i].token = bench_result(calls[i], "a lock")->token;
        pawl_call_free(calls[i]);
    }
}

static void await_lease_beyond(const struct holder *holder, uint64_t time_ms)
{
    while (pawl_session_lease_end_ms(holder->session) <= time_ms) {
        if (pawl_session_state(holder->session) == PAWL_SESSION_EXPIRED)
            bench_fail("a session expired");
        bench_sleep_ms(20);
    }
    if (holder->handle == NULL) return;
    uint64_t token = 0;
    enum pawl_status status = pawl_holding(holder->handle, &token);
    if (status != PAWL_OK || token != holder->token)
        bench_fail("a lock was lost: %s", pawl_status_name(status));
}

void crowd_take_part(const char *config)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Linux shares the cores out by session, so thousands of threads cannot starve the cell. */
    setsid();
    struct crowd_shape shape;
    if (read(STDIN_FILENO, &shape, sizeof shape) != sizeof shape) _exit(1);
    size_t count = shape.connections / PROCESSES * shape.sessions_per_connection;
    struct holder *holders = memory_zeroed(count * sizeof *holders);
    for (size_t i = 0; i < count; i += shape.sessions_per_connection) {
        struct pawl_client *client = bench_open_client(config);
        if (shape.holds_locks)
            take_locks(client, &holders[i], &shape);
        else
            holders[i].session = bench_open_session(client);
    }
    pass_turn(STDIN_FILENO);
    await_turn(STDIN_FILENO);
    /* A lease that ends later than this was granted from now on. */
    uint64_t time_ms = pawl_now_ms() + shape.lease_ms;
    for (size_t i = 0; i < count; i++) await_lease_beyond(&holders[i], time_ms);
    pass_turn(STDIN_FILENO);
    char ignored = 0;
    _exit(read(STDIN_FILENO, &ignored, 1) != 0);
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
    json_object_update_new(
        line, json_pack("{s:I,s:I,s:I,s:I}", "sessions",
                        (json_int_t)(shape.connections * shape.sessions_per_connection),
                        "connections", (json_int_t)shape.connections, "rss_before_mib", before_mib,
                        "all_renewed_ms", renewed_ms));
    return line;
}

json_t *workload_sessions(struct bench *bench)
{
    return run(bench, (struct crowd_shape){5000, 1, PAWL_DEFAULT_LEASE_MS});
}

json_t *workload_crowd(struct bench *bench)
{
    return run(bench, (struct crowd_shape){10000, MOST_SESSIONS_PER_CONNECTION, CROWD_LEASE_MS,
                                           .holds_locks = true});
}
