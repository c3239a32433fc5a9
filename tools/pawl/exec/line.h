/* tools/pawl/exec/line.h: one run of a line of shell that an option such as --exec gave. A line
 * that takes long is reported, and is stopped before it can hold newer work back for good. What it
 * leaves running when it exits is left alone. Main thread only. */
#pragma once

#include "common/base/buffer.h"
#include "common/command/command.h"

struct shell_line {
    const char *option;        /* Without the dashes. */
    uint64_t revision;         /* The line gets it as PAWL_REVISION. */
    const struct bytes *input; /* NULL to share pawl's standard input. */
    const char *folder;        /* To run in; NULL for pawl's. */
    bool is_quoted; /* All its output goes to standard error, and its end into the problem. */

    /* NULL, or whether something newer is waiting. It is first asked once the line has run for 30
     * s, and again after signals_wake. With --exec-timeout it is never asked. */
    bool (*is_outdated)(void *context);
    void *context;
    const char *newer; /* What that is, such as "version". */
};

/* Returns the line's exit status. For a failure it gives a problem, such as "--exec failed with
 * status 3", which the caller reports and frees. A signal that asks pawl to end is passed to the
 * line, and ends pawl once the line has gone. Signals are not caught when this returns. */
int line_run(const struct invocation *call, const struct shell_line *line, char **problem);
/* Refuses an option whose line is blank, as an unset variable leaves it. Returns an exit status. */
int line_check_not_blank(const struct invocation *call, const char *option);
