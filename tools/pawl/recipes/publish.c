/* `pawl publish`. */
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/exclusion.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/recipes/source.h"

#include <sys/stat.h>

enum {
    DEFAULT_HOSTS_WAIT_MS = 60000
};

static int await_hosts(const struct invocation *call, struct pawl_agent *agent, uint64_t revision)
{
    const char *directory = call->operands[0];
    uint64_t timeout_ms = option_given(call, "timeout") ? call->timeout_ms : DEFAULT_HOSTS_WAIT_MS;
    enum pawl_status status =
        pawl_wait_for_hosts(agent, directory, revision, option_number(call, "wait", 0),
                            PAWL_OPTIONS(.timeout_ms = timeout_ms));
    if (status == PAWL_OK) return EXIT_DONE;
    int exit_status = exit_status_midway(exit_status_of(status));
    if (status == PAWL_TIMED_OUT)
        return report(exit_status,
                      "%s; it stays published. A host counts only if it may write %s/hosts, and "
                      "\"pawl versions\" lists those that do",
                      pawl_message(), directory);
    if (status == PAWL_UNSAFE)
        return report(exit_status, "%s; it stays the current version until you publish another",
                      pawl_message());
    return report(exit_status, "the version was published, but %s", pawl_message());
}

static int publish(struct invocation *call, struct pawl_agent *agent)
{
    struct source_folder folder = {0};
    struct pawl_options options = recipe_guards(call);
    options.limit = (uint32_t)option_number(call, "keep", 0);
    int status = source_read(call, call->operands[1], &folder);
    if (option_given(call, "allow-empty"))
        options.flags |= PAWL_ALLOW_EMPTY;
    else if (status == EXIT_DONE && !folder.has_file)
        status = report(EXIT_NO,
                        "%s has no files, so nothing was published: give --allow-empty if every "
                        "host should have an empty folder",
                        call->operands[1]);
    const struct pawl_entry *files = (const struct pawl_entry *)folder.files.data;
    const struct pawl_mode *modes = (const struct pawl_mode *)folder.modes.data;
    size_t mode_count = folder.modes.size / sizeof *modes;
    uint64_t revision = 0;
    if (status == EXIT_DONE)
        status = report_status(pawl_publish_with_modes(
            agent, call->operands[0], files, folder.count, modes, mode_count, &options, &revision));
    if (status == EXIT_DONE) recipe_print_revision(call, revision);
    if (status == EXIT_DONE && folder.closed_parent != NULL)
        report_note("%s keeps other users out of %s, so they cannot read fetched copies either "
                    "(mode %o); if they should, publish again with --top-mode 755",
                    folder.closed_parent, call->operands[1], modes[0].mode & ACCESSPERMS);
    source_free(&folder);
    if (status == EXIT_DONE) status = output_flush();
    if (status != EXIT_DONE || !option_given(call, "wait")) return status;
    return await_hosts(call, agent, revision);
}

static int run_publish(struct invocation *call)
{
    const char *mode = option_text(call, "top-mode");
    if (mode != NULL && mode[0] == '0') mode++;
    if (mode != NULL && (strlen(mode) != 3 || strspn(mode, "01234567") != 3 || mode[0] < '5'))
        return report_usage(call, "--top-mode takes a folder's mode in octal, such as 755 or 700");
    const char *pattern;
    for (size_t i = 0; (pattern = option_text_at(call, "exclude", i)) != NULL; i++)
        if (exclusion_problem(pattern) != NULL)
            return report_usage(call, "cannot exclude \"%s\": %s", pattern,
                                exclusion_problem(pattern));
    return recipe_run(call, publish);
}

const struct command publish_command = {
    .name = "publish",
    .summary = "Make a folder of files the current version, whole",
    .details = "Prints the version's revision. Readers see all of the old version or all of the "
               "new. The last five are kept, and the same files as the current one make no new "
               "one. Names, contents, empty folders, modes and groups are "
               "published; owners, set-id bits and .git are not. A folder with no files is "
               "refused. --if-revision compares "
               "the current version's revision, with 0 for none.\n"
               "With --wait the exit status is 1 as soon as a host refuses the version, and 75 if "
               "too few have taken it after a minute, or after --timeout if that is given.\n"
               "Users who cannot reach LOCAL_DIR, as when it lies in a private home folder, cannot "
               "enter its fetched copies either, unless you give --top-mode.",
    .example = "pawl publish /config/web ./nginx --exclude '*.swp' --follow-links --wait 3",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}, {"LOCAL_DIR", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"wait", ARGUMENT_NUMBER, "N", "wait until N hosts have taken the version", .minimum = 1},
        {"exclude", ARGUMENT_TEXT, "GLOB", "leave out what matches, as in a .gitignore; may repeat",
         .repeats = true, .max_repeats = COMMAND_MAX_TEXTS},
        {"include-git", ARGUMENT_FLAG, NULL, "publish files and folders called .git too"},
        {"follow-links", ARGUMENT_FLAG, NULL,
         "publish what symbolic links lead to, rather than refuse them"},
        {"allow-empty", ARGUMENT_FLAG, NULL, "publish a folder even if it has no files"},
        {"top-mode", ARGUMENT_TEXT, "MODE",
         "the top folder's mode, such as 755 (default: its own, less what the folders "
         "above it forbid)"},
        {"keep", ARGUMENT_NUMBER, "N", "delete all but N versions, counting this one (default 5)",
         .minimum = 1, .maximum = PAWL_KEPT_VERSIONS},
        LEASE_OPTION),
    .run = run_publish,
};
