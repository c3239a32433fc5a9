/* handles/operations/commit.h: makes edits final. It does for each edit what could not have been
 * undone: it marks the node's record, puts an ACL file in force, makes a deleted node's handles
 * stale, and deletes ephemeral nodes that are left unused. Nothing here refuses. */
#pragma once

#include "handles/locks/locks.h"

/* From cell version 2, a sweep deletes a session's nodes at one revision, up to this many. */
#define SWEPT_NODES_PER_REVISION PAWL_MAX_TRANSACTION_OPERATIONS

/* Settles the edits so far, and then trims the history. */
void commit_edits(struct editor *editor, struct locks *locks);
/* See handles_lapse and handles_sweep. Each commits its own edits. */
void commit_lapse(struct editor *editor, struct locks *locks, struct lapse lapse);
bool commit_sweep(struct editor *editor, struct locks *locks, uint64_t session, uint32_t max_steps);
