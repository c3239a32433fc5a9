/* `pawl once`. */
#include "client/recipes/once.h"

#include "common/base/clock.h"
#include "common/base/duration.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"
#include "tools/pawl/locks/reign.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* The recipe's calls block, so signals are looked at between attempts of this length. */
    ATTEMPT_MS = 2000,
    /* What a step gives in place of an exit status, if the lock must be waited for again. */
    START_AGAIN = -1
};

struct once {
    struct invocation *call;
    const char *path;
    const char *key;
    struct reign reign;
    /* Its session is not the lock's, which a keeper can close only if it knows of every change. */
    struct pawl_agent *agent;
    struct pawl_run *run;
};

static enum pawl_status open_agent(struct once *once)
{
    pawl_agent_close(once->agent);
    return pawl_agent_open(once->reign.locks.client,
                           PAWL_SESSION_OPTIONS(.label = "pawl once: its records"), &once->agent);
}

static int skip(const struct once *once)
{
    const struct pawl_run *run = once->run;
    if (option_given(once->call, "quiet")) return EXIT_DONE;
    if (once->key != NULL)
        report_note("skipped: %s on %s ran %s with the key \"%s\", and succeeded at %s",
                    run->principal, run->host, once->path, once->key,
                    time_words(run->ended_ms / 1000).text);
    else
        report_note("skipped: %s on %s began %s at %s, less than %s ago, and succeeded",
                    run->principal, run->host, once->path, time_words(run->began_ms / 1000).text,
                    duration_format(option_number(once->call, "min-gap", 0)).text);
    return EXIT_DONE;
}

/* Saves a late host from queueing behind another key's run. Whatever goes wrong here is left for
 * the wait for the lock to meet again, and to explain. */
static bool has_succeeded(struct once *once)
{
    if (once->key == NULL || open_agent(once) != PAWL_OK) return false;
    uint64_t timeout_ms = MIN(ATTEMPT_MS, once->reign.locks.settings->reach_ms / 2 + 1);
    pawl_once_find(once->agent, once->path, once->key, PAWL_OPTIONS(.timeout_ms = timeout_ms),
                   &once->run);
    pawl_agent_close(once->agent);
    once->agent = NULL;
    return once->run != NULL;
}

static int begin_run(struct once *once)
{
    struct held_locks *locks = &once->reign.locks;
    pawl_run_free(once->run);
    once->run = NULL;
    enum pawl_status status = once->agent == NULL ? open_agent(once) : PAWL_OK;
    if (status == PAWL_OK)
        status = pawl_once_begin(once->agent, once->path, once->key,
                                 option_number(once->call, "min-gap", 0),
                                 PAWL_OPTIONS(.timeout_ms = MAX(ATTEMPT_MS, once->call->timeout_ms),
                                              .sequencer = locks->sequencer),
                                 &once->run);
    if (status != PAWL_STALE_SEQUENCER && !status_is_outage(status)) return report_status(status);
    locks->signal = signals_next_fatal();
    if (locks->signal != 0) return EXIT_SIGNAL + locks->signal;
    if (status == PAWL_STALE_SEQUENCER) held_locks_release(locks);
    if (clock_now_ms() < later_by(locks->began_ms, locks->settings->reach_ms) ||
        status == PAWL_STALE_SEQUENCER)
        return START_AGAIN;
    return report(EXIT_UNREACHABLE,
                  "the cell is not answering, so the command was not run; see `pawl status`");
}

/* A lost success means a second run, so that is tried for as long as the lock may still stand. */
static enum pawl_status record_end(struct once *once, int exit_status)
{
    struct held_locks *locks = &once->reign.locks;
    for (;;) {
        enum pawl_status status = pawl_once_end(once->agent, once->run, (uint32_t)exit_status,
                                                PAWL_OPTIONS(.timeout_ms = ATTEMPT_MS));
        if (!status_is_outage(status) || exit_status != EXIT_DONE) return status;
        if (pawl_session_state(locks->session) == PAWL_SESSION_EXPIRED) return status;
        locks->signal = signals_next_fatal();
        if (locks->signal != 0) return status;
    }
}

/* The status to record. Many programs exit 0 when they are told to end, with their work half done,
 * so only a run that was left alone can succeed. */
