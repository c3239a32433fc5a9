#include "client/core/objects/cache.h"

#include <stdlib.h>

/* Past this many names, a handle forgets which children are absent and starts again. */
#define MOST_ABSENCES 1024

struct absence {
    RB_ENTRY(absence) entry;
    struct text name;
    char text[];
};

struct cached_node {
    RB_ENTRY(cached_node) entry;
    struct text path;
    uint64_t serial; /* Orders the nodes of one path; from 1. */
    struct cached_node **place;
    bool has_stat;
    bool has_contents;
    bool has_listing;
    uint64_t revision;
    struct pawl_stat stat;
    char writer[PAWL_MAX_NAME]; /* The stat's. */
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

static int compare_nodes(const struct cached_node *left, const struct cached_node *right)
{
    int order = bytes_compare(text_bytes(left->path), text_bytes(right->path));
    if (order != 0) return order;
    return (left->serial > right->serial) - (left->serial < right->serial);
}

RB_GENERATE(client_absences, absence, entry, compare_absences)
RB_GENERATE(cached_nodes, cached_node, entry, compare_nodes)

static void forget_absences(struct cached_node *node)
{
    while (!RB_EMPTY(&node->absences))
        free(RB_REMOVE(client_absences, &node->absences, RB_ROOT(&node->absences)));
    node->absence_count = 0;
}

void client_cache_drop(struct session_cache *cache, struct cached_node *node)
{
    if (node == NULL) return;
    RB_REMOVE(cached_nodes, &cache->nodes, node);
    forget_absences(node);
    buffer_free(&node->contents);
    buffer_free(&node->child_paths);
    free(node->children.items);
    *node->place = NULL;
    free(node);
}

void client_cache_empty(struct session_cache *cache)
{
    cache->drops++;
    while (!RB_EMPTY(&cache->nodes)) client_cache_drop(cache, RB_ROOT(&cache->nodes));
}

void client_cache_invalidate(struct session_cache *cache, const struct notice *notice)
{
    cache->drops++;
    for (size_t i = 0; i < notice->paths.count; i++) {
        struct cached_node key = {.path = notice->paths.items[i]};
        struct cached_node *node;
        while ((node = RB_NFIND(cached_nodes, &cache->nodes, &key)) != NULL &&
               text_equal(node->path, key.path))
            client_cache_drop(cache, node);
    }
}

bool client_cache_find(const struct session_cache *cache, struct cached_node *node,
                       enum method method, struct text child, struct client_outcome *outcome)
{
    if (node == NULL) return false;
    uint64_t revision = MAX(node->revision, cache->revision);
    *outcome = (struct client_outcome){.method = method, .result.revision = revision};
    if (child.size > 0) {
        outcome->failure = client_failure(PAWL_NOT_FOUND, "the directory has no such child");
        return RB_FIND(client_absences, &node->absences, &(struct absence){.name = child}) != NULL;
    }
    if (method == METHOD_LIST) {
        outcome->result.nodes.items = node->children.items;
        outcome->result.nodes.count = node->children.count;
        return node->has_listing;
    }
    outcome->result.stat = node->stat;
    if (method == METHOD_STAT) return node->has_stat;
    outcome->result.contents = buffer_bytes(&node->contents);
    return node->has_contents;
}

static struct cached_node *node_at(struct session_cache *cache, struct cached_node **place,
                                   const char *path)
{
    if (*place != NULL) return *place;
    struct cached_node *node = *place = memory_allocate(sizeof *node);
    *node =
        (struct cached_node){.path = text_of(path), .serial = ++cache->last_serial, .place = place};
    RB_INSERT(cached_nodes, &cache->nodes, node);
    return node;
}

static void store_absence(struct cached_node *node, struct text name)
{
    if (node->absence_count == MOST_ABSENCES) forget_absences(node);
    struct absence *absence = memory_allocate(sizeof *absence + name.size);
    absence->name = (struct text){memcpy(absence->text, name.data, name.size), name.size};
    if (RB_INSERT(client_absences, &node->absences, absence) == NULL)
        node->absence_count++;
    else
        free(absence);
}

static void store_listing(struct cached_node *node, const struct result *result)
{
    if (node->has_listing || result->more) return;
    node->has_listing = true;
    size_t count = result->nodes.count;
    for (size_t i = 0; i < count; i++)
        buffer_append(&node->child_paths, result->nodes.items[i].path.data,
                      result->nodes.items[i].path.size);
    node->children.count = count;
    node->children.items = memory_zeroed((count + 1) * sizeof *node->children.items);
    const char *path = (const char *)node->child_paths.data;
    for (size_t i = 0; i < count; i++) {
        node->children.items[i].path = (struct text){path, result->nodes.items[i].path.size};
        path += result->nodes.items[i].path.size;
    }
}

void client_cache_store(struct session_cache *cache, struct cached_node **place, const char *path,
                        struct text child, const struct client_outcome *outcome)
{
    if (child.size > 0) {
        if (outcome->failure.status == PAWL_NOT_FOUND && outcome->failure.cacheable)
            store_absence(node_at(cache, place, path), child);
        return;
    }
    const struct result *result = &outcome->result;
    if (outcome->failure.status != PAWL_OK || !result->cacheable) return;
    struct cached_node *node = node_at(cache, place, path);
    node->revision = result->revision;
    if (outcome->method == METHOD_LIST) {
        store_listing(node, result);
        return;
    }
    node->has_stat = true;
    node->stat = result->stat;
    node->stat.writer = node->writer;
    node->stat.writer_size = MIN(result->stat.writer_size, sizeof node->writer);
    if (node->stat.writer_size > 0)
        memmove(node->writer, result->stat.writer, node->stat.writer_size);
    if (outcome->method != METHOD_GET) return;
    node->has_contents = true;
    node->contents.size = 0;
    buffer_append(&node->contents, result->contents.data, result->contents.size);
}
