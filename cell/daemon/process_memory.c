#include "cell/daemon/process_memory.h"

#include "common/base/duration.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/memory_limit.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/param.h>

#define MEBIBYTE ((uint64_t)1 << 20)
/* A resource limit counts a stack whole, used or not, and the default is 8 MiB. */
#define STACK_BYTES MEBIBYTE
#define SMALL_HOST_BYTES (1024 * MEBIBYTE)
/* Above what the largest file needs, and below a full save. */
#define MAPPED_FROM_BYTES (3 << 20)
#define TRIMMED_FROM_BYTES (4 << 20)
#define SMALL_HOST_MAPPED_FROM_BYTES (512 << 10)
/* LevelDB maps the tables that it has open. */
#define TABLE_BYTES (512 * MEBIBYTE)

struct source {
    const char *name;
    uint64_t bytes;
};

static struct source find_least(uint64_t configured_bytes)
{
    struct memory_limits limits = memory_limits_find();
    const struct source sources[] = {
        {"the host", limits.physical},
        {"its cgroup", limits.cgroup},
        {"RLIMIT_DATA", limits.data},
        {"RLIMIT_AS", limits.address_space - MIN(limits.address_space / 2, TABLE_BYTES)},
        {"pawld.conf", configured_bytes},
    };
    struct source least = sources[0];
    for (size_t i = 1; i < COUNT_OF(sources); i++)
        if (sources[i].bytes < least.bytes) least = sources[i];
    return least;
}

void process_memory_prepare(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    /* By itself malloc raises these two to fit the largest buffer yet, and then keeps that much. */
    if (find_least(UINT64_MAX).bytes >= SMALL_HOST_BYTES) {
        mallopt(M_MMAP_THRESHOLD, MAPPED_FROM_BYTES);
        mallopt(M_TRIM_THRESHOLD, TRIMMED_FROM_BYTES);
        return;
    }
    /* Each further arena reserves 64 MiB, and keeps what its thread has freed from the others. A
     * low threshold gives more buffers back at once. Both cost some speed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, SMALL_HOST_MAPPED_FROM_BYTES);
}

uint64_t process_memory_find(uint64_t configured_bytes)
{
    struct source least = find_least(configured_bytes);
    log_info("sized for %s of memory, which is what %s allows", size_format(least.bytes).text,
             least.name);
    return least.bytes;
}
