/* handles/tree/path_index.h: finds a node by its whole path in constant time. It is a linear hash
 * table, which splits one bucket for each node added: uthash would stop a replica for a tenth of a
 * second to rehash a million nodes, and take twice the memory. It cannot be walked, so its order
 * decides nothing. */
#pragma once

#include "handles/tree/node.h"

struct path_index {
    struct buffer buckets;
    size_t base;  /* The largest power of two that is at most the number of buckets. */
    size_t count; /* Of nodes, those that wait included. */
    struct buffer waiting;
};

/* What a node keeps as its `path_hash`. */
uint32_t path_index_hash(struct text path);
void path_index_init(struct path_index *index);
void path_index_free(struct path_index *index);
void path_index_add(struct path_index *index, struct node *node);
void path_index_remove(struct path_index *index, const struct node *node);
struct node *path_index_find(const struct path_index *index, struct text path);
/* See handles_prefetch. */
void path_index_prefetch(const struct path_index *index, const struct text *paths, size_t count);

/* For loading, which is much faster if the table is sized once. The first may be called only while
 * the table is empty, and no other call may come between it and the second. */
void path_index_add_later(struct path_index *index, struct node *node);
void path_index_add_waiting(struct path_index *index);
