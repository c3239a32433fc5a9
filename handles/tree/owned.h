/* handles/tree/owned.h: the set of the nodes that go with a session, in the order of their sessions
 * and then of their paths' bytes. It is a treap. */
#pragma once

#include "handles/tree/node.h"

void owned_insert(struct node **set, struct node *node);
void owned_remove(struct node **set, struct node *node);
/* The session's first node whose path is `path` or later; NULL if there is none. */
struct node *owned_from(struct node *set, uint64_t session, struct text path);
/* The next node of the same session, or NULL. */
struct node *owned_next(struct node *set, const struct node *node);
/* It walks the whole set. */
uint64_t owned_count(struct node *set);
