#include "cell/core/master/attachments.h"
#include "common/base/invariant.h"

#include <stdlib.h>

/* Paths that are about to change are remembered by hash, so a write allocates nothing. A collision
 * only makes a read uncached. */
#define BUCKETS 4096
#define EVERY_PATH BUCKETS
/* Invalidations are numbered under their epoch, so an old acknowledgement is below any new one. */
#define EPOCH_SHIFT 40

struct bucket {
    uint64_t position; /* Of the last entry that could touch these paths. */
    uint32_t holds;
};

struct cached_path {
    UT_hash_handle hh;
    LIST_HEAD(, copy) valid;
    size_t copies; /* Those and the invalidated ones. */
    struct text path;
};

struct copy {
    struct attachment *attachment;
    struct cached_path *cached;
    uint64_t handle;       /* Zero if inherited. */
    uint64_t invalidation; /* Zero while it is valid. */
    struct deadline lapse;
    RB_ENTRY(copy) handle_link;
    LIST_ENTRY(copy) valid_link;
    TAILQ_ENTRY(copy) invalidated_link;
};

struct cache {
    struct cached_path *paths;
    struct deadlines lapses;
    uint64_t last_invalidation;
    uint64_t history_age;        /* When clients were last told that their copies are current. */
    struct buffer reached;       /* The buckets of the entry at the gate, as uint16_t. */
    struct cached_path *blocker; /* One that it must wait for, or NULL. */
    struct bucket buckets[BUCKETS + 1];
};

static int compare_handles(const struct copy *left, const struct copy *right)
{
    return (left->handle > right->handle) - (left->handle < right->handle);
}

RB_GENERATE_INTERNAL(copy_tree, copy, handle_link, compare_handles, __attribute__((unused)) static)

void cache_begin(struct service *service, uint64_t epoch)
{
    service->cache = memory_zeroed(sizeof *service->cache);
    service->cache->last_invalidation = epoch << EPOCH_SHIFT;
}

