#include "cell/daemon/sources.h"

#include "cell/core/storage/survivors.h"
#include "cell/store/folder.h"
#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_STEP_BYTES = 1 << 30,
    FOLDER_DEPTH = 2 /* Of the files in leveldb/. */
};

char *sources_read_file(const char *path, struct sources *sources)
{
    *sources = (struct sources){0};
    struct stat status = {0};
    void *contents = NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int error = descriptor < 0 || fstat(descriptor, &status) != 0 ? errno : 0;
    size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (size > 0) contents = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (contents == MAP_FAILED) error = errno;
    if (descriptor >= 0) close(descriptor);
    if (error != 0) return memory_format("cannot read the backup %s: %s", path, strerror(error));
    if (!S_ISREG(status.st_mode))
        return memory_format("cannot read the backup %s: it is not a regular file", path);
    sources->backup = bytes_of(contents, size);
    return NULL;
}

void sources_free(struct sources *sources)
{
    if (sources->merged.size == 0 && sources->backup.size > 0)
        munmap((void *)sources->backup.data, sources->backup.size);
    buffer_free(&sources->merged);
}

/* Returns 0 or an errno value, like the next. */
static int copy_file(const char *from_path, const char *to_path)
{
    int from = open(from_path, O_RDONLY | O_CLOEXEC);
    if (from < 0) return errno;
    int to = open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    ssize_t size = to < 0 ? -1 : 1;
    while (size > 0) size = sendfile(to, from, NULL, COPY_STEP_BYTES);
    int error = size < 0 ? errno : 0;
    if (to >= 0 && close(to) != 0 && error == 0) error = errno;
    close(from);
    return error;
}

/* Leaves out what is not the store's, such as lost+found, or a new cell that is being made there.
 */
static int copy_entry(FTS *walk, FTSENT *entry, const char *target)
{
    if (entry->fts_level == 0) return entry->fts_info == FTS_DNR ? entry->fts_errno : 0;
    if (entry->fts_info == FTS_DP) return 0;
    if (entry->fts_info == FTS_D &&
        (entry->fts_level == FOLDER_DEPTH || strcmp(entry->fts_name, DATABASE_FOLDER) != 0))
        return fts_set(walk, entry, FTS_SKIP) == 0 ? 0 : errno;
    char *copy =
        memory_format("%s/%s%s", target,
                      entry->fts_level == FOLDER_DEPTH ? DATABASE_FOLDER "/" : "", entry->fts_name);
    int error = 0;
    if (entry->fts_info == FTS_D)
        error = mkdir(copy, S_IRWXU) == 0 ? 0 : errno;
    else if (entry->fts_info == FTS_F)
        error = copy_file(entry->fts_path, copy);
    else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        error = entry->fts_errno;
    free(copy);
    return error;
}

static char *copy_folder(const char *path, const char *target)
{
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0) return memory_format("cannot read %s: %s", path, strerror(errno));
    if (flock(lock, LOCK_SH | LOCK_NB) != 0) {
        int error = errno;
        close(lock);
        if (error != EWOULDBLOCK) return memory_format("cannot lock %s: %s", path, strerror(error));
        return memory_format("the data folder %s is in use by another pawld. Stop that one first.",
                             path);
    }
    FTS *walk = fts_open((char *const[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    char *problem =
        walk == NULL ? memory_format("cannot read %s: %s", path, strerror(errno)) : NULL;
    for (FTSENT *entry; problem == NULL && (entry = fts_read(walk)) != NULL;) {
        int error = copy_entry(walk, entry, target);
        if (error != 0)
            problem =
                memory_format("cannot copy %s to %s: %s", entry->fts_path, target, strerror(error));
    }
    if (walk != NULL) fts_close(walk);
    close(lock);
    return problem;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static const char *load_survivor(void *context, struct bytes key, struct bytes value)
{
    return survivors_load(context, key, value);
}

/* Opening a folder rewrites LevelDB's files, so it is a copy that is opened. */
static char *load_copy(struct survivors *survivors, const char *path, const char *scratch)
{
    char *copy = memory_format("%s/.pawl-survivor-XXXXXX", scratch);
    char *problem = NULL;
    if (mkdtemp(copy) == NULL) {
        problem = memory_format("cannot make a folder in %s: %s", scratch, strerror(errno));
    } else {
        problem = copy_folder(path, copy);
        if (problem == NULL) problem = folder_read_copy(copy, path, load_survivor, survivors);
        if (nftw(copy, remove_entry, FOLDER_DEPTH, FTW_DEPTH | FTW_PHYS) != 0 && problem == NULL)
            problem = memory_format("cannot remove %s: %s", copy, strerror(errno));
    }
    free(copy);
    return problem;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool folder_holds(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    bool is_there = access(path, F_OK) == 0 || errno != ENOENT;
    free(path);
    return is_there;
}

static char *add_folder(struct survivors *survivors, const char *path, const char *scratch)
{
    if (access(path, F_OK) != 0) return memory_format("cannot read %s: %s", path, strerror(errno));
    if (!is_folder(path))
        return memory_format("%s is not a folder. Restore from one backup, or from data folders, "
                             "but not from both or from several backups.",
                             path);
    if (!folder_holds(path, DATABASE_FOLDER))
        return memory_format("%s is not a replica's data folder, which holds " DATABASE_FOLDER
                             "/. That is usually the folder data/ beside pawld.conf.",
                             path);
    char *problem = load_copy(survivors, path, scratch);
    const char *cause = problem == NULL ? survivors_add(survivors) : NULL;
    if (cause == NULL) return problem;
    return memory_format("cannot restore from %s: %s. Use other replicas' data, or a backup.", path,
                         cause);
}

char *sources_read(const char *const *paths, const char *scratch, struct sources *sources)
{
    if (paths[1] == NULL && !is_folder(paths[0])) return sources_read_file(paths[0], sources);
    *sources = (struct sources){0};
    struct survivors *survivors = survivors_create();
    char *problem = NULL;
    for (size_t i = 0; paths[i] != NULL && problem == NULL; i++)
        problem = add_folder(survivors, paths[i], scratch);
    const char *cause = problem == NULL ? survivors_merge(survivors, &sources->merged) : NULL;
    if (cause != NULL)
        problem =
            memory_format("cannot restore from %s%s: %s. Use other replicas' data, or a backup.",
                          paths[0], paths[1] != NULL ? " and the other folders" : "", cause);
    survivors_destroy(survivors);
    sources->backup = buffer_bytes(&sources->merged);
    return problem;
}
