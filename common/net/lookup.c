#include "common/net/lookup.h"

#include "common/base/memory.h"

#include <ev.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* In the whole process, so that redialing against a hung resolver cannot pile up threads. */
enum {
    MAX_THREADS = 256
};
static atomic_int thread_count;

struct lookup {
    struct address address;
    lookup_callback *on_done;
    void *owner;
    ev_async finished;

    pthread_mutex_t mutex; /* Guards what follows. */
    struct ev_loop *loop;  /* NULL once abandoned. */
    bool is_running;
    struct addrinfo *found;
    int error;
};

int lookup_now(const struct address *address, int flags, struct addrinfo **found)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    *found = NULL;
    return getaddrinfo(address->host, port, &hints, found);
}

static void destroy(struct lookup *lookup)
{
    if (lookup->found != NULL) freeaddrinfo(lookup->found);
    pthread_mutex_destroy(&lookup->mutex);
    free(lookup);
}

static void *run_thread(void *argument)
{
    struct lookup *lookup = argument;
    struct addrinfo *found = NULL;
    int error = lookup_now(&lookup->address, 0, &found);

    pthread_mutex_lock(&lookup->mutex);
    lookup->found = found;
    lookup->error = error;
    lookup->is_running = false;
    bool is_abandoned = lookup->loop == NULL;
    if (!is_abandoned) ev_async_send(lookup->loop, &lookup->finished);
    pthread_mutex_unlock(&lookup->mutex);

    if (is_abandoned) destroy(lookup);
    atomic_fetch_sub(&thread_count, 1);
    return NULL;
}

static bool start_thread(struct lookup *lookup)
{
    /* The thread inherits a full mask, so that it takes none of the host program's signals. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool has_started = atomic_fetch_add(&thread_count, 1) < MAX_THREADS &&
                       pthread_create(&thread, NULL, run_thread, lookup) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    else
        atomic_fetch_sub(&thread_count, 1);
    return has_started;
}

static void on_finished(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop;
    (void)events;
    struct lookup *lookup = CONTAINER_OF(watcher, struct lookup, finished);
    lookup_callback *on_done = lookup->on_done;
    void *owner = lookup->owner;
    pthread_mutex_lock(&lookup->mutex);
    struct addrinfo *found = lookup->found;
    int error = lookup->error;
    lookup->found = NULL;
    pthread_mutex_unlock(&lookup->mutex);
    lookup_cancel(lookup);
    on_done(owner, found, error);
}

struct lookup *lookup_start(struct ev_loop *loop, const struct address *address,
                            lookup_callback *on_done, void *owner)
{
    struct lookup *lookup = memory_allocate(sizeof *lookup);
    *lookup = (struct lookup){*address, on_done, owner, .loop = loop};
    pthread_mutex_init(&lookup->mutex, NULL);
    ev_async_init(&lookup->finished, on_finished);
    ev_async_start(loop, &lookup->finished);

    if (lookup_now(address, AI_NUMERICHOST, &lookup->found) != 0) {
        lookup->is_running = true;
        if (start_thread(lookup)) return lookup;
        lookup->is_running = false;
        lookup->error = EAI_AGAIN;
    }
    ev_async_send(loop, &lookup->finished);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup == NULL) return;
    pthread_mutex_lock(&lookup->mutex);
    ev_async_stop(lookup->loop, &lookup->finished);
    lookup->loop = NULL;
    bool is_running = lookup->is_running;
    pthread_mutex_unlock(&lookup->mutex);
    if (!is_running) destroy(lookup);
}
