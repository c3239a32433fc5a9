#include "cell/store/mark.h"

#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/memory.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK_FILE "mark"

struct stored_mark {
    uint64_t save; /* All big-endian. */
    uint64_t frame;
    uint64_t checksum;
};

/* It is overwritten in place. A write that is cut short spoils one copy, and leaves the other with
 * either the new numbers or the last that anyone was told of. */
struct mark_file {
    struct stored_mark copies[2];
};

static uint64_t checksum_of(const struct stored_mark *stored)
{
    return htobe64(hash_checksum(bytes_of(stored, offsetof(struct stored_mark, checksum))));
}

static struct mark_file file_of(const struct mark *mark)
{
    struct stored_mark stored = {htobe64(mark->save), htobe64(mark->frame)};
    stored.checksum = checksum_of(&stored);
    return (struct mark_file){{stored, stored}};
}

void mark_init(struct mark *mark, struct folder_problems *problems)
{
    *mark = (struct mark){problems, -1, PTHREAD_MUTEX_INITIALIZER};
}

void mark_close(struct mark *mark)
{
    if (mark->descriptor >= 0) close(mark->descriptor);
}

char *mark_open(struct mark *mark, int folder)
{
    const char *path = mark->problems->path;
    mark->descriptor = openat(folder, MARK_FILE, O_RDWR | O_CLOEXEC);
    if (mark->descriptor < 0 && errno == ENOENT)
        return folder_damaged(path, "it was never formatted, or has lost its file `mark`");
    if (mark->descriptor < 0) return folder_failed_call(mark->problems, "open");
    struct mark_file file;
    ssize_t size = pread(mark->descriptor, &file, sizeof file, 0);
    if (size < 0) return folder_failed_call(mark->problems, "read");
    for (size_t i = 0; i < (size_t)size / sizeof file.copies[0]; i++) {
        if (file.copies[i].checksum != checksum_of(&file.copies[i])) continue;
        mark->save = be64toh(file.copies[i].save);
        mark->frame = be64toh(file.copies[i].frame);
        return NULL;
    }
    return folder_damaged(path, "its file `mark` is damaged");
}

char *mark_create(const struct mark *mark)
{
    struct mark_file file = file_of(mark);
    char *path = memory_format("%s/" MARK_FILE, mark->problems->path);
    int error = file_write(path, bytes_of(&file, sizeof file), S_IRUSR | S_IWUSR);
    free(path);
    if (error == 0) error = file_sync_parent(mark->problems->path);
    return error == 0 ? NULL : folder_unusable(mark->problems, "write to", strerror(error));
}

void mark_remove(int folder)
{
    unlinkat(folder, MARK_FILE, 0);
}

bool mark_has_gone(const struct mark *mark, int folder)
{
    return file_has_gone(folder, MARK_FILE, mark->descriptor);
}

char *mark_set(struct mark *mark, uint64_t *field, uint64_t number)
{
    pthread_mutex_lock(&mark->mutex);
    *field = number;
    struct mark_file file = file_of(mark);
    ssize_t size = sizeof file;
    if (mark->descriptor >= 0) size = pwrite(mark->descriptor, &file, sizeof file, 0);
    pthread_mutex_unlock(&mark->mutex);
    if (size == sizeof file) return NULL;
    return size < 0 ? folder_failed_call(mark->problems, "write to")
                    : folder_unusable(mark->problems, "write to", "short write");
}
