/* Running callbacks: on a thread that starts when the first is registered, or on the caller's. */
#include "client/library/shell.h"
#include "common/base/clock.h"
#include "common/base/thread.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* These can come without end while a callback blocks, and each says no more than the last. */
#define MERGED_EVENTS (PAWL_EVENT_RENEWED | PAWL_EVENT_FAILED_OVER)

struct event_delivery {
    struct delivery delivery;
    struct shell_object *listener;
    struct pawl_event event; /* With no type, the handle has events to be pulled from the core. */
    char path[];
};

void shell_dispatch_post(struct pawl_client *client, struct delivery *delivery)
{
    STAILQ_INSERT_TAIL(&client->dispatch.owed, delivery, entry);
}

bool shell_dispatch_announce(struct pawl_client *client)
{
    if (client->dispatch.announced || STAILQ_EMPTY(&client->dispatch.owed)) return false;
    client->dispatch.announced = true;
    if (client->dispatch.descriptor < 0) return true;
    eventfd_write(client->dispatch.descriptor, 1);
    return false;
}

static struct event_delivery *make_event(struct shell_object *listener,
                                         const struct client_event *event)
{
    struct event_delivery *delivery = memory_zeroed(sizeof *delivery + event->path.size + 1);
    if (event->path.size > 0) memcpy(delivery->path, event->path.data, event->path.size);
    shell_object_hold(listener);
    delivery->listener = listener;
    delivery->event = (struct pawl_event){
        .type = event->type,
        .status = event->status,
        .session = listener->session,
        .handle = event->handle_context,
        .path = delivery->path,
        .revision = event->revision,
        .token = event->token,
        .ahead = event->ahead,
    };
    return delivery;
}

void shell_on_event(void *context, const struct client_event *event)
{
    struct shell_object *listener =
        event->handle_context != NULL ? event->handle_context : event->session_context;
    if (listener->on_event == NULL || (listener->events_waiting & event->type) != 0) return;
    if (event->type == PAWL_EVENT_RENEWED && (listener->events & PAWL_EVENT_RENEWED) == 0) return;
    listener->events_waiting |= event->type & MERGED_EVENTS;
    shell_dispatch_post(context, &make_event(listener, event)->delivery);
}

void shell_on_events_ready(void *context, void *handle_context)
{
    shell_on_event(context, &(struct client_event){.handle_context = handle_context});
}

static void free_event(struct event_delivery *delivery)
{
    shell_object_release(delivery->listener);
    free(delivery);
}

/* Takes one event from the core, and asks for another turn, so that no handle hogs the thread. */
static struct event_delivery *pull_event(struct pawl_client *client, struct event_delivery *turn)
{
    struct client_event event;
    struct event_delivery *pulled = NULL;
    if (client_handle_next_event(turn->event.handle->core, &event)) {
        pulled = make_event(turn->listener, &event);
        shell_dispatch_post(client, &turn->delivery);
    } else {
        free_event(turn);
    }
    shell_flush_soon(client);
    return pulled;
}

static void run_event(struct pawl_client *client, struct event_delivery *delivery)
{
    struct shell_object *listener = delivery->listener;
    shell_lock(client);
    if (!listener->closed && delivery->event.type == 0) delivery = pull_event(client, delivery);
    if (delivery != NULL && !listener->closed) {
        listener->events_waiting &= ~(uint64_t)delivery->event.type;
        delivery->event.lease_end_ms = client_session_lease_end_ms(listener->session->core);
        client->dispatch.listener = listener;
        shell_unlock(client);
        listener->on_event(listener->event_context, &delivery->event);
        shell_lock(client);
        client->dispatch.listener = NULL;
        pthread_cond_broadcast(&client->changed);
    }
    shell_unlock(client);
    if (delivery != NULL) free_event(delivery);
}

static bool is_runner(const struct pawl_client *client)
{
    return client->dispatch.running && pthread_equal(client->dispatch.runner, pthread_self());
}

/* With the mutex, which it lets go of meanwhile. */
static void run_batch(struct pawl_client *client)
{
    struct delivery *delivery = STAILQ_FIRST(&client->dispatch.owed);
    STAILQ_INIT(&client->dispatch.owed);
    client->dispatch.announced = false;
    eventfd_t count;
    if (client->dispatch.descriptor >= 0) eventfd_read(client->dispatch.descriptor, &count);
    client->dispatch.running = true;
    client->dispatch.runner = pthread_self();
    shell_unlock(client);
    while (delivery != NULL) {
        struct delivery *next = STAILQ_NEXT(delivery, entry);
        atomic_store_explicit(&client->dispatch.more_follow, next != NULL, memory_order_relaxed);
        if (delivery->is_call) {
            struct pawl_call *call = CONTAINER_OF(delivery, struct pawl_call, delivery);
            call->on_done(call->context, call);
            pawl_call_free(call);
        } else {
            run_event(client, CONTAINER_OF(delivery, struct event_delivery, delivery));
        }
        delivery = next;
    }
    shell_lock(client);
    client->dispatch.running = false;
    pthread_cond_broadcast(&client->changed);
    shell_flush(client);
}

