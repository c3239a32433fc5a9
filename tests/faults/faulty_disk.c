/* Preloaded into pawld, it spoils writes to files under $PAWL_TEST_DISK. The target of the symbolic
 * link $PAWL_TEST_DISK_FAULT, while there is one, says how:
 *
 *   write-error   writes fail
 *   sync-error    writes seem to work but are lost, and then syncs fail, as Linux does it
 *   full BYTES    that many more bytes fit; the write that crosses the line is cut short
 *   stall         syncs wait until the link is gone */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum fault {
    NONE,
    WRITE_ERROR,
    SYNC_ERROR,
    FULL,
    STALL
};

/* Once a write is lost no sync may succeed, or this would be a disk that lies. */
static atomic_bool lost_a_write;
static atomic_size_t used_bytes;

static bool is_on_the_disk(int descriptor)
{
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const char *disk = getenv("PAWL_TEST_DISK");
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, disk, strlen(disk)) == 0;
}

static enum fault fault_of(int descriptor, size_t *room_bytes)
{
    char name[64] = "";
    const char *link = getenv("PAWL_TEST_DISK_FAULT");
    if (!lost_a_write && (link == NULL || readlink(link, name, sizeof name - 1) < 0)) return NONE;
    if (!is_on_the_disk(descriptor)) return NONE;
    if (lost_a_write || strcmp(name, "sync-error") == 0) return SYNC_ERROR;
    if (strcmp(name, "write-error") == 0) return WRITE_ERROR;
    if (strcmp(name, "stall") == 0) return STALL;
    if (strncmp(name, "full ", strlen("full ")) != 0) abort();
    *room_bytes = strtoull(name + strlen("full "), NULL, 10);
    return FULL;
}

/* Returns whether `*size` bytes are really to be written. If not, it is what the call returns. */
static bool admit(int descriptor, ssize_t *size)
{
    size_t room_bytes = 0;
    int saved = errno;
    enum fault fault = fault_of(descriptor, &room_bytes);
    errno = saved;
    if (fault == NONE || fault == STALL) return true;
    if (fault == SYNC_ERROR) {
        lost_a_write = true;
        return false;
    }
    size_t used = fault == FULL ? atomic_fetch_add(&used_bytes, (size_t)*size) : 0;
    if (used < room_bytes) {
        if ((size_t)*size > room_bytes - used) *size = (ssize_t)(room_bytes - used);
        return true;
    }
    errno = fault == FULL ? ENOSPC : EIO;
    *size = -1;
    return false;
}

static bool may_sync(int descriptor)
{
    size_t room_bytes;
    enum fault fault;
    while ((fault = fault_of(descriptor, &room_bytes)) == STALL) usleep(20000);
    errno = EIO;
    return fault != SYNC_ERROR;
}

/* Looked up before main, since write is called from signal handlers. */
static __typeof__(&write) real_write;

__attribute__((constructor)) static void find_write(void)
{
    real_write = REAL(write);
}

EXPORT ssize_t write(int descriptor, const void *data, size_t wanted)
{
    ssize_t size = (ssize_t)wanted;
    if (real_write == NULL) find_write();
    return admit(descriptor, &size) ? real_write(descriptor, data, (size_t)size) : size;
}

EXPORT ssize_t pwrite(int descriptor, const void *data, size_t wanted, off_t offset)
{
    ssize_t size = (ssize_t)wanted;
    return admit(descriptor, &size) ? REAL(pwrite)(descriptor, data, (size_t)size, offset) : size;
}

EXPORT int fsync(int descriptor)
{
    return may_sync(descriptor) ? REAL(fsync)(descriptor) : -1;
}

EXPORT int fdatasync(int descriptor)
{
    return may_sync(descriptor) ? REAL(fdatasync)(descriptor) : -1;
}
