/* client/core/objects/lock.h: one handle's claim on its lock. When the cell answers that an acquire
 * must wait, the call leaves the session's queue, so that it holds up no later call, and stays here
 * until the grant. A caller is told of a grant only while the session is safe. */
#pragma once

#include "client/core/objects/events.h"

struct handle_lock {
    struct client_session *session;
    const struct handle_events *events;
    struct queued_call *acquire; /* Until its caller is told. */
    uint64_t number;             /* That call's, afterwards. Notices name a claim by it. */
    uint64_t token;              /* Granted; the lock is held once there is no `acquire`. */
    char *sequencer;
    bool contested; /* Another handle wants it. */
    bool denied;    /* Permission was missing when its turn came. */
};

/* The outcome is that of `lock->acquire`. */
void client_lock_on_answer(struct handle_lock *lock, const struct client_outcome *outcome);
void client_lock_on_notice(struct handle_lock *lock, const struct notice *notice);
/* Tells the caller of a grant or a denial, if one has come and may be told. */
void client_lock_deliver(struct handle_lock *lock);
/* Ends a wait, and releases the lock in case the cell has granted it. */
void client_lock_give_up(struct handle_lock *lock, struct failure failure);
/* The claim has ended, or a call that ends it is queued. A wait fails with `failure`, unless its
 * call is still queued and so will get an answer of its own. */
void client_lock_forget(struct handle_lock *lock, struct failure failure);
