/* tools/pawl/data/spool.h: holds an import's entries in temporary files, and gives them back in the
 * order of the tree, any number of times. Its memory does not grow with their number. The first
 * failure is reported and kept in `status`. Zeroed, a spool is empty and ready. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "tools/pawl/data/entry.h"

#include <stdio.h>

struct spool {
    int status;
    uint64_t count;

    FILE *bodies; /* The entries, in the order in which they came. */
    uint64_t bodies_bytes;
    struct buffer keys;                /* Those that are in no run yet. */
    ARRAY_OF(struct spool_run *) runs; /* While reading, in the order of their next keys. */
};

void spool_add(struct spool *spool, const struct import_entry *entry);
/* Ends the adding, and goes to the first entry. */
void spool_rewind(struct spool *spool);
/* For the caller to free; NULL after the last, or a failure. A parent precedes its subtree. */
struct import_entry *spool_next(struct spool *spool);
void spool_free(struct spool *spool);
