/* tools/pawl/locks/held_locks.h: one command's hold on its locks: a session, the wait for each
 * lock, and how long the command may go on. Main thread only, after signals_catch. */
#pragma once

#include "tools/pawl/locks/eligibility.h"
#include "tools/pawl/locks/settings.h"
#include "tools/pawl/run/job.h"

#include <pawl.h>
#include <stdatomic.h>

struct held_locks {
    const struct lock_settings *settings;
    struct pawl_client *client;
    uint64_t began_ms; /* --wait counts from here, however many sessions it takes. */

    struct pawl_session *session;
    struct pawl_handle *handles[LOCK_MAX_PATHS];
    uint64_t token;
    char sequencer[PAWL_MAX_SEQUENCER + 1];
    uint64_t granted_ms;
    uint64_t lease_end_ms; /* The latest that the session has had. */

    /* After held_locks_acquire has failed: the signal that ended the wait, or else the exit status.
     */
    int signal;
    int exit_status;

    struct eligibility eligibility;
    bool cell_was_silent;
    atomic_uint_fast64_t place; /* In the queue now joined, from 1. The library's thread sets it. */
};

/* True once every lock is held, --eligible has succeeded since, and there is time to start a
 * command. It carries on from whatever is already held, and starts again on a new session if this
 * one expires. Failures are reported. */
bool held_locks_acquire(struct held_locks *locks);
/* PAWL_OK, PAWL_IN_DOUBT, or why a lock has been lost. Asks no one. */
enum pawl_status held_locks_state(struct held_locks *locks);
struct job_permit held_locks_permit(struct held_locks *locks);
/* Gives up every lock and wait; or if the cell does not answer soon, leaves them to expire. */
void held_locks_release(struct held_locks *locks);
/* As `on_done`, ends signals_sleep. */
void held_locks_wake(void *context, struct pawl_call *call);
