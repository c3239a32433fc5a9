#include "handles/base/contents.h"

#include "common/base/hash.h"

struct contents *contents_allocate(size_t size, struct account *writer)
{
    if (size == 0) return NULL;
    struct contents *contents = memory_allocate(sizeof *contents + size);
    *contents = (struct contents){.references = 1, .size = (uint32_t)size, .writer = writer};
    return contents;
}

struct contents *contents_make(struct bytes bytes, struct account *writer)
{
    struct contents *contents = contents_allocate(bytes.size, writer);
    if (contents != NULL) memcpy(contents->data, bytes.data, bytes.size);
    return contents;
}

uint64_t contents_checksum(struct contents *contents)
{
    if (contents == NULL) return hash_checksum((struct bytes){0});
    if (contents->checksum == 0) contents->checksum = hash_checksum(contents_bytes(contents));
    return contents->checksum;
}
