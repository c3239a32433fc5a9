#include "tools/pawl/locks/held_locks.h"

#include "common/base/clock.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/rivals.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* A command is not started with less of its lease than this ahead of it. */
    START_MARGIN_MS = 50,
    MENTION_SILENCE_MS = 2000,
    RETRY_PAUSE_MS = 100,
    RELEASE_MS = 5000,
    DOUBTFUL_RELEASE_MS = 300
};

void held_locks_wake(void *context, struct pawl_call *call)
{
    (void)context;
    (void)call;
    signals_wake();
}

static void on_event(void *context, const struct pawl_event *event)
{
    struct held_locks *locks = context;
    if (event->type == PAWL_EVENT_QUEUED) locks->place = event->ahead + 1;
    signals_wake();
}

enum pawl_status held_locks_state(struct held_locks *locks)
{
    enum pawl_status status = pawl_session_state(locks->session);
    for (size_t i = 0; i < locks->settings->path_count && status == PAWL_OK; i++)
        status = pawl_holding(locks->handles[i], NULL);
    return status;
}

struct job_permit held_locks_permit(struct held_locks *locks)
{
    const struct lock_settings *settings = locks->settings;
    uint64_t lease_end_ms = pawl_session_lease_end_ms(locks->session);
    if (lease_end_ms != 0) locks->lease_end_ms = lease_end_ms;
    struct job_lease lease = {locks->lease_end_ms, settings->lease_ms, settings->lock_delay_ms,
                              settings->grace_ms, settings->continue_in_doubt};
    return job_permit_for(lease, held_locks_state(locks));
}

void held_locks_release(struct held_locks *locks)
{
    if (locks->session == NULL) return;
    enum pawl_status state = pawl_session_state(locks->session);
    bool answering = state == PAWL_OK || state == PAWL_SESSION_EVICTED;
    pawl_session_close(locks->session,
                       PAWL_OPTIONS(.timeout_ms = answering ? RELEASE_MS : DOUBTFUL_RELEASE_MS),
                       NULL);
    locks->session = NULL;
    memset(locks->handles, 0, sizeof locks->handles);
}

/* Each step below gives PAWL_OK; PAWL_SESSION_EXPIRED, to start again; or GAVE_UP, once it has
 * filled in the signal or the exit status. */
#define GAVE_UP PAWL_POISONED

static enum pawl_status give_up(struct held_locks *locks, int exit_status)
{
    locks->exit_status = exit_status;
    return GAVE_UP;
}

static enum pawl_status give_up_on_cell(struct held_locks *locks)
{
    return give_up(locks, report(EXIT_UNREACHABLE,
                                 "the cell is not answering, so the command was not run; see "
                                 "`pawl status`"));
}

static enum pawl_status give_up_on_rivals(struct held_locks *locks, const char *path)
{
    int status = locks->settings->busy_status;
    bool is_frozen;
    char *rivals = rivals_describe(locks->session, path, &is_frozen);
    /* A busy lock counts as a success because someone else does the job. In a freeze nobody does.
     */
    if (is_frozen && status == EXIT_DONE) status = EXIT_BUSY;
    /* Whoever calls a busy lock a success does not want mail from cron about it. */
    if (status != EXIT_DONE || isatty(STDERR_FILENO)) report_note("%s %s", path, rivals);
    free(rivals);
    return give_up(locks, status);
}

static enum pawl_status give_up_after(struct held_locks *locks, enum pawl_status status,
                                      const char *message)
{
    if (status == PAWL_SESSION_EVICTED)
        return give_up(locks, report(EXIT_BUSY, "this session was evicted while it waited, so "
                                                "the command was not run"));
    return give_up(locks, report(exit_status_of(status), "%s", message));
}

/* Sleeps, and meanwhile polls --eligible. */
static enum pawl_status sleep_until(struct held_locks *locks, uint64_t until_ms)
{
    eligibility_sleep(&locks->eligibility, until_ms);
    locks->signal = signals_next_fatal();
    return locks->signal != 0 ? GAVE_UP : PAWL_OK;
}

