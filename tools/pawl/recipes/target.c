#include "tools/pawl/recipes/target.h"

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/permissions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Marks a store as ours, and is locked while the store changes. */
#define MARKER "pawl-fetch.lock"

static int refuse_foreign(const char *path)
{
    return report(EXIT_NO,
                  "%s was not made by this user's pawl fetch, so it is left alone: move it "
                  "away, or choose another path",
                  path);
}

static int report_error(const char *verb, const char *path, int error)
{
    return error == 0 ? EXIT_DONE
                      : report(EXIT_NO, "cannot %s %s: %s", verb, path, strerror(error));
}

/* Gives the name of the version that the link leads to, or "" if there is no link. */
static int read_link(const struct target *target, char name[PATH_MAX])
{
    ssize_t size = readlink(target->link, name, PATH_MAX - 1);
    name[size > 0 ? size : 0] = '\0';
    if (size < 0 && errno != EINVAL)
        return report_error("look at", target->link, errno == ENOENT ? 0 : errno);
    size_t prefix_size = strlen(target->store_name);
    if (strncmp(name, target->store_name, prefix_size) != 0 || name[prefix_size] != '/')
        return refuse_foreign(target->link);
    memmove(name, name + prefix_size + 1, (size_t)size - prefix_size);
    return EXIT_DONE;
}

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* An empty one may be all that an interrupted fetch had made. */
static int check_store(const struct target *target)
{
    struct stat status;
    if (lstat(target->store, &status) < 0)
        return report_error("look at", target->store, errno == ENOENT ? 0 : errno);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return refuse_foreign(target->store);
    DIR *folder = opendir(target->store);
    if (folder == NULL) return report_error("read", target->store, errno);
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(folder)) != NULL;)
        is_empty = is_dots(entry->d_name);
    bool is_ours = is_empty || faccessat(dirfd(folder), MARKER, F_OK, 0) == 0;
    closedir(folder);
    return is_ours ? EXIT_DONE : refuse_foreign(target->store);
}

int target_open(const char *path, struct target *target)
{
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/') size--;
    target->link = text_copy((struct text){path, size});
    const char *slash = strrchr(target->link, '/');
    int parent_size = slash != NULL ? (int)(slash + 1 - target->link) : 0;
    target->store =
        memory_format("%.*s.%s.pawl", parent_size, target->link, target->link + parent_size);
    target->store_name = target->store + parent_size;
    if (size == 0) return report(EXIT_USAGE, "LOCAL_PATH is empty");
    char name[PATH_MAX];
    int status = read_link(target, name);
    return status == EXIT_DONE ? check_store(target) : status;
}

uint64_t target_revision(const struct target *target)
{
    char name[PATH_MAX];
    bool has_one = access(target->link, F_OK) == 0 && read_link(target, name) == EXIT_DONE;
    return has_one ? strtoull(name, NULL, 10) : 0;
}

char *target_absolute_path(const struct target *target)
{
    size_t parent_size = (size_t)(target->store_name - target->store);
    char *given = memory_format("%.*s.", (int)parent_size, target->link);
    char *parent = realpath(given, NULL);
    char *path = parent != NULL ? memory_format("%s/%s", strcmp(parent, "/") != 0 ? parent : "",
                                                target->link + parent_size)
                                : text_copy(text_of(target->link));
    free(parent);
    free(given);
    return path;
}

void target_free(struct target *target)
{
    free(target->link);
    free(target->store);
}

/* `path` lies in a folder that we have just made and that holds no link, and libpawl gives no name
 * with a ".." part, so nothing leads out of it. Returns an errno. */
static int write_entry(char *path, size_t folder_size, const struct pawl_entry *entry)
{
    for (char *slash = path + folder_size; (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        int error = mkdir(path, 0700) < 0 ? errno : 0;
        *slash = '/';
        if (error != 0 && error != EEXIST) return error;
    }
    if (path[strlen(path) - 1] == '/') return 0;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return errno;
    int error = file_write_descriptor(file, bytes_of(entry->contents, entry->contents_size));
    /* Starting each write now spares the sync that follows a journal commit for every file. */
    sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    return close(file) < 0 && error == 0 ? errno : error;
}

/* Returns an errno. */
static int set_mode_and_sync(const char *path, const struct pawl_mode *mode)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return errno;
    int error = permissions_give(file, mode);
    if (error == 0 && fsync(file) < 0) error = errno;
    close(file);
    return error;
}

