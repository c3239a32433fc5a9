/* tools/pawl/locks/reign.h: a command's time under its locks, with an election's value published
 * and withdrawn along the way. What returns an int gives an exit status. Main thread only. */
#pragma once

#include "tools/pawl/locks/held_locks.h"

struct reign {
    struct held_locks locks;
    struct pawl_call
        *publication;             /* Of an election's value, if that did not come with the grant. */
    const char *refusal;          /* The cell's, of that publication. */
    struct pawl_call *withdrawal; /* Of that value, once the command is stopping or has gone. */
    bool evicted;
    uint64_t stop_at_ms; /* By --stop-after. */
    bool ran_too_long;   /* So it was stopped then. */
};

/* Sends nothing. Unless it fails, end with reign_end. */
int reign_begin(struct reign *reign, struct invocation *call, const struct lock_settings *settings);
/* Catches signals, and waits as held_locks_acquire does. Call it again after CHILD_TOO_LATE. */
bool reign_acquire(struct reign *reign);
struct job_result reign_run(struct reign *reign);
/* Waits out --hold. If a signal has come or comes, pawl ends here without releasing the lock, and a
 * keeper waits in its place. */
void reign_hold(struct reign *reign, struct job_result result);
/* Says why the command was stopped. */
int reign_report_loss(struct reign *reign);
void reign_end(struct reign *reign);
