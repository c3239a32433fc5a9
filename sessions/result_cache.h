/* sessions/result_cache.h: what makes a session's changes happen exactly once. The client numbers
 * its changes, and sends one again if it gets no answer. The cache holds the number of the last one
 * applied, so that a repeat is recognised, and each encoded result that the client has not yet
 * confirmed receiving, so that the repeat gets the same answer. It starts zeroed. */
#pragma once

#include "common/base/buffer.h"

struct result_cache {
    uint64_t applied;      /* The number of the last change that was applied. */
    uint64_t confirmed;    /* The client has the results up to this number. At most `applied`. */
    struct buffer results; /* The later ones: each one's size in four bytes, and then its bytes. */
    size_t start;          /* The bytes of `results` before this have been confirmed. */
};

/* The change after `applied` has been applied, with this result. */
void result_cache_add(struct result_cache *cache, struct bytes result);
/* Forgets the results up to `number`, which may be any number at all. */
void result_cache_confirm(struct result_cache *cache, uint64_t number);
/* Empty unless that change has been applied and is not confirmed. */
struct bytes result_cache_find(const struct result_cache *cache, uint64_t number);
/* All the unconfirmed results, in the form that result_cache_restore takes. */
struct bytes result_cache_kept(const struct result_cache *cache);
/* Takes the first result off the front of what result_cache_kept gave. */
struct bytes result_cache_take_first(struct bytes *kept);
/* False if `kept` is not exactly the results between the two numbers. */
bool result_cache_restore(struct result_cache *cache, uint64_t applied, uint64_t confirmed,
                          struct bytes kept);
void result_cache_free(struct result_cache *cache);
