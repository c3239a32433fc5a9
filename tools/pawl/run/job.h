/* tools/pawl/run/job.h: runs the user's command to its end, with signals forwarded, probes polled,
 * and failures to start reported. Main thread only, after signals_catch. */
#pragma once

#include "tools/pawl/run/probe.h"

/* How long the command may go on. */
struct job_permit {
    bool revoked; /* Stop it now. The deadline still bounds how long that may take. */
    uint64_t start_by_ms;
    struct child_deadline deadline;
    uint64_t review_ms; /* When to ask again. */
};

#define PERMIT_FOR_EVER ((struct job_permit){false, NEVER, NO_DEADLINE, NEVER})

struct job {
    struct child_plan plan;
    const struct probe_settings *probes; /* NULL for none. */
    /* Called before the start, when `ready` turns true, at review_ms, after signals_wake, and at
     * other times too. While it blocks no signal is forwarded and no deadline is extended. */
    struct job_permit (*review)(void *context, bool ready);
    void *context;
};

struct job_result {
    /* CHILD_TOO_LATE and CHILD_STOPPED are the caller's to explain, unless `gave_way`. */
    enum child_ending ending;
    int status;
    bool gave_way;    /* A probe had it stopped, and that has been reported. */
    bool interrupted; /* pawl was sent SIGHUP, SIGINT, SIGQUIT or SIGTERM. */
};

struct job_result job_run(const struct job *job);
