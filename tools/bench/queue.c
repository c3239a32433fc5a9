/* The queue's loads. Each worker is a session that takes by the steps of pawl_queues.h, and makes
 * its next call from the callback of its last, as the other loads do. Each item that is finished is
 * replaced, so the queue keeps its length. */
#include "common/base/memory.h"
#include "tools/bench/meter.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Enough that no worker has to wait, and so few that nearly all must. */
#define LEAST_BACKLOG 2000
#define TRICKLE 8

struct conveyor {
    struct bench *bench;
    char *directory;
    struct meter meter;
    struct pawl_session *producer;
    /* The producer replaces items, so that waiting workers get them. Otherwise each finish does:
     * a second writer would slow a lone worker down, and so flatter many. */
    bool is_fed;
    _Atomic uint64_t numbered;
    _Atomic uint64_t unfinished_sum; /* Of the items' numbers. A lost or repeated item upsets it. */
    sem_t removed;                   /* Posted for each item that is not replaced. */
    sem_t stopped;                   /* Posted by each worker once it is poisoned. */
};

struct queue_worker {
    struct conveyor *conveyor;
    struct pawl_client *client;
    struct pawl_session *session;
    struct pawl_handle *place; /* In the line of idle workers. */
    bool is_replaced;          /* The item in hand. */
    uint64_t began_ns;
    struct samples samples;
};

static void on_put(void *context, struct pawl_call *call)
{
    (void)context;
    bench_result(call, "a put");
}

static void add_put(struct conveyor *conveyor, struct pawl_transaction *put)
{
    uint64_t number = ++conveyor->numbered;
    conveyor->unfinished_sum += number;
    char value[BENCH_VALUE_SIZE];
    memcpy(value, bench_value(conveyor->bench, number), sizeof value);
    memcpy(value, &number, sizeof number);
    bench_expect(pawl_transaction_put(put, conveyor->directory, value, sizeof value), PAWL_OK,
                 "a put");
}

static void produce(struct conveyor *conveyor)
{
    struct pawl_transaction *put = pawl_transaction_create();
    add_put(conveyor, put);
    bench_expect(pawl_transact(conveyor->producer, put, PAWL_OPTIONS(.on_done = on_put), NULL),
                 PAWL_PENDING, "a put");
    pawl_transaction_free(put);
}

/* Whether the status ends the worker, which it does once the queue is empty. */
static bool stops(const struct queue_worker *worker, enum pawl_status status)
{
    if (status == PAWL_POISONED) sem_post(&worker->conveyor->stopped);
    return status == PAWL_POISONED;
}

static void claim(struct queue_worker *worker);

static void on_finished(void *context, struct pawl_call *call)
{
    struct queue_worker *worker = context;
    struct conveyor *conveyor = worker->conveyor;
    if (!bench_result(call, "a finish")->succeeded) bench_fail("a claim ended early");
    meter_note(&conveyor->meter, &worker->samples, &worker->began_ns);
    if (worker->is_replaced && conveyor->is_fed) produce(conveyor);
    if (!worker->is_replaced) sem_post(&conveyor->removed);
    claim(worker);
}

static void finish_item(struct queue_worker *worker, const struct pawl_item *item)
{
    struct conveyor *conveyor = worker->conveyor;
    if (item->attempt != 1 || item->contents_size != BENCH_VALUE_SIZE)
        bench_fail("an item was claimed twice, or lost its value");
    uint64_t number;
    memcpy(&number, item->contents, sizeof number);
    conveyor->unfinished_sum -= number;
    worker->is_replaced = conveyor->meter.phase != PHASE_OVER;
    struct pawl_transaction *finish = pawl_transaction_create();
    bench_expect(pawl_transaction_settle(finish, item, PAWL_SETTLE_FINISH, NULL), PAWL_OK,
                 "a finish");
    if (worker->is_replaced && !conveyor->is_fed) add_put(conveyor, finish);
    bench_expect(pawl_transact(worker->session, finish,
                               PAWL_OPTIONS(.on_done = on_finished, .context = worker), NULL),
                 PAWL_PENDING, "a finish");
    pawl_transaction_free(finish);
}

static void on_woken(void *context, struct pawl_call *call)
{
    struct queue_worker *worker = context;
    enum pawl_status status = pawl_call_result(call)->status;
    if (stops(worker, status)) return;
    if (status != PAWL_NODE_DELETED) bench_result(call, "waiting for an item");
    struct pawl_handle *place = worker->place;
    claim(worker);
    pawl_close(place, PAWL_OPTIONS(.pipelined = 1), NULL);
}

