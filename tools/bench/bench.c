#include "tools/bench/bench.h"

#include "common/base/memory.h"
#include "common/base/random.h"
#include "tools/bench/cluster.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    (void)fputs("pawl-bench: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    cluster_exit(1);
}

void bench_expect(enum pawl_status status, enum pawl_status expected, const char *what)
{
    if (status != expected) bench_fail("%s failed: %s", what, pawl_message());
}

const struct pawl_result *bench_result(struct pawl_call *call, const char *what)
{
    const struct pawl_result *result = pawl_call_result(call);
    if (result->status != PAWL_OK) bench_fail("%s failed: %s", what, result->message);
    return result;
}

struct pawl_session *bench_connect(const struct bench *bench)
{
    struct pawl_session *session = NULL;
    bench_expect(pawl_connect(PAWL_CLIENT_OPTIONS(.config = bench->config),
                              PAWL_SESSION_OPTIONS(.label = "pawl-bench"), &session),
                 PAWL_OK, "connecting");
    return session;
}

struct pawl_client *bench_open_client(const char *config)
{
    struct pawl_client *client = NULL;
    bench_expect(pawl_client_open(PAWL_CLIENT_OPTIONS(.config = config), &client), PAWL_OK,
                 "opening a client");
    return client;
}

struct pawl_session *bench_open_session(struct pawl_client *client)
{
    struct pawl_session *session = NULL;
    bench_expect(pawl_session_open(client, PAWL_SESSION_OPTIONS(.label = "pawl-bench"), NULL,
                                   &session, NULL),
                 PAWL_OK, "opening a session");
    return session;
}

void bench_disconnect(struct pawl_session *session)
{
    bench_expect(pawl_session_close(session, NULL, NULL), PAWL_OK, "closing a session");
}

static void await_write(struct pawl_call *call)
{
    if (call == NULL) return;
    pawl_call_wait(call, PAWL_FOREVER);
    bench_result(call, "a write");
    pawl_call_free(call);
}

void bench_write_nodes(struct bench *bench, size_t count, bool create)
{
    struct pawl_call *calls[BENCH_NODES] = {0};
    const struct pawl_options *options =
        PAWL_OPTIONS(.pipelined = 1, .lifetime = create ? PAWL_WITH_SESSION : 0);
    for (size_t i = 0; i < count; i++) {
        size_t node = i % bench->nodes;
        struct pawl_call **call = &calls[i % BENCH_NODES];
        await_write(*call);
        bench_expect((create ? pawl_node_create : pawl_node_set)(bench->session, bench->paths[node],
                                                                 bench_value(bench, node),
                                                                 BENCH_VALUE_SIZE, options, call),
                     PAWL_PENDING, "a write");
    }
    for (size_t i = 0; i < BENCH_NODES; i++) await_write(calls[i]);
}

/* The nodes go with the session, so even a run that is killed leaves nothing in a user's cell. */
void bench_create_nodes(struct bench *bench)
{
    bench->session = bench_connect(bench);
    bench->root = memory_format("/bench-%" PRIu64, pawl_session_id(bench->session));
    struct pawl_handle *root = NULL;
    bench_expect(pawl_open(bench->session, bench->root,
                           PAWL_OPTIONS(.flags = PAWL_READ | PAWL_MUST_CREATE | PAWL_DIRECTORY,
                                        .lifetime = PAWL_EPHEMERAL),
                           &root, NULL),
                 PAWL_OK, "making the benchmark's directory");
    if (bench->cluster != NULL) bench->first_write_ms = cluster_age_ms(bench->cluster);

    random_fill(bench->values, sizeof bench->values);
    bench->paths = memory_allocate(bench->nodes * sizeof *bench->paths);
    for (size_t i = 0; i < bench->nodes; i++)
        bench->paths[i] = memory_format("%s/%zu", bench->root, i);
    bench_write_nodes(bench, bench->nodes, true);
}

void bench_remove_nodes(struct bench *bench)
{
    if (bench->cluster == NULL)
        bench_expect(
            pawl_session_close(bench->session, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER), NULL),
            PAWL_OK, "removing the nodes");
    for (size_t i = 0; i < bench->nodes; i++) free(bench->paths[i]);
    free(bench->paths);
    free(bench->root);
}

uint64_t bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void bench_sleep_ms(uint64_t duration_ms)
{
    nanosleep(
        &(struct timespec){(time_t)(duration_ms / 1000), (long)(duration_ms % 1000) * 1000000},
        NULL);
}
