#include "tools/pawl/recipes/recipes.h"

#include "client/json/json.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>
#include <stdio.h>

struct pawl_session_options recipe_session_options(const struct invocation *call)
{
    static char label[64];
    snprintf(label, sizeof label, "pawl %s", call->command->name);
    return *PAWL_SESSION_OPTIONS(.lease_ms = (uint32_t)option_number(call, "lease", 0),
                                 .label = label);
}

int recipe_run(struct invocation *call, int (*work)(struct invocation *, struct pawl_agent *))
{
    struct pawl_session_options options = recipe_session_options(call);
    return recipe_run_with(call, &options, work);
}

int recipe_run_with(struct invocation *call, const struct pawl_session_options *options,
                    int (*work)(struct invocation *, struct pawl_agent *))
{
    struct pawl_client *client;
    struct pawl_agent *agent = NULL;
    int status = connect_client(call, &client);
    if (status == EXIT_DONE) status = report_status(pawl_agent_open(client, options, &agent));
    if (status == EXIT_DONE) status = work(call, agent);
    pawl_agent_close(agent);
    return status;
}

struct pawl_options recipe_guards(const struct invocation *call)
{
    struct pawl_options options = guard_options(call);
    if (guards_require_absence(call)) options.flags |= PAWL_MUST_CREATE;
    return options;
}

int recipe_options(const struct invocation *call, struct pawl_options *options)
{
    if (option_given(call, "try") && option_given(call, "wait"))
        return report_usage(call, "give --try or --wait, not both");
    *options = recipe_guards(call);
    options->timeout_ms = option_number(call, "wait", 0);
    if (option_given(call, "try") || option_number(call, "wait", 1) == 0)
        options->flags |= PAWL_TRY;
    return EXIT_DONE;
}

void recipe_print_revision(const struct invocation *call, uint64_t revision)
{
    if (!call->json) {
        output_line("%" PRIu64, revision);
        return;
    }
    json_t *object = json_object();
    json_put_number(object, "revision", revision);
    output_json(object);
}
