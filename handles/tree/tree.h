/* handles/tree/tree.h: the nodes at the present revision: making, finding, inserting and freeing
 * them. Nothing here refuses a change or touches the history. */
#pragma once

#include "handles/tree/path_index.h"

struct tree {
    uint64_t cell;         /* The cell's id. */
    uint64_t revision;     /* The latest; during a change, the one that its edits take. */
    uint32_t cell_version; /* Whose rules apply. It is not stored. */
    struct node *root;     /* NULL until the cell is founded or loaded. */
    struct path_index paths;
    struct node *owned; /* The nodes that go with a session; see owned.h. */
    struct accounts *accounts;
    struct acls *acls;
    struct unsaved *unsaved;
};

void tree_init(struct tree *tree, struct accounts *accounts, struct acls *acls,
               struct unsaved *unsaved);
/* Frees every node that is not a tombstone. */
void tree_free(struct tree *tree);

/* `session` counts only if the node goes with one, which no edit may alter. The caller fills in the
 * rest, and then inserts it. */
struct node *node_make(struct node *parent, struct text path, const struct version *version,
                       uint64_t session);
void tree_free_node(struct tree *tree, struct node *node);
/* Each also charges or refunds the node, but leaves the parent's stat to the caller. */
void tree_insert(struct tree *tree, struct node *node);
void tree_remove(struct tree *tree, struct node *node);
/* For loading an empty tree: inserts nodes that come in the order of their paths' bytes. Until the
 * second is called, only tree_nearest_from can search the tree. */
void tree_append(struct tree *tree, struct node *node);
void tree_finish_appending(struct tree *tree);
/* The node takes that ACL, or leaves it. Its creator pays for its stored copy of the list. */
void tree_charge_acl(struct tree *tree, const struct node *node, const struct acl *acl);
void tree_refund_acl(struct tree *tree, const struct node *node, const struct acl *acl);
/* The same for the present contents, which their writer pays for. */
void tree_charge_contents(struct tree *tree, const struct node *node);
void tree_refund_contents(struct tree *tree, const struct node *node);
void tree_mark_unsaved(struct tree *tree, struct node *node, bool contents_too);

struct node *tree_find(const struct tree *tree, struct text path);
/* The node at `path`, or else the deepest one on the way to it. */
struct node *tree_nearest(const struct tree *tree, struct text path);
/* The same, by a walk from any node, which is quick if that is near. */
struct node *tree_nearest_from(struct node *node, struct text path);
/* The nodes that go with a session, in the order of their paths; NULL at the end. */
struct node *tree_first_owned(const struct tree *tree, uint64_t session);
/* The first of them whose path is `path` or later. */
struct node *tree_owned_from(const struct tree *tree, uint64_t session, struct text path);
struct node *tree_next_owned(const struct tree *tree, const struct node *node);
/* A walk of the subtree at `top`, in which a parent comes before its children; NULL at the end.
 * The second passes over all that is beneath `node`. */
struct node *tree_next(const struct node *top, struct node *node);
struct node *tree_next_outside(const struct node *top, struct node *node);

struct node *node_child(const struct node *parent, struct text name);
/* The first child whose name is later than `name`. */
struct node *node_child_after(const struct node *parent, struct text name);
/* A walk of a node's children in the order of their names; NULL at the end. */
struct node *node_first_child(const struct node *parent);
struct node *node_next_sibling(const struct node *node);
/* Puts a deleted node among its parent's tombstones, or takes it out. */
void node_add_tombstone(struct node *node);
void node_remove_tombstone(struct node *node);
/* The first tombstone with a later name, or with that name and deleted at `place` or later. */
struct node *node_tombstone_from(const struct node *parent, struct text name, uint64_t place);
/* Makes the node's extra part if need be. */
struct node_extra *node_get_extra(struct node *node);
/* It makes no extra part for counts of zero. */
void node_set_children(struct node *node, struct child_counts counts);
/* Makes the node's refs if need be. */
struct node_refs *node_get_refs(struct node *node);
/* Frees the node's refs if it has no handle and cannot lapse. */
void node_drop_idle_refs(struct node *node);
struct pawl_stat node_stat(const struct tree *tree, const struct node *node);
struct pawl_stat node_stat_as(const struct tree *tree, const struct node *node,
                              const struct version *version, const struct child_counts *children);

/* The part of `path` that comes after its ancestor of `ancestor_size` bytes. */
struct text tree_next_part(struct text path, size_t ancestor_size);
/* Orders paths as a recursive listing does, so that a subtree is contiguous. */
int tree_compare_paths(struct text left, struct text right);

static inline struct account *tree_creator(const struct tree *tree, const struct node *node)
{
    return accounts_at(tree->accounts, node->creator);
}

/* Only for a node that has contents, or shows its writer. */
static inline struct account *tree_writer(const struct tree *tree, const struct node *node)
{
    return accounts_at(tree->accounts, node->now.writer);
}

static inline struct text tree_shown_writer(const struct tree *tree, const struct version *version)
{
    return version->shows_writer ? accounts_at(tree->accounts, version->writer)->principal
                                 : (struct text){0};
}

static inline bool tree_allows(const struct tree *tree, const struct node *node, enum right right,
                               struct text principal)
{
    return acl_allows(tree->acls, node->now.acl, right, principal);
}

/* Whether the node's list, if it has one, gives any of the `rights`. */
static inline bool tree_list_allows(const struct tree *tree, const struct node *node,
                                    uint32_t rights, const struct asker *asker)
{
    return acl_list_allows(tree->acls, node->now.acl, rights, asker);
}
