/* The loads: sessions, by default on a connection each, that keep some operations in flight. Each
 * such stream makes its next call from the callback of its last. */
#include "common/base/memory.h"
#include "tools/bench/meter.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A prime, so that a stream visits every node, and not in the order in which they were made. */
#define NODE_STRIDE 1000003

struct load {
    struct bench *bench;
    struct meter meter;
    sem_t stopped; /* Posted by each stream as it ends. */
};

struct lock_state {
    atomic_bool held;
    _Atomic uint64_t token;
};

struct worker {
    struct load *load;
    struct pawl_session *session;
    struct pawl_handle *handle;
    struct lock_state *lock;
    struct lock_state own_lock;
    uint64_t revision;       /* Of its last result. */
    struct samples *samples; /* Its connection's, whose callbacks run one at a time. */
};

struct load_connection {
    struct pawl_client *client;
    struct samples samples;
};

struct load_stream {
    struct worker *worker;
    size_t node;
    uint64_t began_ns;
};

enum locking {
    LOCK_NONE,
    LOCK_EACH,
    LOCK_SAME,
};

struct shape {
    void (*start)(struct load_stream *stream);
    size_t sessions;
    size_t depth;
    enum locking locking;
};

static void finish(struct load_stream *stream, void (*start)(struct load_stream *stream))
{
    struct worker *worker = stream->worker;
    stream->node = (stream->node + NODE_STRIDE) % worker->load->bench->nodes;
    if (meter_note(&worker->load->meter, worker->samples, &stream->began_ns))
        start(stream);
    else
        sem_post(&worker->load->stopped);
}

static void start_write(struct load_stream *stream);

static void on_written(void *context, struct pawl_call *call)
{
    struct load_stream *stream = context;
    uint64_t revision = bench_result(call, "a write")->revision;
    if (revision <= stream->worker->revision)
        bench_fail("a session's writes took effect out of order");
    stream->worker->revision = revision;
    finish(stream, start_write);
}

static void start_write(struct load_stream *stream)
{
    const struct bench *bench = stream->worker->load->bench;
    bench_expect(pawl_node_set(stream->worker->session, bench->paths[stream->node],
                               bench_value(bench, stream->node), BENCH_VALUE_SIZE,
                               PAWL_OPTIONS(.on_done = on_written, .context = stream), NULL),
                 PAWL_PENDING, "a write");
}

static void start_read(struct load_stream *stream);

static void on_read(void *context, struct pawl_call *call)
{
    struct load_stream *stream = context;
    const struct pawl_result *result = bench_result(call, "a read");
    if (result->contents_size != BENCH_VALUE_SIZE ||
        memcmp(result->contents, bench_value(stream->worker->load->bench, stream->node),
               BENCH_VALUE_SIZE) != 0)
        bench_fail("a read gave the wrong contents");
    finish(stream, start_read);
}

static void start_read(struct load_stream *stream)
{
    const struct bench *bench = stream->worker->load->bench;
    bench_expect(pawl_node_get(stream->worker->session, bench->paths[stream->node],
                               PAWL_OPTIONS(.on_done = on_read, .context = stream), NULL),
                 PAWL_PENDING, "a read");
}

static void start_lock(struct load_stream *stream);

static void on_released(void *context, struct pawl_call *call)
{
    bench_result(call, "a release");
    finish(context, start_lock);
}

static void on_granted(void *context, struct pawl_call *call)
{
    struct load_stream *stream = context;
    struct lock_state *lock = stream->worker->lock;
    if (atomic_exchange(&lock->held, true)) bench_fail("a lock had two holders");
    uint64_t token = bench_result(call, "an acquire")->token;
    if (atomic_exchange(&lock->token, token) >= token) bench_fail("a lock's token did not rise");
    lock->held = false;
    bench_expect(pawl_release(stream->worker->handle,
                              PAWL_OPTIONS(.on_done = on_released, .context = stream), NULL),
                 PAWL_PENDING, "a release");
}

