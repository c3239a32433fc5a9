/* handles/operations/edit_acls.h: the change `edit_acls`, which sets, grants or revokes over a
 * subtree, one page at a time.
 *
 * A directory comes before its children. So a node that is made between two pages is either still
 * ahead of the cursor, or inherits from a parent that has been done, and one pass misses nothing
 * however busy the subtree is. */
#pragma once

#include "handles/state.h"

enum pawl_status acl_tree_apply(struct change *change, const struct request *request,
                                struct result *result);
