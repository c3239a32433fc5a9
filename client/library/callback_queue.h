/* client/library/callback_queue.h: the callbacks that a client owes its program, in order, and the
 * signal that tells whoever runs them. The client's mutex guards it. */
#pragma once

#include "client/library/shared_input.h"

#include <bsd/sys/queue.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>

/* Embedded in a call that has ended, or in an event. */
struct queued_callback {
    STAILQ_ENTRY(queued_callback) entry;
    bool is_call;
};

struct callback_queue {
    STAILQ_HEAD(, queued_callback) callbacks;
    bool wants_signal; /* Whoever runs them may be waiting, and has not been told. */
    int descriptor;    /* With manual dispatch the signal is this eventfd. Otherwise it is -1, */
    struct shared_input input; /* and the signal is this one's bell, */
    sem_t arrived;             /* or this, if there were no descriptors for that. */
};

/* Returns 0 or an errno value. Either way, callback_queue_finish follows. */
int callback_queue_init(struct callback_queue *queue, bool is_manual);
void callback_queue_finish(struct callback_queue *queue);
void callback_queue_add(struct callback_queue *queue, struct queued_callback *callback);
/* Gives the signal if it is needed, or returns true if callback_queue_wake must give it. */
bool callback_queue_announce(struct callback_queue *queue);
/* Wakes the callbacks' thread, which has asked for the signal. Needs no mutex. */
void callback_queue_wake(struct callback_queue *queue);
/* Empties the queue and returns its first callback, to which the rest are still linked. */
struct queued_callback *callback_queue_take(struct callback_queue *queue);

static inline bool callback_queue_is_empty(const struct callback_queue *queue)
{
    return STAILQ_EMPTY(&queue->callbacks);
}
