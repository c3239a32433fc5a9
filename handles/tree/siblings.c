#include "handles/tree/siblings.h"

#include "common/base/hash.h"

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

static inline bool is_before(const struct node *node, const struct sibling_key *key)
{
    size_t size = node->path_size - key->start;
    int order = memcmp(node->path_bytes + key->start, key->name.data, MIN(size, key->name.size));
    if (order != 0) return order < 0;
    return size != key->name.size ? size < key->name.size : place_of(node) < key->place;
}

void siblings_insert(struct node **set, struct node *node)
{
    struct sibling_key key = key_of(node);
    uint32_t priority = priority_of(node);
    while (*set != NULL && priority_of(*set) > priority)
        set = is_before(*set, &key) ? &(*set)->right : &(*set)->left;
    /* The node takes this place, and what was here is split between its two sides. */
    struct node *rest = *set, **before = &node->left, **after = &node->right;
    *set = node;
    while (rest != NULL) {
        if (is_before(rest, &key)) {
            *before = rest;
            before = &rest->right;
            rest = rest->right;
        } else {
            *after = rest;
            after = &rest->left;
            rest = rest->left;
        }
    }
    *before = *after = NULL;
}

void siblings_append(struct node **set, struct node *node)
{
    while (*set != NULL && (*set)->path_hash > node->path_hash) set = &(*set)->right;
    node->left = *set;
    node->right = NULL;
    *set = node;
}

void siblings_remove(struct node **set, struct node *node)
{
    struct sibling_key key = key_of(node);
    while (*set != node) {
        INVARIANT(*set != NULL);
        set = is_before(*set, &key) ? &(*set)->right : &(*set)->left;
    }
    struct node *before = node->left, *after = node->right;
    while (before != NULL && after != NULL) {
        if (priority_of(before) > priority_of(after)) {
            *set = before;
            set = &before->right;
            before = before->right;
        } else {
            *set = after;
            set = &after->left;
            after = after->left;
        }
    }
    *set = before != NULL ? before : after;
}

struct node *siblings_from(struct node *set, struct text name, uint64_t place)
{
    if (set == NULL) return NULL;
    struct sibling_key key = {name, place, key_of(set).start};
    struct node *found = NULL;
    while (set != NULL) {
        if (is_before(set, &key)) {
            set = set->right;
        } else {
            found = set;
            set = set->left;
        }
    }
    return found;
}

struct node *siblings_first(struct node *set)
{
    while (set != NULL && set->left != NULL) set = set->left;
    return set;
}
