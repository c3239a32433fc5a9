/* common/base/file.h: small files, read and written whole. Calls that can fail return 0 or an
 * errno value, and print nothing.
 *
 * Only an ordinary file is ever replaced, and it keeps its owner and group. A symbolic link stays,
 * and the file that it leads to is replaced. Calls that replace may also return a `file_error`. */
#pragma once

#include "common/base/buffer.h"

#include <sys/stat.h>

enum file_error {
    FILE_NOT_ORDINARY = -1,
    FILE_BROKEN_LINK = -2,
    FILE_FOREIGN = -3,
};

/* Describes a `file_error` or an errno value. */
const char *file_error_text(int error);

/* Appends the file to `contents`, with a terminator just past its size. EFBIG past the limit. The
 * caller frees the buffer whatever the result. */
int file_read(const char *path, size_t max_bytes, struct buffer *contents);
/* The same for what is left of an open descriptor, such as standard input. */
int file_read_descriptor(int descriptor, size_t max_bytes, struct buffer *contents);
/* Replaces the file. Even after a power cut it holds all of the old contents or all of the new,
 * and the new once this has returned 0. It has exactly `mode`, whatever the umask. */
int file_write(const char *path, struct bytes contents, mode_t mode);
/* The same, but a file that exists keeps its mode and its ACL. */
int file_update(const char *path, struct bytes contents, mode_t new_mode);
/* Succeeds if `path` leads to an ordinary file, or is absent, which leaves `facts` zeroed. */
int file_inspect(const char *path, struct stat *facts);
/* Writes everything, riding out interruptions and short writes. */
int file_write_descriptor(int descriptor, struct bytes contents);
/* Makes the names in a folder durable; or those in the folder that holds `path`. */
int file_sync_folder(const char *folder);
int file_sync_parent(const char *path);
/* `path` if it is absolute, else `path` taken from the folder of `file`. The caller frees it. */
char *file_path_beside(const char *file, const char *path);

/* The steps of file_write, for contents that come in parts. */
struct file_draft {
    int descriptor;     /* Append the contents here. */
    struct stat former; /* Of the file to be replaced; zeroed if there is none. */
    char *path;         /* With its links resolved. */
    char *hidden;       /* The draft's own name, until it is committed. */
};

/* The caller ends with file_draft_close whatever the result. */
int file_draft_open(struct file_draft *draft, const char *path);
int file_draft_commit(struct file_draft *draft, mode_t mode);
/* Removes a draft that was not committed. */
void file_draft_close(struct file_draft *draft);
/* Whether `name` in that folder has ceased to be the file that is open as `descriptor`. False if
 * that cannot be found out. */
bool file_has_gone(int folder, const char *name, int descriptor);
