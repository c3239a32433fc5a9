/* handles/tree/denial.h: permission checks that refuse. From cell version 2 a denial names only the
 * path that was asked for, since any other node or ACL may be hidden from the caller. It ends with
 * the "pawl grant" command that would allow the request. */
#pragma once

#include "handles/tree/tree.h"

/* Requires a right on `node` for a request about `path`: the node's own, or one beneath it. */
enum pawl_status denial_require(const struct tree *tree, const struct node *node, enum right right,
                                struct text principal, struct text path, struct refusal *refusal);
/* The same, where the remedy is a grant on `granted_path`. */
enum pawl_status denial_require_advising(const struct tree *tree, const struct node *node,
                                         enum right right, struct text principal, struct text path,
                                         struct text granted_path, struct refusal *refusal);
/* What to grant so that a file can be made at `path`: its directory, unless that is the root. */
struct text denial_directory_to_grant(struct text path);
/* Says that the node is absent. Call it only for a principal that may know so. */
enum pawl_status denial_refuse_missing(struct text path, struct refusal *refusal);
