/* handles/operations/commit.h: makes edits final. It does for each edit what could not have been
 * undone: it marks the node's record, puts an ACL file in force, makes a deleted node's handles
 * stale, and deletes ephemeral nodes that are left unused. Nothing here refuses. */
#pragma once

#include "handles/locks/locks.h"

/* Settles the edits so far, and then trims the history. */
void commit_edits(struct editor *editor, struct locks *locks);
/* See handles_sweep. It commits its own edits. */
bool commit_sweep(struct editor *editor, struct locks *locks, uint64_t session, uint32_t max_steps);
