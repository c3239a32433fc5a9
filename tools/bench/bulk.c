/* The bulk workload: many clients keep large writes in flight, while another principal makes one
 * small write at a time. It reports how long those take, and how often a session was in doubt. */
#include "common/base/memory.h"
#include "common/base/random.h"
#include "tools/bench/cluster.h"
#include "tools/bench/meter.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/param.h>

#define WRITERS 64
#define DEPTH 8
#define BYSTANDER "bystander"
#define PAUSE_MS 10

struct bulk {
    struct meter meter;
    sem_t stopped; /* Posted for each write that is not followed by another. */
    char contents[PAWL_MAX_CONTENTS];
    _Atomic uint64_t written;
    _Atomic uint64_t doubts;
    _Atomic uint64_t least_lease_ms; /* The least that a writer had left, at any of its answers. */

    struct pawl_session *bystander;
    const char *small_path;
    struct samples samples;
    uint64_t longest_ns;
};

struct writer {
    struct bulk *bulk;
    struct pawl_session *session;
    char *path;
};

static void on_event(void *context, const struct pawl_event *event)
{
    struct bulk *bulk = context;
    bulk->doubts += event->type == PAWL_EVENT_JEOPARDY;
}

static struct pawl_session *connect_with(struct bulk *bulk, const char *config)
{
    struct pawl_session *session = NULL;
    bench_expect(pawl_connect(PAWL_CLIENT_OPTIONS(.config = config),
                              PAWL_SESSION_OPTIONS(.label = "pawl-bench", .on_event = on_event,
                                                   .event_context = bulk),
                              &session),
                 PAWL_OK, "connecting");
    return session;
}

static void note_lease(struct bulk *bulk, struct pawl_session *session)
{
    uint64_t end_ms = pawl_session_lease_end_ms(session);
    uint64_t now_ms = pawl_now_ms();
    uint64_t left_ms = end_ms - MIN(end_ms, now_ms);
    uint64_t least_ms = bulk->least_lease_ms;
    while (left_ms < least_ms &&
           !atomic_compare_exchange_weak(&bulk->least_lease_ms, &least_ms, left_ms))
        continue;
}

static void start_write(struct writer *writer);

static void on_written(void *context, struct pawl_call *call)
{
    struct writer *writer = context;
    struct bulk *bulk = writer->bulk;
    if (pawl_call_result(call)->status != PAWL_POISONED) bench_result(call, "a large write");
    note_lease(bulk, writer->session);
    enum phase phase = bulk->meter.phase;
    bulk->written += phase == PHASE_MEASURING;
    if (phase != PHASE_OVER)
        start_write(writer);
    else
        sem_post(&bulk->stopped);
}

static void start_write(struct writer *writer)
{
    enum pawl_status status = pawl_node_set(
        writer->session, writer->path, writer->bulk->contents, PAWL_MAX_CONTENTS,
        PAWL_OPTIONS(.on_done = on_written, .context = writer, .timeout_ms = PAWL_FOREVER), NULL);
    if (status == PAWL_POISONED)
        sem_post(&writer->bulk->stopped);
    else
        bench_expect(status, PAWL_PENDING, "a large write");
}

/* The longest covers the warm-up too, since a flood's start is its worst moment. */
static void *write_small(void *context)
{
    struct bulk *bulk = context;
    for (bool again = true; again; bench_sleep_ms(PAUSE_MS)) {
        uint64_t began_ns = bench_now_ns(), ended_ns = began_ns;
        bench_expect(pawl_node_set(bulk->bystander, bulk->small_path, bulk->contents,
                                   BENCH_VALUE_SIZE, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER),
                                   NULL),
                     PAWL_OK, "a small write");
        again = meter_note(&bulk->meter, &bulk->samples, &ended_ns);
        bulk->longest_ns = MAX(bulk->longest_ns, ended_ns - began_ns);
    }
    return NULL;
}

static void create_node(struct pawl_session *session, const char *path)
{
    bench_expect(
        pawl_node_create(session, path, "", 0, PAWL_OPTIONS(.lifetime = PAWL_WITH_SESSION), NULL),
        PAWL_OK, "making a node");
}

json_t *workload_bulk(struct bench *bench)
{
    struct bulk *bulk = memory_zeroed(sizeof *bulk);
    bulk->least_lease_ms = UINT64_MAX;
    sem_init(&bulk->stopped, 0, 0);
    random_fill(bulk->contents, sizeof bulk->contents);
    char *config = cluster_add_principal(bench->cluster, BYSTANDER);
    bulk->bystander = connect_with(bulk, config);
    bulk->small_path = "/" BYSTANDER "/small";
    create_node(bulk->bystander, bulk->small_path);

    size_t count = bench->sessions != 0 ? bench->sessions : WRITERS;
    struct writer *writers = memory_zeroed(count * sizeof *writers);
    for (size_t i = 0; i < count; i++) {
        writers[i] = (struct writer){bulk, connect_with(bulk, bench->config),
                                     memory_format("%s/bulk-%zu", bench->root, i)};
        create_node(writers[i].session, writers[i].path);
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_small, bulk) != 0) bench_fail("cannot start a thread");
    for (size_t i = 0; i < count * DEPTH; i++) start_write(&writers[i % count]);
    meter_run(&bulk->meter, bench);
    pthread_join(thread, NULL);
    /* Writes that have not been sent need not be waited for. */
    for (size_t i = 0; i < count; i++) pawl_session_poison(writers[i].session);
    for (size_t i = 0; i < count * DEPTH; i++) sem_wait(&bulk->stopped);
    for (size_t i = 0; i < count; i++) {
        bench_expect(
            pawl_session_close(writers[i].session, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER), NULL),
            PAWL_OK, "closing a session");
        free(writers[i].path);
    }
    bench_disconnect(bulk->bystander);

    json_t *line = meter_report(&bulk->meter, bench, &bulk->samples);
    json_object_del(line, "server_us_per_op");
    json_object_update_new(
        line, json_pack("{s:f,s:f,s:I,s:I,s:I}", "longest_ms", (double)bulk->longest_ns / 1e6,
                        "bulk_mib_per_s", (double)bulk->written / bulk->meter.seconds, "doubts",
                        (json_int_t)bulk->doubts, "least_lease_ms",
                        (json_int_t)bulk->least_lease_ms, "sessions", (json_int_t)count));
    sem_destroy(&bulk->stopped);
    free(writers);
    free(config);
    free(bulk);
    return line;
}
