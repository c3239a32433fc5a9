/* tools/pawl/run/job.h: runs the user's command to its end, with signals forwarded, probes polled,
 * and failures to start reported. Main thread only, after signals_catch. */
#pragma once

#include "tools/pawl/run/probe.h"

enum {
    DEFAULT_KILL_AFTER_MS = 5000
};

// clang-format off
#define KILL_AFTER_OPTION                                                                          \
    {"kill-after", ARGUMENT_DURATION, "DUR",                                                       \
     "the time from SIGTERM to SIGKILL (default 5s); if given, also for a SIGTERM sent to pawl"}
// clang-format on

/* How long the command may go on. */
struct job_permit {
    bool revoked; /* Stop it now. The deadline still bounds how long that may take. */
    uint64_t start_by_ms;
    struct child_deadline deadline;
    uint64_t review_ms;   /* When to ask again. */
    uint64_t last_change; /* As for child_set_last_change; zero if the plan's still holds. */
};

#define PERMIT_FOR_EVER ((struct job_permit){false, NEVER, NO_DEADLINE, NEVER})

/* The terms on which a lease protects a command. */
struct job_lease {
    uint64_t end_ms;
    uint32_t length_ms;
    uint32_t lock_delay_ms; /* How long after the lease's end others must still wait. */
    uint32_t grace_ms;
    bool continue_in_doubt;
};

/* A permit that has the command gone before anyone else can have what the session holds. `state` is
 * PAWL_OK, PAWL_IN_DOUBT, or why that has been lost. */
struct job_permit job_permit_for(struct job_lease lease, enum pawl_status state);

enum job_phase {
    JOB_STARTING,
    JOB_READY,
    JOB_STOPPING /* It has been told to stop, or is being stopped. */
};

struct command_job {
    struct child_plan plan;
    const struct probe_settings *probes; /* NULL for none. */
    /* Whether that signal to pawl tells the command to stop: it is forwarded, as the plan's stop
     * signal if there is one, and whatever is left after kill_after_ms is killed. */
    bool stops_on_sigterm;
    bool stops_on_sigint;
    /* Called before the start, when the phase changes, at review_ms, after signals_wake, and at
     * other times too. While it blocks no signal is forwarded and no deadline is extended. */
    struct job_permit (*review)(void *context, enum job_phase phase);
    void *context;
};

struct job_result {
    /* CHILD_TOO_LATE and CHILD_STOPPED are the caller's to explain, unless `gave_way`. */
    enum child_ending ending;
    int status;
    bool gave_way;    /* A probe had it stopped, and that has been reported. */
    int interruption; /* The last SIGHUP, SIGINT, SIGQUIT or SIGTERM that pawl was sent, or zero. */
    /* The signal that pawl should die of once it has tidied up, or zero. A shell abandons its
     * script after Ctrl-C only if the program that it was waiting for died of SIGINT. */
    int exit_signal;
};

struct job_result job_run(const struct command_job *job);
