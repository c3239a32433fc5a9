#include "handles/tree/siblings.h"

#include "common/base/hash.h"
#include "handles/tree/treap.h"

struct sibling_key {
    struct text name;
    uint64_t place;
    size_t start; /* Where the name begins in each sibling's path. */
};

static uint64_t place_of(const struct node *node)
{
    return node->deleted ? (uint64_t)node->last_edit : 0;
}

/* Tombstones of one path have one hash, so their places are mixed in. */
static uint32_t priority_of(const struct node *node)
{
    if (!node->deleted) return node->path_hash;
    uint64_t seed[] = {node->path_hash, node->last_edit};
    return (uint32_t)hash_keyed(bytes_of(seed, sizeof seed));
}

static struct sibling_key key_of(const struct node *node)
{
    struct text name = node_name(node);
    return (struct sibling_key){name, place_of(node), node->path_size - name.size};
}

static inline bool is_before(const struct node *node, const void *sought)
{
    const struct sibling_key *key = sought;
    size_t size = node->path_size - key->start;
    int order = memcmp(node->path_bytes + key->start, key->name.data, MIN(size, key->name.size));
    if (order != 0) return order < 0;
    return size != key->name.size ? size < key->name.size : place_of(node) < key->place;
}

static struct treap_links *links_of(struct node *node)
{
    return &node->siblings;
}

static const struct treap_order by_name = {links_of, priority_of, is_before};

void siblings_insert(struct node **set, struct node *node)
{
    struct sibling_key key = key_of(node);
    treap_insert(by_name, set, node, &key);
}

void siblings_append(struct node **set, struct node *node)
{
    while (*set != NULL && (*set)->path_hash > node->path_hash) set = &(*set)->siblings.right;
    node->siblings = (struct treap_links){.left = *set};
    *set = node;
}

void siblings_remove(struct node **set, struct node *node)
{
    struct sibling_key key = key_of(node);
    treap_remove(by_name, set, node, &key);
}

struct node *siblings_from(struct node *set, struct text name, uint64_t place)
{
    if (set == NULL) return NULL;
    return treap_from(by_name, set, &(struct sibling_key){name, place, key_of(set).start});
}

struct node *siblings_first(struct node *set)
{
    while (set != NULL && set->siblings.left != NULL) set = set->siblings.left;
    return set;
}
