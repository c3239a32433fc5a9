/* handles/history/edit_index.h: finds the edits that a watch covers without looking at the others.
 * The history is indexed in segments, each built when a watch first needs it, so a replica that
 * feeds no watch pays nothing. The index is never stored, and decides nothing. */
#pragma once

#include "handles/history/history.h"

struct edit_index {
    const struct history *history;
    size_t segment_edits;   /* Segment N covers this many places, from N times this. */
    uint64_t first_segment; /* The number of the first in `segments`. */
    struct buffer segments; /* Of struct segment. */
    struct buffer found;    /* Of uint64_t: the places that the last search found. */
};

void edit_index_init(struct edit_index *index, const struct history *history);
void edit_index_free(struct edit_index *index);
/* Sets `found` to the places of every edit from `from` to the end of its segment that a watch with
 * this path and these flags covers, changes of ACL included, and perhaps of a few others, newest
 * first. Returns how many entries it had to make or look at. Call it only between changes, as it
 * cannot undo an edit. */
size_t edit_index_find(struct edit_index *index, struct text path, uint32_t flags, uint64_t from);
/* Frees the segments whose edits have all left the history. */
void edit_index_trim(struct edit_index *index);
/* The memory that it takes, which is less than the history's limit. */
size_t edit_index_bytes(const struct edit_index *index);
