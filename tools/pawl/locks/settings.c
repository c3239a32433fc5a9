#include "tools/pawl/locks/settings.h"

#include "common/base/duration.h"
#include "common/base/escape.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    DELAY_PAST_KILL_MS = 1000,
    /* However short the wait for a rival, a healthy cell gets time to answer. */
    SHORTEST_REACH_MS = 2000
};

static int refuse_contradictions(const struct invocation *call)
{
    if (option_given(call, "try") && option_given(call, "wait"))
        return report_usage(call, "--try does not wait and --wait does; give one of them");
    if (option_given(call, "shared") && option_given(call, "limit"))
        return report_usage(call, "--shared admits any number of holders and --limit only N; give "
                                  "one of them");
    if (option_given(call, "busy-exit") && !option_given(call, "try") &&
        !option_given(call, "wait"))
        return report_usage(call, "--busy-exit does nothing without --try or --wait");
    return EXIT_DONE;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int read_paths(const struct invocation *call, struct lock_settings *settings)
{
    size_t count = settings->path_count = call->operand_count;
    if (count > LOCK_MAX_PATHS)
        return report_usage(call, "%zu paths are too many; the limit is %d", count, LOCK_MAX_PATHS);
    settings->first_path = call->operands[0];
    memcpy(settings->paths, call->operands, count * sizeof(char *));
    qsort(settings->paths, count, sizeof(char *), compare_paths);
    for (size_t i = 1; i < count; i++)
        if (strcmp(settings->paths[i - 1], settings->paths[i]) == 0)
            return report_usage(call, "%s is named twice, and would wait for itself",
                                settings->paths[i]);
    return EXIT_DONE;
}

/* The default leaves the arguments out: they may hold secrets, and others can read a label. */
static int read_label(const struct invocation *call, struct lock_settings *settings)
{
    const char *given = option_text(call, "label");
    struct text text = text_of(given != NULL ? given : basename(settings->program[0]));
    char *label = text_is_utf8(text) ? text_copy(text) : escape_copy(text);
    bool fits = strlen(label) <= PAWL_MAX_LABEL;
    if (fits) memcpy(settings->label, label, strlen(label) + 1);
    free(label);
    if (fits || given == NULL) return EXIT_DONE;
    return report_usage(call, "--label is longer than %d bytes", PAWL_MAX_LABEL);
}

static int read_program(const struct invocation *call, struct lock_settings *settings)
{
    const char *line = option_text(call, "command");
    settings->program = call->program;
    if (line == NULL) return EXIT_DONE;
    if (call->program != NULL)
        return report_usage(call, "-c and \"--\" each give the command to run; give one of them");
    if (line[strspn(line, " \t\r\n")] == '\0')
        return report_usage(call, "-c is empty; give it a line of shell");
    memcpy((void *)settings->shell, (char *[]){"/bin/sh", "-c", (char *)line, NULL},
           sizeof settings->shell);
    settings->program = settings->shell;
    return EXIT_DONE;
}

/* Zero if the text is no signal's name or number. */
static int signal_named(const char *text)
{
    uint64_t given = 0;
    if (number_parse(text, &given)) return given < NSIG ? (int)given : 0;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) != NULL && strcasecmp(sigabbrev_np(number), name) == 0)
            return number;
    return 0;
}

static int read_stop_signal(const struct invocation *call, struct lock_settings *settings)
{
    const char *text = option_text(call, "stop-signal");
    if (text == NULL) return EXIT_DONE;
    int number = settings->stop_signal = signal_named(text);
    if (number == 0)
        return report_usage(call, "--stop-signal must be a signal such as INT or QUIT, not \"%s\"",
                            text);
    if (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU ||
        number == SIGCONT)
        return report_usage(call,
                            "--stop-signal %s pauses or continues a command, and does not "
                            "end it; give a signal such as INT or QUIT",
                            text);
    return EXIT_DONE;
}

static uint64_t reach_ms(const struct invocation *call, uint64_t wait_ms)
{
    if (wait_ms == NEVER) return NEVER;
    if (wait_ms == 0) return call->timeout_ms;
    uint64_t patience_ms = wait_ms > SHORTEST_REACH_MS ? wait_ms : SHORTEST_REACH_MS;
    return option_given(call, "timeout") ? MIN(patience_ms, call->timeout_ms) : patience_ms;
}

int lock_settings_read(const struct invocation *call, struct lock_settings *settings)
{
    const char *on_doubt = option_text(call, "on-doubt");
    uint64_t wait_ms = option_given(call, "try") ? 0 : option_number(call, "wait", NEVER);
    uint64_t kill_after_ms = option_number(call, "kill-after", DEFAULT_KILL_AFTER_MS);
    uint64_t delay_ms = MIN(later_by(kill_after_ms, DELAY_PAST_KILL_MS), PAWL_MAX_LOCK_DELAY_MS);
    bool shared = option_given(call, "shared") || option_given(call, "limit");
    *settings = (struct lock_settings){
        .mode = shared ? PAWL_SHARED : PAWL_EXCLUSIVE,
        .limit = option_number(call, "limit", 0),
        .value = option_text(call, "as"),
        .wait_ms = wait_ms,
        .reach_ms = reach_ms(call, wait_ms),
        .busy_status = (int)option_number(call, "busy-exit", EXIT_BUSY),
        .hold_ms = option_number(call, "hold", 0),
        .lease_ms = option_number(call, "lease", PAWL_DEFAULT_LEASE_MS),
        .grace_ms = option_number(call, "grace", PAWL_DEFAULT_GRACE_MS),
        .lock_delay_ms = option_number(call, "lock-delay", delay_ms),
        .kill_after_ms = kill_after_ms,
        .stop_after_ms = option_number(call, "stop-after", NEVER),
        .stops_on_sigterm = option_given(call, "as") || option_given(call, "kill-after"),
        .stops_on_sigint = option_given(call, "as"),
        .continue_in_doubt = on_doubt != NULL && strcasecmp(on_doubt, "continue") == 0,
        .leave_daemons = option_given(call, "leave-daemons"),
    };
    if (settings->value != NULL && settings->value[0] == '\0')
        return report_usage(call, "--as is empty, and would read as no leader; give an address or "
                                  "a name");
    int status = refuse_contradictions(call);
    if (status == EXIT_DONE) status = read_paths(call, settings);
    if (status == EXIT_DONE) status = read_program(call, settings);
    if (status == EXIT_DONE) status = read_stop_signal(call, settings);
    if (status == EXIT_DONE) status = read_label(call, settings);
    if (status == EXIT_DONE) status = probe_settings_read(call, &settings->probes);
    return status;
}
