/* `pawl leader` and `pawl check`: which grants stand. */
#include "client/json/json.h"
#include "tools/pawl/exec/reaction.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"

struct leadership {
    uint64_t token; /* Zero for a vacancy. */
    struct bytes value;
    uint64_t revision;
};

struct follower {
    const struct invocation *call;
    bool has_printed;
    uint64_t printed_token;
    int output_status;
};

static struct leadership leadership_of(const struct pawl_result *result)
{
    return (struct leadership){result->token, bytes_of(result->contents, result->contents_size),
                               result->revision};
}

static void print_json(struct leadership leader)
{
    json_t *object = json_object();
    if (leader.token != 0) {
        json_put_value(object, leader.value);
        json_put_number(object, "token", leader.token);
    } else {
        json_put_text(object, "value", NULL);
        json_put_text(object, "token", NULL);
    }
    json_put_number(object, "revision", leader.revision);
    output_json(object);
}

static void print_news(struct follower *follower, struct leadership leader)
{
    if (follower->call->json)
        print_json(leader);
    else
        output_value_line(leader.value);
    follower->has_printed = true;
    follower->printed_token = leader.token;
    follower->output_status = reaction_deliver(leader.revision);
}

static enum pawl_status print_next_changes(struct follower *follower, struct pawl_watch *watch)
{
    struct pawl_call *answer;
    enum pawl_status status =
        pawl_watch_next(watch, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER), &answer);
    const struct pawl_result *result = pawl_call_result(answer);
    for (size_t i = 0; i < result->count; i++) {
        const struct pawl_change *change = result->changes[i];
        struct bytes value = bytes_of(change->contents, change->contents_size);
        /* An election that is not the latest news would name a former leader. */
        if (change->type == PAWL_ELECTED && i + 1 == result->count)
            print_news(follower, (struct leadership){change->token, value, change->revision});
        else if (change->type == PAWL_VACATED && follower->printed_token != 0)
            print_news(follower, (struct leadership){.revision = change->revision});
    }
    pawl_call_free(answer);
    return status;
}

/* Starts from the present, whatever was missed, and goes on until the session or the watch ends. */
static enum pawl_status follow(struct follower *follower, struct pawl_session *session)
{
    const char *path = follower->call->operands[0];
    struct pawl_call *answer;
    enum pawl_status status = pawl_leader(session, path, NULL, &answer);
    struct leadership leader = leadership_of(pawl_call_result(answer));
    bool answered = status == PAWL_OK || status == PAWL_NO_LEADER;
    if (answered && (!follower->has_printed || follower->printed_token != leader.token))
        print_news(follower, leader);
    pawl_call_free(answer);
    if (!answered) return status;

    struct pawl_watch *watch;
    status = pawl_watch_open(
        session, path,
        PAWL_OPTIONS(.flags = PAWL_LEADERS | PAWL_WITH_CONTENTS, .revision = leader.revision + 1),
        &watch, NULL);
    while (status == PAWL_OK && follower->output_status == EXIT_DONE)
        status = print_next_changes(follower, watch);
    pawl_watch_close(watch);
    return status;
}

static int follow_for_ever(struct invocation *call)
{
    struct follower follower = {.call = call};
    for (;;) {
        struct pawl_session *session;
        int status = connect_patiently(call, NULL, &session);
        if (status != EXIT_DONE) return status;
        enum pawl_status ended = follow(&follower, session);
        if (follower.output_status != EXIT_DONE) return follower.output_status;
        if (!status_is_outage(ended) && ended != PAWL_HISTORY_GONE) return report_status(ended);
    }
}

static int run_leader(struct invocation *call)
{
    int status = reaction_check_options(call);
    if (status != EXIT_DONE) return status;
    if (option_given(call, "follow") || option_given(call, "exec"))
        return reaction_run(call, follow_for_ever);
    struct pawl_session *session;
    status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;

    struct pawl_call *answer;
    enum pawl_status found = pawl_leader(session, call->operands[0], NULL, &answer);
    struct leadership leader = leadership_of(pawl_call_result(answer));
    if (call->json && (found == PAWL_OK || found == PAWL_NO_LEADER))
        print_json(leader);
    else if (found == PAWL_OK)
        output_value_line(leader.value);
    pawl_call_free(answer);
    if (found == PAWL_NO_LEADER) return report(EXIT_NO, "%s has no leader", call->operands[0]);
    return report_status(found);
}

static int run_check(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;

    enum pawl_status found = pawl_check_sequencer(session, call->operands[0], NULL, NULL);
    if (call->json && (found == PAWL_OK || found == PAWL_STALE_SEQUENCER)) {
        json_t *object = json_object();
        json_put_flag(object, "valid", found == PAWL_OK);
        output_json(object);
    }
    return report_status(found);
}

const struct command leader_command = {
    .name = "leader",
    .summary = "Print the present leader's value",
    .details = "The value is what `pawl elect --as` published, and never a former leader's. With "
               "no leader the exit status is 1. --exec follows too, and its line gets what "
               "--follow would print.",
    .example = "curl \"http://$(pawl leader /scheduler)/jobs\"\n"
               "pawl leader /db/primary --follow --json",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS({"follow", ARGUMENT_FLAG, NULL,
                        "print a line now and at each change, an empty one for a vacancy", 'f'},
                       REACTION_OPTIONS),
    .run = run_leader,
};

const struct command check_command = {
    .name = "check",
    .summary = "Say whether a grant still stands",
    .details = "The exit status is 0 if it does, and 1 if it has ended. A grant that has ended "
               "never stands again.",
    .example = "pawl lock /deploy -- sh -c 'make && pawl check \"$PAWL_SEQUENCER\" && make push'",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"SEQUENCER", ARGUMENT_SEQUENCER}),
    .run = run_check,
};
