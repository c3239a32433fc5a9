#include "tools/pawl/run/job.h"

#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/descendants.h"

#include <errno.h>
#include <string.h>

struct run {
    const struct job *job;
    struct child *child;
    struct probe probe;
    bool ready;
    bool stopping;
    struct job_result result;
};

static void stop(struct run *run)
{
    if (run->stopping) return;
    run->stopping = true;
    probe_end(&run->probe);
    child_stop(run->child);
}

static void forward_signals(struct run *run)
{
    for (struct caught_signal caught; signals_next(&caught);) {
        child_forward(run->child, caught);
        run->result.interrupted |= caught.asks_to_end;
    }
}

static void heed_probes(struct run *run)
{
    enum probe_verdict verdict = probe_step(&run->probe);
    run->ready = verdict == PROBE_READY;
    if (verdict == PROBE_STARTING || verdict == PROBE_READY) return;
    stop(run);
    run->result.gave_way = true;
    report_note("stopping %s and giving way: %s", run->job->plan.program[0],
                verdict == PROBE_UNHEALTHY ? "--health keeps failing"
                                           : "--ready did not succeed within --ready-within");
}

static void explain(const struct child_plan *plan, struct child_outcome outcome)
{
    const char *name = plan->program[0];
    if (outcome.ending == CHILD_NOT_RUN) {
        bool looks_like_shell = outcome.error == ENOENT && strpbrk(name, " |;&<>$") != NULL;
        report_note("cannot run %s: %s%s", name, strerror(outcome.error),
                    looks_like_shell ? "; for a line of shell, use -- sh -c 'LINE'" : "");
    } else if (outcome.ending == CHILD_UNSUPERVISED) {
        report_note("the supervisor of %s was killed, so %s", name,
                    plan->kind == CHILD_INDEPENDENT ? "its status is unknown"
                                                    : "the command was killed too");
    }
}

struct job_result job_run(const struct job *job)
{
    static const struct probe_settings no_probes;
    if (!descendants_visible()) {
        report_note("cannot supervise a command: /proc does not show this process; mount it");
        return (struct job_result){CHILD_NOT_RUN, EXIT_CANNOT_RUN};
    }
    struct job_permit permit = job->review(job->context, false);
    if (permit.revoked) return (struct job_result){CHILD_TOO_LATE};

    struct run run = {.job = job};
    run.child = child_start(&job->plan, permit.start_by_ms, permit.deadline);
    run.probe = probe_begin(job->probes != NULL ? job->probes : &no_probes, job->plan.environment);
    struct child_outcome outcome;
    for (;;) {
        forward_signals(&run);
        if (!run.stopping) heed_probes(&run);
        permit = job->review(job->context, run.ready);
        child_set_deadline(run.child, permit.deadline);
        if (permit.revoked) stop(&run);
        if (child_finish(run.child, &outcome)) break;

        int descriptors[] = {child_descriptor(run.child), probe_descriptor(&run.probe)};
        uint64_t wake_ms = earlier_of(child_wake_ms(run.child), probe_wake_ms(&run.probe));
        signals_sleep(descriptors, COUNT_OF(descriptors), earlier_of(wake_ms, permit.review_ms));
    }
    probe_end(&run.probe);
    explain(&job->plan, outcome);
    run.result.ending = outcome.ending;
    run.result.status = outcome.status;
    return run.result;
}
