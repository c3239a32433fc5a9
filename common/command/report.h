/* common/command/report.h: exit statuses, and messages on standard error. A message is one line,
 * "pawl: cause; remedy", with control characters escaped, so it may quote anything. Those that end
 * a command return its exit status: `return report(EXIT_BUSY, ...)`. Any thread may call them. */
#pragma once

#include "common/command/command.h"

#include <pawl_types.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_NO = 1, /* The answer is no; also a local failure, such as a full disk. */
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 69,
    EXIT_OUTCOME_UNKNOWN = 74,
    EXIT_BUSY = 75,
    EXIT_HISTORY_GONE = 76,
    EXIT_DENIED = 77,
    EXIT_LOCK_LOST = 79,
    EXIT_RAN_TOO_LONG = 124,
    EXIT_CANNOT_RUN = 126,
    EXIT_NO_PROGRAM = 127,
    EXIT_SIGNAL = 128 /* Plus its number. */
};

/* What messages start with, if it is not "pawl". Call it before starting any thread. */
void report_set_name(const char *name);
__attribute__((format(printf, 2, 3))) int report(int exit_status, const char *format, ...);
/* A warning, or news of a wait. */
__attribute__((format(printf, 1, 2))) void report_note(const char *format, ...);
/* Adds where to find the command's help, and returns EXIT_USAGE. */
__attribute__((format(printf, 2, 3))) int report_usage(const struct invocation *call,
                                                       const char *format, ...);
int exit_status_of(enum pawl_status status);
/* For a command that has already changed something, of which "nothing was done" would be untrue. */
int exit_status_midway(int exit_status);
/* For calls that give NULL or a message to free, as those of common/ do: EXIT_DONE for NULL. */
int report_problem(int exit_status, char *problem);
