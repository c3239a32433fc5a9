/* handles/history/edit_index.h: finds the events that a watch covers without looking at the others.
 * The history is indexed in segments, each built when a watch first needs it, so a replica that
 * feeds no watch pays nothing. The index is never stored, and decides nothing. */
#pragma once

#include "handles/state.h"

void event_index_init(struct history *history);

/* Sets `places` to those of every event from `from` to the end of its segment that a watch with
 * this path and these flags covers, and perhaps a few others, newest first. Returns how many
 * entries it had to make or look at. Call it only between changes. */
size_t event_index_find(struct history *history, struct text path, uint32_t flags, uint64_t from,
                        struct buffer *places);
/* The history has dropped one event. */
void event_index_on_trimmed(struct history *history);
/* The memory that it takes, which is less than the history's limit. */
size_t event_index_bytes(const struct history *history);
void event_index_free(struct history *history);
