/* The log's thread and the state's: a queue of jobs to each, and one of finished jobs back to the
 * loop. */
#include "cell/store/store.h"

#include "cell/store/folder.h"
#include "common/base/clock.h"
#include "common/base/invariant.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#define INSPECTION_INTERVAL_S 0.5
/* During a merge, each byte that is saved pays for merging this many. */
#define MERGE_PACE 2
/* With less log than this since the inspection before last, latency counts for more than the rate,
 * and a merge waits for as long as the spool has room. */
#define HEAVY_LOG_BYTES ((uint64_t)4 << 20)
/* An inspection that finds no write since the last one merges for this long. */
#define IDLE_MERGE_US 50000

enum job_type {
    JOB_WRITE,
    JOB_SAVE,
    JOB_SCAN_OPEN,
    JOB_SCAN_READ,
    JOB_SCAN_CLOSE,
    JOB_INSPECT,
    JOB_STOP,
};

struct store_job {
    enum job_type type;
    struct bytes batch;
    bool may_spool;
    enum merge_when merge;
    uint64_t scan;
    size_t page_bytes;
    struct buffer bytes; /* A prefix on the way in, a page on the way out. */
    bool last;
    char *problem;
    uint64_t took_us;
    uint64_t state_bytes;
    uint64_t level0_files;
    uint64_t after_writes; /* A save waits until this many have ended. */
    STAILQ_ENTRY(store_job) link;
};

STAILQ_HEAD(job_queue, store_job);

struct open_scan {
    uint64_t id;
    struct folder_cursor *cursor;
    LIST_ENTRY(open_scan) link;
};

struct worker {
    struct store *store;
    pthread_t thread;
    bool running;
    struct job_queue waiting; /* Under the store's mutex. */
    sem_t waiting_count;
};

struct store {
    /* The loop's. */
    struct ev_loop *loop;
    ev_async finished_signal;
    ev_timer inspection;   /* Stopped while one is under way. */
    uint64_t log_bytes[2]; /* Since the last inspection, and between the two before. */
    uint64_t asked_writes;
    struct store_events events;
    struct store_statistics statistics;

    struct folder *folder;
    struct worker log;
    struct worker state;
    LIST_HEAD(, open_scan) scans; /* The state's thread's. */
    /* After a failed write LevelDB reports later ones durable and loses them, so none is tried. */
    atomic_bool failed;

    /* Shared, under the mutex. */
    pthread_mutex_t mutex;
    struct job_queue finished;
    uint64_t ended_writes;
    pthread_cond_t write_ended;
};

static void job_free(struct store_job *job)
{
    buffer_free(&job->bytes);
    free(job->problem);
    free(job);
}

static struct open_scan *find_scan(const struct store *store, uint64_t id)
{
    struct open_scan *scan = NULL;
    LIST_FOREACH (scan, &store->scans, link) {
        if (scan->id == id) break;
    }
    INVARIANT(scan != NULL);
    return scan;
}

static void open_scan(struct store *store, const struct store_job *job)
{
    struct open_scan *scan = memory_allocate(sizeof *scan);
    scan->id = job->scan;
    scan->cursor = folder_cursor_open(store->folder, buffer_bytes(&job->bytes));
    LIST_INSERT_HEAD(&store->scans, scan, link);
}

static void close_scan(struct open_scan *scan)
{
    LIST_REMOVE(scan, link);
    folder_cursor_close(scan->cursor);
    free(scan);
}

/* Hands the job to the loop. */
static void report(struct store *store, struct store_job *job)
{
    if (job->problem != NULL) store->failed = true;
    pthread_mutex_lock(&store->mutex);
    store->ended_writes += job->type == JOB_WRITE;
    STAILQ_INSERT_TAIL(&store->finished, job, link);
    pthread_mutex_unlock(&store->mutex);
    pthread_cond_signal(&store->write_ended);
    ev_async_send(store->loop, &store->finished_signal);
}

static void write_batch(struct store *store, struct store_job *job)
{
    uint64_t began_us = clock_now_us();
    job->problem = folder_write(store->folder, job->batch);
    job->took_us = clock_now_us() - began_us;
}

/* False if a write has failed instead. */
static bool await_writes(struct store *store, uint64_t count)
{
    pthread_mutex_lock(&store->mutex);
    while (store->ended_writes < count && !store->failed)
        pthread_cond_wait(&store->write_ended, &store->mutex);
    pthread_mutex_unlock(&store->mutex);
    return !store->failed;
}

