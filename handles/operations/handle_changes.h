/* handles/operations/handle_changes.h: the halves of an open and of an acquire. The first of each
 * may refuse. The second cannot be undone, so it comes after every check. */
#pragma once

#include "handles/operations/change.h"

/* `request` is a METHOD_OPEN. This finds or makes its node, and checks the caller's rights. */
enum pawl_status open_find_node(struct change *change, const struct request *request,
                                struct node **node);
struct handle *open_add_handle(struct change *change, const struct request *request,
                               struct node *node);

/* These two take the terms of the change's own request. The limits must also allow that many new
 * handles. */
enum pawl_status acquire_check(const struct change *change, const struct handle *handle,
                               uint64_t new_handles);
void acquire_claim(struct change *change, struct handle *handle, uint64_t number);
