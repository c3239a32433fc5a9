/* acl get and acl set. */
#include "common/base/memory.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/acl_tree.h"
#include "tools/pawl/operations/operations.h"

#include <stdlib.h>

static void print_acl(const struct invocation *call, const struct pawl_acl *acl)
{
    if (!call->json) {
        output_line("read    %s", acl->read);
        output_line("write   %s", acl->write);
        output_line("change  %s", acl->change);
        return;
    }
    json_t *object = json_object();
    json_put_text(object, "path", call->operands[0]);
    json_put_text(object, "read", acl->read);
    json_put_text(object, "write", acl->write);
    json_put_text(object, "change", acl->change);
    output_json(object);
}

static int run_acl_get(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(pawl_node_get_acl(session, call->operands[0], NULL, &answer));
    if (status == EXIT_DONE) print_acl(call, pawl_call_result(answer)->acl);
    pawl_call_free(answer);
    return status;
}

const struct command acl_get_command = {
    .name = "acl get",
    .summary = "Show who may read a node, write it, and change that",
    .details = "Each name is that of a file in /pawl/acl, which lists principals, one a line. Each "
               "principal that has a grant follows it, after a \"+\".",
    .example = "pawl acl get /billing\npawl get /pawl/acl/billing",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .run = run_acl_get,
};

static int set_one(struct invocation *call, const char *path, const struct pawl_acl *acl,
                   struct acl_tree_outcome *outcome)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status == EXIT_DONE && guards_require_absence(call))
        status = require_revision(call, session, path);
    if (status != EXIT_DONE) return status;
    struct pawl_options options = guard_options(call);
    struct pawl_call *answer;
    status = report_status(pawl_node_set_acl(session, path, acl, &options, &answer));
    *outcome =
        (struct acl_tree_outcome){.changed = 1, .revision = pawl_call_result(answer)->revision};
    pawl_call_free(answer);
    return status;
}

/* The cell allows it, since the file may come later; but more often it is a slip of the finger. */
static void warn_of_missing_list(struct pawl_session *session, const char *name)
{
    if (name == NULL) return;
    char *file = memory_format("/pawl/acl/%s", name);
    if (pawl_node_stat(session, file, NULL, NULL) == PAWL_NOT_FOUND)
        report_note("there is no %s, so that name lets nobody in until you list principals there",
                    file);
    free(file);
}

static int run_acl_set(struct invocation *call)
{
    const char *path = call->operands[0];
    struct pawl_acl acl = {option_text(call, "read"), option_text(call, "write"),
                           option_text(call, "change")};
    if (acl.read == NULL && acl.write == NULL && acl.change == NULL)
        return report_usage(call, "give at least one of --read, --write and --change");
    struct acl_tree_outcome outcome;
    int status = option_given(call, "recursive")
                     ? acl_tree_edit(call, path, ACL_EDIT_SET, &acl, &outcome)
                     : set_one(call, path, &acl, &outcome);
    if (status != EXIT_DONE) return status;
    if (call->json) {
        json_t *object = json_object();
        json_put_text(object, "path", path);
        json_put_number(object, "cell_revision", outcome.revision);
        json_put_number(object, "changed", outcome.changed);
        output_json(object);
    }
    const char *names[] = {acl.read, acl.write, acl.change};
    for (size_t i = 0; i < COUNT_OF(names); i++) warn_of_missing_list(call->session, names[i]);
    return EXIT_DONE;
}

const struct command acl_set_command = {
    .name = "acl set",
    .summary = "Choose who may read a node, write it, and change that",
    .details = "Each NAME is that of a file in /pawl/acl, which lists principals, one a line; "
               "\"admin\" and \"everyone\" are there from the start. A new node takes its parent's "
               "names. Locking needs write permission. A name that is set replaces the grants of "
               "that right too.",
    .example = "printf 'alice\\nbob\\n' | pawl set /pawl/acl/billing -\n"
               "pawl acl set -r /billing --read billing --write billing",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS({"read", ARGUMENT_NAME, "NAME", "who may read, list and watch it"},
                       {"write", ARGUMENT_NAME, "NAME", "who may write and lock it"},
                       {"change", ARGUMENT_NAME, "NAME", "who may change these names"},
                       {"recursive", ARGUMENT_FLAG, NULL, "and everything under it", 'r'}),
    .run = run_acl_set,
};
