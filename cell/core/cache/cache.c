#include "cell/core/cache/cache.h"

#include "common/base/deadlines.h"
#include "common/base/hash.h"
#include "common/base/invariant.h"

#include <stdlib.h>

/* Paths that are about to change are remembered by hash, so a write allocates nothing. A collision
 * only makes a read uncached. */
#define BUCKETS 4096
#define EVERY_PATH BUCKETS
/* An invalidation's number starts with the epoch, so that an acknowledgement meant for an earlier
 * master covers none of ours. */
#define EPOCH_SHIFT 40

struct bucket {
    uint64_t position; /* Of the last entry with one of these paths in its write set. */
    uint32_t holds;    /* Entries at the gate with one in theirs. */
};

struct cache_hold {
    struct buffer buckets; /* Those of the write set, as uint16_t. */
    struct text blocker;   /* A path whose copies the entry waits for. It follows this struct. */
};

struct cached_path {
    UT_hash_handle hh;
    LIST_HEAD(, copy) valid;
    size_t copies; /* The valid ones and the invalidated ones. */
    struct text path;
};

struct copy {
    struct session_copies *owner;
    struct cached_path *cached;
    uint64_t handle;       /* Zero if inherited. */
    uint64_t invalidation; /* Zero while it is valid. */
    struct deadline lapse;
    RB_ENTRY(copy) by_handle;
    LIST_ENTRY(copy) in_valid;
    TAILQ_ENTRY(copy) in_invalidated;
};

struct cache {
    const struct handles *handles;
    struct cache_callbacks callbacks;
    struct cache_statistics *statistics;
    struct cached_path *paths;
    struct deadlines lapses; /* When each invalidated copy is gone even without an answer. */
    uint64_t last_invalidation;
    uint64_t progress;
    uint64_t history_age;        /* When clients were last told that their copies are current. */
    struct buffer write_set;     /* The buckets of the entry at the gate, as uint16_t. */
    struct cached_path *blocker; /* A path that this entry must wait for, or NULL. */
    struct bucket buckets[BUCKETS + 1];
};

static int compare_handles(const struct copy *left, const struct copy *right)
{
    return (left->handle > right->handle) - (left->handle < right->handle);
}

RB_GENERATE_INTERNAL(copy_tree, copy, by_handle, compare_handles, __attribute__((unused)) static)

struct cache *cache_create(const struct handles *handles, uint64_t epoch,
                           struct cache_callbacks callbacks, struct cache_statistics *statistics)
{
    struct cache *cache = memory_zeroed(sizeof *cache);
    cache->handles = handles;
    cache->callbacks = callbacks;
    cache->statistics = statistics;
    cache->last_invalidation = epoch << EPOCH_SHIFT;
    return cache;
}

void cache_destroy(struct cache *cache)
{
    INVARIANT(cache->paths == NULL);
    buffer_free(&cache->write_set);
    free(cache);
}

void session_copies_init(struct session_copies *copies)
{
    *copies = (struct session_copies){.invalidated = TAILQ_HEAD_INITIALIZER(copies->invalidated)};
}

static uint16_t bucket_of(struct text path)
{
    return (uint16_t)(hash_checksum(text_bytes(path)) % BUCKETS);
}

static struct cached_path *find_path(const struct cache *cache, struct text path)
{
    struct cached_path *cached = NULL;
    HASH_FIND(hh, cache->paths, path.data, path.size, cached);
    return cached;
}

static struct copy *add_copy(struct cache *cache, struct session_copies *owner, struct text path)
{
    struct cached_path *cached = find_path(cache, path);
    if (cached == NULL) {
        cached = memory_zeroed(sizeof *cached + path.size);
        cached->path = (struct text){memcpy(cached + 1, path.data, path.size), path.size};
        HASH_ADD_KEYPTR(hh, cache->paths, cached->path.data, path.size, cached);
    }
    struct copy *copy = memory_zeroed(sizeof *copy);
    copy->owner = owner;
    copy->cached = cached;
    cached->copies++;
    LIST_INSERT_HEAD(&cached->valid, copy, in_valid);
    return copy;
}