/* The merging comes before the next job, so saves cannot outrun it. */
static void save_batch(struct store *store, struct store_job *job)
{
    uint64_t merge_bytes = MERGE_PACE * job->batch.size;
    enum merge_when when = job->merge;
    job->problem = folder_save(store->folder, job->batch, job->may_spool, job->state_bytes);
    report(store, job);
    char *problem = store->failed ? NULL : folder_merge(store->folder, merge_bytes, when);
    if (problem == NULL) return;
    struct store_job *failure = memory_allocate(sizeof *failure);
    *failure = (struct store_job){.type = JOB_INSPECT, .problem = problem};
    report(store, failure);
}

static void inspect(struct store *store, struct store_job *job)
{
    uint64_t until_us = clock_now_us() + IDLE_MERGE_US;
    job->problem = folder_check_presence(store->folder);
    while (job->merge == MERGE_IF_ANY && job->problem == NULL && folder_has_spool(store->folder) &&
           clock_now_us() < until_us)
        job->problem = folder_merge(store->folder, 1, MERGE_IF_ANY);
    if (job->problem == NULL) job->level0_files = folder_tidy(store->folder);
}

static void carry_out(struct store *store, struct store_job *job)
{
    switch (job->type) {
    case JOB_WRITE:
        write_batch(store, job);
        report(store, job);
        break;
    case JOB_SAVE:
        if (await_writes(store, job->after_writes))
            save_batch(store, job);
        else
            job_free(job);
        break;
    case JOB_SCAN_READ:
        job->problem = folder_cursor_read(find_scan(store, job->scan)->cursor, job->page_bytes,
                                          &job->bytes, &job->last);
        report(store, job);
        break;
    case JOB_INSPECT:
        inspect(store, job);
        report(store, job);
        break;
    case JOB_SCAN_OPEN:
        open_scan(store, job);
        job_free(job);
        break;
    default:
        close_scan(find_scan(store, job->scan));
        job_free(job);
    }
}

static struct store_job *next_job(struct worker *worker)
{
    while (sem_wait(&worker->waiting_count) != 0) continue;
    pthread_mutex_lock(&worker->store->mutex);
    struct store_job *job = STAILQ_FIRST(&worker->waiting);
    STAILQ_REMOVE_HEAD(&worker->waiting, link);
    pthread_mutex_unlock(&worker->store->mutex);
    return job;
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct store_job *job = NULL;
    while ((job = next_job(worker))->type != JOB_STOP) {
        if (worker->store->failed)
            job_free(job);
        else
            carry_out(worker->store, job);
    }
    job_free(job);
    return NULL;
}

static void count_write(struct store_statistics *statistics, const struct store_job *job)
{
    size_t bucket = 0;
    while (bucket < STORE_LATENCY_BUCKETS - 1 && job->took_us > (uint64_t)STORE_FIRST_BUCKET_US
                                                                    << bucket)
        bucket++;
    statistics->writes++;
    statistics->written_bytes += job->batch.size;
    statistics->latency_counts[bucket]++;
    statistics->latency_sum_us += job->took_us;
}

static void on_finished(struct ev_loop *loop, ev_async *signal, int events)
{
    (void)events;
    struct store *store = CONTAINER_OF(signal, struct store, finished_signal);
    pthread_mutex_lock(&store->mutex);
    struct store_job *job = STAILQ_FIRST(&store->finished);
    STAILQ_INIT(&store->finished);
    pthread_mutex_unlock(&store->mutex);

    while (job != NULL) {
        if (job->problem != NULL) {
            store->events.failed(store->events.context, job->problem);
        } else if (job->type == JOB_WRITE) {
            count_write(&store->statistics, job);
            store->events.written(store->events.context);
        } else if (job->type == JOB_SAVE) {
            store->statistics.written_bytes += job->batch.size;
            store->events.saved(store->events.context);
        } else if (job->type == JOB_INSPECT) {
            store->statistics.level0_files = job->level0_files;
            ev_timer_again(loop, &store->inspection);
        } else {
            store->events.page(store->events.context, job->scan, buffer_bytes(&job->bytes),
                               job->last);
        }
        struct store_job *next = STAILQ_NEXT(job, link);
        job_free(job);
        job = next;
    }
}

static void submit(struct worker *worker, struct store_job wanted)
{
    struct store_job *job = memory_allocate(sizeof *job);
    *job = wanted;
    pthread_mutex_lock(&worker->store->mutex);
    STAILQ_INSERT_TAIL(&worker->waiting, job, link);
    pthread_mutex_unlock(&worker->store->mutex);
    sem_post(&worker->waiting_count);
}

