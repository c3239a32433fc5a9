/* handles/tree/siblings.h: an ordered set of one parent's children, or of its tombstones. The order
 * is by name, and among tombstones of one name by the place of their deletion. A set is a treap. */
#pragma once

#include "handles/tree/node.h"

/* A node's `deleted`, and a tombstone's `last_edit`, must not alter while it is in a set. */
void siblings_insert(struct node **set, struct node *node);
/* The same, for a child whose name comes after all the others. */
void siblings_append(struct node **set, struct node *node);
void siblings_remove(struct node **set, struct node *node);
/* The first that has a later name, or that name and was deleted at `place` or later; or NULL. A
 * child counts as deleted at place zero. */
struct node *siblings_from(struct node *set, struct text name, uint64_t place);
struct node *siblings_first(struct node *set);
