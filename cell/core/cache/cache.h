/* cell/core/cache/cache.h: the master's side of clients' caches, for one epoch. It knows which
 * session may have a copy of which path, and it is the gate that a log entry passes before it joins
 * a batch. An entry passes once no copy of any path in its write set is left. Those paths cannot be
 * cached again until the entry has applied, so a cached read is never stale.
 *
 * A copy is gone when its client acknowledges the invalidation or attaches again, or when the lease
 * that the client had at the invalidation runs out. The master may go on renewing that lease: the
 * renewal follows the invalidation on one connection, so no client gets it and keeps the copy.
 *
 * A position is an entry's place in the epoch's log (master/batches.h). No I/O; one thread only. */
#pragma once

#include "common/base/buffer.h"
#include "handles/handles.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

struct cache;
/* Made for an entry that waits at the gate. It keeps the entry's write set from being cached again,
 * or a stream of readers could make the entry wait for ever. */
struct cache_hold;

/* One session's copies. */
struct session_copies {
    RB_HEAD(copy_tree, copy) by_handle;
    TAILQ_HEAD(, copy) invalidated; /* Not yet acknowledged, in the order told. */
    uint64_t current_at;            /* The revision in the session's last `current` notice. */
};

/* Neither may call the cache. */
struct cache_callbacks {
    void *context;
    void (*notify)(void *context, struct session_copies *copies, struct notice notice);
    uint64_t (*lease_end_ms)(void *context, struct session_copies *copies);
};

struct cache_statistics {
    uint64_t invalidations;
    uint64_t blocked_entries; /* Those that had to wait for an invalidation. */
};

struct cache *cache_create(const struct handles *handles, uint64_t epoch,
                           struct cache_callbacks callbacks, struct cache_statistics *statistics);
/* After every session has been forgotten and every hold released. */
void cache_destroy(struct cache *cache);
void session_copies_init(struct session_copies *copies);

/* Invalidates whatever an earlier master may have let the session cache: a copy through each of
 * its caching handles. */
void cache_inherit(struct cache *cache, struct session_copies *copies, uint64_t session);
/* Whether the session may keep what it has just read through this handle; if so, records the copy.
 * `settled` is the field of that name in struct batches. */
bool cache_allow(struct cache *cache, struct session_copies *copies, uint64_t handle,
                 struct text path, uint64_t settled);
void cache_on_acknowledged(struct cache *cache, struct session_copies *copies,
                           uint64_t invalidation);
void cache_on_handle_closed(struct cache *cache, struct session_copies *copies, uint64_t handle);
/* The session has emptied its cache, or ended. */
void cache_forget(struct cache *cache, struct session_copies *copies);
void cache_on_time(struct cache *cache, uint64_t now_ms);
uint64_t cache_deadline_ms(const struct cache *cache);

/* Visits the write set of an entry. */
typedef enum write_set write_set_source(const void *entry, path_visitor *visit, void *context);

/* Whether anything is or can be cached. If not, every entry passes without a look at it. */
bool cache_is_in_use(const struct cache *cache);
/* True if the entry may go, and then the caller must enter it at once, at `position`. Otherwise the
 * invalidations are on their way: ask again later with the same `*hold`, which starts as NULL. */
bool cache_let_pass(struct cache *cache, struct cache_hold **hold, uint64_t position,
                    write_set_source *find, const void *entry);
/* Whether cache_let_pass is sure to say no again. It is far cheaper. */
bool cache_still_blocks(const struct cache *cache, const struct cache_hold *hold);
/* For an entry that is given up. */
void cache_release(struct cache *cache, struct cache_hold **hold);
/* Rises whenever an invalidated copy goes, which is when a waiting entry may be able to pass. */
uint64_t cache_progress(const struct cache *cache);
