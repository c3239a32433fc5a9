/* handles/tree/items.h: each queue's free items, in the order of their names, so that a take never
 * passes over claimed ones. common/api/queue_paths.h says which nodes are items. The tree keeps
 * this up as nodes come and go, so it needs no record and no undoing of its own. */
#pragma once

#include "common/api/queue_paths.h"
#include "handles/tree/node.h"

/* An item, and a node named "items", have this just before them, in the same block of memory. A
 * node that goes with a session can be neither an item nor a parent, and has none. */
union item_place {
    struct treap_links links; /* An item's, in its parent's set. */
    struct {
        struct node *set;
        uint64_t count;
    } free;
};

static inline bool path_needs_item_place(struct text path)
{
    return path_is_items(path) || path_is_item(path);
}

/* The first comes before the node counts among its parent's descendants, and the second after it
 * has ceased to. */
void items_on_insert(struct node *node);
void items_on_remove(struct node *node);

bool node_is_free_item(const struct node *node);
/* For both, `items` may be any node, or NULL. The first gives NULL if none is free. */
struct node *items_first_free(const struct node *items);
uint64_t items_count_free(const struct node *items);
