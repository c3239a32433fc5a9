/* The queue's loads. Each worker is a thread with an agent, and so a session, of its own. Each item
 * that is finished is replaced, so the queue keeps its length. */
#include "common/base/memory.h"
#include "tools/bench/meter.h"

#include <inttypes.h>
#include <pthread.h>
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
};

struct queue_worker {
    struct conveyor *conveyor;
    struct pawl_client *client;
    struct pawl_agent *agent;
    pthread_t thread;
    struct samples samples;
};

static void on_put(void *context, struct pawl_call *call)
{
    (void)context;
    bench_result(call, "a put");
}

static struct pawl_transaction *make_put(struct conveyor *conveyor)
{
    uint64_t number = ++conveyor->numbered;
    conveyor->unfinished_sum += number;
    char value[BENCH_VALUE_SIZE];
    memcpy(value, bench_value(conveyor->bench, number), sizeof value);
    memcpy(value, &number, sizeof number);
    struct pawl_transaction *put = pawl_transaction_create();
    bench_expect(pawl_transaction_put(put, conveyor->directory, value, sizeof value), PAWL_OK,
                 "a put");
    return put;
}

static void produce(struct conveyor *conveyor)
{
    struct pawl_transaction *put = make_put(conveyor);
    bench_expect(pawl_transact(conveyor->producer, put, PAWL_OPTIONS(.on_done = on_put), NULL),
                 PAWL_PENDING, "a put");
    pawl_transaction_free(put);
}

static void finish_item(struct queue_worker *worker, const struct pawl_item *item)
{
    struct conveyor *conveyor = worker->conveyor;
    if (item->attempt != 1 || item->contents_size != BENCH_VALUE_SIZE)
        bench_fail("an item was claimed twice, or lost its value");
    uint64_t number;
    memcpy(&number, item->contents, sizeof number);
    conveyor->unfinished_sum -= number;
    bool is_replaced = conveyor->meter.phase != PHASE_OVER;
    struct pawl_transaction *also = is_replaced && !conveyor->is_fed ? make_put(conveyor) : NULL;
    bench_expect(pawl_queue_finish(worker->agent, item, also, NULL), PAWL_OK, "a finish");
    pawl_transaction_free(also);
    if (is_replaced && conveyor->is_fed) produce(conveyor);
    if (!is_replaced) sem_post(&conveyor->removed);
}

static void *work(void *context)
{
    struct queue_worker *worker = context;
    struct conveyor *conveyor = worker->conveyor;
    uint64_t began_ns = bench_now_ns();
    struct pawl_item *item;
    enum pawl_status status;
    while ((status = pawl_queue_take(worker->agent, conveyor->directory, NULL, &item)) == PAWL_OK) {
        finish_item(worker, item);
        pawl_item_free(item);
        meter_note(&conveyor->meter, &worker->samples, &began_ns);
    }
    bench_expect(status, PAWL_POISONED, "a take");
    return NULL;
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
    for (size_t i = 0; i < length; i++) produce(&conveyor);
    bench_expect(pawl_node_stat(conveyor.producer, conveyor.directory, NULL, NULL), PAWL_OK,
                 "filling the queue");
    struct queue_worker *workers = memory_zeroed(count * sizeof *workers);
    for (size_t i = 0; i < count; i++) {
        struct queue_worker *worker = &workers[i];
        worker->conveyor = &conveyor;
        worker->client =
            i < connections ? bench_open_client(bench->config) : workers[i % connections].client;
        bench_expect(pawl_agent_open(worker->client, PAWL_SESSION_OPTIONS(.label = "pawl-bench"),
                                     &worker->agent),
                     PAWL_OK, "opening an agent");
        /* An agent connects at its first call. That is no part of an item's cost. */
        struct pawl_queue_page *page;
        bench_expect(
            pawl_queue_list(worker->agent, conveyor.directory, PAWL_OPTIONS(.limit = 1), &page),
            PAWL_OK, "listing the queue");
        pawl_queue_page_free(page);
    }
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            bench_fail("cannot start a thread");
    meter_run(&conveyor.meter, bench);
    for (size_t i = 0; i < length; i++) sem_wait(&conveyor.removed);
    if (conveyor.unfinished_sum != 0) bench_fail("the items that were finished are not those put");

    struct samples *samples = memory_zeroed(sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        pawl_agent_poison(workers[i].agent);
        pthread_join(workers[i].thread, NULL);
        pawl_agent_close(workers[i].agent);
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
