/* `pawl fetch`. */
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/recipes/target.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ours with `setting` in place of any of its name. setenv would race with the library's threads. */
static char **environment_with(char *setting)
{
    size_t count = 0, name_size = strcspn(setting, "=") + 1;
    while (environ[count] != NULL) count++;
    char **environment = (char **)memory_zeroed((count + 2) * sizeof *environment);
    char **next = environment;
    *next++ = setting;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], setting, name_size) != 0) *next++ = environ[i];
    return environment;
}

static int run_line(const char *line, uint64_t revision)
{
    char *setting = memory_format("PAWL_REVISION=%" PRIu64, revision);
    char **environment = environment_with(setting);
    /* If it came to us ignored, the kernel would throw the status away. */
    signal(SIGCHLD, SIG_DFL);
    pid_t shell;
    int status = 0;
    int error = posix_spawn(&shell, "/bin/sh", NULL, NULL,
                            (char *[]){"sh", "-c", (char *)line, NULL}, environment);
    if (error == 0 && waitpid(shell, &status, 0) < 0) error = errno;
    free((void *)environment);
    free(setting);
    if (error != 0) return report(EXIT_CANNOT_RUN, "cannot run --exec: %s", strerror(error));
    status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL + WTERMSIG(status);
    if (status == EXIT_DONE) return status;
    return report(status, "revision %" PRIu64 " is in place, but --exec failed with status %d",
                  revision, status);
}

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
        int line_status = status == EXIT_DONE && line != NULL ? run_line(line, revision) : status;
        if (!follows) status = line_status;
    }
    target_free(&target);
    return status;
}

static int run_fetch(struct invocation *call)
{
    if (option_given(call, "follow") && option_given(call, "at"))
        return report_usage(call, "give --follow or --at, not both");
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
        {"at", ARGUMENT_NUMBER, "REV", "the version that was current then, of the last five",
         .minimum = 1},
        LEASE_OPTION),
    .run = run_fetch,
};
