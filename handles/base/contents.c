#include "handles/base/contents.h"

#include "common/base/hash.h"

/* A value up to this size is summed again each time, which spares it the room for a checksum. */
#define MAX_SMALL_BYTES 512

struct contents *contents_allocate(size_t size)
{
    if (size == 0) return NULL;
    size_t checksum_bytes = size > MAX_SMALL_BYTES ? sizeof(uint64_t) : 0;
    struct contents *contents = memory_allocate(sizeof *contents + size + checksum_bytes);
    *contents = (struct contents){.references = 1, .size = (uint32_t)size};
    if (checksum_bytes > 0) memset(contents->data + size, 0, sizeof(uint64_t));
    return contents;
}

struct contents *contents_make(struct bytes bytes)
{
    struct contents *contents = contents_allocate(bytes.size);
    if (contents != NULL) memcpy(contents->data, bytes.data, bytes.size);
    return contents;
}

uint64_t contents_checksum(struct contents *contents)
{
    if (contents_size(contents) <= MAX_SMALL_BYTES) return hash_checksum(contents_bytes(contents));
    uint64_t checksum;
    memcpy(&checksum, contents->data + contents->size, sizeof checksum);
    if (checksum != 0) return checksum;
    checksum = hash_checksum(contents_bytes(contents));
    memcpy(contents->data + contents->size, &checksum, sizeof checksum);
    return checksum;
}
