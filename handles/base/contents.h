/* handles/base/contents.h: values, shared by reference between a node, a grant and the history. A
 * value is never altered once it is made. Each function takes NULL as the empty value. */
#pragma once

#include "handles/base/support.h"

struct contents {
    uint32_t references;
    uint32_t size;
    uint8_t data[]; /* A large value is followed by its checksum, or zero until someone asks. */
};

/* What a value takes beyond its bytes, with malloc's usual share. */
#define CONTENTS_OVERHEAD (sizeof(struct contents) + MALLOC_OVERHEAD)

/* Room for `size` bytes, which the caller fills. */
struct contents *contents_allocate(size_t size);
struct contents *contents_make(struct bytes bytes);
uint64_t contents_checksum(struct contents *contents);

static inline struct contents *contents_share(struct contents *contents)
{
    if (contents != NULL) contents->references++;
    return contents;
}

static inline void contents_drop(struct contents *contents)
{
    if (contents != NULL && --contents->references == 0) free(contents);
}

/* Starts to fetch about that many bytes of it into the processor's cache. */
static ALWAYS_INLINE void contents_prefetch(const struct contents *contents, size_t bytes)
{
    for (size_t i = 0; contents != NULL && i < bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)contents + i);
}

static inline size_t contents_size(const struct contents *contents)
{
    return contents != NULL ? contents->size : 0;
}

static inline struct bytes contents_bytes(const struct contents *contents)
{
    return contents != NULL ? bytes_of(contents->data, contents->size) : (struct bytes){0};
}
