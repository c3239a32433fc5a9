#include "handles/tree/path_index.h"

#include "common/base/hash.h"

#define PREFETCH_STEPS 16
/* Fewer nodes than this stay in the processor's cache. */
#define MIN_PREFETCHED_NODES 4096

struct hashed_node {
    struct node *node;
    uint32_t hash;
};

struct path_bucket {
    struct node *first;
};

uint32_t path_index_hash(struct text path)
{
    return (uint32_t)hash_keyed(text_bytes(path));
}

static size_t bucket_count(const struct path_index *index)
{
    return index->buckets.size / sizeof(struct path_bucket);
}

static struct node **chain_of(const struct path_index *index, uint32_t hash)
{
    size_t place = hash & (2 * index->base - 1);
    if (place >= bucket_count(index)) place -= index->base;
    return &((struct path_bucket *)index->buckets.data)[place].first;
}

static void push(struct path_index *index, struct node *node, uint32_t hash)
{
    struct node **chain = chain_of(index, hash);
    node->next_in_bucket = *chain;
    *chain = node;
}

/* Buckets are split in order, so the nodes that the next few splits will read are known. */
static ALWAYS_INLINE void prefetch_splits(const struct path_index *index, size_t place)
{
    const struct node *far = *chain_of(index, (uint32_t)(place + 4));
    const struct node *near = *chain_of(index, (uint32_t)(place + 2));
    if (far != NULL) __builtin_prefetch(&far->next_in_bucket);
    if (near != NULL && near->next_in_bucket != NULL)
        __builtin_prefetch(&near->next_in_bucket->next_in_bucket);
}

static void split_bucket(struct path_index *index)
{
    size_t place = bucket_count(index) - index->base;
    prefetch_splits(index, place);
    struct node **chain = chain_of(index, (uint32_t)place);
    struct node *node = *chain;
    *chain = NULL;
    buffer_append(&index->buckets, &(struct path_bucket){0}, sizeof(struct path_bucket));
    if (bucket_count(index) == 2 * index->base) index->base *= 2;
    while (node != NULL) {
        struct node *next = node->next_in_bucket;
        push(index, node, node->path_hash);
        node = next;
    }
}

void path_index_init(struct path_index *index)
{
    *index = (struct path_index){.base = 1};
    buffer_append(&index->buckets, &(struct path_bucket){0}, sizeof(struct path_bucket));
}

void path_index_free(struct path_index *index)
{
    buffer_free(&index->buckets);
    buffer_free(&index->waiting);
}

void path_index_add(struct path_index *index, struct node *node)
{
    if (++index->count > bucket_count(index)) split_bucket(index);
    push(index, node, node->path_hash);
}

void path_index_remove(struct path_index *index, const struct node *node)
{
    struct node **pointer = chain_of(index, node->path_hash);
    while (*pointer != node) pointer = &(*pointer)->next_in_bucket;
    *pointer = node->next_in_bucket;
    index->count--;
}

struct node *path_index_find(const struct path_index *index, struct text path)
{
    uint32_t hash = path_index_hash(path);
    struct node *node = *chain_of(index, hash);
    while (node != NULL && (node->path_hash != hash || !text_equal(node_path(node), path)))
        node = node->next_in_bucket;
    return node;
}

/* All the searches take each step together, so that they wait for memory together. */
void path_index_prefetch(const struct path_index *index, const struct text *paths, size_t count)
{
    INVARIANT(count <= MAX_PREFETCHED_PATHS);
    if (index->count < MIN_PREFETCHED_NODES) return;
    struct hashed_node searches[MAX_PREFETCHED_PATHS];
    for (size_t i = 0; i < count; i++) {
        searches[i].hash = path_index_hash(paths[i]);
        __builtin_prefetch(chain_of(index, searches[i].hash));
    }
    for (size_t i = 0; i < count; i++) {
        searches[i].node = *chain_of(index, searches[i].hash);
        if (searches[i].node != NULL) node_prefetch(searches[i].node);
    }
    while (count > 0) {
        size_t unfinished = 0;
        for (size_t i = 0; i < count; i++) {
            const struct node *node = searches[i].node;
            if (node == NULL) continue;
            if (node->path_hash == searches[i].hash) {
                contents_prefetch(node->now.contents, sizeof(struct contents));
            } else if (node->next_in_bucket != NULL) {
                node_prefetch(node->next_in_bucket);
                searches[unfinished++] =
                    (struct hashed_node){node->next_in_bucket, searches[i].hash};
            }
        }
        count = unfinished;
    }
}

void path_index_add_later(struct path_index *index, struct node *node)
{
    struct hashed_node waiting = {node, node->path_hash};
    INVARIANT(index->waiting.size == index->count * sizeof waiting);
    index->count++;
    buffer_append(&index->waiting, &waiting, sizeof waiting);
}

void path_index_add_waiting(struct path_index *index)
{
    if (index->waiting.size == 0) return;
    size_t bytes = index->count * sizeof(struct path_bucket);
    buffer_free(&index->buckets);
    memset(buffer_reserve(&index->buckets, bytes), 0, bytes);
    index->buckets.size = bytes;
    while (2 * index->base <= index->count) index->base *= 2;
    const struct hashed_node *waiting = (const struct hashed_node *)index->waiting.data;
    for (size_t i = 0; i < index->count; i++) {
        if (i + PREFETCH_STEPS < index->count) {
            __builtin_prefetch(chain_of(index, waiting[i + PREFETCH_STEPS].hash));
            __builtin_prefetch(&waiting[i + PREFETCH_STEPS].node->next_in_bucket);
        }
        push(index, waiting[i].node, waiting[i].hash);
    }
    buffer_free(&index->waiting);
}
