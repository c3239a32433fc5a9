/* cell/daemon/sources.h: what a restore starts from, read as one backup: a backup file, or the
 * data folders of a cell's stopped replicas. No source is altered, so they may be read-only. A call
 * that can fail returns NULL, or a message for the caller to free. */
#pragma once

#include "common/base/buffer.h"

struct sources {
    struct bytes backup;  /* Not checked yet, if it came from a file. */
    struct buffer merged; /* Holds `backup`, unless that is a mapped file. */
};

/* Either way, the caller ends with sources_free. */
char *sources_read_file(const char *path, struct sources *sources);
/* `paths` ends with NULL. Folders are copied, one at a time, to a temporary folder in `scratch`. */
char *sources_read(const char *const *paths, const char *scratch, struct sources *sources);
void sources_free(struct sources *sources);
