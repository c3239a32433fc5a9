/* handles/tree/tree.h: nodes in memory: making, finding, linking and freeing them. Nothing here
 * checks a permission, or touches the history or the records. */
#pragma once

#include "handles/state.h"

/* The caller fills in the rest, and then links it. */
struct node *tree_make_node(struct node *parent, struct text path);
void tree_free_node(struct handles *handles, struct node *node);
/* Frees every node that is not a grave. */
void tree_free_all(struct handles *handles);
/* Each also keeps the accounts and the owner's list, but not the parent's stat. */
void tree_link(struct handles *handles, struct node *node);
void tree_unlink(struct handles *handles, struct node *node);

struct node *tree_child(const struct node *parent, struct text name);
/* The first child whose name is `name` or later. */
struct node *tree_child_from(const struct node *parent, struct text name);
/* The node at `path`, or else the deepest one on the way to it. */
struct node *tree_nearest(const struct handles *handles, struct text path);
struct node *tree_find(const struct handles *handles, struct text path);
/* The part of `path` that comes after its ancestor of `ancestor_size` bytes. */
struct text tree_next_part(struct text path, size_t ancestor_size);
/* Orders paths as a recursive listing does, so that a subtree is contiguous. */
int tree_compare_paths(struct text left, struct text right);

struct ties *tree_tie(struct node *node);
/* Frees the node's ties if nothing needs them. */
void tree_untie(struct node *node);
struct pawl_stat tree_stat(const struct node *node, const struct version *version);
enum pawl_status tree_refuse_missing(struct text path, struct refusal *refusal);

static inline struct text tree_name(const struct node *node)
{
    return (struct text){node->path.data + node->name_offset, node->path.size - node->name_offset};
}

static inline struct lock *tree_lock(const struct node *node)
{
    return node->ties != NULL ? node->ties->lock : NULL;
}

static inline uint64_t tree_owner(const struct node *node)
{
    return node->ties != NULL ? node->ties->owner : 0;
}
