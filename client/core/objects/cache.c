/* What a handle has read and may reuse. The master changes none of it before this session has
 * acknowledged an invalidation or its lease has ended; so it all goes at an invalidation, at
 * jeopardy, and with the connection that invalidations would come on. */
#include "client/core/state.h"

#include <stdlib.h>
#include <sys/param.h>

/* Past this many names, a handle forgets which children are absent and starts again. */
#define MOST_ABSENCES 1024

struct absence {
    RB_ENTRY(absence) node;
    struct text name;
    char text[];
};

struct client_cache {
    RB_ENTRY(client_cache) node;
    struct text path;
    uint64_t handle_id;
    struct client_handle *handle;
    bool has_stat;
    bool has_contents;
    bool has_listing;
    uint64_t revision;
    struct pawl_stat stat;
    struct buffer contents;
    ARRAY_OF(struct node_entry) children;
    struct buffer child_paths;
    RB_HEAD(client_absences, absence) absences;
    size_t absence_count;
};

static int compare_absences(const struct absence *left, const struct absence *right)
{
    return bytes_compare(text_bytes(left->name), text_bytes(right->name));
}

static int compare_caches(const struct client_cache *left, const struct client_cache *right)
{
    int order = bytes_compare(text_bytes(left->path), text_bytes(right->path));
    if (order != 0) return order;
    return (left->handle_id > right->handle_id) - (left->handle_id < right->handle_id);
}

RB_GENERATE(client_absences, absence, node, compare_absences)
RB_GENERATE(client_caches, client_cache, node, compare_caches)

static void forget_absences(struct client_cache *cache)
{
    while (!RB_EMPTY(&cache->absences))
        free(RB_REMOVE(client_absences, &cache->absences, RB_ROOT(&cache->absences)));
    cache->absence_count = 0;
}

void client_cache_drop(struct client_handle *handle)
{
    struct client_cache *cache = handle->cache;
    if (cache == NULL) return;
    RB_REMOVE(client_caches, &handle->session->caches, cache);
    forget_absences(cache);
    buffer_free(&cache->contents);
    buffer_free(&cache->child_paths);
    free(cache->children.items);
    free(cache);
    handle->cache = NULL;
}

void client_caches_drop(struct client_session *session)
{
    session->cache_drops++;
    while (!RB_EMPTY(&session->caches)) client_cache_drop(RB_ROOT(&session->caches)->handle);
}

void client_caches_on_notice(struct client_session *session, const struct notice *notice)
{
    session->cache_drops++;
    for (size_t i = 0; i < notice->paths.count; i++) {
        struct client_cache key = {.path = notice->paths.items[i]};
        struct client_cache *cache;
        while ((cache = RB_NFIND(client_caches, &session->caches, &key)) != NULL &&
               text_equal(cache->path, key.path))
            client_cache_drop(cache->handle);
    }
    if (notice->invalidation > session->invalidation) session->invalidation = notice->invalidation;
    client_lease_renew_soon(session);
}

bool client_cache_find(struct client_handle *handle, enum method method, struct text child,
                       struct client_outcome *outcome)
{
    struct client_cache *cache = handle->cache;
    /* A read must see its session's earlier changes, and end after its earlier calls. */
    if (cache == NULL || !TAILQ_EMPTY(&handle->session->queue)) return false;
    uint64_t revision = MAX(cache->revision, handle->session->cache_revision);
    *outcome = (struct client_outcome){.method = method, .result.revision = revision};
    if (child.size > 0) {
        outcome->failure = client_failure(PAWL_NOT_FOUND, "the directory has no such child");
        return RB_FIND(client_absences, &cache->absences, &(struct absence){.name = child}) != NULL;
    }
    if (method == METHOD_LIST) {
        outcome->result.nodes.items = cache->children.items;
        outcome->result.nodes.count = cache->children.count;
        return cache->has_listing;
    }
    outcome->result.stat = cache->stat;
    if (method == METHOD_STAT) return cache->has_stat;
    outcome->result.contents = buffer_bytes(&cache->contents);
    return cache->has_contents;
}

static struct client_cache *cache_of(struct client_handle *handle)
{
    if (handle->cache != NULL) return handle->cache;
    handle->cache = memory_allocate(sizeof *handle->cache);
    *handle->cache = (struct client_cache){
        .path = text_of(handle->path), .handle_id = handle->id, .handle = handle};
    RB_INSERT(client_caches, &handle->session->caches, handle->cache);
    return handle->cache;
}

static void store_absence(struct client_cache *cache, struct text name)
{
    if (cache->absence_count == MOST_ABSENCES) forget_absences(cache);
    struct absence *absence = memory_allocate(sizeof *absence + name.size);
    absence->name = (struct text){memcpy(absence->text, name.data, name.size), name.size};
    if (RB_INSERT(client_absences, &cache->absences, absence) == NULL)
        cache->absence_count++;
    else
        free(absence);
}

static void store_listing(struct client_cache *cache, const struct result *result)
{
    if (cache->has_listing || result->more) return;
    cache->has_listing = true;
    size_t count = result->nodes.count;
    for (size_t i = 0; i < count; i++)
        buffer_append(&cache->child_paths, result->nodes.items[i].path.data,
                      result->nodes.items[i].path.size);
    cache->children.count = count;
    cache->children.items = memory_zeroed((count + 1) * sizeof *cache->children.items);
    const char *path = (const char *)cache->child_paths.data;
    for (size_t i = 0; i < count; i++) {
        cache->children.items[i].path = (struct text){path, result->nodes.items[i].path.size};
        path += result->nodes.items[i].path.size;
    }
}

void client_cache_store(struct client_handle *handle, const struct client_call *call,
                        const struct client_outcome *outcome)
{
    const struct client_session *session = handle->session;
    /* An invalidation that came while the read was out may have been meant for its answer. */
    if (call->stamp != session->cache_drops || session->phase != SESSION_SAFE || session->evicted ||
        handle->stale != PAWL_OK)
        return;
    if (call->child_size > 0) {
        struct text name = {(const char *)call->fields + call->size, call->child_size};
        if (outcome->failure.status == PAWL_NOT_FOUND && outcome->failure.cacheable)
            store_absence(cache_of(handle), name);
        return;
    }
    const struct result *result = &outcome->result;
    if (outcome->failure.status != PAWL_OK || !result->cacheable) return;
    struct client_cache *cache = cache_of(handle);
    cache->revision = result->revision;
    if (call->method == METHOD_LIST) {
        store_listing(cache, result);
        return;
    }
    cache->has_stat = true;
    cache->stat = result->stat;
    if (call->method != METHOD_GET) return;
    cache->has_contents = true;
    cache->contents.size = 0;
    buffer_append(&cache->contents, result->contents.data, result->contents.size);
}
