/* handles/records/archive.h: the history on disk, in chunks that are written once and erased whole.
 * A stored edit holds only the contents that it replaced. Loading finds the new contents in the
 * node's next edit, or in the node, so stored history is of use only if it runs up to the present.
 * The start record exists only while it does. */
#pragma once

#include "common/base/records.h"
#include "handles/history/history.h"

struct archive {
    struct history *history;
    struct buffer chunks; /* Of struct stored_chunk, oldest first. */
    uint64_t saved_first; /* The place in the start record; zero if that must be written. */
    uint64_t saved_end;   /* The place of the first edit that is in no chunk. */
    size_t save_limit;    /* See handles_set_history_save_limit. */
    /* A save limit of zero is ignored while the history has an edit from before this place. */
    uint64_t protected_end;
};

/* `value` is scratch space. */
void archive_save(struct archive *archive, struct record_sink *sink, struct buffer *value);
size_t archive_unsaved_records(const struct archive *archive);

bool archive_load_start(struct archive *archive, struct decoder *decoder, struct bytes value);
/* Appends the chunk's edits to `edits`, still encoded. */
bool archive_load_chunk(struct archive *archive, uint64_t first, struct bytes value,
                        struct buffer *edits);
/* Makes the history from those, once every node is loaded. */
bool archive_finish_load(struct archive *archive, struct decoder *decoder, struct bytes edits);
