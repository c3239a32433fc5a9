/* `pawl register` and `pawl members`. */
#include "client/json/json.h"
#include "common/base/clock.h"
#include "tools/pawl/exec/reaction.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/run/job.h"

enum {
    /* How soon a refusal is reported. Looking asks the cell nothing. */
    REVIEW_MS = 1000,
    MENTION_MS = 10000
};

struct member {
    struct invocation *call;
    struct pawl_client *client;
    struct pawl_registration *registration;
    int refusal; /* As an exit status. */
    bool is_unhealthy;
    uint64_t mention_ms; /* When to say that no probe has passed yet. */
};

static void join(struct member *member, uint64_t patience_ms)
{
    if (member->refusal != EXIT_DONE) return;
    enum pawl_status status = PAWL_OK;
    if (member->registration == NULL) {
        char **operands = member->call->operands;
        struct pawl_session_options options = recipe_session_options(member->call);
        status = pawl_register(member->client, operands[0], operands[1], strlen(operands[1]),
                               &options, &member->registration);
    }
    if (status == PAWL_OK) status = pawl_registration_wait(member->registration, patience_ms);
    if (status != PAWL_OK && status != PAWL_PENDING)
        member->refusal = report(exit_status_of(status), "not listed in %s: %s",
                                 member->call->operands[0], pawl_message());
    else if (status == PAWL_PENDING && patience_ms > 0)
        report_note("the cell is out of reach; %s will be listed once it is back",
                    member->call->program[0]);
}

static void heed_health(struct member *member, bool is_unhealthy)
{
    if (member->is_unhealthy == is_unhealthy) return;
    member->is_unhealthy = is_unhealthy;
    if (is_unhealthy)
        pawl_registration_pause(member->registration);
    else
        pawl_registration_resume(member->registration);
    report_note(is_unhealthy ? "taking %s off the list in %s: --health keeps failing"
                             : "listing %s again in %s: --health has passed",
                member->call->operands[1], member->call->operands[0]);
}

/* A probe's output is thrown away, so a mistyped line would otherwise fail in silence for good. */
static void mention_delay(struct member *member)
{
    if (clock_now_ms() < member->mention_ms) return;
    member->mention_ms = NEVER;
    const struct invocation *call = member->call;
    const char *lines = option_given(call, "ready") ? "--ready" : "--health";
    if (option_given(call, "ready") && option_given(call, "health")) lines = "--ready or --health";
    report_note("%s is not listed in %s yet: %s has not passed in %s", call->operands[1],
                call->operands[0], lines, age_words(MENTION_MS).text);
}

static struct job_permit review(void *context, enum job_phase phase)
{
    struct job_permit permit = PERMIT_FOR_EVER;
    struct member *member = context;
    if (member->registration != NULL && option_given(member->call, "health") &&
        phase != JOB_STOPPING)
        heed_health(member, phase == JOB_STARTING);
    if (phase == JOB_READY) join(member, 0);
    if (phase == JOB_STARTING && member->registration == NULL && member->refusal == EXIT_DONE)
        mention_delay(member);
    permit.review_ms = clock_now_ms() + REVIEW_MS;
    return permit;
}

static int run_register(struct invocation *call)
{
    struct member member = {.call = call, .mention_ms = clock_now_ms() + MENTION_MS};
    struct probe_settings probes;
    int status = probe_settings_read(call, &probes);
    if (status == EXIT_DONE) status = connect_client(call, &member.client);
    if (status != EXIT_DONE) return status;
    probes.recovers = probes.health != NULL;
    if (probes.ready == NULL && probes.health == NULL) join(&member, call->timeout_ms);
    if (member.refusal == EXIT_DONE) {
        signals_catch();
        struct job_result result = job_run(
            &(struct command_job){.plan = {.program = call->program, .kind = CHILD_INDEPENDENT},
                                  .probes = &probes,
                                  .review = review,
                                  .context = &member});
        signals_die_at_exit(result.exit_signal);
        status = result.status;
    }
    pawl_registration_close(member.registration);
    return status != EXIT_DONE ? status : member.refusal;
}

static void print_members(const struct invocation *call, const struct pawl_set *members)
{
    json_t *list = json_array();
    for (size_t i = 0; i < members->count; i++) {
        const struct pawl_entry *entry = &members->entries[i];
        struct bytes value = bytes_of(entry->contents, entry->contents_size);
        if (!call->json) {
            output_value_line(value);
            continue;
        }
        json_t *member = json_object();
        json_put_text(member, "name", entry->name);
        json_put_value(member, value);
        json_array_append_new(list, member);
    }
    if (call->json) {
        json_t *object = json_object();
        json_put_number(object, "revision", members->revision);
        json_object_set(object, "members", list);
        output_json(object);
    } else if (option_given(call, "follow") && !option_given(call, "exec")) {
        output_value_line((struct bytes){0});
    }
    json_decref(list);
}

static bool is_following(const struct invocation *call)
{
    return option_given(call, "follow") || option_given(call, "exec");
}

static int list_members(struct invocation *call, struct pawl_agent *agent)
{
    bool follows = is_following(call);
    struct pawl_set *known = NULL;
    int status;
    do {
        struct pawl_set *members;
        status = report_status(
            follows ? pawl_members_next(agent, call->operands[0], known, NULL, &members)
                    : pawl_members(agent, call->operands[0], NULL, &members));
        pawl_set_free(known);
        known = members;
        if (status != EXIT_DONE) break;
        print_members(call, members);
        status = reaction_deliver(members->revision);
    } while (follows && status == EXIT_DONE);
    pawl_set_free(known);
    return status;
}

static int connect_and_list(struct invocation *call)
{
    return recipe_run(call, list_members);
}

static int run_members(struct invocation *call)
{
    int status = reaction_check_options(call);
    if (status != EXIT_DONE) return status;
    return is_following(call) ? reaction_run(call, connect_and_list) : connect_and_list(call);
}

const struct command register_command = {
    .name = "register",
    .summary = "List a value in a group while a command runs",
    .details = "The value is listed again after an outage or an expired session, and the command "
               "is never stopped. Without --ready or --health it is listed before the command "
               "starts, unless "
               "the cell is out of reach for --timeout. The exit status is the command's.",
    .example = "pawl register /services/web \"$(hostname):8080\" "
               "--health 'curl -fs localhost:8080' -- ./web",
    .traits = COMMAND_CONNECTS | COMMAND_RUNS,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}, {"VALUE", ARGUMENT_TEXT}),
    .options =
        OPTIONS(READY_OPTIONS,
                {"health", ARGUMENT_TEXT, "COMMAND",
                 "a line of shell that is polled; the value is listed only while it succeeds"},
                {"health-failures", ARGUMENT_NUMBER, "N",
                 "failures in a row to unlist it at (default 3)", .minimum = 1},
                LEASE_OPTION),
    .run = run_register,
};

const struct command members_command = {
    .name = "members",
    .summary = "Print the values that are listed in a group",
    .details = "A value a line, sorted. With --follow, DIR need not exist, and an empty line ends "
               "each list; with --json each list is one line. --exec follows too, and its line "
               "gets the list.",
    .example = "pawl members /services/web\n"
               "pawl members /services/web --follow --json\n"
               "pawl members /services/web --exec 'cat > backends && ./reload-proxy'",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}),
    .options =
        OPTIONS({"follow", ARGUMENT_FLAG, NULL, "print the whole list now and at each change", 'f'},
                REACTION_OPTIONS, LEASE_OPTION),
    .run = run_members,
};
