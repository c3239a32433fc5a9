/* tools/pawl/locks/settings.h: the options of `pawl lock` and `pawl elect`, checked against each
 * other and with their defaults filled in. */
#pragma once

#include "tools/pawl/run/job.h"

#include <pawl_types.h>

enum {
    LOCK_MAX_PATHS = 256
};

struct lock_settings {
    /* Sorted, so that two commands that want the same locks never wait for each other. */
    const char *paths[LOCK_MAX_PATHS];
    size_t path_count;
    const char *first_path; /* As typed: the one whose token the command gets. */
    enum pawl_lock_mode mode;
    uint32_t limit;
    const char *value; /* An election's; else NULL. */
    char label[PAWL_MAX_LABEL + 1];

    uint64_t wait_ms;  /* Zero only tries; NEVER waits for ever. */
    uint64_t reach_ms; /* How long the cell may take to answer at all. */
    int busy_status;
    uint64_t hold_ms;

    uint32_t lease_ms;
    uint32_t grace_ms;
    uint32_t lock_delay_ms;
    uint64_t kill_after_ms;
    bool stops_on_sigterm; /* As in struct command_job. */
    bool stops_on_sigint;
    bool continue_in_doubt;
    bool leave_daemons;
    struct probe_settings probes;
};

/* EXIT_DONE, or EXIT_USAGE after a message. The settings borrow from `call`. */
int lock_settings_read(const struct invocation *call, struct lock_settings *settings);
