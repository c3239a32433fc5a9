#include "common/command/report.h"

#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/command/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *tool_name = "pawl";

void report_set_name(const char *name)
{
    tool_name = name;
}

__attribute__((format(printf, 2, 0))) static void say(const struct command *help_for,
                                                      const char *format, va_list arguments)
{
    char *message;
    int size = vasprintf(&message, format, arguments);
    INVARIANT(size >= 0);
    struct buffer line = {0};
    buffer_format(&line, "%s: ", tool_name);
    escape_append(&line, (struct text){message, (size_t)size});
    if (help_for != NULL)
        buffer_format(&line, " (see \"%s %s --help\")", tool_name, help_for->name);
    buffer_format(&line, "\n");
    progress_clear();
    fputs((const char *)line.data, stderr);
    buffer_free(&line);
    free(message);
}

int report(int exit_status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(NULL, format, arguments);
    va_end(arguments);
    return exit_status;
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(NULL, format, arguments);
    va_end(arguments);
}

int report_usage(const struct invocation *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(call->command, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

int report_problem(int exit_status, char *problem)
{
    if (problem == NULL) return EXIT_DONE;
    report_note("%s", problem);
    free(problem);
    return exit_status;
}

int exit_status_midway(int exit_status)
{
    return exit_status == EXIT_UNREACHABLE ? EXIT_OUTCOME_UNKNOWN : exit_status;
}

int exit_status_of(enum pawl_status status)
{
    switch (status) {
    case PAWL_OK:
        return EXIT_DONE;
    case PAWL_INVALID:
    case PAWL_BAD_ACL_LIST:
    case PAWL_LOCK_MISMATCH:
    case PAWL_WRONG_CELL:
    case PAWL_BAD_CONFIG:
        return EXIT_USAGE;
    case PAWL_NOT_SENT:
    case PAWL_NOT_MASTER:
    case PAWL_IN_DOUBT:
    case PAWL_SESSION_EXPIRED:
    case PAWL_SESSION_EVICTED:
        return EXIT_UNREACHABLE;
    case PAWL_PENDING:
    case PAWL_OUTCOME_UNKNOWN:
        return EXIT_OUTCOME_UNKNOWN;
    case PAWL_LOCK_HELD:
    case PAWL_SESSION_MOVED:
    case PAWL_TIMED_OUT:
        return EXIT_BUSY;
    case PAWL_HISTORY_GONE:
        return EXIT_HISTORY_GONE;
    case PAWL_DENIED:
    case PAWL_BAD_CERTIFICATE:
        return EXIT_DENIED;
    default:
        return EXIT_NO;
    }
}