static void on_claimed(void *context, struct pawl_call *call)
{
    struct queue_worker *worker = context;
    if (stops(worker, pawl_call_result(call)->status)) return;
    bench_result(call, "a claim");
    struct pawl_item *item = pawl_queue_claimed(call);
    if (item != NULL) {
        finish_item(worker, item);
        pawl_item_free(item);
        return;
    }
    enum pawl_status status = pawl_queue_line_up(
        worker->session, worker->conveyor->directory,
        PAWL_OPTIONS(.on_done = on_woken, .context = worker), &worker->place, NULL);
    if (!stops(worker, status)) bench_expect(status, PAWL_PENDING, "waiting for an item");
}

static void claim(struct queue_worker *worker)
{
    enum pawl_status status =
        pawl_queue_claim(worker->session, worker->conveyor->directory,
                         PAWL_OPTIONS(.on_done = on_claimed, .context = worker), NULL);
    if (!stops(worker, status)) bench_expect(status, PAWL_PENDING, "a claim");
}

static void remove_queue(const struct conveyor *conveyor)
{
    char *items = memory_format("%s/items", conveyor->directory);
    bench_expect(pawl_node_delete(conveyor->producer, items, NULL, NULL), PAWL_OK,
                 "removing the items");
    bench_expect(pawl_node_delete(conveyor->producer, conveyor->directory, NULL, NULL), PAWL_OK,
                 "removing the queue");
    free(items);
}

static json_t *run_queue(struct bench *bench, size_t count, size_t length)
{
    size_t connections = bench->connections != 0 ? MIN(bench->connections, count) : count;
    struct conveyor conveyor = {bench, memory_format("%s-queue", bench->root),
                                .producer = bench_connect(bench), .is_fed = length < count};
    sem_init(&conveyor.removed, 0, 0);
    sem_init(&conveyor.stopped, 0, 0);
    for (size_t i = 0; i < length; i++) produce(&conveyor);
    bench_expect(pawl_node_stat(conveyor.producer, conveyor.directory, NULL, NULL), PAWL_OK,
                 "filling the queue");
    struct queue_worker *workers = memory_zeroed(count * sizeof *workers);
    for (size_t i = 0; i < count; i++) {
        struct queue_worker *worker = &workers[i];
        worker->conveyor = &conveyor;
        worker->client =
            i < connections ? bench_open_client(bench->config) : workers[i % connections].client;
        worker->session = bench_open_session(worker->client);
    }
    for (size_t i = 0; i < count; i++) {
        workers[i].began_ns = bench_now_ns();
        claim(&workers[i]);
    }
    meter_run(&conveyor.meter, bench);
    for (size_t i = 0; i < length; i++) sem_wait(&conveyor.removed);
    if (conveyor.unfinished_sum != 0) bench_fail("the items that were finished are not those put");

    struct samples *samples = memory_zeroed(sizeof *samples);
    for (size_t i = 0; i < count; i++) pawl_session_poison(workers[i].session);
    for (size_t i = 0; i < count; i++) sem_wait(&conveyor.stopped);
    for (size_t i = 0; i < count; i++) {
        bench_disconnect(workers[i].session);
        samples_add(samples, &workers[i].samples);
    }
    for (size_t i = 0; i < connections; i++) pawl_client_close(workers[i].client);
    remove_queue(&conveyor);
    bench_disconnect(conveyor.producer);
    json_t *line = meter_report(&conveyor.meter, bench, samples);
    json_object_update_new(line,
                           json_pack("{s:I,s:I,s:I}", "sessions", (json_int_t)count, "connections",
                                     (json_int_t)connections, "items", (json_int_t)length));
    sem_destroy(&conveyor.removed);
    sem_destroy(&conveyor.stopped);
    free(samples);
    free(workers);
    free(conveyor.directory);
    return line;
}

json_t *workload_queue(struct bench *bench)
{
    size_t count = bench->sessions != 0 ? bench->sessions : 64;
    return run_queue(bench, count, MAX(LEAST_BACKLOG, 4 * count));
}

json_t *workload_queue_serial(struct bench *bench)
{
    return run_queue(bench, 1, LEAST_BACKLOG);
}

json_t *workload_queue_idle(struct bench *bench)
{
    return run_queue(bench, bench->sessions != 0 ? bench->sessions : 500, TRICKLE);
}
