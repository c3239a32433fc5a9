#include "common/net/job.h"

#include "common/base/descriptor.h"
#include "common/base/memory.h"
#include "common/base/thread.h"
#include "common/net/fork_order.h"

#include <errno.h>
#include <ev.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    /* In the whole process, so that jobs that hang cannot pile up without end. */
    MAX_RUNNING = 256,
    FORK_PATIENCE_NS = 200 * 1000 * 1000,
    NS_PER_S = 1000 * 1000 * 1000,
};

struct job {
    const struct job_steps *steps;
    void *data;
    struct ev_loop *loop;
    ev_io finished; /* On an eventfd, since libev aborts if it cannot open one for an ev_async. */
    bool is_running;
    bool is_awaited;
};

static struct {
    pthread_mutex_t mutex; /* Also guards each job's two flags. */
    pthread_cond_t ended;
    int running;
    struct timespec settled; /* By then, every job that still runs is taken to be blocked. */
} jobs = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void destroy(struct job *job)
{
    job->steps->release(job->data);
    free(job);
}

static void *run(void *argument)
{
    struct job *job = argument;
    job->steps->work(job->data);

    pthread_mutex_lock(&jobs.mutex);
    job->is_running = false;
    bool is_awaited = job->is_awaited;
    if (is_awaited) eventfd_write(job->finished.fd, 1);
    jobs.running--;
    pthread_cond_broadcast(&jobs.ended);
    pthread_mutex_unlock(&jobs.mutex);
    if (!is_awaited) destroy(job);
    return NULL;
}

/* True if the job is now the caller's to destroy; otherwise its thread will. */
static bool stop_waiting(struct job *job)
{
    ev_io_stop(job->loop, &job->finished);
    int descriptor = job->finished.fd;
    pthread_mutex_lock(&jobs.mutex);
    job->is_awaited = false;
    bool has_ended = !job->is_running;
    pthread_mutex_unlock(&jobs.mutex);
    close(descriptor);
    return has_ended;
}

static void on_finished(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    struct job *job = CONTAINER_OF(watcher, struct job, finished);
    if (!stop_waiting(job)) return;
    job->steps->on_done(job->data);
    destroy(job);
}

static int start_thread(struct job *job)
{
    pthread_mutex_lock(&jobs.mutex);
    pthread_t thread;
    int error = jobs.running < MAX_RUNNING ? thread_start(&thread, run, job) : EAGAIN;
    if (error == 0) {
        pthread_detach(thread);
        jobs.running++;
        clock_gettime(CLOCK_MONOTONIC, &jobs.settled);
        long ns = jobs.settled.tv_nsec + FORK_PATIENCE_NS;
        jobs.settled = (struct timespec){jobs.settled.tv_sec + ns / NS_PER_S, ns % NS_PER_S};
    }
    pthread_mutex_unlock(&jobs.mutex);
    return error;
}

int job_start(struct ev_loop *loop, const struct job_steps *steps, void *data, struct job **out)
{
    int descriptor = -1;
    if (loop != NULL) {
        descriptor = descriptor_avoid_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        if (descriptor < 0) return errno;
    }
    struct job *job = memory_allocate(sizeof *job);
    *job = (struct job){steps, data, loop, .is_running = true, .is_awaited = loop != NULL};
    ev_io_init(&job->finished, on_finished, descriptor, EV_READ);
    int error = start_thread(job);
    if (error != 0) {
        if (descriptor >= 0) close(descriptor);
        free(job);
    } else if (loop != NULL) {
        ev_io_start(loop, &job->finished);
        *out = job;
    }
    return error;
}

void job_cancel(struct job *job)
{
    if (job != NULL && stop_waiting(job)) destroy(job);
}

/* The C library's resolver takes locks that a child would inherit, but holds none while it waits
 * for a server. So a fork lets young jobs finish, and does not wait for blocked ones. */
static void before_fork(void)
{
    pthread_mutex_lock(&jobs.mutex);
    struct timespec deadline = jobs.settled;
    while (jobs.running > 0)
        if (pthread_cond_clockwait(&jobs.ended, &jobs.mutex, CLOCK_MONOTONIC, &deadline) != 0)
            break;
}

static void in_parent(void)
{
    pthread_mutex_unlock(&jobs.mutex);
}

static void in_child(void)
{
    jobs.running = 0;
    jobs.ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pthread_mutex_unlock(&jobs.mutex);
}

__attribute__((constructor(FORK_ORDER_JOBS))) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
