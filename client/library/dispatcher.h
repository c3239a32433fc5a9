/* client/library/dispatcher.h: runs a client's callbacks, one at a time, in order and without the
 * mutex. They run on a thread that starts when the first callback is registered, or with manual
 * dispatch on the program's. All functions but the stop need the mutex. */
#pragma once

#include "client/library/mutex.h"
#include "client/loop/loop.h"

/* The owner sets the first four fields and zeroes the rest. */
struct dispatcher {
    struct library_object *client; /* The thread holds it. */
    struct library_mutex *mutex;
    struct callback_queue *queue;
    struct client_driver *driver;

    pthread_t thread;
    bool started;
    bool stopping;
    bool running; /* The thread `runner` is in a batch of callbacks. */
    pthread_t runner;
    atomic_bool more_follow;         /* The callback that is running is not the batch's last. */
    struct library_object *listener; /* Whose event callback is running, or NULL. */
};

/* Starts the thread, unless it has started or dispatch is manual. */
enum pawl_status dispatcher_start(struct dispatcher *dispatcher);
/* Runs what is owed. If this is called from a callback, that happens after the callback returns. */
void dispatcher_stop(struct dispatcher *dispatcher);
/* As pawl_client_dispatch. */
enum pawl_status dispatcher_run_manually(struct dispatcher *dispatcher, uint64_t timeout_ms);

/* Queues a callback for the event, if its session or handle wants one. An event with no type says
 * that the handle has events to be pulled from the core. */
void dispatcher_add_event(struct dispatcher *dispatcher, const struct client_event *event);
/* Waits until no other thread is in an event callback of this closed object or its children. */
void dispatcher_await(struct dispatcher *dispatcher, const struct library_object *object);
/* As client_driver_flush_soon: what a batch of callbacks sends leaves together. */
void dispatcher_flush_soon(struct dispatcher *dispatcher);
