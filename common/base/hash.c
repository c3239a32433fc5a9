#include "common/base/hash.h"

/* Most inputs are short, and a call into the shared library would cost more than their sums. */
#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t table_key;

uint64_t hash_checksum(struct bytes bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

void hash_set_key(uint64_t key)
{
    table_key = key;
}

uint64_t hash_keyed(struct bytes bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, table_key);
}
