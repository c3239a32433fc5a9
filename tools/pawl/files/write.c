/* set, create and mkdir. */
#include "client/json/json.h"
#include "common/base/memory.h"
#include "tools/pawl/files/acl_list.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/files/session_file.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/input.h"
#include "tools/pawl/frame/listing.h"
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
#define OPTION_NULL                                                                                \
    {                                                                                              \
        "null", ARGUMENT_FLAG, NULL, "mark the empty contents as null"                             \
    }
#define OPTION_TTL                                                                                 \
    {                                                                                              \
        "ttl", ARGUMENT_DURATION, "DUR",                                                           \
            "remove it once it has no child and has not been written for that long",               \
            .minimum = 1, .maximum = (1ULL << 40) - 1                                              \
    }
#define OPTION_CONTAINER                                                                           \
    {                                                                                              \
        "container", ARGUMENT_FLAG, NULL, "remove it a few seconds after its last child"           \
    }

/* The caller ends with acl_list_free either way. */
static int read_write_options(const struct invocation *call, struct acl_list *list,
                              struct pawl_options *options)
{
    int status = acl_list_from_options(call, list);
    if (status != EXIT_DONE) return status;
    int lifetimes =
        option_given(call, "ttl") + option_given(call, "container") + option_given(call, "session");
    if (lifetimes > 1)
        return report_usage(call, "a node has one lifetime: give --ttl, --container or --session");
    if (option_given(call, "ten-digits") && !option_given(call, "sequential"))
        return report_usage(call, "--ten-digits needs --sequential");
    *options = guard_options(call);
    options->flags |= stat_flag(call) | (option_given(call, "parents") ? PAWL_PARENTS : 0) |
                      (option_given(call, "sequential") ? PAWL_SEQUENTIAL : 0) |
                      (option_given(call, "ten-digits") ? PAWL_TEN_DIGITS : 0) |
                      (option_given(call, "null") ? PAWL_NULL_CONTENTS : 0);
    if (option_given(call, "container")) options->lifetime = PAWL_CONTAINER;
    if (option_given(call, "session")) options->lifetime = PAWL_WITH_SESSION;
    options->ttl_ms = option_number(call, "ttl", 0);
    acl_list_give(list, options);
    return EXIT_DONE;
}

static void print_written(const char *path, uint64_t revision, bool created,
                          const struct pawl_stat *stat)
{
    json_t *object = json_object();
    json_put_text(object, "path", path);
    json_put_number(object, "revision", revision);
    json_put_flag(object, "created", created);
    if (stat != NULL) json_put_stat(object, path, stat);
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
    const char *session_file = option_text(call, "session");
    struct acl_list list;
    struct pawl_options options = {0};
    int status = read_write_options(call, &list, &options);
    if (status == EXIT_DONE) status = input_value(call->operands[1], &value);
    if (status == EXIT_DONE && value.size > 0 && option_given(call, "null"))
        status = report_usage(call, "--null needs an empty VALUE");
    if (status == EXIT_DONE)
        status = session_file != NULL ? session_file_resume(call, session_file, &session)
                                      : connect_session(call, &session);
    if (status == EXIT_DONE) {
        if (!must_create) options.flags |= PAWL_CREATE;
        enum pawl_status written = (must_create ? pawl_node_create : pawl_node_set)(
            session, path, value.data, value.size, &options, &answer);
        status = written == PAWL_EXISTS ? report_existing(session, path) : report_status(written);
    }
    if (session_file != NULL) pawl_session_abandon(session);
    if (status == EXIT_DONE) {
        const struct pawl_result *result = pawl_call_result(answer);
        if (must_create) path = result->path;
        if (call->json)
            print_written(path, result->revision, must_create || result->created, result->stat);
        else if (prints_path)
            output_line("%s", path);
    }
    pawl_call_free(answer);
    buffer_free(&value);
    acl_list_free(&list);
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
    .options = OPTIONS(OPTION_PARENTS, OPTION_IF_GENERATION, OPTION_NULL, OPTION_STAT),
    .run = run_set,
};

