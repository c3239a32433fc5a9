/* `pawl lock` and `pawl elect`. */
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"
#include "tools/pawl/locks/reign.h"

static int run_under_lock(struct reign *reign)
{
    struct job_result result;
    do {
        if (!reign_acquire(reign)) return reign->locks.exit_status;
        result = reign_run(reign);
    } while (result.ending == CHILD_TOO_LATE);

    if (result.gave_way) return EXIT_LOCK_LOST;
    if (result.ending == CHILD_STOPPED) return reign_report_loss(reign);
    /* A command that never started must not keep other hosts from running theirs. */
    if (result.ending != CHILD_NOT_RUN && result.ending != CHILD_CANCELLED)
        reign_hold(reign, result);
    return result.status;
}

static int run_lock(struct invocation *call)
{
    struct lock_settings settings;
    struct reign reign;
    int status = lock_settings_read(call, &settings);
    if (status == EXIT_DONE) status = reign_begin(&reign, call, &settings);
    if (status != EXIT_DONE) return status;
    status = run_under_lock(&reign);
    reign_end(&reign);
    return status;
}

// clang-format off
#define HOLD_OPTION                                                                                \
    {"hold", ARGUMENT_DURATION, "DUR",                                                             \
     "keep the lock at least this long from the grant, even if a signal ends pawl"}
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
               "pawl lock /reports -n -E 0 -c 'make-report >report.txt'",
    .traits = COMMAND_CONNECTS | COMMAND_RUNS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .repeats = true}),
    .options =
        OPTIONS({"shared", ARGUMENT_FLAG, NULL, "hold it alongside other shared holders", 's'},
                {"limit", ARGUMENT_NUMBER, "N", "a semaphore: at most N holders at once",
                 .minimum = 1, .maximum = UINT32_MAX},
                HOLD_OPTION, HOLDER_OPTIONS),
    .run = run_lock,
};

const struct command elect_command = {
    .name = "elect",
    .summary = "Run a command as the one leader, or stand by",
    .details = "As `pawl lock`, and publishes a value for `pawl leader` to find: with the grant, "
               "or once --ready succeeds. A leader whose --health keeps failing is stopped and "
               "gives way, with exit status 79. SIGTERM or SIGINT withdraws the value and goes on "
               "to the command, which is killed if it is still there after --kill-after.\n"
               "A standby runs nothing. For a server with data of its own, keep a replica running "
               "on each host, let the command promote it, and have --eligible say whether it is "
               "current.",
    .example = "pawl elect /services/scheduler --as \"$(hostname):8080\" -- scheduler --port 8080",
    .traits = COMMAND_CONNECTS | COMMAND_RUNS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS(
        {"as", ARGUMENT_TEXT, "VALUE", "what to publish, such as an address", .required = true},
        {"eligible", ARGUMENT_TEXT, "LINE",
         "a line of shell; stand, and lead, only while it succeeds"},
        READY_OPTIONS, HEALTH_OPTIONS, HOLD_OPTION, HOLDER_OPTIONS),
    .run = run_lock,
};