/* Waits for a verdict of --eligible. */
static enum pawl_status await_verdict(struct held_locks *locks)
{
    while (locks->eligibility.verdict == ELIGIBILITY_UNKNOWN)
        if (sleep_until(locks, NEVER) != PAWL_OK) return GAVE_UP;
    return locks->eligibility.verdict == ELIGIBILITY_PASSED ? PAWL_OK : PAWL_SESSION_EXPIRED;
}

/* A candidate has no place in the queue until --eligible succeeds. */
static enum pawl_status await_eligibility(struct held_locks *locks)
{
    const struct lock_settings *settings = locks->settings;
    uint64_t until_ms = later_by(locks->began_ms, settings->wait_ms);
    enum pawl_status status = await_verdict(locks);
    if (status != PAWL_SESSION_EXPIRED) return status;
    if (clock_now_ms() < until_ms)
        report_note("not standing for %s while --eligible fails", settings->first_path);
    while (locks->eligibility.verdict != ELIGIBILITY_PASSED) {
        if (clock_now_ms() >= until_ms) {
            if (settings->busy_status != EXIT_DONE || isatty(STDERR_FILENO))
                report_note("--eligible fails, so the command was not run");
            return give_up(locks, settings->busy_status);
        }
        if (sleep_until(locks, until_ms) != PAWL_OK) return GAVE_UP;
    }
    return PAWL_OK;
}

/* One sleep of a wait that has joined `queue`, or with NULL is waiting for the cell. */
static enum pawl_status doze(struct held_locks *locks, const char *queue)
{
    const struct lock_settings *settings = locks->settings;
    enum pawl_status state = pawl_session_state(locks->session);
    if (state == PAWL_SESSION_EVICTED) return give_up_after(locks, state, NULL);
    uint64_t patience_ms = settings->reach_ms;
    /* --timeout is for the first answer; after that an outage only uses up the wait. */
    if (queue != NULL || (locks->lease_end_ms != 0 && settings->wait_ms > patience_ms))
        patience_ms = settings->wait_ms;
    uint64_t until_ms = later_by(locks->began_ms, patience_ms), now_ms = clock_now_ms();
    if (now_ms >= until_ms)
        return queue != NULL && state == PAWL_OK ? give_up_on_rivals(locks, queue)
                                                 : give_up_on_cell(locks);

    if (state != PAWL_OK && now_ms >= locks->began_ms + MENTION_SILENCE_MS &&
        !locks->cell_was_silent) {
        locks->cell_was_silent = true;
        if (isatty(STDERR_FILENO)) report_note("waiting for the cell to answer");
    }
    if (sleep_until(locks, until_ms) != PAWL_OK) return GAVE_UP;
    return locks->eligibility.verdict == ELIGIBILITY_FAILED ? PAWL_SESSION_EXPIRED : PAWL_OK;
}

static void mention_wait(struct held_locks *locks, const char *path, unsigned long long ahead)
{
    char *rivals = rivals_describe(locks->session, path, &(bool){false});
    report_note("waiting: %s %s; %llu %s ahead", path, rivals, ahead,
                ahead == 1 ? "waiter is" : "waiters are");
    free(rivals);
}

/* Waits for a call on `path` (NULL for the session's opening), and frees it. */
static enum pawl_status await(struct held_locks *locks, struct pawl_call *call, const char *path)
{
    enum pawl_status status, waiting = PAWL_OK;
    const char *queue = NULL;
    while (waiting == PAWL_OK && (status = pawl_call_wait(call, 0)) == PAWL_PENDING) {
        if (queue == NULL && path != NULL && locks->place != 0) {
            queue = path;
            if (isatty(STDERR_FILENO)) mention_wait(locks, path, locks->place - 1);
        }
        waiting = doze(locks, queue);
    }
    if (waiting != PAWL_OK)
        status = waiting;
    else if (status == PAWL_LOCK_HELD)
        status = give_up_on_rivals(locks, path);
    else if (status == PAWL_OUTCOME_UNKNOWN || status == PAWL_NODE_DELETED)
        status = PAWL_SESSION_EXPIRED;
    else if (status != PAWL_OK && status != PAWL_SESSION_EXPIRED)
        status = give_up_after(locks, status, pawl_call_result(call)->message);
    pawl_call_free(call);
    return status;
}

