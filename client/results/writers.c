/* Names are only ever added, which needs no lock. A child of fork could inherit one held. */
#include "client/results/writers.h"

#include "common/base/hash.h"
#include "common/base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

#define BUCKETS 4096

struct kept_writer {
    struct kept_writer *next;
    size_t size;
    char name[];
};

static struct kept_writer *_Atomic buckets[BUCKETS];

const char *library_keep_writer(struct text name)
{
    if (name.size == 0) return "";
    struct kept_writer *_Atomic *bucket = &buckets[hash_checksum(text_bytes(name)) % BUCKETS];
    for (;;) {
        struct kept_writer *first = atomic_load(bucket);
        for (const struct kept_writer *kept = first; kept != NULL; kept = kept->next)
            if (text_equal((struct text){kept->name, kept->size}, name)) return kept->name;
        struct kept_writer *added = memory_zeroed(sizeof *added + name.size + 1);
        added->next = first;
        added->size = name.size;
        memcpy(added->name, name.data, name.size);
        if (atomic_compare_exchange_strong(bucket, &first, added)) return added->name;
        free(added);
    }
}
