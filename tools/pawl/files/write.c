/* set, create and mkdir. */
#include "common/base/memory.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/input.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define OPTION_PARENTS                                                                             \
    {                                                                                              \
        "parents", ARGUMENT_FLAG, NULL, "make missing parents", 'p'                                \
    }
#define OPTION_IF_PARENT_REVISION                                                                  \
    {                                                                                              \
        "if-revision", ARGUMENT_NUMBER, "N",                                                       \
            "only if the parent was last written at revision N; 0 if the node must not exist"      \
    }

static struct pawl_options write_options(const struct invocation *call, uint32_t flags)
{
    struct pawl_options options = guard_options(call);
    options.flags = flags | (option_given(call, "parents") ? PAWL_PARENTS : 0) |
                    (option_given(call, "sequential") ? PAWL_SEQUENTIAL : 0);
    return options;
}

static void print_written(const char *path, uint64_t revision, bool created)
{
    json_t *object = json_object();
    json_put_text(object, "path", path);
    json_put_number(object, "revision", revision);
    json_put_flag(object, "created", created);
    output_json(object);
}

/* Under `pawl lock PATH`, the lock has made the node before anything is stored in it. */
static int report_existing(struct pawl_session *session, const char *path)
{
    char *message = memory_format("%s", pawl_message());
    struct pawl_call *answer;
    bool is_found = pawl_node_stat(session, path, NULL, &answer) == PAWL_OK;
    const struct pawl_stat *stat = pawl_call_result(answer)->stat;
    if (is_found && stat->kind == PAWL_KIND_DIRECTORY && stat->lifetime == PAWL_EPHEMERAL &&
        stat->length == 0)
        report_note("%s: a lock has made it, and it is empty; to store its first value, use "
                    "\"pawl set\" with --if-revision %" PRIu64,
                    message, stat->revision);
    else
        report_note("%s", message);
    pawl_call_free(answer);
    free(message);
    return EXIT_NO;
}

static int write_file(struct invocation *call, bool must_create, bool prints_path)
{
    const char *path = call->operands[0];
    struct buffer value = {0};
    struct pawl_session *session = NULL;
    struct pawl_call *answer = NULL;
    int status = input_value(call->operands[1], &value);
    if (status == EXIT_DONE) status = connect_session(call, &session);
    if (status == EXIT_DONE) {
        struct pawl_options options = write_options(call, must_create ? 0 : PAWL_CREATE);
        enum pawl_status written = (must_create ? pawl_node_create : pawl_node_set)(
            session, path, value.data, value.size, &options, &answer);
        status = written == PAWL_EXISTS ? report_existing(session, path) : report_status(written);
    }
    if (status == EXIT_DONE) {
        const struct pawl_result *result = pawl_call_result(answer);
        if (must_create) path = result->path;
        if (call->json)
            print_written(path, result->revision, must_create || result->created);
        else if (prints_path)
            output_line("%s", path);
    }
    pawl_call_free(answer);
    buffer_free(&value);
    return status;
}

static int run_set(struct invocation *call)
{
    return write_file(call, guards_require_absence(call), false);
}

const struct command set_command = {
    .name = "set",
    .summary = "Create a file, or replace its contents",
    .details = "A VALUE of - reads standard input. Contents are at most 1 MiB. The revision that "
               "--json prints is the one to give the next --if-revision.",
    .example = "pawl set -p /app/colour blue\n"
               "pawl set /app/limits.json - --if-revision 41 < limits.json",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}, {"VALUE", ARGUMENT_TEXT}),
    .options = OPTIONS(OPTION_PARENTS),
    .run = run_set,
};

static int run_create(struct invocation *call)
{
    return write_file(call, true, true);
}

const struct command create_command = {
    .name = "create",
    .summary = "Create a file that is not there, and print its path",
    .details = "A VALUE of - reads standard input. With --sequential the path gains its "
               "directory's next number, in 20 digits, so names are unique and sort in the order "
               "of their making. A restore sets the count back to the backup's.",
    .example = "pawl create -p --sequential /orders/order- 'two lamps'",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PREFIX}, {"VALUE", ARGUMENT_TEXT, .optional = true}),
    .options = OPTIONS(OPTION_PARENTS,
                       {"sequential", ARGUMENT_FLAG, NULL, "append the directory's next number"},
                       OPTION_IF_PARENT_REVISION),
    .run = run_create,
};

/* As with the shell's mkdir -p, a directory that is there already will do. */
static int accept_existing(const struct invocation *call, struct pawl_session *session,
                           const char *path)
{
    struct pawl_call *answer;
    int status = report_status(pawl_node_stat(session, path, NULL, &answer));
    const struct pawl_stat *stat = pawl_call_result(answer)->stat;
    if (status == EXIT_DONE && stat->kind != PAWL_KIND_DIRECTORY)
        status = report(EXIT_NO, "%s exists and is a file; remove it or choose another path", path);
    if (status == EXIT_DONE && call->json) print_written(path, stat->revision, false);
    pawl_call_free(answer);
    return status;
}

static int make_directory(const struct invocation *call, struct pawl_session *session,
                          const char *path)
{
    struct pawl_options options = write_options(call, PAWL_DIRECTORY);
    struct pawl_call *answer;
    enum pawl_status made = pawl_node_create(session, path, NULL, 0, &options, &answer);
    if (made == PAWL_OK && call->json)
        print_written(path, pawl_call_result(answer)->revision, true);
    pawl_call_free(answer);
    if (made == PAWL_EXISTS && option_given(call, "parents") && !guards_require_absence(call))
        return accept_existing(call, session, path);
    return report_status(made);
}

static int run_mkdir(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    for (char **path = call->operands; *path != NULL && status == EXIT_DONE; path++) {
        status = make_directory(call, session, *path);
        if (path != call->operands) status = exit_status_midway(status);
    }
    return status;
}

const struct command mkdir_command = {
    .name = "mkdir",
    .summary = "Create directories",
    .details = "With -p, a directory that exists is no error.",
    .example = "pawl mkdir -p /services/search",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .repeats = true}),
    .options = OPTIONS(OPTION_PARENTS, OPTION_IF_PARENT_REVISION),
    .run = run_mkdir,
};
