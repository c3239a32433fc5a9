/* handles/tree/denial.h: permission checks that refuse. From cell version 2 a denial names only the
 * path that was asked for, and no other node or ACL, and it ends with the grant that would allow
 * the request. */
#pragma once

#include "handles/state.h"

/* Requires a right on `node` for a request about `path`: the node's own, or one beneath it. */
enum pawl_status denial_require(const struct handles *handles, const struct node *node,
                                enum right right, struct text principal, struct text path,
                                struct refusal *refusal);
/* The same for the right to write, where the remedy is a grant on `granted_path`. */
enum pawl_status denial_require_write(const struct change *change, const struct node *node,
                                      struct text path, struct text granted_path);
/* Refuses a change to an absent node. Only a principal that may read or write the nearest node
 * above it learns that it is absent. */
enum pawl_status denial_or_missing(const struct change *change, enum right right, struct text path,
                                   struct text granted_path);
/* What to grant so that a file can be made at `path`: its directory, unless that is the root. */
struct text denial_directory_to_grant(struct text path);
