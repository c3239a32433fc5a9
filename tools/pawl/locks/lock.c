/* `pawl lock` and `pawl elect`. */
#include "client/library/private.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/held_locks.h"
#include "tools/pawl/locks/locks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WITHDRAWAL_WAIT_MS = 1000
};

struct reign {
    struct held_locks locks;
    struct pawl_call *publication; /* Of an election's value, once --ready has succeeded. */
    const char *refusal;           /* The cell's, of that publication. */
    struct pawl_call *withdrawal;  /* Of that value, once the command is stopping or has gone. */
    bool evicted;
};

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
    if (phase == JOB_READY && !permit.revoked && reign->locks.settings->probes.ready != NULL)
        publish_once(reign);
    if (phase == JOB_STOPPING) withdraw_once(reign);
    /* A leader that nobody can find is in the way. */
    permit.revoked |= reign->refusal != NULL;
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

static struct job_result run_command(struct reign *reign, char *const *program)
{
    const struct lock_settings *settings = reign->locks.settings;
    char *environment[] = {memory_format("PAWL_TOKEN=%" PRIu64, reign->locks.token),
                           memory_format("PAWL_SEQUENCER=%s", reign->locks.sequencer), NULL};
    struct job_result result = job_run(&(struct command_job){
        .plan = {.program = program,
                 .environment = environment,
                 .kind = settings->leave_daemons ? CHILD_LEAVES_DAEMONS : CHILD_WHOLE_TREE,
                 .kill_after_ms = settings->kill_after_ms,
                 .keeper = plan_keeper(&reign->locks)},
        .probes = &settings->probes,
        .stops_on_sigterm = settings->stops_on_sigterm,
        .stops_on_sigint = settings->stops_on_sigint,
        .review = review,
        .context = reign,
    });
    for (char **setting = environment; *setting != NULL; setting++) free(*setting);
    return result;
}

static bool must_hold(struct held_locks *locks, uint64_t until_ms)
{
    enum pawl_status state = held_locks_state(locks);
    return clock_now_ms() < until_ms && (state == PAWL_OK || state == PAWL_IN_DOUBT);
}

/* Waits out --hold. If a signal has come or comes, pawl ends here without releasing the lock, and a
 * keeper waits in its place. */
