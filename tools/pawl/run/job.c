#include "tools/pawl/run/job.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/descendants.h"
#include "tools/pawl/run/launch.h"

#include <sys/param.h>

enum {
    /* A busy host needs time to find and kill every descendant. */
    KILL_MARGIN_MS = 500,
    MENTION_SURVIVORS_MS = 2000
};

struct job_permit job_permit_for(struct job_lease lease, enum pawl_status state)
{
    /* Less 2% for drift. With no lock-delay the margin comes out of the lease, so it is capped. */
    uint64_t passes_on_ms = lease.end_ms + lease.lock_delay_ms - lease.lock_delay_ms / 50;
    uint64_t margin_ms = MIN(KILL_MARGIN_MS, lease.length_ms / 5);
    uint64_t kill_by_ms = earlier_by(passes_on_ms, margin_ms);
    /* However short the lock-delay, the command gets a moment to act on SIGTERM. */
    uint64_t stop_at_ms = MIN(lease.end_ms, earlier_by(kill_by_ms, lease.length_ms / 10));
    uint64_t keep_from_ms = earlier_by(lease.end_ms, lease.length_ms / 2);
    struct job_permit permit = {
        state != PAWL_OK, stop_at_ms, {stop_at_ms, kill_by_ms, keep_from_ms}, NEVER};
    if (lease.continue_in_doubt) {
        permit.revoked = state != PAWL_OK && state != PAWL_IN_DOUBT;
        permit.deadline.stop_at_ms = lease.end_ms + lease.grace_ms;
        permit.deadline.kill_by_ms = NEVER;
    }
    return permit;
}

struct run {
    const struct command_job *job;
    struct child *child;
    struct probe probe;
    struct probe eligibility;
    uint64_t last_change;
    enum job_phase phase;
    bool is_stopped; /* child_stop has been called. */
    bool had_sigint;
    uint64_t mention_ms; /* When to say that something has outlived SIGKILL. */
    struct job_result result;
};

static void begin_stopping(struct run *run)
{
    if (run->phase == JOB_STOPPING) return;
    run->phase = JOB_STOPPING;
    probe_end(&run->probe);
    probe_end(&run->eligibility);
    run->mention_ms = later_by(clock_now_ms() + MENTION_SURVIVORS_MS, run->job->plan.kill_after_ms);
}

static void stop(struct run *run)
{
    begin_stopping(run);
    if (!run->is_stopped) child_stop(run->child);
    run->is_stopped = true;
}

static void note_signal(struct run *run, struct caught_signal caught)
{
    if (!caught.asks_to_end) return;
    run->result.interruption = caught.number;
    run->had_sigint |= caught.number == SIGINT;
}

static void forward_signals(struct run *run)
{
    for (struct caught_signal caught; signals_next(&caught);) {
        note_signal(run, caught);
        const struct command_job *job = run->job;
        bool stops = caught.fatal && ((caught.number == SIGTERM && job->stops_on_sigterm) ||
                                      (caught.number == SIGINT && job->stops_on_sigint));
        if (job->plan.stop_signal != 0 && (stops || (caught.fatal && caught.number == SIGTERM)))
            caught.number = job->plan.stop_signal;
        child_forward(run->child, caught);
        if (stops) {
            begin_stopping(run);
            child_kill_later(run->child);
        }
    }
}

static void heed_probes(struct run *run)
{
    enum probe_verdict verdict = probe_step(&run->probe);
    if (verdict == PROBE_STARTING || verdict == PROBE_READY) {
        run->phase = verdict == PROBE_READY ? JOB_READY : JOB_STARTING;
        return;
    }
    stop(run);
    run->result.gave_way = true;
    report_note("stopping %s and giving way: %s", run->job->plan.program[0],
                verdict == PROBE_UNHEALTHY ? "--health keeps failing"
                                           : "--ready did not succeed within --ready-within");
}

static void heed_eligibility(struct run *run)
{
    if (probe_step(&run->eligibility) != PROBE_UNHEALTHY) return;
    stop(run);
    run->result.gave_way = true;
    report_note("stopping %s and giving way: --eligible keeps failing", run->job->plan.program[0]);
}

