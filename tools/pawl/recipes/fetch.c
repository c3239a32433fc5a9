/* `pawl fetch`. */
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/recipes/reload.h"
#include "tools/pawl/recipes/target.h"

static int fetch(struct invocation *call, struct pawl_agent *agent)
{
    const char *directory = call->operands[0], *line = option_text(call, "exec");
    bool follows = option_given(call, "follow");
    struct target target;
    int status = target_open(call->operands[1], &target);
    for (uint64_t revision = 0; status == EXIT_DONE && (follows || revision == 0);) {
        struct pawl_set *version;
        status = report_status(
            follows ? pawl_fetch_next(agent, directory, revision, NULL, &version)
                    : pawl_fetch(agent, directory,
                                 PAWL_OPTIONS(.revision = option_number(call, "at", 0)), &version));
        if (status != EXIT_DONE) break;
        revision = version->revision;
        status = target_install(&target, version);
        pawl_set_free(version);
        if (status != EXIT_DONE) break;
        recipe_print_revision(call, revision);
        status = output_flush();
        int line_status = status == EXIT_DONE && line != NULL ? reload_run(call, revision) : status;
        if (!follows) status = line_status;
    }
    target_free(&target);
    return status;
}

static int run_fetch(struct invocation *call)
{
    if (option_given(call, "follow") && option_given(call, "at"))
        return report_usage(call, "give --follow or --at, not both");
    if (option_given(call, "exec-timeout") && !option_given(call, "exec"))
        return report_usage(call, "--exec-timeout does nothing without --exec");
    return recipe_run(call, fetch);
}

const struct command fetch_command = {
    .name = "fetch",
    .summary = "Put one whole published version in place",
    .details = "LOCAL_PATH becomes a symbolic link to a folder with the version's files, and is "
               "switched in one step. The folders are kept in .NAME.pawl beside it. A path that "
               "fetch did not make is refused. Each version's revision is printed, and --exec gets "
               "it as PAWL_REVISION. With --follow, a failure of --exec is only reported.",
    .example = "pawl fetch /config/web /etc/nginx/live --follow --exec 'nginx -s reload'\n"
               "pawl fetch /config/web ./old --at 1042 && pawl publish /config/web ./old",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}, {"LOCAL_PATH", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"follow", ARGUMENT_FLAG, NULL, "wait for the first version, and fetch each new one", 'f'},
        {"exec", ARGUMENT_TEXT, "COMMAND", "a line of shell to run once a version is in place"},
        {"exec-timeout", ARGUMENT_DURATION, "DUR",
         "stop the line after this long (default: with --follow, once it has run for 30s and a "
         "newer version is waiting)",
         .minimum = 1},
        {"at", ARGUMENT_NUMBER, "REV", "the version that was current then, of the last five",
         .minimum = 1},
        LEASE_OPTION),
    .run = run_fetch,
};
