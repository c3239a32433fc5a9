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
/* Requires one right, of enum pawl_right, from the node's own list, if it has one. Call it only
 * for a principal that may know that the node exists. */
enum pawl_status denial_require_listed(const struct tree *tree, const struct node *node,
                                       enum pawl_right right, const struct asker *asker,
                                       struct refusal *refusal);
/* Requires the right to read `path`, whose node or nearest ancestor is `nearest`. A list has a say
 * only over its own node, so never over an absent one. */
enum pawl_status denial_require_read(const struct tree *tree, const struct node *nearest,
                                     const struct asker *asker, struct text path,
                                     struct refusal *refusal);
/* What to grant so that a file can be made at `path`: its directory, unless that is the root. */
struct text denial_directory_to_grant(struct text path);
/* Says that the node is absent. Call it only for a principal that may know so. */
enum pawl_status denial_refuse_missing(struct text path, struct refusal *refusal);
