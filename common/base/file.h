/* common/base/file.h: small files, read and written whole. Calls that can fail return 0 or an
 * errno value, and print nothing. */
#pragma once

#include "common/base/buffer.h"

#include <sys/types.h>

/* Appends the file to `contents`, with a terminator just past its size. EFBIG past the limit. The
 * caller frees the buffer whatever the result. */
int file_read(const char *path, size_t max_bytes, struct buffer *contents);
/* The same for what is left of an open descriptor, such as standard input. */
int file_read_descriptor(int descriptor, size_t max_bytes, struct buffer *contents);
/* Replaces the file. Even after a power cut it holds all of the old contents or all of the new,
 * and the new once this has returned 0. It has exactly `mode`, whatever the umask. */
int file_write(const char *path, struct bytes contents, mode_t mode);
/* Writes everything, riding out interruptions and short writes. */
int file_write_descriptor(int descriptor, struct bytes contents);
/* Makes the names in a folder durable; or those in the folder that holds `path`. */
int file_sync_folder(const char *folder);
int file_sync_parent(const char *path);
/* `path` if it is absolute, else `path` taken from the folder of `file`. The caller frees it. */
char *file_path_beside(const char *file, const char *path);
