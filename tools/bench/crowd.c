/* Very many sessions and connections, through a fail-over. One process may not have that many
 * descriptors, so copies of this program each hold a share. Each is told over a socket when to go
 * on to its next step, and answers when it has done it. */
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
#define CONNECTIONS_EACH 2000
#define SESSIONS_PER_CONNECTION 10
#define CONNECTIONS (PROCESSES * CONNECTIONS_EACH)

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

static void take_locks(const char *config, struct holder holders[SESSIONS_PER_CONNECTION])
{
    struct pawl_client *client = bench_open_client(config);
    struct pawl_call *calls[SESSIONS_PER_CONNECTION];
    for (size_t i = 0; i < SESSIONS_PER_CONNECTION; i++) {
        bench_expect(pawl_session_open(client, NULL, PAWL_OPTIONS(.pipelined = 1),
                                       &holders[i].session, NULL),
                     PAWL_PENDING, "opening a session");
        char *path = memory_format("/crowd/%d-%p", getpid(), (void *)&holders[i]);
        bench_expect(pawl_lock(holders[i].session, path,
                               PAWL_OPTIONS(.pipelined = 1, .flags = PAWL_TRY), &holders[i].handle,
                               &calls[i]),
                     PAWL_PENDING, "a lock");
        free(path);
    }
    for (size_t i = 0; i < SESSIONS_PER_CONNECTION; i++) {
        pawl_call_wait(calls[i], PAWL_FOREVER);
        holders[i].token = bench_result(calls[i], "a lock")->token;
        pawl_call_free(calls[i]);
    }
}

/* Only the new master can have granted a lease that ends more than a lease after the fault. */
static void await_renewal(const struct holder *holder, uint64_t fault_ms)
{
    while (pawl_session_lease_end_ms(holder->session) <= fault_ms + PAWL_DEFAULT_LEASE_MS) {
        if (pawl_session_state(holder->session) == PAWL_SESSION_EXPIRED)
            bench_fail("a session expired in the fail-over");
        bench_sleep_ms(20);
    }
    uint64_t token = 0;
    enum pawl_status status = pawl_holding(holder->handle, &token);
    if (status != PAWL_OK || token != holder->token)
        bench_fail("a lock was lost in the fail-over: %s", pawl_status_name(status));
}

void crowd_take_part(const char *config)
{
    static struct holder holders[CONNECTIONS_EACH][SESSIONS_PER_CONNECTION];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 0; i < CONNECTIONS_EACH; i++) take_locks(config, holders[i]);
    pass_turn(STDIN_FILENO);
    await_turn(STDIN_FILENO);
    uint64_t fault_ms = pawl_now_ms();
    for (size_t i = 0; i < CONNECTIONS_EACH; i++)
        for (size_t j = 0; j < SESSIONS_PER_CONNECTION; j++)
            await_renewal(&holders[i][j], fault_ms);
    pass_turn(STDIN_FILENO);
    char ignored = 0;
    _exit(read(STDIN_FILENO, &ignored, 1) != 0);
}

static int start_process(const struct bench *bench)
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
    return link[0];
}

json_t *workload_crowd(struct bench *bench)
{
    json_int_t before_mib = (json_int_t)cluster_resident_mib(bench->cluster);
    int links[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++) links[i] = start_process(bench);
    for (size_t i = 0; i < PROCESSES; i++) await_turn(links[i]);
    struct meter meter = {0};
    meter_run(&meter, bench);

    uint32_t master = cluster_await_health(bench->cluster);
    uint64_t fault_ms = pawl_now_ms();
    cluster_restart(bench->cluster, master);
    for (size_t i = 0; i < PROCESSES; i++) pass_turn(links[i]);
    for (size_t i = 0; i < PROCESSES; i++) await_turn(links[i]);
    json_int_t renewed_ms = (json_int_t)(pawl_now_ms() - fault_ms);
    for (size_t i = 0; i < PROCESSES; i++) close(links[i]);

    json_t *line = meter_report(&meter, bench, NULL);
    json_object_del(line, "generator_cores");
    json_object_update_new(line, json_pack("{s:i,s:i,s:I,s:I}", "sessions",
                                           CONNECTIONS * SESSIONS_PER_CONNECTION, "connections",
                                           CONNECTIONS, "rss_before_mib", before_mib,
                                           "all_renewed_ms", renewed_ms));
    return line;
}
