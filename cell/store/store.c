/* The storage thread: a queue of jobs to it, and a queue of finished ones back to the loop. */
#include "cell/store/store.h"

#include "cell/store/folder.h"
#include "common/base/clock.h"
#include "common/base/invariant.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#define INSPECTION_INTERVAL_S 0.5

enum job_type {
    JOB_WRITE,
    JOB_SCAN_OPEN,
    JOB_SCAN_READ,
    JOB_SCAN_CLOSE,
    JOB_INSPECT,
    JOB_STOP,
};

struct store_job {
    enum job_type type;
    struct bytes batch;
    uint64_t scan;
    size_t page_bytes;
    struct buffer bytes; /* A prefix on the way in, a page on the way out. */
    bool last;
    char *problem;
    uint64_t took_us;
    uint64_t state_bytes;
    uint64_t level0_files;
    STAILQ_ENTRY(store_job) link;
};

STAILQ_HEAD(job_queue, store_job);

struct open_scan {
    uint64_t id;
    struct folder_cursor *cursor;
    LIST_ENTRY(open_scan) link;
};

struct store {
    /* The loop's. */
    struct ev_loop *loop;
    ev_async finished_signal;
    ev_timer inspection; /* Stopped while one is under way. */
    struct store_events events;
    struct store_statistics statistics;
    pthread_t thread;

    /* Shared, under the mutex. */
    pthread_mutex_t mutex;
    struct job_queue waiting;
    struct job_queue finished;
    sem_t waiting_count;

    /* The storage thread's. */
    struct folder *folder;
    LIST_HEAD(, open_scan) scans;
    uint64_t saved_state_bytes; /* As of the last write that reached LevelDB. */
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

static void write_batch(struct store *store, struct store_job *job)
{
    uint64_t began_us = clock_now_us();
    uint64_t database_writes = folder_database_writes(store->folder);
    job->problem = folder_write(store->folder, job->batch);
    if (folder_database_writes(store->folder) > database_writes)
        store->saved_state_bytes = job->state_bytes;
    job->took_us = clock_now_us() - began_us;
}

/* Returns whether the loop must hear of it. */
static bool carry_out(struct store *store, struct store_job *job)
{
    switch (job->type) {
    case JOB_WRITE:
        write_batch(store, job);
        return true;
    case JOB_SCAN_READ:
        job->problem = folder_cursor_read(find_scan(store, job->scan)->cursor, job->page_bytes,
                                          &job->bytes, &job->last);
        return true;
    case JOB_INSPECT:
        job->problem = folder_check_presence(store->folder);
        if (job->problem == NULL)
            job->level0_files = folder_tidy(store->folder, store->saved_state_bytes);
        return true;
    case JOB_SCAN_OPEN:
        open_scan(store, job);
        return false;
    default:
        close_scan(find_scan(store, job->scan));
        return false;
    }
}

static struct store_job *next_job(struct store *store)
{
    while (sem_wait(&store->waiting_count) != 0) continue;
    pthread_mutex_lock(&store->mutex);
    struct store_job *job = STAILQ_FIRST(&store->waiting);
    STAILQ_REMOVE_HEAD(&store->waiting, link);
    pthread_mutex_unlock(&store->mutex);
    return job;
}

static void *run_thread(void *argument)
{
    struct store *store = argument;
    /* After a failed write LevelDB reports later ones durable and loses them, so none is tried. */
    bool failed = false;
    struct store_job *job = NULL;
    while ((job = next_job(store))->type != JOB_STOP) {
        if (failed || !carry_out(store, job)) {
            job_free(job);
            continue;
        }
        failed = job->problem != NULL;
        pthread_mutex_lock(&store->mutex);
        STAILQ_INSERT_TAIL(&store->finished, job, link);
        pthread_mutex_unlock(&store->mutex);
        ev_async_send(store->loop, &store->finished_signal);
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
            store->events.stored(store->events.context);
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

static void submit(struct store *store, struct store_job wanted)
{
    struct store_job *job = memory_allocate(sizeof *job);
    *job = wanted;
    pthread_mutex_lock(&store->mutex);
    STAILQ_INSERT_TAIL(&store->waiting, job, link);
    pthread_mutex_unlock(&store->mutex);
    sem_post(&store->waiting_count);
}

static void on_inspection_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct store *store = CONTAINER_OF(timer, struct store, inspection);
    ev_timer_stop(loop, timer);
    submit(store, (struct store_job){.type = JOB_INSPECT});
}

static const char *load_into_replica(void *context, struct bytes key, struct bytes value)
{
    return replica_load(context, key, value);
}

/* Signals are the loop's business. */
static int start_thread(struct store *store)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&store->thread, NULL, run_thread, store);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void store_free(struct store *store)
{
    ev_timer_stop(store->loop, &store->inspection);
    ev_async_stop(store->loop, &store->finished_signal);
    struct store_job *job = NULL;
    struct store_job *next_finished = NULL;
    STAILQ_FOREACH_SAFE (job, &store->finished, link, next_finished) job_free(job);
    struct open_scan *scan = NULL;
    struct open_scan *next_scan = NULL;
    LIST_FOREACH_SAFE (scan, &store->scans, link, next_scan) close_scan(scan);
    folder_close(store->folder);
    sem_destroy(&store->waiting_count);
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
    sem_init(&store->waiting_count, 0, 0);
    STAILQ_INIT(&store->waiting);
    STAILQ_INIT(&store->finished);
    ev_async_init(&store->finished_signal, on_finished);
    ev_async_start(loop, &store->finished_signal);
    ev_timer_init(&store->inspection, on_inspection_due, 0, INSPECTION_INTERVAL_S);
    ev_timer_again(loop, &store->inspection);
    int error = start_thread(store);
    if (error == 0) return store;
    *may_pass = true;
    *problem = memory_format("cannot start the storage thread: %s. Raise the limit on threads.",
                             strerror(error));
    store_free(store);
    return NULL;
}

char *store_refusal(const char *folder, const char *cause)
{
    return folder_damaged(folder, cause);
}

void store_close(struct store *store)
{
    submit(store, (struct store_job){.type = JOB_STOP});
    pthread_join(store->thread, NULL);
    store_free(store);
}

void store_write(struct store *store, struct bytes batch)
{
    uint64_t state_bytes = store->events.state_bytes(store->events.context);
    submit(store,
           (struct store_job){.type = JOB_WRITE, .batch = batch, .state_bytes = state_bytes});
}

void store_scan_open(struct store *store, uint64_t scan, struct bytes prefix)
{
    struct store_job job = {.type = JOB_SCAN_OPEN, .scan = scan};
    buffer_append(&job.bytes, prefix.data, prefix.size);
    submit(store, job);
}

void store_scan_read(struct store *store, uint64_t scan, size_t bytes)
{
    submit(store, (struct store_job){.type = JOB_SCAN_READ, .scan = scan, .page_bytes = bytes});
}

void store_scan_close(struct store *store, uint64_t scan)
{
    submit(store, (struct store_job){.type = JOB_SCAN_CLOSE, .scan = scan});
}

struct store_statistics store_statistics(const struct store *store)
{
    return store->statistics;
}
