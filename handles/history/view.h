/* handles/history/view.h: the tree as one principal may see it at one revision, past or present. */
#pragma once

#include "handles/state.h"

struct view {
    const struct handles *handles;
    struct text principal;
    uint64_t revision;
    uint64_t place; /* Of the first event that it does not include. */
};

/* Revision zero is the present. Refuses one in the future or gone from the history. */
enum pawl_status view_open(struct view *view, const struct handles *handles, struct text principal,
                           uint64_t revision, struct refusal *refusal);
/* Refuses a node that is absent or may not be read. */
enum pawl_status view_find(const struct view *view, struct text path, struct node **node,
                           struct refusal *refusal);
struct node *view_child(const struct view *view, const struct node *parent, struct text name);
/* A child or a grave with the next name after `name`; view_child says what that name then was. */
const struct node *view_next_name(const struct view *view, const struct node *parent,
                                  struct text name);
const struct version *view_version(const struct view *view, const struct node *node);
/* A deleted node keeps its last ACL, which nobody can change. So its past is hidden once a node
 * that took its place, or a directory that it was deleted from, has been closed to the principal.
 */
bool view_hides_grave(const struct handles *handles, struct text principal,
                      const struct node *node);
/* The node's ACL must allow it both as it was then and as it is now, and it is no hidden grave. */
bool view_may_read(const struct view *view, const struct node *node, const struct version *version);
enum pawl_status view_refuse_gone(uint64_t revision, uint64_t oldest, struct refusal *refusal);