void cache_end(struct service *service)
{
    INVARIANT(service->cache->paths == NULL);
    buffer_free(&service->cache->reached);
    free(service->cache);
    service->cache = NULL;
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

static struct copy *add_copy(struct cache *cache, struct attachment *attachment, struct text path)
{
    struct cached_path *cached = find_path(cache, path);
    if (cached == NULL) {
        cached = memory_zeroed(sizeof *cached + path.size);
        cached->path = (struct text){memcpy(cached + 1, path.data, path.size), path.size};
        HASH_ADD_KEYPTR(hh, cache->paths, cached->path.data, path.size, cached);
    }
    struct copy *copy = memory_zeroed(sizeof *copy);
    copy->attachment = attachment;
    copy->cached = cached;
    cached->copies++;
    LIST_INSERT_HEAD(&cached->valid, copy, valid_link);
    return copy;
}

static void remove_copy(struct service *service, struct copy *copy)
{
    struct cache *cache = service->cache;
    struct cache_client *client = &copy->attachment->cache;
    if (copy->handle != 0) RB_REMOVE(copy_tree, &client->by_handle, copy);
    if (copy->invalidation == 0) {
        LIST_REMOVE(copy, valid_link);
    } else {
        TAILQ_REMOVE(&client->invalidated, copy, invalidated_link);
        deadlines_cancel(&cache->lapses, &copy->lapse);
        service->stalled_may_move = true;
    }
    if (--copy->cached->copies == 0) {
        HASH_DEL(cache->paths, copy->cached);
        free(copy->cached);
    }
    free(copy);
}

static void invalidate(struct service *service, struct copy *copy)
{
    struct attachment *attachment = copy->attachment;
    copy->invalidation = ++service->cache->last_invalidation;
    LIST_REMOVE(copy, valid_link);
    TAILQ_INSERT_TAIL(&attachment->cache.invalidated, copy, invalidated_link);
    uint64_t left_ms = lease_left_ms(&service->leases, &attachment->lease, service->now_ms);
    deadlines_set(&service->cache->lapses, &copy->lapse, service->now_ms + left_ms);

    service->statistics.invalidations++;
    attachment_notify(attachment, (struct notice){.type = NOTICE_INVALIDATE,
                                                  .invalidation = copy->invalidation,
                                                  .paths = {&copy->cached->path, 1}});
}

struct heir {
    struct service *service;
    struct attachment *attachment;
};

static void inherit_path(void *context, struct text path)
{
    struct heir *heir = context;
    invalidate(heir->service, add_copy(heir->service->cache, heir->attachment, path));
}

void cache_inherit(struct service *service, struct attachment *attachment)
{
    if (!handles_any_caching(service->handles)) return;
    handles_visit_caching(service->handles, attachment->session->id, inherit_path,
                          &(struct heir){service, attachment});
}

/* Settled, and not merely applied: an entry's reach is judged on the state when it was entered, so
 * one entered while a delete was in flight may yet make that node again, unforeseen. */
static bool is_quiet(const struct service *service, uint16_t index)
{
    const struct bucket *bucket = &service->cache->buckets[index];
    return bucket->holds == 0 && bucket->position <= service->batches.settled;
}

static struct copy *find_copy(struct attachment *attachment, uint64_t handle)
{
    if (RB_EMPTY(&attachment->cache.by_handle)) return NULL;
    return RB_FIND(copy_tree, &attachment->cache.by_handle, &(struct copy){.handle = handle});
}

bool cache_allow(struct service *service, struct attachment *attachment, uint64_t handle,
                 struct text path)
{
    if (!is_quiet(service, EVERY_PATH) || !is_quiet(service, bucket_of(path))) return false;
    struct copy *copy = find_copy(attachment, handle);
    if (copy != NULL) return copy->invalidation == 0;
    copy = add_copy(service->cache, attachment, path);
    copy->handle = handle;
    RB_INSERT(copy_tree, &attachment->cache.by_handle, copy);
    return true;
}

void cache_on_acknowledged(struct service *service, struct attachment *attachment,
                           uint64_t invalidation)
{
    struct copy *copy = NULL;
    struct copy *next = NULL;
    TAILQ_FOREACH_SAFE (copy, &attachment->cache.invalidated, invalidated_link, next) {
        if (copy->invalidation > invalidation) break;
        remove_copy(service, copy);
    }
}

void cache_on_handle_closed(struct service *service, struct attachment *attachment, uint64_t handle)
{
    struct copy *copy = find_copy(attachment, handle);
    if (copy != NULL) remove_copy(service, copy);
}

void cache_forget(struct service *service, struct attachment *attachment)
{
    cache_on_acknowledged(service, attachment, UINT64_MAX);
    while (!RB_EMPTY(&attachment->cache.by_handle))
        remove_copy(service, RB_ROOT(&attachment->cache.by_handle));
}

/* A cached answer carries a revision, from which its reader may start a watch. So clients get a
 * newer one before the history can have dropped the one that they have. */
static void keep_revisions_in_history(struct service *service)
{
    struct cache *cache = service->cache;
    uint64_t age = handles_history_age(service->handles);
    if (age == cache->history_age) return;
    cache->history_age = age;
    struct notice notice = {.type = NOTICE_CURRENT, .revision = handles_revision(service->handles)};
    for (struct cached_path *cached = cache->paths; cached != NULL; cached = cached->hh.next) {
        struct copy *copy = NULL;
        LIST_FOREACH (copy, &cached->valid, valid_link) {
            if (copy->attachment->cache.current_at == notice.revision) continue;
            copy->attachment->cache.current_at = notice.revision;
            attachment_notify(copy->attachment, notice);
        }
    }
}

void cache_on_time(struct service *service)
{
    keep_revisions_in_history(service);
    struct deadline *lapse = NULL;
    while ((lapse = deadlines_take_due(&service->cache->lapses, service->now_ms)) != NULL)
        remove_copy(service, CONTAINER_OF(lapse, struct copy, lapse));
}

uint64_t cache_deadline_ms(const struct service *service)
{
    return deadlines_next_ms(&service->cache->lapses);
}

static void block_on(struct service *service, struct cached_path *cached)
{
    service->cache->blocker = cached;
    while (!LIST_EMPTY(&cached->valid)) invalidate(service, LIST_FIRST(&cached->valid));
}

static void reach_path(void *context, struct text path)
{
    struct service *service = context;
    uint16_t index = bucket_of(path);
    buffer_append(&service->cache->reached, &index, sizeof index);
    struct cached_path *cached = find_path(service->cache, path);
    if (cached != NULL) block_on(service, cached);
}

static void reach_everything(struct service *service)
{
    uint16_t index = EVERY_PATH;
    buffer_append(&service->cache->reached, &index, sizeof index);
    for (struct cached_path *cached = service->cache->paths; cached != NULL;
         cached = cached->hh.next)
        block_on(service, cached);
}

static struct bucket *bucket_at(struct cache *cache, const struct buffer *indexes, size_t offset)
{
    uint16_t index = 0;
    memcpy(&index, indexes->data + offset, sizeof index);
    return &cache->buckets[index];
}

bool cache_is_in_use(const struct service *service)
{
    return service->cache->paths != NULL || handles_any_caching(service->handles);
}

bool cache_let_pass(struct service *service, struct cache_hold *hold, reach_finder *find,
                    const void *entry)
{
    struct cache *cache = service->cache;
    uint64_t position = service->batches.entered + 1;
    if (cache_still_blocks(service, hold)) return false;
    bool was_held = hold->buckets.size > 0;
    if (was_held) cache_release(service, hold);
    if (!cache_is_in_use(service)) {
        cache->buckets[EVERY_PATH].position = position;
        return true;
    }

    cache->reached.size = 0;
    cache->blocker = NULL;
    enum write_set reach = find(service, entry, reach_path, service);
    if (reach == WRITE_SET_UNKNOWN) return false;
    if (reach == WRITE_SET_EVERYTHING) reach_everything(service);
    for (size_t offset = 0; offset < cache->reached.size; offset += sizeof(uint16_t)) {
        struct bucket *bucket = bucket_at(cache, &cache->reached, offset);
        if (cache->blocker != NULL)
            bucket->holds++;
        else
            bucket->position = position;
    }
    if (cache->blocker == NULL) return true;
    buffer_append(&hold->blocker, cache->blocker->path.data, cache->blocker->path.size);
    buffer_append(&hold->buckets, cache->reached.data, cache->reached.size);
    if (!was_held) service->statistics.held_changes++;
    return false;
}

/* The hold keeps the path from being cached again, so whatever copies it has are on their way out.
 */
bool cache_still_blocks(const struct service *service, const struct cache_hold *hold)
{
    return hold->blocker.size > 0 &&
           find_path(service->cache, bytes_text(buffer_bytes(&hold->blocker))) != NULL;
}

void cache_release(struct service *service, struct cache_hold *hold)
{
    for (size_t offset = 0; offset < hold->buckets.size; offset += sizeof(uint16_t))
        bucket_at(service->cache, &hold->buckets, offset)->holds--;
    buffer_free(&hold->buckets);
    buffer_free(&hold->blocker);
}