static enum pawl_status open_session(struct held_locks *locks)
{
    const struct lock_settings *settings = locks->settings;
    struct pawl_call *call;
    pawl_session_open(locks->client,
                      PAWL_SESSION_OPTIONS(.lease_ms = settings->lease_ms,
                                           .grace_ms = settings->grace_ms, .label = settings->label,
                                           .events = PAWL_EVENT_RENEWED, .on_event = on_event,
                                           .event_context = locks),
                      PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .on_done = held_locks_wake),
                      &locks->session, &call);
    enum pawl_status status = await(locks, call, NULL);
    if (status == PAWL_OK) locks->lease_end_ms = pawl_session_lease_end_ms(locks->session);
    return status;
}

static enum pawl_status take_lock(struct held_locks *locks, size_t index)
{
    const struct lock_settings *settings = locks->settings;
    uint32_t delay_ms = settings->lock_delay_ms != 0 ? settings->lock_delay_ms : PAWL_NO_LOCK_DELAY;
    struct pawl_options *options =
        PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .on_done = held_locks_wake,
                     .flags = settings->wait_ms == 0 ? PAWL_TRY : 0, .mode = settings->mode,
                     .limit = settings->limit, .lock_delay_ms = delay_ms,
                     .events = PAWL_EVENT_QUEUED | PAWL_EVENT_INVALID);
    const char *path = settings->paths[index], *value = settings->value;
    struct pawl_handle **handle = &locks->handles[index];
    struct pawl_call *call;
    locks->place = 0;
    if (value != NULL && settings->probes.ready == NULL && settings->probes.eligible == NULL)
        pawl_elect(locks->session, path, value, strlen(value), options, handle, &call);
    else
        pawl_lock(locks->session, path, options, handle, &call);
    enum pawl_status status = await(locks, call, path);
    locks->granted_ms = clock_now_ms();
    return status;
}

static bool copy_grant(struct held_locks *locks)
{
    size_t index = 0;
    while (locks->settings->paths[index] != locks->settings->first_path) index++;
    struct pawl_handle *handle = locks->handles[index];
    return pawl_holding(handle, &locks->token) == PAWL_OK &&
           pawl_get_sequencer(handle, locks->sequencer, sizeof locks->sequencer) == PAWL_OK;
}

/* A grant may have lain unread while we were stopped, and passed on since. Only a lease that is
 * running by our own clock shows that it has not. */
static enum pawl_status await_certainty(struct held_locks *locks)
{
    for (;;) {
        enum pawl_status status = held_locks_state(locks);
        if (status == PAWL_SESSION_EVICTED) return give_up_after(locks, status, NULL);
        if (status != PAWL_OK && status != PAWL_IN_DOUBT) return PAWL_SESSION_EXPIRED;
        if (status == PAWL_OK && copy_grant(locks) &&
            held_locks_permit(locks).start_by_ms > clock_now_ms() + START_MARGIN_MS)
            return PAWL_OK;
        status = doze(locks, NULL);
        if (status != PAWL_OK) return status;
    }
}

/* What was true while the last leader lived may not be true now that it has gone. */
static enum pawl_status confirm_eligibility(struct held_locks *locks)
{
    eligibility_begin(&locks->eligibility, &locks->settings->probes);
    return await_verdict(locks);
}

static bool acquire(struct held_locks *locks)
{
    for (;;) {
        enum pawl_status status = locks->session == NULL ? await_eligibility(locks) : PAWL_OK;
        if (status == PAWL_OK && locks->session == NULL) status = open_session(locks);
        for (size_t i = 0; i < locks->settings->path_count && status == PAWL_OK; i++)
            if (locks->handles[i] == NULL) status = take_lock(locks, i);
        if (status == PAWL_OK) status = confirm_eligibility(locks);
        if (status == PAWL_OK) status = await_certainty(locks);
        if (status != PAWL_SESSION_EXPIRED) return status == PAWL_OK;

        held_locks_release(locks);
        signals_sleep(NULL, 0, clock_now_ms() + RETRY_PAUSE_MS);
        locks->signal = signals_next_fatal();
        if (locks->signal != 0) return false;
    }
}

bool held_locks_acquire(struct held_locks *locks)
{
    eligibility_begin(&locks->eligibility, &locks->settings->probes);
    bool is_held = acquire(locks);
    eligibility_end(&locks->eligibility);
    return is_held;
}
