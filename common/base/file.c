#include "common/base/file.h"

#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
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

const char *file_error_text(int error)
{
    switch (error) {
    case FILE_NOT_ORDINARY:
        return "it is a device, a pipe or a socket, not an ordinary file";
    case FILE_BROKEN_LINK:
        return "it is a symbolic link to nothing";
    case FILE_FOREIGN:
        return "it belongs to another user or group";
    default:
        return strerror(error);
    }
}

int file_inspect(const char *path, struct stat *facts)
{
    if (stat(path, facts) == 0) {
        if (S_ISREG(facts->st_mode)) return 0;
        return S_ISDIR(facts->st_mode) ? EISDIR : FILE_NOT_ORDINARY;
    }
    if (errno != ENOENT) return errno;
    if (lstat(path, facts) == 0) return FILE_BROKEN_LINK;
    *facts = (struct stat){0};
    return 0;
}

/* In a folder that all may write, such as /tmp, another user could plant a file in order to be
 * made the owner of what replaces it. */
static int keep_owner(const struct file_draft *draft)
{
    struct stat own, folder;
    char *parent = file_path_beside(draft->path, ".");
    int error = fstat(draft->descriptor, &own) == 0 && stat(parent, &folder) == 0 ? 0 : errno;
    free(parent);
    if (error != 0) return error;
    const struct stat *former = &draft->former;
    if (former->st_uid == own.st_uid && former->st_gid == own.st_gid) return 0;
    if (former->st_uid != own.st_uid && (folder.st_mode & S_IWOTH) != 0) return FILE_FOREIGN;
    if (fchown(draft->descriptor, former->st_uid, former->st_gid) == 0) return 0;
    if (errno != EPERM) return errno;
    /* "chown USER FILE" leaves a group that the user may not give. Losing it is harmless if it has
     * the same rights as everyone else. */
    bool group_matters = (former->st_mode >> 3 & S_IRWXO) != (former->st_mode & S_IRWXO);
    return former->st_uid != own.st_uid || group_matters ? FILE_FOREIGN : 0;
}

int file_draft_open(struct file_draft *draft, const char *path)
{
    *draft = (struct file_draft){.descriptor = -1};
    int error = file_inspect(path, &draft->former);
    if (error != 0) return error;
    bool exists = draft->former.st_mode != 0;
    draft->path = exists ? realpath(path, NULL) : text_copy(text_of(path));
    if (draft->path == NULL) return errno;
    char *hidden = file_path_beside(draft->path, ".pawl-XXXXXX");
    draft->descriptor = mkostemp(hidden, O_CLOEXEC | O_APPEND);
    if (draft->descriptor < 0) {
        error = errno;
        free(hidden);
        return error;
    }
    draft->hidden = hidden;
    return exists ? keep_owner(draft) : 0;
}

int file_draft_commit(struct file_draft *draft, mode_t mode)
{
    if (fchmod(draft->descriptor, mode) != 0 || fsync(draft->descriptor) != 0 ||
        rename(draft->hidden, draft->path) != 0)
        return errno;
    free(draft->hidden);
    draft->hidden = NULL;
    return file_sync_parent(draft->path);
}

void file_draft_close(struct file_draft *draft)
{
    if (draft->descriptor >= 0) close(draft->descriptor);
    if (draft->hidden != NULL) unlink(draft->hidden);
    free(draft->hidden);
    free(draft->path);
}

int file_write(const char *path, struct bytes contents, mode_t mode)
{
    struct file_draft draft;
    int error = file_draft_open(&draft, path);
    if (error == 0) error = file_write_descriptor(draft.descriptor, contents);
    if (error == 0) error = file_draft_commit(&draft, mode);
    file_draft_close(&draft);
    return error;
}

/* With an ACL, the mode's group bits are only a mask: on their own they would admit the group. */
static int keep_acl(const struct file_draft *draft)
{
    static const char name[] = "system.posix_acl_access";
    void *acl = memory_allocate(XATTR_SIZE_MAX);
    ssize_t size = getxattr(draft->path, name, acl, XATTR_SIZE_MAX);
    int error = size < 0 ? errno : 0;
    if (error == 0 && fsetxattr(draft->descriptor, name, acl, (size_t)size, 0) != 0) error = errno;
    if (error == ENODATA && fremovexattr(draft->descriptor, name) != 0) error = errno;
    free(acl);
    return error == ENODATA || (size < 0 && error == ENOTSUP) ? 0 : error;
}

int file_update(const char *path, struct bytes contents, mode_t new_mode)
{
    struct file_draft draft;
    int error = file_draft_open(&draft, path);
    bool exists = draft.former.st_mode != 0;
    if (error == 0 && exists) error = keep_acl(&draft);
    if (error == 0) error = file_write_descriptor(draft.descriptor, contents);
    if (error == 0)
        error = file_draft_commit(&draft, exists ? draft.former.st_mode & ACCESSPERMS : new_mode);
    file_draft_close(&draft);
    return error;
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

bool file_has_gone(int folder, const char *name, int descriptor)
{
    struct stat opened;
    struct stat named;
    if (fstatat(folder, name, &named, 0) != 0) return errno == ENOENT || errno == ENOTDIR;
    return fstat(descriptor, &opened) == 0 &&
           (named.st_dev != opened.st_dev || named.st_ino != opened.st_ino);
}