static void remove_copy(struct cache *cache, struct copy *copy)
{
    if (copy->handle != 0) RB_REMOVE(copy_tree, &copy->owner->by_handle, copy);
    if (copy->invalidation == 0) {
        LIST_REMOVE(copy, in_valid);
    } else {
        TAILQ_REMOVE(&copy->owner->invalidated, copy, in_invalidated);
        deadlines_cancel(&cache->lapses, &copy->lapse);
        cache->progress++;
    }
    if (--copy->cached->copies == 0) {
        HASH_DEL(cache->paths, copy->cached);
        free(copy->cached);
    }
    free(copy);
}

static void invalidate(struct cache *cache, struct copy *copy)
{
    const struct cache_callbacks *callbacks = &cache->callbacks;
    copy->invalidation = ++cache->last_invalidation;
    LIST_REMOVE(copy, in_valid);
    TAILQ_INSERT_TAIL(&copy->owner->invalidated, copy, in_invalidated);
    deadlines_set(&cache->lapses, &copy->lapse,
                  callbacks->lease_end_ms(callbacks->context, copy->owner));
    cache->statistics->invalidations++;
    callbacks->notify(callbacks->context, copy->owner,
                      (struct notice){.type = NOTICE_INVALIDATE,
                                      .invalidation = copy->invalidation,
                                      .paths = {&copy->cached->path, 1}});
}

struct inheritance {
    struct cache *cache;
    struct session_copies *owner;
};

static void inherit_path(void *context, struct text path)
{
    struct inheritance *inheritance = context;
    invalidate(inheritance->cache, add_copy(inheritance->cache, inheritance->owner, path));
}

void cache_inherit(struct cache *cache, struct session_copies *copies, uint64_t session)
{
    if (!handles_any_caching(cache->handles)) return;
    handles_visit_caching(cache->handles, session, inherit_path,
                          &(struct inheritance){cache, copies});
}

/* The last entry to write here must have settled, not merely applied. A write set is worked out
 * from the state at the gate. So an entry that passed while a delete was in flight saw the node
 * still there, and may yet make it again as a parent without having that in its write set. */
static bool is_quiet(const struct bucket *bucket, uint64_t settled)
{
    return bucket->holds == 0 && bucket->position <= settled;
}

static struct copy *find_copy(struct session_copies *copies, uint64_t handle)
{
    if (RB_EMPTY(&copies->by_handle)) return NULL;
    return RB_FIND(copy_tree, &copies->by_handle, &(struct copy){.handle = handle});
}

bool cache_allow(struct cache *cache, struct session_copies *copies, uint64_t handle,
                 struct text path, uint64_t settled)
{
    if (!is_quiet(&cache->buckets[EVERY_PATH], settled) ||
        !is_quiet(&cache->buckets[bucket_of(path)], settled))
        return false;
    struct copy *copy = find_copy(copies, handle);
    if (copy != NULL) return copy->invalidation == 0;
    copy = add_copy(cache, copies, path);
    copy->handle = handle;
    RB_INSERT(copy_tree, &copies->by_handle, copy);
    return true;
}

void cache_on_acknowledged(struct cache *cache, struct session_copies *copies,
                           uint64_t invalidation)
{
    struct copy *copy = NULL;
    struct copy *next = NULL;
    TAILQ_FOREACH_SAFE (copy, &copies->invalidated, in_invalidated, next) {
        if (copy->invalidation > invalidation) break;
        remove_copy(cache, copy);
    }
}

void cache_on_handle_closed(struct cache *cache, struct session_copies *copies, uint64_t handle)
{
    struct copy *copy = find_copy(copies, handle);
    if (copy != NULL) remove_copy(cache, copy);
}

void cache_forget(struct cache *cache, struct session_copies *copies)
{
    cache_on_acknowledged(cache, copies, UINT64_MAX);
    while (!RB_EMPTY(&copies->by_handle)) remove_copy(cache, RB_ROOT(&copies->by_handle));
}

/* A cached answer carries a revision, and its reader may start a watch from there. That would fail
 * once the history has dropped the revision, so clients are given a newer one in time. */
static void keep_revisions_in_history(struct cache *cache)
{
    uint64_t age = handles_history_age(cache->handles);
    if (age == cache->history_age) return;
    cache->history_age = age;
    struct notice notice = {.type = NOTICE_CURRENT, .revision = handles_revision(cache->handles)};
    for (struct cached_path *cached = cache->paths; cached != NULL; cached = cached->hh.next) {
        struct copy *copy = NULL;
        LIST_FOREACH (copy, &cached->valid, in_valid) {
            if (copy->owner->current_at == notice.revision) continue;
            copy->owner->current_at = notice.revision;
            cache->callbacks.notify(cache->callbacks.context, copy->owner, notice);
        }
    }
}

