/* client/results/result.h: a call's outcome in the public form, with the memory for all that it
 * points to. A small result needs no allocation. */
#pragma once

#include "client/core/client.h"

#include <pawl.h>

struct library_result {
    struct pawl_result public;
    struct result_chunk *chunks; /* What did not fit in `storage`. Starts NULL. */
    char *spare;                 /* The unused end of `storage`, or of a chunk. */
    size_t spare_size;
    _Alignas(uint64_t) char storage[448];
};

/* What a call that has not ended shows. */
extern const struct pawl_result library_pending_result;

/* Once. Unless `is_wanted`, it copies only the status and its message. */
void library_result_fill(struct library_result *store, const struct client_outcome *outcome,
                         bool is_wanted);
void library_result_free(struct library_result *store);
