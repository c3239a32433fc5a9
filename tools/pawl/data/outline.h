/* tools/pawl/data/outline.h: a spool's entries as one whole tree. It starts at `top`, adds the
 * parents that the input leaves out, and gives each path once. */
#pragma once

#include "tools/pawl/data/spool.h"

struct outline {
    struct spool *spool;
    const char *top; /* Every entry is at it or beneath it. */
    struct import_entry *ahead;
    char last[PAWL_MAX_PATH + 1]; /* The path that was given last. */
};

void outline_begin(struct outline *outline, struct spool *spool, const char *top);
/* For the caller to free; NULL after the last. */
struct import_entry *outline_next(struct outline *outline);
void outline_end(struct outline *outline);