static void *run(void *argument)
{
    struct pawl_client *client = argument;
    pthread_setname_np(pthread_self(), "pawl-callbacks");
    /* Each batch is announced once, and so is the stop. */
    for (bool is_over = false; !is_over;) {
        sem_wait(&client->dispatch.arrived);
        shell_lock(client);
        if (!STAILQ_EMPTY(&client->dispatch.owed)) run_batch(client);
        is_over = client->dispatch.stopping && STAILQ_EMPTY(&client->dispatch.owed);
        shell_unlock(client);
    }
    shell_object_release(&client->object);
    return NULL;
}

enum pawl_status shell_dispatch_start(struct pawl_client *client)
{
    if (client->dispatch.started || client->dispatch.descriptor >= 0) return PAWL_OK;
    int error = thread_start(&client->dispatch.thread, run, client);
    if (error != 0)
        return shell_fail(PAWL_SYSTEM_ERROR, "cannot start a thread for callbacks: %s",
                          thread_explain(error));
    shell_object_hold(&client->object);
    client->dispatch.started = true;
    return PAWL_OK;
}

static void run_the_rest(struct pawl_client *client)
{
    while (client->dispatch.running) pthread_cond_wait(&client->changed, &client->mutex);
    while (!STAILQ_EMPTY(&client->dispatch.owed)) run_batch(client);
}

void shell_dispatch_stop(struct pawl_client *client)
{
    shell_lock(client);
    client->dispatch.stopping = true;
    bool nested = is_runner(client);
    if (!client->dispatch.started && !nested) run_the_rest(client);
    shell_unlock(client);
    if (!client->dispatch.started) return;
    sem_post(&client->dispatch.arrived);
    if (nested)
        pthread_detach(client->dispatch.thread);
    else
        pthread_join(client->dispatch.thread, NULL);
}

void shell_dispatch_await(struct shell_object *object)
{
    struct pawl_client *client = object->client;
    const struct shell_object *listener;
    while (!is_runner(client) && (listener = client->dispatch.listener) != NULL &&
           (listener == object || listener->parent == object)) {
        /* That callback may itself be waiting for a call that the close has ended, or will. */
        shell_flush(client);
        struct pawl_call *to_wake = client->to_wake;
        client->to_wake = NULL;
        shell_wake_waiters(to_wake);
        pthread_cond_wait(&client->changed, &client->mutex);
    }
}

int pawl_client_descriptor(struct pawl_client *client)
{
    return client != NULL && !shell_is_forked(client) ? client->dispatch.descriptor : -1;
}

/* With the mutex, which it lets go of meanwhile. False if the time ran out. */
static bool await_callbacks(struct pawl_client *client, uint64_t timeout_ms)
{
    uint64_t start_ms = clock_now_ms();
    for (;;) {
        while (client->dispatch.running) pthread_cond_wait(&client->changed, &client->mutex);
        if (!STAILQ_EMPTY(&client->dispatch.owed)) return true;
        shell_flush(client);
        uint64_t waited_ms = clock_now_ms() - start_ms;
        if (waited_ms >= timeout_ms || client->dispatch.stopping) return false;
        uint64_t left_ms = timeout_ms - waited_ms;
        shell_unlock(client);
        poll(&(struct pollfd){client->dispatch.descriptor, POLLIN, 0}, 1,
             left_ms < INT_MAX ? (int)left_ms : INT_MAX);
        shell_lock(client);
    }
}

enum pawl_status pawl_client_dispatch(struct pawl_client *client, uint64_t timeout_ms)
{
    enum pawl_status status = shell_enter((struct shell_object *)client);
    if (status != PAWL_OK) return status;
    shell_object_hold(&client->object);
    if (client->dispatch.descriptor < 0 || is_runner(client))
        status = shell_fail_with(PAWL_INVALID, "only a client opened with `manual_dispatch` can be "
                                               "dispatched, and not from its own callback");
    else if (!await_callbacks(client, timeout_ms))
        status = shell_fail_with(PAWL_TIMED_OUT, "no callback was owed");
    if (status == PAWL_OK) run_batch(client);
    if (status == PAWL_OK && client->dispatch.stopping) run_the_rest(client);
    shell_unlock(client);
    shell_object_release(&client->object);
    return status;
}
