#include "tools/pawl/locks/reign.h"

#include "client/library/private.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ANSWER_WAIT_MS = 1000
};

int reign_begin(struct reign *reign, struct invocation *call, const struct lock_settings *settings)
{
    *reign = (struct reign){.locks = {.settings = settings, .began_ms = clock_now_ms()}};
    return connect_client(call, &reign->locks.client);
}

static void publish_once(struct reign *reign)
{
    const char *value = reign->locks.settings->value;
    if (reign->publication == NULL)
        pawl_set_contents(reign->locks.handles[0], value, strlen(value),
                          PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .on_done = held_locks_wake,
                                       .flags = PAWL_PUBLISH),
                          &reign->publication);
    enum pawl_status status = pawl_call_wait(reign->publication, 0);
    if (status != PAWL_OK && status != PAWL_PENDING)
        reign->refusal = pawl_call_result(reign->publication)->message;
}

/* A cell of version 1 refuses, and the value then goes with the lock. */
static void withdraw_once(struct reign *reign)
{
    if (reign->withdrawal != NULL || reign->locks.settings->value == NULL) return;
    library_withdraw(reign->locks.session, reign->locks.sequencer,
                     PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .on_done = held_locks_wake),
                     &reign->withdrawal);
}

static struct job_permit review(void *context, enum job_phase phase)
{
    struct reign *reign = context;
    struct job_permit permit = held_locks_permit(&reign->locks);
    reign->evicted |= pawl_session_state(reign->locks.session) == PAWL_SESSION_EVICTED;
    bool publishes = reign->publication != NULL || reign->locks.settings->probes.ready != NULL;
    if (phase == JOB_READY && !permit.revoked && publishes) publish_once(reign);
    if (phase == JOB_STOPPING) withdraw_once(reign);
    /* A leader that nobody can find is in the way. */
    permit.revoked |= reign->refusal != NULL;
    if (!permit.revoked && clock_now_ms() >= reign->stop_at_ms) reign->ran_too_long = true;
    permit.revoked |= reign->ran_too_long;
    if (!permit.revoked) permit.review_ms = reign->stop_at_ms;
    permit.last_change = library_session_identity(reign->locks.session).number;
    return permit;
}

static struct keeper_plan plan_keeper(const struct held_locks *locks)
{
    struct keeper_plan plan = {library_session_identity(locks->session),
                               later_by(locks->granted_ms, locks->settings->hold_ms)};
    if (locks->settings->value != NULL)
        memcpy(plan.leadership, locks->sequencer, sizeof plan.leadership);
    return plan;
}

struct job_result reign_run(struct reign *reign)
{
    const struct lock_settings *settings = reign->locks.settings;
    char *environment[] = {memory_format("PAWL_TOKEN=%" PRIu64, reign->locks.token),
                           memory_format("PAWL_SEQUENCER=%s", reign->locks.sequencer), NULL};
    reign->ran_too_long = false;
    reign->stop_at_ms = later_by(clock_now_ms(), settings->stop_after_ms);
    struct job_result result = job_run(&(struct command_job){
        .plan = {.program = settings->program,
                 .environment = environment,
                 .kind = settings->leave_daemons ? CHILD_LEAVES_DAEMONS : CHILD_WHOLE_TREE,
                 .kill_after_ms = settings->kill_after_ms,
                 .keeper = plan_keeper(&reign->locks),
                 .stop_signal = settings->stop_signal},
        .probes = &settings->probes,
        .stops_on_sigterm = settings->stops_on_sigterm,
        .stops_on_sigint = settings->stops_on_sigint,
        .review = review,
        .context = reign,
    });
    for (char **setting = environment; *setting != NULL; setting++) free(*setting);
    signals_die_at_exit(result.exit_signal);
    return result;
}

/* False, after a report, if the cell refuses the value. A lock that was lost is no refusal. */
static bool publish_before_start(struct reign *reign)
{
    publish_once(reign);
    enum pawl_status status = pawl_call_wait(reign->publication, ANSWER_WAIT_MS);
    if (status == PAWL_OK || status == PAWL_PENDING || held_locks_state(&reign->locks) != PAWL_OK)
        return true;
    reign->locks.exit_status =
        report(exit_status_of(status), "%s", pawl_call_result(reign->publication)->message);
    return false;
}

bool reign_acquire(struct reign *reign)
{
    signals_catch();
    pawl_call_free(reign->publication);
    pawl_call_free(reign->withdrawal);
    reign->publication = reign->withdrawal = NULL;
    reign->refusal = NULL;
    if (!held_locks_acquire(&reign->locks)) return false;
    /* The value did not come with the grant, since the candidate had yet to be checked. */
    const struct probe_settings *probes = &reign->locks.settings->probes;
    return probes->eligible == NULL || probes->ready != NULL || publish_before_start(reign);
}

static bool must_hold(struct held_locks *locks, uint64_t until_ms)
{
    enum pawl_status state = held_locks_state(locks);
    return clock_now_ms() < until_ms && (state == PAWL_OK || state == PAWL_IN_DOUBT);
}

void reign_hold(struct reign *reign, struct job_result result)
{
    struct held_locks *locks = &reign->locks;
    if (!must_hold(locks, plan_keeper(locks).hold_until_ms)) return;
    withdraw_once(reign);
    /* The keeper can close the session only if its plan was made after the last change. */
    if (reign->withdrawal != NULL) pawl_call_wait(reign->withdrawal, ANSWER_WAIT_MS);
    struct keeper_plan plan = plan_keeper(locks);
    int keeper = keeper_start_on_standby(plan);
    if (result.exit_signal != 0) signals_die_by(result.exit_signal);
    /* A Ctrl-C that came as the command was succeeding may have been meant for this wait. */
    if (result.interruption == SIGINT && result.status == 0) signals_die_by(SIGINT);
    if (result.interruption != 0) _exit(result.status);
    while (must_hold(locks, plan.hold_until_ms)) {
        signals_sleep(NULL, 0, plan.hold_until_ms);
        int number = signals_next_fatal();
        if (number != 0) signals_die_by(number);
    }
    keeper_dismiss(keeper);
}

int reign_report_loss(struct reign *reign)
{
    const char *cause = "its lease ran out, as the cell was out of reach or pawl was not running";
    if (reign->refusal != NULL) cause = reign->refusal;
    if (reign->evicted) cause = "this session was evicted";
    char *refusal =
        reign->refusal == NULL && !reign->evicted ? connect_refusal(reign->locks.client) : NULL;
    report_note("lost the lock on %s and stopped %s: %s", reign->locks.settings->first_path,
                reign->locks.settings->program[0], refusal != NULL ? refusal : cause);
    free(refusal);
    return EXIT_LOCK_LOST;
}

void reign_end(struct reign *reign)
{
    held_locks_release(&reign->locks);
    pawl_call_free(reign->publication);
    pawl_call_free(reign->withdrawal);
    signals_die_at_exit(reign->locks.signal);
}
