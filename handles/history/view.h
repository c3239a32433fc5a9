/* handles/history/view.h: the tree as one session may see it at one revision, past or present. A
 * view alters nothing, and lasts until the next change. */
#pragma once

#include "handles/history/history.h"

struct view {
    const struct tree *tree;
    const struct history *history;
    const struct asker *asker;
    uint64_t revision;
    uint64_t place; /* Of the first edit that it does not include. */
};

/* Revision zero is the present. Refuses one in the future or gone from the history. */
enum pawl_status view_open(struct view *view, const struct history *history,
                           const struct asker *asker, uint64_t revision, struct refusal *refusal);
/* Refuses a node that is absent or may not be read. */
enum pawl_status view_find(const struct view *view, struct text path, const struct node **node,
                           struct refusal *refusal);
const struct node *view_child(const struct view *view, const struct node *parent, struct text name);
/* The child or tombstone with the next name after `name`. It may not be in the view: ask view_child
 * which node had that name then. */
const struct node *view_next_name(const struct view *view, const struct node *parent,
                                  struct text name);
const struct version *view_version(const struct view *view, const struct node *node);
const struct child_counts *view_children(const struct view *view, const struct node *node);
struct pawl_stat view_stat(const struct view *view, const struct node *node);
/* A tombstone keeps its last ACL, and nobody can alter that to shut a principal out. So its past is
 * hidden once a directory above it, or a node that took its path, is closed to the principal. */
bool view_hides_tombstone(const struct history *history, struct text principal,
                          const struct node *node);
/* The node's ACL names must allow it both as it was then and as it is now, and no tombstone be
 * hidden. */
bool view_may_read(const struct view *view, const struct node *node, const struct version *version);
/* The same for its list, which hides the node's stat and contents but not its name. */
bool view_list_allows(const struct view *view, const struct node *node,
                      const struct version *version);
enum pawl_status view_refuse_gone(uint64_t revision, uint64_t oldest, struct refusal *refusal);