static int run_create(struct invocation *call)
{
    return write_file(call, true, true);
}

const struct command create_command = {
    .name = "create",
    .summary = "Create a file that is not there, and print its path",
    .details =
        "A VALUE of - reads standard input. With --sequential the path gains its "
        "directory's next number, in 20 digits, so names are unique and sort in the order "
        "of their making. A restore sets the count back to the backup's.\n"
        "A file made without --allow takes its parent's ACL list; see \"pawl acl set --help\".",
    .example = "pawl create -p --sequential /orders/order- 'two lamps'\n"
               "pawl create --ttl 10m /maintenance 'back soon'",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PREFIX}, {"VALUE", ARGUMENT_TEXT, .optional = true}),
    .options = OPTIONS(
        OPTION_PARENTS, {"sequential", ARGUMENT_FLAG, NULL, "append the directory's next number"},
        {"ten-digits", ARGUMENT_FLAG, NULL, "write that number in 10 digits, as ZooKeeper does"},
        OPTION_TTL, OPTION_CONTAINER,
        {"session", ARGUMENT_FILE, "FILE",
         "remove it when the session of \"pawl session open\" ends"},
        OPTION_ALLOW, OPTION_NULL, OPTION_STAT, OPTION_IF_PARENT_REVISION),
    .run = run_create,
};

/* As with the shell's mkdir -p, a directory that is there already will do. So will a file that has
 * had children. */
static int accept_existing(const struct invocation *call, struct pawl_session *session,
                           const char *path)
{
    struct pawl_call *answer;
    int status = report_status(pawl_node_stat(session, path, NULL, &answer));
    const struct pawl_stat *stat = pawl_call_result(answer)->stat;
    if (status == EXIT_DONE && !node_is_parent(stat))
        status = report(EXIT_NO, "%s exists and is a file; remove it or choose another path", path);
    if (status == EXIT_DONE && call->json) print_written(path, stat->revision, false, NULL);
    pawl_call_free(answer);
    return status;
}

static int make_directory(const struct invocation *call, struct pawl_session *session,
                          const char *path, const struct pawl_options *options)
{
    struct pawl_call *answer;
    enum pawl_status made = pawl_node_create(session, path, NULL, 0, options, &answer);
    if (made == PAWL_OK && call->json)
        print_written(path, pawl_call_result(answer)->revision, true, NULL);
    pawl_call_free(answer);
    /* One that is there would lack the lifetime or the list that was asked for. */
    bool is_plain =
        options->lifetime == PAWL_PERMANENT && options->ttl_ms == 0 && options->acl_list == NULL;
    if (made != PAWL_EXISTS || !option_given(call, "parents") || guards_require_absence(call))
        return report_status(made);
    if (is_plain) return accept_existing(call, session, path);
    return report(EXIT_NO,
                  "%s already exists, and only a new directory takes --ttl, --container or --allow",
                  path);
}

static int run_mkdir(struct invocation *call)
{
    struct pawl_session *session = NULL;
    struct acl_list list;
    struct pawl_options options = {0};
    int status = read_write_options(call, &list, &options);
    options.flags |= PAWL_DIRECTORY;
    if (status == EXIT_DONE) status = connect_session(call, &session);
    for (char **path = call->operands; *path != NULL && status == EXIT_DONE; path++) {
        status = make_directory(call, session, *path, &options);
        if (path != call->operands) status = exit_status_midway(status);
    }
    acl_list_free(&list);
    return status;
}

const struct command mkdir_command = {
    .name = "mkdir",
    .summary = "Create directories",
    .details = "With -p, a directory that exists is no error, unless it was to get a lifetime or "
               "an ACL list. Parents get neither.",
    .example = "pawl mkdir -p /services/search",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .repeats = true}),
    .options = OPTIONS(OPTION_PARENTS, OPTION_TTL, OPTION_CONTAINER, OPTION_ALLOW,
                       OPTION_IF_PARENT_REVISION),
    .run = run_mkdir,
};
