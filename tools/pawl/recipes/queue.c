/* `pawl queue put` and `pawl queue take`. */
#include "client/recipes/queue.h"

#include "client/json/json.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/input.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/run/job.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct turn {
    struct invocation *call;
    struct pawl_agent *agent;
    struct pawl_options options;
    struct buffer value;
    uint64_t revision;
    struct pawl_item *item;
    uint64_t lease_end_ms; /* The latest that the claim's session has had. */

    int (*wait)(struct turn *turn);
    int status;
    atomic_bool has_ended;
};

static int report_unless_interrupted(enum pawl_status status)
{
    return status == PAWL_POISONED ? EXIT_NO : report_status(status);
}

static void *wait_in_thread(void *context)
{
    struct turn *turn = context;
    turn->status = turn->wait(turn);
    turn->has_ended = true;
    signals_wake();
    return NULL;
}

/* Were a signal simply to end us, those behind us in line would wait out our lease. */
static int wait_tidily(struct turn *turn, int (*wait)(struct turn *turn))
{
    signals_catch();
    turn->wait = wait;
    turn->has_ended = false;
    pthread_t thread;
    int error = pthread_create(&thread, NULL, wait_in_thread, turn);
    if (error != 0) return report(EXIT_NO, "cannot start a thread: %s", strerror(error));
    int signal_number = 0;
    while (!turn->has_ended && (signal_number = signals_next_fatal()) == 0)
        signals_sleep(NULL, 0, NEVER);
    if (signal_number != 0) pawl_agent_poison(turn->agent);
    pthread_join(thread, NULL);
    if (signal_number == 0) return turn->status;
    pawl_agent_close(turn->agent);
    signals_die_by(signal_number);
}

static int await_room(struct turn *turn)
{
    return report_unless_interrupted(pawl_queue_put(turn->agent, turn->call->operands[0],
                                                    turn->value.data, turn->value.size,
                                                    &turn->options, &turn->revision));
}

static int put(struct invocation *call, struct pawl_agent *agent)
{
    struct turn turn = {.call = call, .agent = agent};
    int status = recipe_options(call, &turn.options);
    turn.options.limit = (uint32_t)option_number(call, "max", 0);
    if (status == EXIT_DONE) status = input_value(call->operands[1], &turn.value);
    if (status == EXIT_DONE) status = wait_tidily(&turn, await_room);
    if (status == EXIT_DONE && call->json) recipe_print_revision(call, turn.revision);
    buffer_free(&turn.value);
    return status;
}

static int run_put(struct invocation *call)
{
    return recipe_run(call, put);
}

static int report_settled(enum pawl_status status)
{
    if (status == PAWL_NOT_HOLDER || status == PAWL_STALE_SEQUENCER)
        return report(EXIT_LOCK_LOST, "%s", pawl_message());
    return report_unless_interrupted(status);
}

/* Work that has been done is worth waiting out an outage for, as long as the claim may stand. */
#define SETTLING(turn)                                                                             \
    PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .sequencer = (turn)->options.sequencer)

static int finish(struct turn *turn)
{
    return report_settled(pawl_queue_finish(turn->agent, turn->item, NULL, SETTLING(turn)));
}

static int give_back_untried(struct turn *turn)
{
    enum pawl_status status = queue_release_untried(turn->agent, turn->item, NULL);
    if (status != PAWL_OK && status != PAWL_POISONED)
        report_note("this still counts as an attempt on %s: %s", turn->item->path,
                    status == PAWL_UNSUPPORTED ? "the cell runs at version 1" : pawl_message());
    return EXIT_DONE;
}

/* An item that finds no room stays claimed, so that this taker can reach those behind it. Finishing
 * them makes room. */
static int set_aside(struct turn *turn)
{
    const char *dead = option_text(turn->call, "dead");
    uint64_t attempts = option_number(turn->call, "attempts", 0);
    enum pawl_status status = pawl_queue_move(turn->agent, turn->item, dead, SETTLING(turn));
    if (status == PAWL_DENIED)
        return report(EXIT_DENIED, "%s has had its last attempt, but cannot move to %s: %s",
                      turn->item->path, dead, pawl_message());
    if (status != PAWL_OK && status != PAWL_OVER_LIMIT) return report_settled(status);
    if (status == PAWL_OK)
        report_note("%s has had its %" PRIu64 " attempts, and is now in %s", turn->item->path,
                    attempts, dead);
    else
        report_note("%s has had its %" PRIu64 " attempts, but cannot move to %s yet: %s",
                    turn->item->path, attempts, dead, pawl_message());
    return EXIT_DONE;
}

