/* `pawl wait`. */
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"

static int await_condition(struct invocation *call, struct pawl_agent *agent)
{
    struct pawl_options options;
    int status = recipe_options(call, &options);
    if (status != EXIT_DONE) return status;
    enum pawl_wait_condition condition = PAWL_UNTIL_EXISTS;
    if (option_given(call, "absent")) condition = PAWL_UNTIL_ABSENT;
    if (option_given(call, "children")) condition = PAWL_UNTIL_CHILDREN;
    uint64_t revision;
    status = report_status(pawl_wait(agent, call->operands[0], condition,
                                     option_number(call, "children", 0), &options, &revision));
    if (status == EXIT_DONE && call->json) recipe_print_revision(call, revision);
    return status;
}

static int run_wait(struct invocation *call)
{
    if (option_given(call, "absent") && option_given(call, "children"))
        return report_usage(call, "give --absent or --children, not both");
    return recipe_run(call, await_condition);
}

const struct command wait_command = {
    .name = "wait",
    .summary = "Wait until a node exists, has gone, or has enough children",
    .details = "Waits for ever, even for a cell that is down. A state that lasts for a single "
               "revision counts. With --json it prints a revision at which the condition held.",
    .example = "pawl wait /db/ready && ./migrate\n"
               "pawl register /jobs/7/workers \"$(hostname)\" -- "
               "sh -c 'pawl wait /jobs/7/workers --children 3 && ./work'",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS({"absent", ARGUMENT_FLAG, NULL, "until it does not exist"},
                       {"children", ARGUMENT_NUMBER, "N", "until it has at least N children"},
                       WAIT_OPTIONS),
    .run = run_wait,
};
