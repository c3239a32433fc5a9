/* cell/core/master/cleanup.h: the sweeps that close an ended session's handles and delete its
 * nodes, a bounded number in each. Few sweeps are in flight at once, and ended sessions take turns,
 * so neither one huge session nor thousands of small ones delay anybody else. */
#pragma once

#include "cell/core/master/batches.h"
#include "cell/core/master/context.h"
#include "cell/core/master/timers.h"

struct cleanup {
    const struct master_context *context;
    struct timers *timers;
    struct batches *batches;
    struct cache *cache;
    uint32_t in_flight; /* Sweeps that have been entered and have not applied. */
};

/* An ended session's next sweep waits its turn, waits at the cache's gate, or is in flight. */
struct session_cleanup {
    uint64_t session;
    struct master_timer turn;
    struct cache_hold *hold;
    bool in_flight;
};

/* The entry that ends the session has just been entered. If possible, this enters the first sweep
 * right behind it, so that the session's locks pass on in the same slot. */
void cleanup_follow_end(struct cleanup *cleanup, struct session_cleanup *own);
/* The session has ended and is not swept clean: queues its next sweep, unless one is in flight. */
void cleanup_schedule(struct cleanup *cleanup, struct session_cleanup *own);
/* The session whose turn it is, for cleanup_try_sweep; or NULL. */
struct session_cleanup *cleanup_take_due(struct cleanup *cleanup);
/* Enters the next sweep. False if it must wait at the cache's gate: try again later. */
bool cleanup_try_sweep(struct cleanup *cleanup, struct session_cleanup *own);
void cleanup_on_swept(struct cleanup *cleanup, struct session_cleanup *own);
void cleanup_forget(struct cleanup *cleanup, struct session_cleanup *own);
