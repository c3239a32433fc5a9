#include "handles/tree/owned.h"

#include "handles/tree/treap.h"

struct owned_key {
    uint64_t session;
    struct text path;
    bool is_past; /* The key lies just after that path. */
};

static struct treap_links *links_of(struct node *node)
{
    return &node_ownership(node)->links;
}

static uint32_t priority_of(const struct node *node)
{
    return node->path_hash;
}

static inline bool is_before(const struct node *node, const void *sought)
{
    const struct owned_key *key = sought;
    uint64_t session = node_ownership(node)->session;
    if (session != key->session) return session < key->session;
    int order = bytes_compare(text_bytes(node_path(node)), text_bytes(key->path));
    return order != 0 ? order < 0 : key->is_past;
}

static const struct treap_order by_owner = {links_of, priority_of, is_before};

void owned_insert(struct node **set, struct node *node)
{
    treap_insert(by_owner, set, node, &(struct owned_key){node_owner(node), node_path(node)});
}

void owned_remove(struct node **set, struct node *node)
{
    treap_remove(by_owner, set, node, &(struct owned_key){node_owner(node), node_path(node)});
}

static struct node *find(struct node *set, struct owned_key key)
{
    struct node *first = treap_from(by_owner, set, &key);
    return first != NULL && node_owner(first) == key.session ? first : NULL;
}

struct node *owned_from(struct node *set, uint64_t session, struct text path)
{
    return find(set, (struct owned_key){session, path});
}

struct node *owned_next(struct node *set, const struct node *node)
{
    return find(set, (struct owned_key){node_owner(node), node_path(node), true});
}

uint64_t owned_count(struct node *set)
{
    uint64_t count = 0;
    struct owned_key key = {.is_past = true};
    for (struct node *node; (node = treap_from(by_owner, set, &key)) != NULL; count++)
        key = (struct owned_key){node_owner(node), node_path(node), true};
    return count;
}
