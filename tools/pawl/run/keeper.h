/* tools/pawl/run/keeper.h: a process that renews pawl's session when pawl cannot. It keeps a lock
 * for a descendant that cannot be killed, and for the rest of a --hold. It closes the session once
 * the command is known to have gone and the hold is over.
 *
 * The keeper is pawl run afresh, since a copy of a process with threads cannot use the library. It
 * finds the cell through the environment, has a process group of its own, and prints nothing. The
 * process that starts it gets a descriptor. Once that is closed, as by the process's death, the
 * keeper renews the session until `hold_until_ms` and exits. Failures are silent: the session then
 * expires, as it would have without a keeper. */
#pragma once

#include "client/library/private.h"
#include "common/command/command.h"

struct keeper_plan {
    struct session_identity session; /* An id of zero if there is nothing to keep. */
    uint64_t hold_until_ms;
    /* The sequencer of an election, whose value must not outlast the command; or empty. */
    char leadership[PAWL_MAX_SEQUENCER + 1];
};

/* For a supervisor. The keeper renews at once. Without keeper_finish it leaves the session to
 * expire. It is the caller's sibling, so it is not among the descendants that the caller kills and
 * waits for. -1 on failure. */
int keeper_start_now(struct keeper_plan plan);
/* For pawl, once the command has ended. The keeper renews only after the descriptor is closed, and
 * closes the session when the hold is over. -1 on failure. */
int keeper_start_on_standby(struct keeper_plan plan);
/* Says that the command and all its descendants have gone, and closes the descriptor. The keeper
 * closes the session when the hold is over. Accepts -1. */
void keeper_finish(int keeper);
/* Makes it exit at once, and closes the descriptor. Accepts -1. */
void keeper_dismiss(int keeper);

extern const struct command keep_session_command;
