/* handles/tree/treap.h: an ordered set of nodes, which is a pointer to its top one, or NULL. A
 * treap takes two pointers in each node, where a red-black tree takes four words. Its priorities
 * come from a keyed hash, so a client cannot choose paths that unbalance it. Its shape differs
 * between replicas, and decides nothing. These are inline, so that a constant order costs no calls.
 */
#pragma once

#include "handles/tree/node.h"

struct treap_order {
    struct treap_links *(*links)(struct node *node);
    uint32_t (*priority)(const struct node *node);
    bool (*is_before)(const struct node *node, const void *key);
};

/* `key` is the node's own, here and in the next. */
static ALWAYS_INLINE void treap_insert(struct treap_order order, struct node **set,
                                       struct node *node, const void *key)
{
    uint32_t priority = order.priority(node);
    while (*set != NULL && order.priority(*set) > priority)
        set = order.is_before(*set, key) ? &order.links(*set)->right : &order.links(*set)->left;
    /* The node takes this place, and what was here is split between its two sides. */
    struct node *rest = *set;
    struct node **before = &order.links(node)->left, **after = &order.links(node)->right;
    *set = node;
    while (rest != NULL) {
        if (order.is_before(rest, key)) {
            *before = rest;
            before = &order.links(rest)->right;
            rest = *before;
        } else {
            *after = rest;
            after = &order.links(rest)->left;
            rest = *after;
        }
    }
    *before = *after = NULL;
}

static ALWAYS_INLINE void treap_remove(struct treap_order order, struct node **set,
                                       struct node *node, const void *key)
{
    while (*set != node) {
        INVARIANT(*set != NULL);
        set = order.is_before(*set, key) ? &order.links(*set)->right : &order.links(*set)->left;
    }
    struct node *before = order.links(node)->left, *after = order.links(node)->right;
    while (before != NULL && after != NULL) {
        if (order.priority(before) > order.priority(after)) {
            *set = before;
            set = &order.links(before)->right;
            before = *set;
        } else {
            *set = after;
            set = &order.links(after)->left;
            after = *set;
        }
    }
    *set = before != NULL ? before : after;
}

/* The first node that is not before `key`, or NULL. */
static ALWAYS_INLINE struct node *treap_from(struct treap_order order, struct node *set,
                                             const void *key)
{
    struct node *found = NULL;
    while (set != NULL) {
        bool is_before = order.is_before(set, key);
        if (!is_before) found = set;
        set = is_before ? order.links(set)->right : order.links(set)->left;
    }
    return found;
}
