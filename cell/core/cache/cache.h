/* cell/core/cache/cache.h: the master's side of clients' caches: who may have a copy of which
 * path, and the gate that an entry passes before it joins a batch. An entry passes once no copy of
 * anything that it could touch is left, and those paths cannot be cached again until it has
 * applied.
 *
 * A copy goes when its client acknowledges the invalidation or attaches anew, or when the lease
 * that it had at the invalidation runs out. Renewals need not wait for the acknowledgement: they
 * travel behind the invalidation on one connection, so no client can use one with its copy intact.
 */
#pragma once

#include "common/base/buffer.h"
#include "handles/handles.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

struct attachment;
struct service;

/* A session's copies. */
struct cache_client {
    RB_HEAD(copy_tree, copy) by_handle;
    TAILQ_HEAD(, copy) invalidated; /* In the order told. */
    uint64_t current_at;            /* The revision in its last `current` notice. */
};

/* Keeps what a waiting entry could touch from being cached again. It starts zeroed. */
struct cache_hold {
    struct buffer buckets;
    struct buffer blocker; /* A path whose copies the entry waits for. */
};

void cache_begin(struct service *service, uint64_t epoch);
/* After every client has been forgotten and every hold released. */
void cache_end(struct service *service);

/* For a session that an earlier master served: it may have a copy through each caching handle. */
void cache_inherit(struct service *service, struct attachment *attachment);
/* Whether the client may keep what it has just read through this handle; if so, remembers that. */
bool cache_allow(struct service *service, struct attachment *attachment, uint64_t handle,
                 struct text path);
void cache_on_acknowledged(struct service *service, struct attachment *attachment,
                           uint64_t invalidation);
void cache_on_handle_closed(struct service *service, struct attachment *attachment,
                            uint64_t handle);
/* The session has flushed its cache, or ended. */
void cache_forget(struct service *service, struct attachment *attachment);
void cache_on_time(struct service *service);
uint64_t cache_deadline_ms(const struct service *service);

/* Visits what an entry could touch. */
typedef enum write_set reach_finder(struct service *service, const void *entry, path_visitor *visit,
                                    void *context);

/* Whether anything is or can be cached. If not, the gate lets all through without looking. */
bool cache_is_in_use(const struct service *service);
/* True if the entry may go, and then the caller must enter it at once. Otherwise it has told the
 * clients, and sets the service's `stalled_may_move` when it is worth asking again. */
bool cache_let_pass(struct service *service, struct cache_hold *hold, reach_finder *find,
                    const void *entry);
/* Whether cache_let_pass is sure to say no again. It is far cheaper. */
bool cache_still_blocks(const struct service *service, const struct cache_hold *hold);
void cache_release(struct service *service, struct cache_hold *hold);