/* An item is past its attempts if its last worker died, and so could not set it aside. */
static int await_item(struct turn *turn)
{
    for (;;) {
        pawl_item_free(turn->item);
        int status = report_unless_interrupted(
            pawl_queue_take(turn->agent, turn->call->operands[0], &turn->options, &turn->item));
        if (status != EXIT_DONE ||
            turn->item->attempt <= option_number(turn->call, "attempts", UINT64_MAX))
            return status;
        status = set_aside(turn);
        if (status != EXIT_DONE) return status;
    }
}

static struct bytes item_contents(const struct pawl_item *item)
{
    return bytes_of(item->contents, item->contents_size);
}

static int print_item(const struct turn *turn)
{
    /* A reader that has stalled must not make us deaf to Ctrl-C. */
    signals_restore();
    if (turn->call->json) {
        json_t *object = json_object();
        json_put_text(object, "path", turn->item->path);
        json_put_value(object, item_contents(turn->item));
        json_put_number(object, "attempt", turn->item->attempt);
        output_json(object);
    } else {
        output_contents(item_contents(turn->item));
    }
    return output_flush();
}

/* A claim has no lock-delay: the item is for the next taker as soon as the lease has ended. */
static struct job_permit review(void *context, enum job_phase phase)
{
    (void)phase;
    struct turn *turn = context;
    struct pawl_session *session = queue_claims_session(turn->agent);
    uint64_t lease_end_ms = pawl_session_lease_end_ms(session);
    if (lease_end_ms != 0) turn->lease_end_ms = lease_end_ms;
    const char *on_doubt = option_text(turn->call, "on-doubt");
    struct job_lease lease = {
        .end_ms = turn->lease_end_ms,
        .length_ms = (uint32_t)option_number(turn->call, "lease", PAWL_DEFAULT_LEASE_MS),
        .grace_ms = PAWL_DEFAULT_GRACE_MS,
        .continue_in_doubt = on_doubt != NULL && strcasecmp(on_doubt, "continue") == 0,
    };
    return job_permit_for(lease, pawl_queue_holding(turn->agent, turn->item));
}

static struct job_result run_command(struct turn *turn)
{
    const struct invocation *call = turn->call;
    const struct pawl_item *item = turn->item;
    char *environment[] = {memory_format("PAWL_ITEM=%s", item->path),
                           memory_format("PAWL_ATTEMPT=%" PRIu64, item->attempt), NULL};
    struct bytes input = item_contents(item);
    bool leaves_daemons = option_given(call, "leave-daemons");
    struct job_result result = job_run(&(struct command_job){
        .plan = {.program = call->program,
                 .environment = environment,
                 .input = &input,
                 .kind = leaves_daemons ? CHILD_LEAVES_DAEMONS : CHILD_WHOLE_TREE,
                 .kill_after_ms = option_number(call, "kill-after", DEFAULT_KILL_AFTER_MS),
                 .keeper = {library_session_identity(queue_claims_session(turn->agent))}},
        .stops_on_sigterm = option_given(call, "kill-after"),
        .review = review,
        .context = turn,
    });
    for (char **setting = environment; *setting != NULL; setting++) free(*setting);
    return result;
}

/* The lease ran too low for the command to start. Waits for a renewal, or takes an item afresh if
 * the claim has ended. */
static int await_certainty(struct turn *turn)
{
    signals_sleep(NULL, 0, NEVER);
    int number = signals_next_fatal();
    signals_die_at_exit(number);
    if (number != 0) return EXIT_SIGNAL + number;
    bool has_ended = pawl_queue_holding(turn->agent, turn->item) == PAWL_NOT_HOLDER;
    return has_ended ? wait_tidily(turn, await_item) : EXIT_DONE;
}

static int report_loss(const struct turn *turn)
{
    char *refusal = connect_refusal(turn->call->client);
    report_note("the claim on %s has ended or its lease ran out, so %s was stopped%s%s",
                turn->item->path, turn->call->program[0], refusal != NULL ? ": " : "",
                refusal != NULL ? refusal : "");
    free(refusal);
    return EXIT_LOCK_LOST;
}

static int feed_command(struct turn *turn)
{
    struct job_result result;
    while ((result = run_command(turn)).ending == CHILD_TOO_LATE) {
        int status = await_certainty(turn);
        if (status != EXIT_DONE) return status;
    }
    signals_die_at_exit(result.exit_signal);
    if (result.ending == CHILD_STOPPED) return report_loss(turn);
    if (result.ending == CHILD_NOT_RUN) wait_tidily(turn, give_back_untried);
    if (result.ending == CHILD_EXITED && result.status == EXIT_DONE)
        return wait_tidily(turn, finish);
    /* Otherwise the claim goes with the session. */
    bool is_items_fault = result.ending == CHILD_EXITED && result.interruption == 0;
    if (is_items_fault && turn->item->attempt >= option_number(turn->call, "attempts", UINT64_MAX))
        wait_tidily(turn, set_aside);
    return result.status;
}

