/* handles/records/archive.h: the history on disk, in chunks that are written once and erased whole.
 * An event stores only the contents that it replaced; loading finds the new ones in the node's next
 * event, or in the node. */
#pragma once

#include "handles/state.h"

/* `value` is scratch space. */
void archive_save(struct handles *handles, struct record_sink *sink, struct buffer *value);
size_t archive_unsaved_records(const struct history *history);

bool archive_load_start(struct handles *handles, struct bytes value);
/* Appends the chunk's events to `events`, still encoded. */
bool archive_load_chunk(struct handles *handles, uint64_t first, struct bytes value,
                        struct buffer *events);
/* Makes the history from those, once every node is loaded. */
bool archive_finish_load(struct handles *handles, struct bytes events);
