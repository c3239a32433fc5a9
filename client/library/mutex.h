/* client/library/mutex.h: the one mutex of a client, which guards its core, its event loop, its
 * objects and its queue of callbacks.
 *
 * The I/O thread holds it except while it polls, so nothing that can block may run under it: that
 * would hold up the lease. Threads that are owed a wake-up get it when the mutex is unlocked. That
 * way one wake-up covers all that a turn brought, and nobody wakes only to wait for the mutex. */
#pragma once

#include "client/library/call.h"

#include <pthread.h>

struct library_mutex {
    pthread_mutex_t mutex;
    pthread_cond_t changed;           /* A session has closed, or a callback has returned. */
    struct pawl_call *to_wake;        /* See library_call_end. */
    struct callback_queue *callbacks; /* Announced at each unlock. */
};

void library_mutex_init(struct library_mutex *mutex, struct callback_queue *callbacks);
void library_mutex_finish(struct library_mutex *mutex);
void library_lock(struct library_mutex *mutex);
void library_unlock(struct library_mutex *mutex);
/* Unlocks it until `changed` is signalled. */
void library_await_change(struct library_mutex *mutex);
