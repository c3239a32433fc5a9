#include "handles/tree/path_index.h"

#include "common/base/hash.h"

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

static void push(struct path_index *index, struct node *node)
{
    struct node **chain = chain_of(index, node->path_hash);
    node->next_in_bucket = *chain;
    *chain = node;
}

static void split_bucket(struct path_index *index)
{
    struct node **chain = chain_of(index, (uint32_t)(bucket_count(index) - index->base));
    struct node *node = *chain;
    *chain = NULL;
    buffer_append(&index->buckets, &(struct path_bucket){0}, sizeof(struct path_bucket));
    if (bucket_count(index) == 2 * index->base) index->base *= 2;
    while (node != NULL) {
        struct node *next = node->next_in_bucket;
        push(index, node);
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
}

void path_index_add(struct path_index *index, struct node *node)
{
    if (++index->count > bucket_count(index)) split_bucket(index);
    push(index, node);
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