static void hold(struct reign *reign, struct job_result result)
{
    struct held_locks *locks = &reign->locks;
    if (!must_hold(locks, plan_keeper(locks).hold_until_ms)) return;
    withdraw_once(reign);
    /* The keeper can close the session only if its plan was made after the last change. */
    if (reign->withdrawal != NULL) pawl_call_wait(reign->withdrawal, WITHDRAWAL_WAIT_MS);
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

static int report_loss(struct reign *reign, const char *program)
{
    const char *cause = "its lease ran out, as the cell was out of reach or pawl was not running";
    if (reign->refusal != NULL) cause = reign->refusal;
    if (reign->evicted) cause = "this session was evicted";
    char *refusal =
        reign->refusal == NULL && !reign->evicted ? connect_refusal(reign->locks.client) : NULL;
    report_note("lost the lock on %s and stopped %s: %s", reign->locks.settings->first_path,
                program, refusal != NULL ? refusal : cause);
    free(refusal);
    return EXIT_LOCK_LOST;
}

static int run_under_lock(struct reign *reign, char *const *program)
{
    struct held_locks *locks = &reign->locks;
    struct job_result result;
    do {
        pawl_call_free(reign->publication);
        pawl_call_free(reign->withdrawal);
        reign->publication = reign->withdrawal = NULL;
        reign->refusal = NULL;
        if (!held_locks_acquire(locks)) return locks->exit_status;
        result = run_command(reign, program);
    } while (result.ending == CHILD_TOO_LATE);

    signals_die_at_exit(result.exit_signal);
    if (result.gave_way) return EXIT_LOCK_LOST;
    if (result.ending == CHILD_STOPPED) return report_loss(reign, program[0]);
    /* A command that never started must not keep other hosts from running theirs. */
    if (result.ending != CHILD_NOT_RUN && result.ending != CHILD_CANCELLED) hold(reign, result);
    return result.status;
}

static int run_lock(struct invocation *call)
{
    struct lock_settings settings;
    int status = lock_settings_read(call, &settings);
    if (status != EXIT_DONE) return status;

    struct reign reign = {.locks = {.settings = &settings, .began_ms = clock_now_ms()}};
    status = connect_client(call, &reign.locks.client);
    if (status != EXIT_DONE) return status;
    signals_catch();
    status = run_under_lock(&reign, call->program);
    held_locks_release(&reign.locks);
    pawl_call_free(reign.publication);
    pawl_call_free(reign.withdrawal);
    signals_die_at_exit(reign.locks.signal);
    return status;
}

// clang-format off
#define HOLDER_OPTIONS                                                                             \
    {"try", ARGUMENT_FLAG, NULL, "exit 75 at once if the lock is busy"},                           \
    {"wait", ARGUMENT_DURATION, "DUR", "exit 75 if it is still busy after this (default: never)"}, \
    {"busy-exit", ARGUMENT_NUMBER, "N", "exit with N instead of 75; with 0, silently",             \
     .maximum = 255},                                                                              \
    {"hold", ARGUMENT_DURATION, "DUR",                                                             \
     "keep the lock at least this long from the grant, even if a signal ends pawl"},               \
    {"label", ARGUMENT_TEXT, "TEXT", "shown by `pawl locks` (default: the command's name)"},       \
    {"lease", ARGUMENT_DURATION, "DUR", "how long the cell may go unheard (default 12s)",          \
     .minimum = PAWL_MIN_LEASE_MS, .maximum = PAWL_MAX_LEASE_MS},                                  \
    {"grace", ARGUMENT_DURATION, "DUR",                                                            \
     "how long after the lease to give the session up (default 45s)",                              \
     .minimum = 1, .maximum = UINT32_MAX},                                                         \
    KILL_AFTER_OPTION,                                                                             \
    {"lock-delay", ARGUMENT_DURATION, "DUR",                                                       \
     "how long nobody gets the lock if this session expires; less brings SIGKILL forward "         \
     "(default: --kill-after plus 1s)", .maximum = PAWL_MAX_LOCK_DELAY_MS},                        \
    {"on-doubt", ARGUMENT_CHOICE, "stop|continue",                                                 \
     "when the lease runs out (default stop); continue weakens the promise: the command runs on "  \
     "until the session expires, maybe beside the next holder, so fence its writes"},              \
    {"leave-daemons", ARGUMENT_FLAG, NULL,                                                         \
     "release as soon as the command exits; this weakens the promise: what it started runs on "    \
     "without the lock"}
// clang-format on

const struct command lock_command = {
    .name = "lock",
    .summary = "Run a command under a lock",
    .details = "Waits for the lock, even for a cell that is down, runs the command, and releases "
               "the lock once the command and all its descendants have gone. A path that is "
               "missing is made, and goes again with the lock unless something is written there. "
               "The command gets the first path's PAWL_TOKEN and PAWL_SEQUENCER.\n"
               "If the lease runs out, or pawl is killed, the "
               "command and all its descendants get SIGTERM, and then SIGKILL before anyone else "
               "can have the lock. The exit status is then 79; otherwise it is the command's. "
               "The lock is kept for a descendant that cannot be killed, such as one under sudo, "
               "for as long as the cell can be reached. Only PAWL_TOKEN can fence off a command "
               "on a frozen machine, or one whose pawl and supervisor were both killed.",
    .example = "pawl lock /deploy -- ./deploy.sh\n"
               "pawl lock /cron/backup --try --hold 5m --busy-exit 0 -- backup --all",
    .traits = COMMAND_CONNECTS | COMMAND_RUNS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .repeats = true}),
    .options = OPTIONS({"shared", ARGUMENT_FLAG, NULL, "hold it alongside other shared holders"},
                       {"limit", ARGUMENT_NUMBER, "N", "a semaphore: at most N holders at once",
                        .minimum = 1, .maximum = UINT32_MAX},
                       HOLDER_OPTIONS),
    .run = run_lock,
};

const struct command elect_command = {
    .name = "elect",
    .summary = "Run a command as the one leader, or stand by",
    .details = "As `pawl lock`, and publishes a value for `pawl leader` to find: with the grant, "
               "or once --ready succeeds. A leader whose --health keeps failing is stopped and "
               "gives way, with exit status 79. SIGTERM or SIGINT withdraws the value and goes on "
               "to the command, which is killed if it is still there after --kill-after.",
    .example = "pawl elect /db/primary --as \"$(hostname):5432\" --ready pg_isready -- postgres",
    .traits = COMMAND_CONNECTS | COMMAND_RUNS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS(
        {"as", ARGUMENT_TEXT, "VALUE", "what to publish, such as an address", .required = true},
        READY_OPTIONS, HEALTH_OPTIONS, HOLDER_OPTIONS),
    .run = run_lock,
};
