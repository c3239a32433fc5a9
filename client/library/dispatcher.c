#include "client/library/dispatcher.h"

#include "client/library/message.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/net/crypto.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>

/* Only one of each is queued at a time. They could pile up without end while a callback blocks, and
 * a second says no more than the first. */
#define MERGED_EVENTS (PAWL_EVENT_RENEWED | PAWL_EVENT_FAILED_OVER)

struct queued_event {
    struct queued_callback callback;
    struct library_object *listener;
    struct pawl_event event; /* With no type, the handle has events to be pulled from the core. */
    char path[];
};

void dispatcher_flush_soon(struct dispatcher *dispatcher)
{
    client_driver_flush_soon(dispatcher->driver,
                             atomic_load_explicit(&dispatcher->more_follow, memory_order_relaxed));
}

static struct queued_event *make_event(struct library_object *listener,
                                       const struct client_event *event)
{
    struct queued_event *queued = memory_zeroed(sizeof *queued + event->path.size + 1);
    if (event->path.size > 0) memcpy(queued->path, event->path.data, event->path.size);
    library_object_hold(listener);
    queued->listener = listener;
    queued->event = (struct pawl_event){
        .type = event->type,
        .status = event->status,
        .session = listener->session,
        .handle = event->handle_context,
        .path = queued->path,
        .revision = event->revision,
        .token = event->token,
        .ahead = event->ahead,
    };
    return queued;
}

void dispatcher_add_event(struct dispatcher *dispatcher, const struct client_event *event)
{
    struct library_object *listener =
        event->handle_context != NULL ? event->handle_context : event->session_context;
    if (listener->on_event == NULL || (listener->queued_events & event->type) != 0) return;
    if (event->type == PAWL_EVENT_RENEWED && (listener->events & PAWL_EVENT_RENEWED) == 0) return;
    listener->queued_events |= event->type & MERGED_EVENTS;
    callback_queue_add(dispatcher->queue, &make_event(listener, event)->callback);
}

static void free_event(struct queued_event *queued)
{
    library_object_release(queued->listener);
    free(queued);
}

/* Takes one of a handle's events from the core, and puts `turn` back at the end of the queue for
 * the next, so that a busy handle cannot starve the others. NULL if there was none. */
static struct queued_event *pull_event(struct dispatcher *dispatcher, struct queued_event *turn)
{
    struct client_event event;
    struct queued_event *pulled = NULL;
    if (client_handle_next_event(turn->event.handle->core, &event)) {
        pulled = make_event(turn->listener, &event);
        callback_queue_add(dispatcher->queue, &turn->callback);
    } else {
        free_event(turn);
    }
    dispatcher_flush_soon(dispatcher);
    return pulled;
}

static void run_event(struct dispatcher *dispatcher, struct queued_event *queued)
{
    struct library_object *listener = queued->listener;
    library_lock(dispatcher->mutex);
    if (!listener->closed && queued->event.type == 0) queued = pull_event(dispatcher, queued);
    if (queued != NULL && !listener->closed) {
        listener->queued_events &= ~(uint64_t)queued->event.type;
        queued->event.lease_end_ms = client_session_lease_end_ms(listener->session->core);
        dispatcher->listener = listener;
        library_unlock(dispatcher->mutex);
        listener->on_event(listener->event_context, &queued->event);
        library_lock(dispatcher->mutex);
        dispatcher->listener = NULL;
        pthread_cond_broadcast(&dispatcher->mutex->changed);
    }
    library_unlock(dispatcher->mutex);
    if (queued != NULL) free_event(queued);
}

static bool is_runner(const struct dispatcher *dispatcher)
{
    return dispatcher->running && pthread_equal(dispatcher->runner, pthread_self());
}

/* Unlocks the mutex, and runs what was queued. */
static void begin_batch(struct dispatcher *dispatcher)
{
    struct queued_callback *callback = callback_queue_take(dispatcher->queue);
    dispatcher->running = true;
    dispatcher->runner = pthread_self();
    shared_input_set_taken(&dispatcher->queue->input, false);
    library_unlock(dispatcher->mutex);
    while (callback != NULL) {
        struct queued_callback *next = STAILQ_NEXT(callback, entry);
        atomic_store_explicit(&dispatcher->more_follow, next != NULL, memory_order_relaxed);
        if (callback->is_call) {
            struct pawl_call *call = CONTAINER_OF(callback, struct pawl_call, callback);
            call->on_done(call->context, call);
            pawl_call_free(call);
        } else {
            run_event(dispatcher, CONTAINER_OF(callback, struct queued_event, callback));
        }
        callback = next;
    }
}

static void end_batch(struct dispatcher *dispatcher)
{
    library_lock(dispatcher->mutex);
    dispatcher->running = false;
    pthread_cond_broadcast(&dispatcher->mutex->changed);
    /* The flush may be answered before this thread runs again. */
    shared_input_set_taken(&dispatcher->queue->input, true);
    client_driver_flush(dispatcher->driver);
}

