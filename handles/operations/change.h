/* handles/operations/change.h: one client's change on its way through, and the checks that most
 * methods share. The struct lasts for one call of handles_change. A function that refuses fills in
 * the change's refusal and may leave edits behind; handlers.c undoes them. */
#pragma once

#include "handles/locks/locks.h"
#include "handles/operations/result_storage.h"

struct change {
    struct tree *tree;
    struct accounts *accounts;
    struct locks *locks;
    struct editor editor;

    const struct caller *caller;
    struct asker asker;
    const struct request *request;
    struct result *result;
    struct refusal *refusal;
    struct result_storage *storage;

    struct account *account; /* The caller's. */
    /* Use before the change. A limit refuses only a change that raises what it limits. */
    struct usage used_before;
    uint64_t cell_bytes_before;
    size_t parents_made_bytes; /* Of the missing parents that it has made so far. */
    size_t list_bytes;         /* Of the lists that it has put on nodes so far. */
    /* If set, a node that it creates gets only the rights that both this and its parent's ACL give.
     * Set it when copying contents, or the copy could be more open than the original. */
    const struct acl *source;
    bool is_queue_claim; /* It takes an item from a queue, and so may pass limits a little. */
};

/* By the ACL's names. This and the next two leave the list to change_require_listed. */
bool change_allows(const struct change *change, const struct node *node, enum right right);
/* Refuses unless the caller has that right on the node. */
enum pawl_status change_require(const struct change *change, const struct node *node,
                                enum right right);
/* The same for the right to write `node`, in a request about `path`, where the remedy is a grant on
 * `granted_path`. */
enum pawl_status change_require_write(const struct change *change, const struct node *node,
                                      struct text path, struct text granted_path);
/* Refuses unless the node's list, if it has one, gives the caller that right. */
enum pawl_status change_require_listed(const struct change *change, const struct node *node,
                                       enum pawl_right right);
/* Refuses a change to an absent node. Only a principal that may read or write the nearest node
 * above it learns that it is absent; any other is denied `right`. */
enum pawl_status change_refuse_absent(const struct change *change, enum right right,
                                      struct text path, struct text granted_path);
/* Refuses unless `if_revision` is zero or the node's. */
enum pawl_status change_check_revision(const struct change *change, const struct node *node,
                                       uint64_t if_revision);
/* Refuses if the operation has PAWL_IF_GENERATION, and the low 32 bits of its generation are not
 * those of `actual`, which is one of the node's. */
enum pawl_status change_check_generation(const struct change *change, const struct node *node,
                                         const struct operation *operation, uint64_t actual);
/* Fills in the stat of a node that the change has just edited, if the flags have PAWL_WITH_STAT and
 * the ACL's names let the caller read it. As in ZooKeeper, a list hides no stat from a writer. */
void change_report_stat(const struct change *change, const struct node *node, uint32_t flags,
                        struct pawl_stat *stat);
/* The request's handle, as handle_table_require and handle_table_use find it. */
enum pawl_status change_require_handle(const struct change *change, bool stale_too,
                                       struct handle **handle);
enum pawl_status change_use_handle(const struct change *change, uint32_t mode,
                                   struct handle **handle);
