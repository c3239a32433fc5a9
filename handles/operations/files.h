/* handles/operations/files.h: creates, writes and deletes, with all their rules but the quota. They
 * serve both single changes and transactions, and may leave edits behind when they refuse: roll
 * those back. */
#pragma once

#include "handles/state.h"

/* The operation's type is ignored. A non-zero `if_revision` is compared with the parent's. */
enum pawl_status files_create(struct change *change, const struct operation *operation,
                              uint64_t if_revision, struct node **node);
enum pawl_status files_write(struct change *change, struct node *node, struct bytes contents,
                             uint64_t if_revision);
/* Writes by path, or creates if the flags allow. */
/* A leader's value ends with its grant, so writing it leaves an ephemeral directory ephemeral. */
enum pawl_status files_write_published(struct change *change, struct node *node,
                                       struct bytes contents, uint64_t if_revision);
enum pawl_status files_set(struct change *change, const struct operation *operation,
                           uint64_t if_revision, bool *created);
/* `handle`, which may be NULL, is the only one that may hold the node's lock. */
enum pawl_status files_delete(struct change *change, struct node *node, const struct handle *handle,
                              uint64_t if_revision);
enum pawl_status files_check_revision(const struct node *node, uint64_t if_revision,
                                      struct refusal *refusal);
enum pawl_status files_require(const struct change *change, const struct node *node,
                               enum right right);
/* For a delete of a path that has no node. */
enum pawl_status files_refuse_absent_deletion(const struct change *change, struct text path);
