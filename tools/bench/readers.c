/* Two ways to follow a node without asking for it: the cache, and watches. */
#include "common/base/memory.h"
#include "tools/bench/meter.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define WATCHERS 1000
#define WATCHERS_PER_CONNECTION 10

struct read_load {
    struct bench *bench;
    struct meter meter;
    struct samples samples;
    struct pawl_handle *handles[BENCH_NODES];
};

struct watch_load {
    struct audience *audience;
    struct pawl_session *session;
    struct pawl_watch *watch;
    uint64_t revision; /* Of the last change that it saw. */
};

struct audience {
    struct bench *bench;
    struct meter meter;
    struct samples samples;
    atomic_size_t seen;
    sem_t all_seen;
    struct watch_load watchers[WATCHERS];
};

static void measure_thread(struct meter *meter, const struct bench *bench, void *(*work)(void *),
                           void *context)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, context) != 0) bench_fail("cannot start a thread");
    meter_run(meter, bench);
    pthread_join(thread, NULL);
}

static void read_through(struct read_load *reading, size_t node)
{
    struct pawl_call *call = NULL;
    bench_expect(pawl_get_contents(reading->handles[node], NULL, &call), PAWL_OK, "a cached read");
    const struct pawl_result *result = pawl_call_result(call);
    if (result->contents_size != BENCH_VALUE_SIZE ||
        memcmp(result->contents, reading->bench->values[node], BENCH_VALUE_SIZE) != 0)
        bench_fail("a cached read gave the wrong contents");
    pawl_call_free(call);
}

static void *keep_reading(void *context)
{
    struct read_load *reading = context;
    uint64_t began_ns = bench_now_ns();
    size_t count = 0;
    do {
        read_through(reading, count++ % BENCH_NODES);
    } while (meter_note(&reading->meter, &reading->samples, &began_ns));
    return NULL;
}

json_t *workload_read_cached(struct bench *bench)
{
    struct read_load reading = {.bench = bench};
    struct pawl_session *session = bench_connect(bench);
    for (size_t i = 0; i < BENCH_NODES; i++)
        bench_expect(pawl_open(session, bench->paths[i],
                               PAWL_OPTIONS(.flags = PAWL_READ | PAWL_CACHE, .pipelined = 1),
                               &reading.handles[i], NULL),
                     PAWL_PENDING, "an open");
    for (size_t i = 0; i < BENCH_NODES; i++) read_through(&reading, i);
    measure_thread(&reading.meter, bench, keep_reading, &reading);
    bench_disconnect(session);
    json_t *line = meter_report(&reading.meter, bench, &reading.samples);
    json_object_set_new(line, "reads", json_string("linearizable, cached"));
    return line;
}

static void on_change(void *context, struct pawl_call *call)
{
    struct watch_load *watcher = context;
    const struct pawl_result *result = bench_result(call, "a watch");
    if (result->count != 1) bench_fail("a watcher saw %zu changes for one write", result->count);
    watcher->revision = result->changes[0]->revision;
    if (++watcher->audience->seen % WATCHERS == 0) sem_post(&watcher->audience->all_seen);
}

/* An operation runs from the call that writes until the last watcher has the change. */
static void *keep_announcing(void *context)
{
    struct audience *audience = context;
    const struct bench *bench = audience->bench;
    for (bool more = true; more;) {
        for (size_t i = 0; i < WATCHERS; i++) {
            struct watch_load *watcher = &audience->watchers[i];
            bench_expect(pawl_watch_next(watcher->watch,
                                         PAWL_OPTIONS(.on_done = on_change, .context = watcher),
                                         NULL),
                         PAWL_PENDING, "a watch");
        }
        uint64_t began_ns = bench_now_ns();
        struct pawl_call *call = NULL;
        bench_expect(pawl_node_set(bench->session, bench->paths[0], bench->values[0],
                                   BENCH_VALUE_SIZE, NULL, &call),
                     PAWL_OK, "a write");
        sem_wait(&audience->all_seen);
        more = meter_note(&audience->meter, &audience->samples, &began_ns);
        for (size_t i = 0; i < WATCHERS; i++)
            if (audience->watchers[i].revision != pawl_call_result(call)->revision)
                bench_fail("a watcher saw the wrong revision");
        pawl_call_free(call);
    }
    return NULL;
}

static void add_watcher(struct audience *audience, size_t index)
{
    struct watch_load *watcher = &audience->watchers[index];
    struct pawl_client *client = index % WATCHERS_PER_CONNECTION != 0
                                     ? pawl_session_client(audience->watchers[index - 1].session)
                                     : bench_open_client(audience->bench->config);
    watcher->audience = audience;
    watcher->session = bench_open_session(client);
    bench_expect(pawl_watch_open(watcher->session, audience->bench->paths[0],
                                 PAWL_OPTIONS(.flags = PAWL_WITH_CONTENTS), &watcher->watch, NULL),
                 PAWL_OK, "starting a watch");
}

json_t *workload_watch(struct bench *bench)
{
    struct audience *audience = memory_zeroed(sizeof *audience);
    audience->bench = bench;
    sem_init(&audience->all_seen, 0, 0);
    for (size_t i = 0; i < WATCHERS; i++) add_watcher(audience, i);
    measure_thread(&audience->meter, bench, keep_announcing, audience);
    for (size_t i = 0; i < WATCHERS; i += WATCHERS_PER_CONNECTION)
        pawl_client_close(pawl_session_client(audience->watchers[i].session));

    json_t *line = meter_report(&audience->meter, bench, &audience->samples);
    json_object_set_new(line, "watchers", json_integer(WATCHERS));
    json_object_set_new(line, "connections", json_integer(WATCHERS / WATCHERS_PER_CONNECTION));
    sem_destroy(&audience->all_seen);
    free(audience);
    return line;
}
