/* handles/operations/handlers.h: one row for each method that this module performs. To add a
 * method, write its functions, declare them here, and give it a row in handlers.c. */
#pragma once

#include "handles/operations/change.h"
#include "handles/operations/read.h"
#include "handles/operations/write_set.h"

/* Checks the request against the state, makes its edits, checks the limits, and fills the result.
 * What the editor cannot undo must come after the last check that can refuse. */
typedef enum pawl_status change_handler(struct change *change);
typedef enum pawl_status read_handler(const struct read *read);

/* A change has `apply` and `write_set`, and a read has `read`. */
struct handler {
    change_handler *apply;
    write_set_finder *write_set;
    read_handler *read;
    bool takes_stale_sequencer; /* Otherwise a stale one refuses the change before `apply`. */
};

extern const struct handler handlers[METHOD_COUNT];

/* Applies the change at the next revision and commits it, or undoes it if it is refused. The caller
 * fills in the fields that come before `account`. */
enum pawl_status handlers_apply(struct change *change);
enum pawl_status handlers_read(const struct read *read);
enum write_set handlers_write_set(const struct write_set_walk *walk, const struct request *request);

/* node_changes.c */
change_handler apply_create, apply_set, apply_delete, apply_set_acl;
/* handle_changes.c */
change_handler apply_open, apply_close, apply_set_sequencer;
change_handler apply_acquire, apply_release, apply_withdraw;
/* carried_locks.c */
change_handler apply_lock, apply_unlock;
read_handler read_claim;
/* edit_acls.c */
change_handler apply_edit_acls;
/* lists.c */
change_handler apply_identify;
/* transaction.c */
change_handler apply_transact;
/* principals.c */
change_handler apply_set_quota, apply_revoke, apply_set_counters;
read_handler read_quotas, read_whoami;
/* audit.c */
read_handler read_audit;
/* reads.c */
read_handler read_get, read_stat, read_get_acl, read_list, read_check, read_leader, read_locks;
read_handler read_watch;
/* read_several.c */
read_handler read_several;