static void note_last_change(struct run *run, uint64_t number)
{
    if (number <= run->last_change) return;
    run->last_change = number;
    child_set_last_change(run->child, number);
}

static void mention_survivors(struct run *run)
{
    if (clock_now_ms() < run->mention_ms) return;
    run->mention_ms = NEVER;
    report_note("%s or a process that it started cannot be killed, perhaps as it runs as another "
                "user; waiting for it to end",
                run->job->plan.program[0]);
}

/* pawl dies of SIGINT only if it had one itself. Even then a command that handled it keeps its own
 * exit status, unless that is 130, which is how a shell reports SIGINT. */
static int exit_signal_of(const struct run *run, struct child_outcome outcome)
{
    if (outcome.ending == CHILD_CANCELLED) return outcome.signal;
    bool has_own_status = outcome.ending == CHILD_EXITED &&
                          outcome.status != EXIT_SIGNAL + SIGINT && outcome.signal == 0;
    return run->had_sigint && !has_own_status ? SIGINT : 0;
}

static void explain(const struct child_plan *plan, struct child_outcome outcome)
{
    const char *name = plan->program[0];
    if (outcome.ending == CHILD_NOT_RUN) {
        launch_report_failure(name, outcome.error);
    } else if (outcome.ending == CHILD_UNSUPERVISED) {
        report_note("the supervisor of %s was killed, so %s", name,
                    plan->kind == CHILD_INDEPENDENT ? "its status is unknown"
                                                    : "the command was killed too");
    }
}

struct job_result job_run(const struct command_job *job)
{
    static const struct probe_settings no_probes;
    if (job->plan.kind != CHILD_INDEPENDENT && !descendants_visible()) {
        report_note("cannot supervise a command: /proc does not list this process's children; "
                    "mount it, on a kernel with CONFIG_PROC_CHILDREN");
        return (struct job_result){CHILD_NOT_RUN, EXIT_CANNOT_RUN};
    }
    struct job_permit permit = job->review(job->context, JOB_STARTING);
    if (permit.revoked) return (struct job_result){CHILD_TOO_LATE};

    struct run run = {.job = job, .mention_ms = NEVER};
    run.child = child_start(&job->plan, permit.start_by_ms, permit.deadline);
    run.probe = probe_begin(job->probes != NULL ? job->probes : &no_probes, job->plan.environment);
    struct probe_settings eligible = *run.probe.settings;
    eligible.ready = NULL;
    eligible.health = eligible.eligible;
    run.eligibility = probe_begin(&eligible, job->plan.environment);
    struct child_outcome outcome;
    for (;;) {
        forward_signals(&run);
        if (run.phase != JOB_STOPPING) heed_probes(&run);
        if (run.phase != JOB_STOPPING) heed_eligibility(&run);
        permit = job->review(job->context, run.phase);
        child_set_deadline(run.child, permit.deadline);
        note_last_change(&run, permit.last_change);
        if (permit.revoked) stop(&run);
        if (child_finish(run.child, &outcome)) break;
        if (child_descriptor(run.child) < 0) begin_stopping(&run);
        mention_survivors(&run);

        int descriptors[] = {child_descriptor(run.child), probe_descriptor(&run.probe),
                             probe_descriptor(&run.eligibility)};
        uint64_t wake_ms = MIN(child_wake_ms(run.child), probe_wake_ms(&run.probe));
        wake_ms = MIN(wake_ms, probe_wake_ms(&run.eligibility));
        signals_sleep(descriptors, COUNT_OF(descriptors), MIN(wake_ms, permit.review_ms));
    }
    probe_end(&run.probe);
    probe_end(&run.eligibility);
    /* The command may have had a Ctrl-C and ended before we read our copy. */
    for (struct caught_signal caught; signals_next(&caught);) note_signal(&run, caught);
    explain(&job->plan, outcome);
    run.result.ending = outcome.ending;
    run.result.status = outcome.status;
    run.result.exit_signal = exit_signal_of(&run, outcome);
    /* A caller that would try again must hear of a signal that nothing else has had. */
    if (outcome.ending == CHILD_TOO_LATE && run.result.interruption != 0) {
        run.result.ending = CHILD_CANCELLED;
        run.result.exit_signal = run.result.interruption;
    }
    return run.result;
}
