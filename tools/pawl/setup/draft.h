/* tools/pawl/setup/draft.h: a folder that appears whole or not at all. It is filled under a hidden
 * name, which a failure or an interruption removes. Calls return an exit status, and have reported
 * any failure. One draft at a time. */
#pragma once

#include "common/base/bytes.h"

#include <sys/types.h>

struct draft {
    const char *target;
    char *folder;   /* Where to put things meanwhile. */
    bool is_inside; /* The target was there already, empty: perhaps a mount point. */
};

/* `target` must be absent or an empty folder. Missing parents are made. */
int draft_begin(struct draft *draft, const char *target);
/* Puts it in place if `status` is EXIT_DONE, else removes it and returns `status`. */
int draft_end(struct draft *draft, int status);

/* Whether there is anything at `path` other than an empty folder. */
bool folder_is_taken(const char *path);
int folder_make(const char *path, mode_t mode);
/* Replaces the file `name` in `folder`, durably. `mode` is for one that is new. */
int folder_write(const char *folder, const char *name, struct bytes contents, mode_t mode);
bool folder_has(const char *folder, const char *name);
/* The same as folder_write, with the contents of `source`, up to 64 MiB. */
int folder_copy(const char *folder, const char *name, const char *source, mode_t mode);
/* With all that it holds. */
void folder_remove(const char *folder);
