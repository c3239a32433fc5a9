/* tools/pawl/locks/settings.h: the options of `pawl lock`, `elect` and `once`, checked against each
 * other and with their defaults filled in. */
#pragma once

#include "tools/pawl/run/job.h"

#include <pawl_types.h>

// clang-format off
#define HOLDER_OPTIONS                                                                             \
    {"try", ARGUMENT_FLAG, NULL, "exit 75 at once if the lock is busy", 'n'},                      \
    {"wait", ARGUMENT_DURATION, "DUR", "exit 75 if it is still busy after this (default: never)",  \
     'w'},                                                                                         \
    {"busy-exit", ARGUMENT_NUMBER, "N", "exit with N instead of 75; with 0, silently",             \
     'E', .maximum = 255},                                                                         \
    {"command", ARGUMENT_TEXT, "LINE", "a line of shell to run, in place of -- COMMAND", 'c'},     \
    {"label", ARGUMENT_TEXT, "TEXT", "shown by `pawl locks` (default: the command's name)"},       \
    {"lease", ARGUMENT_DURATION, "DUR", "how long the cell may go unheard (default 12s)",          \
     .minimum = PAWL_MIN_LEASE_MS, .maximum = PAWL_MAX_LEASE_MS},                                  \
    {"grace", ARGUMENT_DURATION, "DUR",                                                            \
     "how long after the lease to give the session up (default 45s)",                              \
     .minimum = 1, .maximum = UINT32_MAX},                                                         \
    KILL_AFTER_OPTION,                                                                             \
    {"stop-signal", ARGUMENT_TEXT, "NAME",                                                         \
     "the signal that asks the command to stop, such as INT or QUIT (default TERM)"},              \
    {"lock-delay", ARGUMENT_DURATION, "DUR",                                                       \
     "how long nobody gets the lock if this session expires; less brings SIGKILL forward "         \
     "(default: --kill-after plus 1s)", .maximum = PAWL_MAX_LOCK_DELAY_MS},                        \
    {"on-doubt", ARGUMENT_CHOICE, "stop|continue",                                                 \
     "when the lease runs out (default stop); continue weakens the promise: the command runs on "  \
     "until the session expires, maybe beside the next holder, so fence its writes"},              \
    {"leave-daemons", ARGUMENT_FLAG, NULL,                                                         \
     "release as soon as the command exits; this weakens the promise: what it started runs on "    \
     "without the lock"}
// clang-format on

enum {
    LOCK_MAX_PATHS = 256
};

struct lock_settings {
    char *const *program;
    char *shell[4]; /* The program, if --command gave it. */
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
    uint64_t stop_after_ms; /* How long the command may run; or NEVER. */
    int stop_signal;        /* Zero if none was named. */
    bool stops_on_sigterm;  /* As in struct command_job. */
    bool stops_on_sigint;
    bool continue_in_doubt;
    bool leave_daemons;
    struct probe_settings probes;
};

/* EXIT_DONE, or EXIT_USAGE after a message. The settings borrow from `call`, and must not be
 * moved. */
int lock_settings_read(const struct invocation *call, struct lock_settings *settings);
