/* client/core/objects/cache.h: what a session's handles have read and may reuse. The master changes
 * none of it until this session has acknowledged an invalidation or its lease has ended. So the
 * cache must be emptied at jeopardy, and when the link that invalidations come on is lost. */
#pragma once

#include "client/core/base/call.h"

/* What one handle has read. The handle keeps the pointer, which the cache sets and clears. */
struct cached_node;

struct session_cache {
    RB_HEAD(cached_nodes, cached_node) nodes; /* By path. */
    uint64_t last_serial;
    /* Counts invalidations and emptyings. If it rose while a read was out, the invalidation may
     * have been meant for that read's answer, which must then not be stored. */
    uint64_t drops;
    uint64_t revision; /* The master has said that the cache is current at least up to this. */
};

/* True if `outcome` answers the read. `child` is empty for a read of the node itself. */
bool client_cache_find(const struct session_cache *cache, struct cached_node *node,
                       enum method method, struct text child, struct client_outcome *outcome);
/* Stores the outcome if the master allowed that. `path` must last as long as `*place` is set. */
void client_cache_store(struct session_cache *cache, struct cached_node **place, const char *path,
                        struct text child, const struct client_outcome *outcome);
/* `node` may be NULL. */
void client_cache_drop(struct session_cache *cache, struct cached_node *node);
void client_cache_empty(struct session_cache *cache);
void client_cache_invalidate(struct session_cache *cache, const struct notice *notice);