/* With the mutex, which it lets go of meanwhile, as does the next. */
static void run_batch(struct dispatcher *dispatcher)
{
    begin_batch(dispatcher);
    end_batch(dispatcher);
}

static void await_work(struct dispatcher *dispatcher)
{
    struct callback_queue *queue = dispatcher->queue;
    bool reads = shared_input_has_started(&queue->input);
    struct ready_input ready;
    shared_input_set_taken(&queue->input, true);
    queue->wants_signal = true;
    library_unlock(dispatcher->mutex);
    if (reads)
        shared_input_wait(&queue->input, &ready);
    else
        sem_wait(&queue->arrived);
    library_lock(dispatcher->mutex);
    queue->wants_signal = false;
    if (reads) shared_input_read(&queue->input, &ready);
}

static void *run(void *argument)
{
    struct dispatcher *dispatcher = argument;
    pthread_setname_np(pthread_self(), "pawl-callbacks");
    library_lock(dispatcher->mutex);
    while (!dispatcher->stopping || !callback_queue_is_empty(dispatcher->queue)) {
        if (callback_queue_is_empty(dispatcher->queue)) {
            await_work(dispatcher);
            continue;
        }
        begin_batch(dispatcher);
        /* A callback has forked, and this is the child: it must not read its parent's sockets. */
        if (library_object_is_inherited(dispatcher->client)) return NULL;
        end_batch(dispatcher);
    }
    library_unlock(dispatcher->mutex);
    crypto_end_thread();
    library_object_release(dispatcher->client);
    return NULL;
}

enum pawl_status dispatcher_start(struct dispatcher *dispatcher)
{
    if (dispatcher->started || dispatcher->queue->descriptor >= 0) return PAWL_OK;
    int error = thread_start(&dispatcher->thread, run, dispatcher);
    if (error != 0)
        return library_fail(PAWL_SYSTEM_ERROR, "cannot start a thread for callbacks: %s",
                            thread_explain(error));
    library_object_hold(dispatcher->client);
    dispatcher->started = true;
    if (dispatcher->driver->core != NULL)
        shared_input_start(&dispatcher->queue->input, dispatcher->driver);
    return PAWL_OK;
}

static void run_the_rest(struct dispatcher *dispatcher)
{
    while (dispatcher->running) library_await_change(dispatcher->mutex);
    while (!callback_queue_is_empty(dispatcher->queue)) run_batch(dispatcher);
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    library_lock(dispatcher->mutex);
    dispatcher->stopping = true;
    bool nested = is_runner(dispatcher);
    if (!dispatcher->started && !nested) run_the_rest(dispatcher);
    library_unlock(dispatcher->mutex);
    if (!dispatcher->started) return;
    callback_queue_wake(dispatcher->queue);
    if (nested)
        pthread_detach(dispatcher->thread);
    else
        pthread_join(dispatcher->thread, NULL);
}

void dispatcher_await(struct dispatcher *dispatcher, const struct library_object *object)
{
    const struct library_object *listener;
    while (!is_runner(dispatcher) && (listener = dispatcher->listener) != NULL &&
           (listener == object || listener->parent == object)) {
        /* That callback may itself be waiting for a call that the close has ended, or will end. */
        client_driver_flush(dispatcher->driver);
        library_await_change(dispatcher->mutex);
    }
}

/* With the mutex, which it lets go of meanwhile. False if the time ran out. */
static bool await_callbacks(struct dispatcher *dispatcher, uint64_t timeout_ms)
{
    uint64_t start_ms = clock_now_ms();
    for (;;) {
        while (dispatcher->running) library_await_change(dispatcher->mutex);
        if (!callback_queue_is_empty(dispatcher->queue)) return true;
        client_driver_flush(dispatcher->driver);
        uint64_t waited_ms = clock_now_ms() - start_ms;
        if (waited_ms >= timeout_ms || dispatcher->stopping) return false;
        uint64_t left_ms = timeout_ms - waited_ms;
        library_unlock(dispatcher->mutex);
        poll(&(struct pollfd){dispatcher->queue->descriptor, POLLIN, 0}, 1,
             left_ms < INT_MAX ? (int)left_ms : INT_MAX);
        library_lock(dispatcher->mutex);
    }
}

enum pawl_status dispatcher_run_manually(struct dispatcher *dispatcher, uint64_t timeout_ms)
{
    if (dispatcher->queue->descriptor < 0 || is_runner(dispatcher))
        return library_fail_with(PAWL_INVALID, "only a client opened with `manual_dispatch` can be "
                                               "dispatched, and not from its own callback");
    if (!await_callbacks(dispatcher, timeout_ms))
        return library_fail_with(PAWL_TIMED_OUT, "no callback was owed");
    run_batch(dispatcher);
    if (dispatcher->stopping) run_the_rest(dispatcher);
    return PAWL_OK;
}