static int take(struct invocation *call, struct pawl_agent *agent)
{
    struct turn turn = {.call = call, .agent = agent};
    int status = recipe_options(call, &turn.options);
    if (status == EXIT_DONE) status = wait_tidily(&turn, await_item);
    if (status == EXIT_DONE && call->program != NULL) {
        status = feed_command(&turn);
    } else if (status == EXIT_DONE) {
        status = print_item(&turn);
        if (status == EXIT_DONE) status = finish(&turn);
    }
    pawl_item_free(turn.item);
    return status;
}

static int check_take(const struct invocation *call)
{
    static const char *const for_commands[] = {"kill-after", "on-doubt", "leave-daemons"};
    const char *dead = option_text(call, "dead");
    if (option_given(call, "attempts") != (dead != NULL))
        return report_usage(call, "--attempts and --dead go together");
    if (dead != NULL && strcmp(dead, call->operands[0]) == 0)
        return report_usage(call, "--dead must name another queue");
    if (dead != NULL && queue_check_path(dead) != PAWL_OK)
        return report_usage(call, "--dead: %s", pawl_message());
    if (call->json && call->program != NULL)
        return report_usage(call, "--json prints the item, so it does not go with a command");
    for (size_t i = 0; i < COUNT_OF(for_commands); i++)
        if (call->program == NULL && option_given(call, for_commands[i]))
            return report_usage(call, "--%s does nothing without a command", for_commands[i]);
    return EXIT_DONE;
}

static void wake_on_event(void *context, const struct pawl_event *event)
{
    (void)context;
    (void)event;
    signals_wake();
}

static int run_take(struct invocation *call)
{
    int status = check_take(call);
    if (status != EXIT_DONE) return status;
    struct pawl_session_options options = recipe_session_options(call);
    options.events = PAWL_EVENT_RENEWED;
    options.on_event = wake_on_event;
    return recipe_run_with(call, &options, take);
}

const struct command queue_put_command = {
    .name = "queue put",
    .summary = "Add an item to a queue",
    .details = "A VALUE of - is read from standard input. With --max it waits while the queue is "
               "full, even for a cell that is down; items count until they are done. "
               "--if-revision compares the revision of the last put, which --json prints.",
    .example = "pawl queue put /jobs/thumbnails cat.jpg --max 100",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}, {"VALUE", ARGUMENT_TEXT}),
    .options = OPTIONS({"max", ARGUMENT_NUMBER, "N", "wait while the queue has N items",
                        .minimum = 1, .maximum = UINT32_MAX},
                       WAIT_OPTIONS),
    .run = run_put,
};

const struct command queue_take_command = {
    .name = "queue take",
    .summary = "Take the oldest unclaimed item of a queue",
    .details = "Waits for an item, even for a cell that is down, and prints and removes it. With a "
               "command, the item is its standard input and is removed only if it exits 0; "
               "otherwise, or if pawl dies, the item goes to the next taker. The command gets "
               "PAWL_ITEM and PAWL_ATTEMPT.\n"
               "The claim lasts until the command and all its descendants have gone. If the lease "
               "runs out, or pawl is killed, they are stopped before the item can go to another "
               "taker. The exit status is then 79.",
    .example =
        "pawl queue take /jobs/thumbnails --try\n"
        "pawl queue take /jobs/thumbnails --attempts 3 --dead /jobs/failed -- xargs ./shrink",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_MAY_RUN,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}),
    .options = OPTIONS({"attempts", ARGUMENT_NUMBER, "N",
                        "set an item aside once it has been tried N times", .minimum = 1},
                       {"dead", ARGUMENT_PATH, "DIR", "the queue for items that are set aside"},
                       {"sequencer", ARGUMENT_SEQUENCER, "S",
                        "claim and remove an item only while that grant of a lock stands"},
                       KILL_AFTER_OPTION,
                       {"on-doubt", ARGUMENT_CHOICE, "stop|continue",
                        "when the lease runs out (default stop); continue weakens the promise: the "
                        "command runs on until the session expires, maybe beside the next taker"},
                       {"leave-daemons", ARGUMENT_FLAG, NULL,
                        "settle the item as soon as the command exits; this weakens the promise: "
                        "what it started runs on"},
                       WAIT_OPTIONS),
    .run = run_take,
};