static int write_version(const char *folder, const struct pawl_set *version)
{
    int status = report_error("make", folder,
                              mkdir(folder, 0700) < 0 ? errno : permissions_drop_acls(folder));
    for (size_t i = 0; i < version->count && status == EXIT_DONE; i++) {
        char *path = memory_format("%s/%s", folder, version->entries[i].name);
        status =
            report_error("write", path, write_entry(path, strlen(folder), &version->entries[i]));
        free(path);
    }
    /* Backwards, so that a folder gets its mode after all that is in it, and the top one last.
     * Until then no other user can reach any of it. */
    for (size_t i = version->mode_count; i-- > 0 && status == EXIT_DONE;) {
        char *path = memory_format("%s/%s", folder, version->modes[i].name);
        status = report_error("finish", path, set_mode_and_sync(path, &version->modes[i]));
        free(path);
    }
    return status == EXIT_DONE ? report_error("sync", folder, file_sync_parent(folder)) : status;
}

/* With no link yet, this fails rather than replace something that has just appeared. */
static int swap_link(const struct target *target, const char *name, bool has_link)
{
    char *destination = memory_format("%s/%s", target->store_name, name);
    char *fresh = memory_format("%s/%s.link", target->store, name);
    bool swapped = has_link ? symlink(destination, fresh) == 0 && rename(fresh, target->link) == 0
                            : symlink(destination, target->link) == 0;
    int error = swapped ? 0 : errno;
    free(destination);
    free(fresh);
    return report_error("make the link", target->link, error);
}

/* A published folder may be read-only, or writable by other users, who could swap a part of a path
 * for a link. So this makes each folder private, and goes by descriptors. It stays on one device.
 * Returns an errno. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the folder, with one descriptor a level. */
static int remove_tree(int parent, const char *name, dev_t device)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0) return errno;
    if (!S_ISDIR(status.st_mode)) return unlinkat(parent, name, 0) < 0 ? errno : 0;
    if (status.st_dev != device) return EXDEV;
    if ((status.st_mode & S_IRUSR) == 0) fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return errno;
    fchmod(descriptor, 0700);
    DIR *folder = fdopendir(descriptor);
    if (folder == NULL) {
        int error = errno;
        close(descriptor);
        return error;
    }
    int error = 0;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        int failure = is_dots(entry->d_name) ? 0 : remove_tree(descriptor, entry->d_name, device);
        if (error == 0) error = failure;
    }
    closedir(folder);
    return error == 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0 ? errno : error;
}

static void remove_version(const char *path)
{
    struct stat status;
    int error = lstat(path, &status) < 0 ? errno : remove_tree(AT_FDCWD, path, status.st_dev);
    if (error != 0 && error != ENOENT) report_note("cannot remove %s: %s", path, strerror(error));
}

/* A version or its draft link. Anything else in the store, such as a saved copy, is not ours. */
static bool is_version_name(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    if (digits == 0 || name[digits] != '-') return false;
    const char *random = name + digits + 1;
    return strspn(random, "0123456789abcdef") == 8 &&
           (random[8] == '\0' || strcmp(random + 8, ".link") == 0);
}

static void remove_all_but(const struct target *target, const char *one, const char *other)
{
    DIR *folder = opendir(target->store);
    if (folder == NULL) return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        const char *name = entry->d_name;
        if (!is_version_name(name) || strcmp(name, one) == 0 || strcmp(name, other) == 0) continue;
        char *path = memory_format("%s/%s", target->store, name);
        remove_version(path);
        free(path);
    }
    closedir(folder);
}

static int install_locked(const struct target *target, const struct pawl_set *version,
                          target_check *check, void *context)
{
    char former[PATH_MAX];
    int status = read_link(target, former);
    if (status != EXIT_DONE) return status;
    char name[48];
    snprintf(name, sizeof name, "%" PRIu64 "-%08" PRIx32, version->revision,
             (uint32_t)random_u64());
    char *folder = memory_format("%s/%s", target->store, name);
    status = write_version(folder, version);
    if (status == EXIT_DONE) status = check(context, folder);
    if (status == EXIT_DONE) status = swap_link(target, name, former[0] != '\0');
    if (status != EXIT_DONE) remove_version(folder);
    free(folder);
    if (status == EXIT_DONE)
        status = report_error("sync", target->link, file_sync_parent(target->link));
    /* The former one stays, as a reader may be half-way through it. */
    if (status == EXIT_DONE) remove_all_but(target, name, former);
    return status;
}

int target_install(const struct target *target, const struct pawl_set *version, target_check *check,
                   void *context)
{
    if (mkdir(target->store, 0755) < 0 && errno != EEXIST)
        return report_error("make a folder beside", target->link, errno);
    int status = check_store(target);
    if (status != EXIT_DONE) return status;
    char *marker = memory_format("%s/" MARKER, target->store);
    int lock = open(marker, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    status = report_error("lock", marker, lock < 0 || flock(lock, LOCK_EX) < 0 ? errno : 0);
    if (status == EXIT_DONE) status = install_locked(target, version, check, context);
    if (lock >= 0) close(lock);
    free(marker);
    return status;
}
