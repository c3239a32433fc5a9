/* handles/operations/files.h: the rules for creating, writing and deleting a node, which single
 * changes and transactions share. The caller checks the limits afterwards. */
#pragma once

#include "handles/operations/change.h"

/* What the request says of a node, as a transaction would carry it. */
static inline struct operation files_operation_of(const struct request *request)
{
    bool creates = request->method == METHOD_CREATE;
    return (struct operation){
        .path = request->path,
        .flags = request->flags,
        .lifetime = request->lifetime,
        .contents = request->contents,
        .generation = request->generation,
        .ttl_ms = creates ? request->create.ttl_ms : 0,
        .acl_list = creates ? request->create.acl_list : (acl_entry_array){0},
    };
}

/* These ignore the operation's type, and those that are given a node ignore its path. */

/* A non-zero `if_revision` is compared with the parent's. An ephemeral node is deleted at the
 * commit unless the caller opens it, and one that goes with a session goes with the caller's. */
enum pawl_status files_create(struct change *change, const struct operation *operation,
                              uint64_t if_revision, struct node **node);
enum pawl_status files_write(struct change *change, struct node *node,
                             const struct operation *operation, uint64_t if_revision);
/* Like files_write, but it does not make an ephemeral directory permanent. It is for a leader's
 * value, which ends with the grant. */
enum pawl_status files_write_published(struct change *change, struct node *node,
                                       const struct operation *operation, uint64_t if_revision);
/* Writes by path, or creates if the flags allow. */
enum pawl_status files_set(struct change *change, const struct operation *operation,
                           uint64_t if_revision, struct node **node, bool *created);
/* `handle`, which may be NULL, is the only one that may hold the node's lock. */
enum pawl_status files_delete(struct change *change, struct node *node, const struct handle *handle,
                              const struct operation *operation, uint64_t if_revision);
enum pawl_status files_delete_path(struct change *change, const struct operation *operation,
                                   uint64_t if_revision);
