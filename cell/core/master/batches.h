/* cell/core/master/batches.h: the master's entries on their way through the log: gathered into
 * batches, taken to be proposed, and applied, always in order. A position counts the operations
 * entered in this epoch, so "everything up to here has applied" is one comparison. */
#pragma once

#include "cell/core/machine/entries.h"

STAILQ_HEAD(batch_queue, batch);

struct batches {
    size_t full_bytes;
    struct batch_queue gathered;
    struct batch *last; /* Of those gathered, or NULL. */
    size_t gathered_bytes;
    struct batch_queue proposed;
    struct buffer lent; /* The last one taken; its memory then serves a later one. */
    struct buffer spare;

    uint64_t entered;
    uint64_t taken;
    uint64_t applied;
    /* Whatever was entered before this position applied has applied too. */
    uint64_t settled;
    uint64_t next_settled; /* What that becomes once `settles_at` applies. */
    uint64_t settles_at;
};

void batches_init(struct batches *batches, size_t full_bytes);
void batches_free(struct batches *batches);
void batches_enter_change(struct batches *batches, struct bytes frame, uint64_t operations);
void batches_enter(struct batches *batches, const struct entry *entry);
/* There must be one gathered. It lasts until the next is taken. */
struct bytes batches_take(struct batches *batches, uint64_t time_ms);
/* The oldest one taken has applied. */
void batches_on_applied(struct batches *batches);
