#include "common/base/file.h"

#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read_descriptor(int descriptor, size_t max_bytes, struct buffer *contents)
{
    enum {
        STEP_BYTES = 16384
    };
    for (size_t start = contents->size; contents->size - start <= max_bytes;) {
        uint8_t *room = buffer_reserve(contents, STEP_BYTES + 1);
        ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, room, STEP_BYTES));
        room[count > 0 ? count : 0] = '\0';
        if (count <= 0) return count == 0 ? 0 : errno;
        contents->size += (size_t)count;
    }
    return EFBIG;
}

int file_read(const char *path, size_t max_bytes, struct buffer *contents)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return errno;
    int error = file_read_descriptor(descriptor, max_bytes, contents);
    close(descriptor);
    return error;
}

int file_write_descriptor(int descriptor, struct bytes contents)
{
    while (contents.size > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, contents.data, contents.size));
        if (count < 0) return errno;
        contents = bytes_after(contents, (size_t)count);
    }
    return 0;
}

static int fill_and_close(int descriptor, struct bytes contents, mode_t mode)
{
    int error = file_write_descriptor(descriptor, contents);
    if (error == 0 && (fchmod(descriptor, mode) != 0 || fsync(descriptor) != 0)) error = errno;
    if (close(descriptor) != 0 && error == 0) error = errno;
    return error;
}

int file_write(const char *path, struct bytes contents, mode_t mode)
{
    char *draft = file_path_beside(path, ".pawl-XXXXXX");
    int descriptor = mkostemp(draft, O_CLOEXEC);
    int error = descriptor < 0 ? errno : fill_and_close(descriptor, contents, mode);
    if (error == 0 && rename(draft, path) != 0) error = errno;
    if (error != 0 && descriptor >= 0) unlink(draft);
    free(draft);
    return error != 0 ? error : file_sync_parent(path);
}

int file_sync_folder(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return errno;
    int error = fsync(descriptor) == 0 ? 0 : errno;
    close(descriptor);
    return error;
}

int file_sync_parent(const char *path)
{
    char *copy = text_copy(text_of(path));
    int error = file_sync_folder(dirname(copy));
    free(copy);
    return error;
}

char *file_path_beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    int folder_size = path[0] == '/' || slash == NULL ? 0 : (int)(slash - file) + 1;
    return memory_format("%.*s%s", folder_size, file, path);
}
