/* handles/operations/lists.h: the rules for putting an ACL list on a node. The caller checks its
 * own limits afterwards. */
#pragma once

#include "handles/operations/change.h"

/* Drafts the operation's list, or refuses it. */
enum pawl_status lists_draft(const struct change *change, const struct operation *operation,
                             struct list_draft *draft);
/* Call it for each node that has been made, or given a list. It refuses a list where none may be,
 * and a change whose nodes' records would grow by too much at once. */
enum pawl_status lists_check_node(struct change *change, const struct node *node);
/* PAWL_DO_SET_ACL_LIST. */
enum pawl_status lists_set(struct change *change, const struct operation *operation,
                           struct node **found);
