/* Very many sessions and connections, at rest and through fail-overs. One process may not have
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
#define JOINING_AT_ONCE 6
#define POLL_MS 20
#define BETWEEN_FAULTS_MS 10000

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

static uint64_t await_turn(int link)
{
    uint64_t since_ms = 0;
    if (read(link, &since_ms, sizeof since_ms) != sizeof since_ms)
        bench_fail("another process of the crowd has stopped");
    return since_ms;
}

static void pass_turn(int link, uint64_t since_ms)
{
    if (send(link, &since_ms, sizeof since_ms, MSG_NOSIGNAL) != sizeof since_ms)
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

static struct swarm_client *start_joining(struct holder *holders, const struct crowd_shape *shape)
{
    struct swarm_client *client = swarm_add();
    struct session_settings settings = {.lease_ms = shape->lease_ms};
    for (size_t i = 0; i < shape->sessions_per_connection; i++) {
        holders[i].session =
            client_session_open(swarm_core(client), &settings, swarm_ticket(client), pawl_now_ms());
        if (shape->holds_locks) take_lock(client, &holders[i]);
    }
    return client;
}

/* A few clients are on their way at a time, and share the cell's syncs. */
static void join(struct holder *holders, const struct crowd_shape *shape)
{
    struct swarm_client *joining[JOINING_AT_ONCE] = {0};
    size_t clients = shape->connections / PROCESSES, each = shape->sessions_per_connection;
    for (size_t i = 0; i < clients + JOINING_AT_ONCE; i++) {
        struct swarm_client **place = &joining[i % JOINING_AT_ONCE];
        if (*place != NULL) swarm_finish(*place);
        *place = i < clients ? start_joining(&holders[i * each], shape) : NULL;
    }
    for (size_t i = 0; i < clients * each; i++) holders[i].token = token_of(&holders[i]);
}

/* Waits for a lease that ends after `end_ms`, and has not yet run out. */
static void await_renewal(const struct holder *holder, uint64_t end_ms)
{
    while (client_session_lease_end_ms(holder->session) <= MAX(end_ms, pawl_now_ms() + POLL_MS))
        swarm_run(POLL_MS);
    if (token_of(holder) != holder->token) bench_fail("a lock changed its token");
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
    join(holders, &shape);

    for (;;) {
        pass_turn(STDIN_FILENO, 0);
        swarm_await_input(STDIN_FILENO);
        uint64_t since_ms = 0;
        if (read(STDIN_FILENO, &since_ms, sizeof since_ms) != sizeof since_ms) _exit(0);
        for (size_t i = 0; i < count; i++) await_renewal(&holders[i], since_ms + shape.lease_ms);
    }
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

/* Returns how long it takes until every session has a lease that it asked for from now on. */
static json_t *time_renewals(const int *links)
{
    uint64_t since_ms = pawl_now_ms();
    for (size_t i = 0; i < PROCESSES; i++) pass_turn(links[i], since_ms);
    for (size_t i = 0; i < PROCESSES; i++) await_turn(links[i]);
    return json_integer((json_int_t)(pawl_now_ms() - since_ms));
}

static json_t *kill_master(struct cluster *cluster, const int *links)
{
    uint32_t master = cluster_await_health(cluster);
    cluster_signal(cluster, master, SIGKILL);
    json_t *renewed_ms = time_renewals(links);
    cluster_restart(cluster, master);
    return renewed_ms;
}

/* The second fault does not wait for the crowd to get over the first. */
static json_t *kill_two_masters(struct cluster *cluster, const int *links)
{
    uint32_t first = cluster_await_health(cluster);
    cluster_signal(cluster, first, SIGKILL);
    bench_sleep_ms(BETWEEN_FAULTS_MS);
    uint32_t second = cluster_await_master(cluster);
    cluster_signal(cluster, second, SIGKILL);
    json_t *renewed_ms = time_renewals(links);
    cluster_restart(cluster, first);
    cluster_restart(cluster, second);
    return renewed_ms;
}

static json_t *kill_master_and_heir(struct cluster *cluster, const int *links)
{
    uint32_t master = cluster_await_health(cluster);
    uint32_t heir = master == 1 ? 2 : 1; /* Replicas stand in order of number. */
    cluster_signal(cluster, heir, SIGKILL);
    cluster_signal(cluster, master, SIGKILL);
    json_t *renewed_ms = time_renewals(links);
    cluster_restart(cluster, heir);
    cluster_restart(cluster, master);
    return renewed_ms;
}

static json_t *restart_all(struct cluster *cluster, const int *links)
{
    cluster_await_health(cluster);
    for (uint32_t i = 1; i <= CLUSTER_REPLICAS; i++) cluster_signal(cluster, i, SIGKILL);
    for (uint32_t i = 1; i <= CLUSTER_REPLICAS; i++) cluster_restart(cluster, i);
    return time_renewals(links);
}

static const struct scenario {
    const char *name;
    json_t *(*run)(struct cluster *cluster, const int *links);
} scenarios[] = {
    {"once", kill_master},
    {"twice", kill_two_masters},
    {"heirless", kill_master_and_heir},
    {"restart", restart_all},
};

unsigned crowd_scenario_bit(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        if (strcmp(name, scenarios[i].name) == 0) return 1U << i;
    return 0;
}

/* Each meets the crowd as the one before has left it. */
static json_t *run_scenarios(const struct bench *bench, const int *links)
{
    json_t *results = json_object();
    unsigned chosen = bench->scenarios != 0 ? bench->scenarios : crowd_scenario_bit("once");
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        if ((chosen & 1U << i) == 0) continue;
        json_t *renewed_ms = scenarios[i].run(bench->cluster, links);
        cluster_await_health(bench->cluster);
        json_object_set_new(results, scenarios[i].name,
                            json_pack("{s:o,s:I}", "all_renewed_ms", renewed_ms, "rss_mib",
                                      (json_int_t)cluster_resident_mib(bench->cluster)));
    }
    return results;
}

/* Measures the crowd at rest. Then every session must get a new lease: after each scenario's
 * faults, if it holds a lock. */
static json_t *run(struct bench *bench, struct crowd_shape shape)
{
    json_int_t before_mib = (json_int_t)cluster_resident_mib(bench->cluster);
    int links[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++) links[i] = start_process(bench, &shape);
    for (size_t i = 0; i < PROCESSES; i++) await_turn(links[i]);
    struct meter meter = {0};
    meter_run(&meter, bench);

    json_t *line = meter_report(&meter, bench, NULL);
    json_object_del(line, "generator_cores");
    size_t sessions = shape.connections * shape.sessions_per_connection;
    json_object_update_new(line, json_pack("{s:I,s:I,s:I}", "sessions", (json_int_t)sessions,
                                           "connections", (json_int_t)shape.connections,
                                           "rss_before_mib", before_mib));
    if (shape.holds_locks)
        json_object_set_new(line, "scenarios", run_scenarios(bench, links));
    else
        json_object_set_new(line, "all_renewed_ms", time_renewals(links));
    for (size_t i = 0; i < PROCESSES; i++) close(links[i]);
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