static void on_inspection_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct store *store = CONTAINER_OF(timer, struct store, inspection);
    ev_timer_stop(loop, timer);
    enum merge_when merge = store->log_bytes[0] == 0 ? MERGE_IF_ANY : MERGE_IF_FULL;
    store->log_bytes[1] = store->log_bytes[0];
    store->log_bytes[0] = 0;
    submit(&store->state, (struct store_job){.type = JOB_INSPECT, .merge = merge});
}

static const char *load_into_replica(void *context, struct bytes key, struct bytes value)
{
    return replica_load(context, key, value);
}

/* Signals are the loop's business. */
static int start_worker(struct worker *worker, struct store *store)
{
    worker->store = store;
    STAILQ_INIT(&worker->waiting);
    sem_init(&worker->waiting_count, 0, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&worker->thread, NULL, run_worker, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    worker->running = error == 0;
    return error;
}

static void stop_worker(struct worker *worker)
{
    if (!worker->running) return;
    submit(worker, (struct store_job){.type = JOB_STOP});
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->waiting_count);
}

void store_close(struct store *store)
{
    stop_worker(&store->log);
    stop_worker(&store->state);
    ev_timer_stop(store->loop, &store->inspection);
    ev_async_stop(store->loop, &store->finished_signal);
    struct store_job *job = NULL;
    struct store_job *next_finished = NULL;
    STAILQ_FOREACH_SAFE (job, &store->finished, link, next_finished) job_free(job);
    struct open_scan *scan = NULL;
    struct open_scan *next_scan = NULL;
    LIST_FOREACH_SAFE (scan, &store->scans, link, next_scan) close_scan(scan);
    folder_close(store->folder);
    pthread_cond_destroy(&store->write_ended);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

struct store *store_open(const char *folder, struct replica *replica, struct ev_loop *loop,
                         const struct store_events *events, char **problem, bool *may_pass)
{
    struct folder *opened = NULL;
    *problem = folder_open(folder, load_into_replica, replica, &opened, may_pass);
    if (*problem != NULL) return NULL;

    struct store *store = memory_allocate(sizeof *store);
    *store = (struct store){.loop = loop, .events = *events, .folder = opened};
    pthread_mutex_init(&store->mutex, NULL);
    pthread_cond_init(&store->write_ended, NULL);
    STAILQ_INIT(&store->finished);
    ev_async_init(&store->finished_signal, on_finished);
    ev_async_start(loop, &store->finished_signal);
    ev_timer_init(&store->inspection, on_inspection_due, 0, INSPECTION_INTERVAL_S);
    ev_timer_again(loop, &store->inspection);
    int error = start_worker(&store->log, store);
    if (error == 0) error = start_worker(&store->state, store);
    if (error == 0) return store;
    *may_pass = true;
    *problem = memory_format("cannot start a storage thread: %s. Raise the limit on threads.",
                             strerror(error));
    store_close(store);
    return NULL;
}

char *store_refusal(const char *folder, const char *cause)
{
    return folder_damaged(folder, cause);
}

void store_write(struct store *store, struct bytes batch)
{
    store->asked_writes++;
    store->log_bytes[0] += batch.size;
    submit(&store->log, (struct store_job){.type = JOB_WRITE, .batch = batch});
}

void store_save(struct store *store, struct bytes batch, bool may_spool)
{
    bool is_heavy = store->log_bytes[0] + store->log_bytes[1] >= HEAVY_LOG_BYTES;
    submit(&store->state,
           (struct store_job){.type = JOB_SAVE,
                              .batch = batch,
                              .may_spool = may_spool,
                              .merge = is_heavy ? MERGE_IF_BEGUN : MERGE_IF_FULL,
                              .state_bytes = store->events.state_bytes(store->events.context),
                              .after_writes = store->asked_writes});
}

void store_scan_open(struct store *store, uint64_t scan, struct bytes prefix)
{
    struct store_job job = {.type = JOB_SCAN_OPEN, .scan = scan};
    buffer_append(&job.bytes, prefix.data, prefix.size);
    submit(&store->state, job);
}

void store_scan_read(struct store *store, uint64_t scan, size_t bytes)
{
    submit(&store->state,
           (struct store_job){.type = JOB_SCAN_READ, .scan = scan, .page_bytes = bytes});
}

void store_scan_close(struct store *store, uint64_t scan)
{
    submit(&store->state, (struct store_job){.type = JOB_SCAN_CLOSE, .scan = scan});
}

struct store_statistics store_statistics(const struct store *store)
{
    return store->statistics;
}
