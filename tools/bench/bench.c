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

void bench_disconnect(struct pawl_session *session)
{
    bench_expect(pawl_session_close(session, NULL, NULL), PAWL_OK, "closing a session");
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
    struct pawl_call *calls[BENCH_NODES];
    for (size_t i = 0; i < BENCH_NODES; i++) {
        bench->paths[i] = memory_format("%s/%zu", bench->root, i);
        bench_expect(pawl_node_create(
                         bench->session, bench->paths[i], bench->values[i], BENCH_VALUE_SIZE,
                         PAWL_OPTIONS(.pipelined = 1, .lifetime = PAWL_WITH_SESSION), &calls[i]),
                     PAWL_PENDING, "a create");
    }
    for (size_t i = 0; i < BENCH_NODES; i++) {
        pawl_call_wait(calls[i], PAWL_FOREVER);
        bench_result(calls[i], "a create");
        pawl_call_free(calls[i]);
    }
}

void bench_remove_nodes(struct bench *bench)
{
    bench_disconnect(bench->session);
    for (size_t i = 0; i < BENCH_NODES; i++) free(bench->paths[i]);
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
