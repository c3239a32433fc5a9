/* handles/history/last_acls.h: an index of the audit trail: the ACLs that nodes had when they were
 * deleted. A reader must pass them, or deleting a node that was closed would open its past again.
 * It has only the deletions of nodes that had an ACL of their own; the parent's decides for others.
 */
#pragma once

#include "handles/access/acl.h"

struct last_acls {
    RB_HEAD(last_acl_tree, last_acl) by_path;
    struct last_acl *oldest; /* They are linked in the order in which they were added. */
    struct last_acl *newest;
};

/* Returns the memory that this took: zero if it has that path and revision already. It takes no
 * reference to the ACL. */
size_t last_acls_add(struct last_acls *index, struct text path, uint64_t revision,
                     const struct acl *acl);
void last_acls_drop_oldest(struct last_acls *index);
/* That of the path's first deletion at or after the revision, or NULL. */
const struct acl *last_acls_find(const struct last_acls *index, struct text path,
                                 uint64_t revision);
