#include "sessions/result_cache.h"

#include <endian.h>

#define IDLE_CAPACITY 1024

/* The size of the first result in `kept` with its prefix; zero if it is not all there. */
static size_t first_size(struct bytes kept)
{
    uint32_t size = 0;
    if (kept.size < sizeof size) return 0;
    memcpy(&size, kept.data, sizeof size);
    size = be32toh(size);
    return size <= kept.size - sizeof size ? sizeof size + size : 0;
}

void result_cache_add(struct result_cache *cache, struct bytes result)
{
    uint32_t size = htobe32((uint32_t)result.size);
    buffer_append(&cache->results, &size, sizeof size);
    buffer_append(&cache->results, result.data, result.size);
    cache->applied++;
}

void result_cache_confirm(struct result_cache *cache, uint64_t number)
{
    for (; cache->confirmed < number && cache->confirmed < cache->applied; cache->confirmed++)
        cache->start += first_size(result_cache_kept(cache));
    if (cache->start == 0 || cache->start < cache->results.size / 2) return;
    buffer_consume(&cache->results, cache->start);
    cache->start = 0;
    /* The memory limits count only the kept bytes, so free the room that a large result took. */
    if (cache->results.capacity <= IDLE_CAPACITY + 8 * cache->results.size) return;
    struct buffer smaller = {0};
    buffer_append(&smaller, cache->results.data, cache->results.size);
    buffer_free(&cache->results);
    cache->results = smaller;
}

struct bytes result_cache_find(const struct result_cache *cache, uint64_t number)
{
    if (number <= cache->confirmed || number > cache->applied) return (struct bytes){0};
    struct bytes rest = result_cache_kept(cache);
    for (uint64_t passed = cache->confirmed + 1; passed < number; passed++)
        result_cache_take_first(&rest);
    return result_cache_take_first(&rest);
}

struct bytes result_cache_take_first(struct bytes *kept)
{
    struct bytes first = bytes_of(kept->data, first_size(*kept));
    *kept = bytes_after(*kept, first.size);
    return bytes_after(first, sizeof(uint32_t));
}

struct bytes result_cache_kept(const struct result_cache *cache)
{
    return bytes_after(buffer_bytes(&cache->results), cache->start);
}

bool result_cache_restore(struct result_cache *cache, uint64_t applied, uint64_t confirmed,
                          struct bytes kept)
{
    uint64_t count = 0;
    for (struct bytes rest = kept; rest.size > 0; count++) {
        if (first_size(rest) == 0) return false;
        rest = bytes_after(rest, first_size(rest));
    }
    if (confirmed > applied || count != applied - confirmed) return false;
    cache->applied = applied;
    cache->confirmed = confirmed;
    buffer_append(&cache->results, kept.data, kept.size);
    return true;
}

void result_cache_free(struct result_cache *cache)
{
    buffer_free(&cache->results);
    cache->start = 0;
}
