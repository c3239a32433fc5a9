#include "tools/pawl/exec/line.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/job.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MENTION_MS = 10000,
    GIVE_WAY_MS = 30000,
    RELAY_EVERY_MS = 20,
    PIPE_BYTES = 64 * 1024,
    QUOTED_BYTES = 768
};

struct line_progress {
    const struct shell_line *line;
    uint64_t mention_ms;  /* NEVER once it has been mentioned. */
    uint64_t give_way_ms; /* From when something newer stops it. */
    uint64_t timeout_ms;
    bool is_outdated;
    int output[2]; /* A pipe, if the line is quoted; else -1. */
    struct buffer tail;
};

static void relay_output(struct line_progress *progress)
{
    if (progress->output[0] < 0) return;
    struct buffer *tail = &progress->tail;
    ssize_t size = read(progress->output[0], buffer_reserve(tail, PIPE_BYTES), PIPE_BYTES);
    if (size <= 0) return;
    file_write_descriptor(STDERR_FILENO, bytes_of(tail->data + tail->size, (size_t)size));
    tail->size += (size_t)size;
    if (tail->size > QUOTED_BYTES) buffer_consume(tail, tail->size - QUOTED_BYTES);
}

static struct job_permit review(void *context, enum job_phase phase)
{
    (void)phase;
    struct line_progress *progress = context;
    const struct shell_line *line = progress->line;
    relay_output(progress);
    uint64_t now_ms = clock_now_ms();
    if (now_ms >= progress->mention_ms) {
        progress->mention_ms = NEVER;
        report_note("--%s is still running for revision %" PRIu64 " after %s", line->option,
                    line->revision, age_words(MENTION_MS).text);
    }
    struct job_permit permit = PERMIT_FOR_EVER;
    if (now_ms >= progress->give_way_ms)
        progress->is_outdated |= line->is_outdated(line->context);
    else
        permit.review_ms = MIN(progress->mention_ms, progress->give_way_ms);
    if (line->is_quoted) permit.review_ms = now_ms + RELAY_EVERY_MS;
    permit.revoked = progress->is_outdated;
    permit.deadline.stop_at_ms = progress->timeout_ms;
    return permit;
}

/* Appends the text with its lines joined. */
static void quote(struct buffer *problem, struct text text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    if (text.size > 0) buffer_format(problem, ": ");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n')
            buffer_format(problem, "; ");
        else if (text.data[i] != '\0')
            buffer_format(problem, "%c", text.data[i]);
    }
}

static char *describe_failure(const struct line_progress *progress, struct job_result result)
{
    struct buffer problem = {0};
    buffer_format(&problem, "--%s ", progress->line->option);
    if (result.ending != CHILD_STOPPED)
        buffer_format(&problem, "failed with status %d", result.status);
    else if (progress->is_outdated)
        buffer_format(&problem,
                      "was stopped: it was holding a newer %s back; --exec-timeout gives it longer",
                      progress->line->newer);
    else
        buffer_format(&problem, "was stopped: it ran for longer than --exec-timeout");
    quote(&problem, bytes_text(buffer_bytes(&progress->tail)));
    return (char *)problem.data;
}

static struct job_result run_job(const char *text, struct line_progress *progress)
{
    const struct shell_line *line = progress->line;
    char *program[] = {"/bin/sh", "-c", (char *)text, NULL};
    char *environment[] = {memory_format("PAWL_REVISION=%" PRIu64, line->revision), NULL};
    signals_catch();
    struct job_result result = job_run(&(struct command_job){
        .plan = {program, environment, line->input, CHILD_INDEPENDENT, DEFAULT_KILL_AFTER_MS,
                 .folder = line->folder, .output = MAX(progress->output[1], 0)},
        .stops_on_sigterm = true,
        .stops_on_sigint = true,
        .review = review,
        .context = progress,
    });
    free(environment[0]);
    relay_output(progress);
    if (result.interruption != 0) signals_die_by(result.interruption);
    if (result.ending == CHILD_CANCELLED) signals_die_by(result.exit_signal);
    signals_restore();
    return result;
}

int line_run(const struct invocation *call, const struct shell_line *line, char **problem)
{
    uint64_t now_ms = clock_now_ms();
    bool gives_way = line->is_outdated != NULL && !option_given(call, "exec-timeout");
    struct line_progress progress = {
        .line = line,
        .mention_ms = now_ms + MENTION_MS,
        .give_way_ms = gives_way ? now_ms + GIVE_WAY_MS : NEVER,
        .timeout_ms = later_by(now_ms, option_number(call, "exec-timeout", NEVER)),
        .output = {-1, -1},
    };
    if (line->is_quoted && pipe2(progress.output, O_CLOEXEC) < 0) {
        *problem = memory_format("--%s could not be run: %s", line->option, strerror(errno));
        return EXIT_CANNOT_RUN;
    }
    if (line->is_quoted) fcntl(progress.output[0], F_SETFL, O_NONBLOCK);
    struct job_result result = run_job(option_text(call, line->option), &progress);
    int status = result.ending == CHILD_STOPPED ? EXIT_NO : result.status;
    *problem = status != EXIT_DONE ? describe_failure(&progress, result) : NULL;
    for (size_t i = 0; line->is_quoted && i < COUNT_OF(progress.output); i++)
        close(progress.output[i]);
    buffer_free(&progress.tail);
    return status;
}

int line_check_not_blank(const struct invocation *call, const char *option)
{
    const char *text = option_text(call, option);
    if (text == NULL || text[strspn(text, " \t\r\n")] != '\0') return EXIT_DONE;
    return report_usage(call, "--%s is empty, so it would always succeed", option);
}