void cache_on_time(struct cache *cache, uint64_t now_ms)
{
    keep_revisions_in_history(cache);
    struct deadline *lapse = NULL;
    while ((lapse = deadlines_take_due(&cache->lapses, now_ms)) != NULL)
        remove_copy(cache, CONTAINER_OF(lapse, struct copy, lapse));
}

uint64_t cache_deadline_ms(const struct cache *cache)
{
    return deadlines_next_ms(&cache->lapses);
}

static void block_on(struct cache *cache, struct cached_path *cached)
{
    cache->blocker = cached;
    while (!LIST_EMPTY(&cached->valid)) invalidate(cache, LIST_FIRST(&cached->valid));
}

static void will_write_path(void *context, struct text path)
{
    struct cache *cache = context;
    uint16_t index = bucket_of(path);
    buffer_append(&cache->write_set, &index, sizeof index);
    struct cached_path *cached = find_path(cache, path);
    if (cached != NULL) block_on(cache, cached);
}

static void will_write_everything(struct cache *cache)
{
    uint16_t index = EVERY_PATH;
    buffer_append(&cache->write_set, &index, sizeof index);
    for (struct cached_path *cached = cache->paths; cached != NULL; cached = cached->hh.next)
        block_on(cache, cached);
}

static struct bucket *bucket_at(struct cache *cache, const struct buffer *indexes, size_t offset)
{
    uint16_t index = 0;
    memcpy(&index, indexes->data + offset, sizeof index);
    return &cache->buckets[index];
}

static struct cache_hold *hold_write_set(struct cache *cache)
{
    struct text path = cache->blocker->path;
    struct cache_hold *hold = memory_zeroed(sizeof *hold + path.size);
    hold->blocker = (struct text){memcpy(hold + 1, path.data, path.size), path.size};
    buffer_append(&hold->buckets, cache->write_set.data, cache->write_set.size);
    for (size_t offset = 0; offset < hold->buckets.size; offset += sizeof(uint16_t))
        bucket_at(cache, &hold->buckets, offset)->holds++;
    return hold;
}

bool cache_is_in_use(const struct cache *cache)
{
    return cache->paths != NULL || handles_any_caching(cache->handles);
}

bool cache_let_pass(struct cache *cache, struct cache_hold **hold, uint64_t position,
                    write_set_source *find, const void *entry)
{
    if (cache_still_blocks(cache, *hold)) return false;
    bool was_blocked = *hold != NULL;
    cache_release(cache, hold);
    if (!cache_is_in_use(cache)) {
        cache->buckets[EVERY_PATH].position = position;
        return true;
    }

    cache->write_set.size = 0;
    cache->blocker = NULL;
    enum write_set extent = find(entry, will_write_path, cache);
    if (extent == WRITE_SET_UNKNOWN) return false;
    if (extent == WRITE_SET_EVERYTHING) will_write_everything(cache);
    if (cache->blocker != NULL) {
        *hold = hold_write_set(cache);
        if (!was_blocked) cache->statistics->blocked_entries++;
        return false;
    }
    for (size_t offset = 0; offset < cache->write_set.size; offset += sizeof(uint16_t))
        bucket_at(cache, &cache->write_set, offset)->position = position;
    return true;
}

/* The hold keeps the path from being cached again, so any copy of it is an invalidated one. */
bool cache_still_blocks(const struct cache *cache, const struct cache_hold *hold)
{
    return hold != NULL && find_path(cache, hold->blocker) != NULL;
}

void cache_release(struct cache *cache, struct cache_hold **hold)
{
    if (*hold == NULL) return;
    struct buffer *buckets = &(*hold)->buckets;
    for (size_t offset = 0; offset < buckets->size; offset += sizeof(uint16_t))
        bucket_at(cache, buckets, offset)->holds--;
    buffer_free(buckets);
    free(*hold);
    *hold = NULL;
}

uint64_t cache_progress(const struct cache *cache)
{
    return cache->progress;
}