static void start_lock(struct load_stream *stream)
{
    bench_expect(pawl_acquire(stream->worker->handle,
                              PAWL_OPTIONS(.on_done = on_granted, .context = stream), NULL),
                 PAWL_PENDING, "an acquire");
}

static void open_lock(struct worker *worker, struct worker *owner, size_t number)
{
    char *path = memory_format("%s/lock-%zu", worker->load->bench->root, number);
    bench_expect(
        pawl_open(worker->session, path,
                  PAWL_OPTIONS(.flags = PAWL_WRITE | PAWL_CREATE, .lifetime = PAWL_EPHEMERAL,
                               .lock_delay_ms = PAWL_NO_LOCK_DELAY),
                  &worker->handle, NULL),
        PAWL_OK, "opening a lock");
    worker->lock = &owner->own_lock;
    free(path);
}

static struct worker *make_workers(struct load *load, struct shape shape,
                                   struct load_connection *connections, size_t connection_count)
{
    struct worker *workers = memory_zeroed(shape.sessions * sizeof *workers);
    for (size_t i = 0; i < shape.sessions; i++) {
        size_t owner = shape.locking == LOCK_SAME ? 0 : i;
        struct load_connection *connection = &connections[i % connection_count];
        if (connection->client == NULL) connection->client = bench_open_client(load->bench->config);
        workers[i].load = load;
        workers[i].session = bench_open_session(connection->client);
        workers[i].samples = &connection->samples;
        if (shape.locking != LOCK_NONE) open_lock(&workers[i], &workers[owner], owner);
    }
    return workers;
}

static void run_streams(struct load *load, struct shape shape, struct worker *workers)
{
    size_t count = shape.sessions * shape.depth;
    struct load_stream *streams = memory_zeroed(count * sizeof *streams);
    sem_init(&load->stopped, 0, 0);
    for (size_t i = 0; i < count; i++) {
        streams[i] = (struct load_stream){&workers[i / shape.depth], i * load->bench->nodes / count,
                                          bench_now_ns()};
        shape.start(&streams[i]);
    }
    meter_run(&load->meter, load->bench);
    for (size_t i = 0; i < count; i++) sem_wait(&load->stopped);
    sem_destroy(&load->stopped);
    free(streams);
}

static json_t *run(struct bench *bench, struct shape shape)
{
    struct load load = {.bench = bench};
    if (bench->sessions != 0) shape.sessions = bench->sessions;
    size_t count =
        bench->connections != 0 ? MIN(bench->connections, shape.sessions) : shape.sessions;
    struct load_connection *connections = memory_zeroed(count * sizeof *connections);
    struct worker *workers = make_workers(&load, shape, connections, count);
    run_streams(&load, shape, workers);

    struct samples samples = {0};
    for (size_t i = 0; i < count; i++) {
        pawl_client_close(connections[i].client);
        samples_add(&samples, &connections[i].samples);
    }
    free(workers);
    free(connections);
    json_t *line = meter_report(&load.meter, bench, &samples);
    json_object_set_new(line, "sessions", json_integer((json_int_t)shape.sessions));
    json_object_set_new(line, "connections", json_integer((json_int_t)count));
    return line;
}

json_t *workload_write(struct bench *bench)
{
    return run(bench, (struct shape){start_write, 16, 64});
}

json_t *workload_write_serial(struct bench *bench)
{
    return run(bench, (struct shape){start_write, 1, 1});
}

json_t *workload_read(struct bench *bench)
{
    json_t *line = run(bench, (struct shape){start_read, 16, 64});
    json_object_set_new(line, "reads", json_string("linearizable"));
    return line;
}

json_t *workload_lock(struct bench *bench)
{
    return run(bench, (struct shape){start_lock, 64, 1, LOCK_EACH});
}

json_t *workload_lock_serial(struct bench *bench)
{
    return run(bench, (struct shape){start_lock, 1, 1, LOCK_EACH});
}

json_t *workload_handoff(struct bench *bench)
{
    return run(bench, (struct shape){start_lock, 64, 1, LOCK_SAME});
}
