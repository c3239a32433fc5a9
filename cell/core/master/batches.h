/* cell/core/master/batches.h: the master's entries on their way through the log: gathered into
 * batches, taken to be proposed, and applied, always in order. A position counts the operations
 * entered in this epoch, so "everything up to here has applied" is one comparison. */
#pragma once

#include "cell/core/machine/entries.h"
#include "cell/core/master/gathering.h"

STAILQ_HEAD(batch_queue, batch);

struct batches {
    size_t full_bytes;           /* A batch ends once it passes this. */
    struct batch_queue gathered; /* Not yet taken. */
    struct batch *last;          /* Of those gathered, or NULL. */
    size_t gathered_bytes;
    struct batch_queue proposed; /* Taken, and not yet applied. */
    struct buffer lent;          /* The bytes of the last one taken. */
    struct buffer spare;         /* The memory of the one before, for the next to be gathered. */
    struct gathering gathering;

    /* Positions. Each of these four is at most the one before it. */
    uint64_t entered;
    uint64_t taken;
    uint64_t applied;
    /* An entry has settled once it has applied, and so has every entry that was entered while it
     * was in flight. Those passed the cache's gate without seeing its effect. */
    uint64_t settled;
    uint64_t next_settled; /* What `settled` becomes once `settles_at` applies. */
    uint64_t settles_at;
};

void batches_init(struct batches *batches, size_t full_bytes, uint64_t gather_ms);
void batches_free(struct batches *batches);
/* A client's request. A transaction takes one more position for each of its operations. */
void batches_enter_change(struct batches *batches, uint64_t session, struct bytes frame,
                          uint64_t operations);
/* One of the master's own decisions. */
void batches_enter(struct batches *batches, const struct entry *entry);
/* When the next should be taken; UINT64_MAX if none is gathered. */
uint64_t batches_due_ms(const struct batches *batches);
/* There must be one gathered. It lasts until the next is taken. */
struct bytes batches_take(struct batches *batches, uint64_t now_ms, uint64_t wall_ms);
/* The oldest one taken has applied. */
void batches_on_applied(struct batches *batches, uint64_t now_ms);
