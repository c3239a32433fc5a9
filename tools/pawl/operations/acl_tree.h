/* tools/pawl/operations/acl_tree.h: changing the ACLs of a whole subtree. Calls return an exit
 * status, and have reported any failure. */
#pragma once

#include "client/library/private.h"
#include "common/command/command.h"

struct acl_tree_outcome {
    uint64_t changed; /* Nodes. */
    uint64_t revision;
    bool created;
    /* Of a revocation: a node where the principal keeps a right, or "", and the ACL file. */
    char kept_at[PAWL_MAX_PATH + 1];
    char kept_through[PAWL_MAX_NAME + 1];
};

/* Covers every node at or beneath `path`, those that are made meanwhile included. It takes the
 * command's guards. */
int acl_tree_edit(struct invocation *call, const char *path, enum acl_edit edit,
                  const struct pawl_acl *acl, struct acl_tree_outcome *outcome);