static int judge_run(struct once *once, struct job_result result)
{
    const struct lock_settings *settings = once->reign.locks.settings;
    const char *program = settings->program[0];
    if (result.ending == CHILD_CANCELLED) return EXIT_SIGNAL + result.exit_signal;
    if (result.ending == CHILD_STOPPED && once->reign.ran_too_long)
        return report(EXIT_RAN_TOO_LONG, "stopped %s: it ran past --stop-after %s", program,
                      duration_format(settings->stop_after_ms).text);
    if (result.ending == CHILD_STOPPED) return reign_report_loss(&once->reign);
    if (result.status != EXIT_DONE || result.interruption == 0) return result.status;
    return report(EXIT_SIGNAL + result.interruption,
                  "%s exited 0, but SIG%s may have cut it short, so it will be run again", program,
                  sigabbrev_np(result.interruption));
}

static int end_run(struct once *once, struct job_result result)
{
    const char *program = once->reign.locks.settings->program[0];
    int exit_status = judge_run(once, result);
    enum pawl_status status = record_end(once, exit_status);
    if (status == PAWL_OK || exit_status != EXIT_DONE) return exit_status;
    if (status_is_outage(status))
        return report(EXIT_OUTCOME_UNKNOWN,
                      "%s succeeded, but the cell did not confirm the record of that, so it may be "
                      "run again; see `pawl runs %s`",
                      program, once->path);
    return report(status == PAWL_STALE_SEQUENCER ? EXIT_LOCK_LOST : exit_status_of(status),
                  "%s succeeded, but that was not recorded, so it will be run again: %s", program,
                  pawl_message());
}

static int take_turn(struct once *once)
{
    if (!reign_acquire(&once->reign)) return once->reign.locks.exit_status;
    int status = begin_run(once);
    if (once->run == NULL) return status;
    if (once->run->state == PAWL_RUN_SUCCEEDED) return skip(once);
    struct job_result result = reign_run(&once->reign);
    return result.ending == CHILD_TOO_LATE ? START_AGAIN : end_run(once, result);
}

static int check_names(const struct once *once)
{
    if ((once->key != NULL) == option_given(once->call, "min-gap"))
        return report_usage(once->call, "give either --key or --min-gap, to say when a run is a "
                                        "repeat");
    if (once_check_names(once->path, once->key) == PAWL_OK) return EXIT_DONE;
    return report_usage(once->call, "%s", pawl_message());
}

static int run_once(struct invocation *call)
{
    struct once once = {.call = call, .path = call->operands[0], .key = option_text(call, "key")};
    struct lock_settings settings;
    int status = check_names(&once);
    if (status == EXIT_DONE) status = lock_settings_read(call, &settings);
    if (status == EXIT_DONE) status = reign_begin(&once.reign, call, &settings);
    if (status != EXIT_DONE) return status;
    status = has_succeeded(&once) ? skip(&once) : START_AGAIN;
    while (status == START_AGAIN) status = take_turn(&once);
    reign_end(&once.reign);
    pawl_agent_close(once.agent);
    pawl_run_free(once.run);
    return status;
}

const struct command once_command = {
    .name = "once",
    .summary = "Run a job on one of the hosts that start it",
    .details = "Runs the command as `pawl lock` does, unless a run with the same --key has "
               "succeeded, or a run that succeeded began less than --min-gap ago. Then it says who "
               "ran it, and exits 0. While one host runs it the others wait, and the next takes "
               "over if it fails. `pawl runs` lists the runs.\n"
               "A run that is stopped, or told to end by a signal to pawl, has failed even if it "
               "exits 0. A crash between the command's end and the record of its success means a "
               "second run.",
    .example = "pawl once /cron/backup --key \"$(date -u +%F)\" --stop-after 2h -- backup --all\n"
               "pawl once /cron/sweep --min-gap 50m --quiet -- sweep",
    .traits = COMMAND_CONNECTS | COMMAND_RUNS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS(
        {"key", ARGUMENT_TEXT, "KEY", "what is to be done once, such as a date"},
        {"min-gap", ARGUMENT_DURATION, "DUR",
         "in place of a key: skip if a success began less than this long ago, by the cell's clock",
         .minimum = 1},
        {"stop-after", ARGUMENT_DURATION, "DUR",
         "stop a run that takes longer, so that the next host can try, and exit 124 (default: "
         "never)",
         .minimum = 1},
        {"quiet", ARGUMENT_FLAG, NULL, "say nothing of a skip", 'q'}, HOLDER_OPTIONS),
    .run = run_once,
};
