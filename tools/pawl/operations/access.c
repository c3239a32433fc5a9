/* acl get and acl set. */
#include "client/json/json.h"
#include "common/base/memory.h"
#include "tools/pawl/files/acl_list.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/sweep.h"
#include "tools/pawl/operations/acl_tree.h"
#include "tools/pawl/operations/operations.h"

#include <stdlib.h>

/* Takes over `list`, which is NULL if the node has no ACL list. */
static void print_acl(const struct invocation *call, const struct pawl_acl *acl, json_t *list)
{
    if (!call->json) {
        output_line("read    %s", acl->read);
        output_line("write   %s", acl->write);
        output_line("change  %s", acl->change);
        for (size_t i = 0; i < json_array_size(list); i++) {
            char *entry = acl_entry_text(json_array_get(list, i));
            output_line("allow   %s", entry);
            free(entry);
        }
        json_decref(list);
        return;
    }
    json_t *object = json_object();
    json_put_text(object, "path", call->operands[0]);
    json_put_text(object, "read", acl->read);
    json_put_text(object, "write", acl->write);
    json_put_text(object, "change", acl->change);
    if (list != NULL) json_object_set_new(object, "acl_list", list);
    output_json(object);
}

static int read_list(struct pawl_session *session, const char *path, json_t **list)
{
    struct pawl_call *answer;
    enum pawl_status asked = acl_list_read(session, path, &answer);
    /* A cell of version 1 has no lists. */
    int status = asked != PAWL_UNSUPPORTED ? report_status(asked) : EXIT_DONE;
    const struct pawl_result *result = pawl_call_result(answer);
    const struct pawl_node *node = result->count == 1 ? result->nodes[0] : NULL;
    if (node != NULL && node->status != PAWL_OK)
        status = report(exit_status_of(node->status), "cannot read the ACL list of %s: %s", path,
                        pawl_status_description(node->status));
    else if (node != NULL && (node->stat.marks & PAWL_HAS_ACL_LIST) != 0)
        *list = acl_list_json(node);
    pawl_call_free(answer);
    return status;
}

static int run_acl_get(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(pawl_node_get_acl(session, call->operands[0], NULL, &answer));
    json_t *list = NULL;
    if (status == EXIT_DONE) status = read_list(session, call->operands[0], &list);
    if (status == EXIT_DONE) print_acl(call, pawl_call_result(answer)->acl, list);
    pawl_call_free(answer);
    return status;
}

const struct command acl_get_command = {
    .name = "acl get",
    .summary = "Show who may read a node, write it, and change that",
    .details = "Each name is that of a file in /pawl/acl, which lists principals, one a line. Each "
               "principal that has a grant follows it, after a \"+\". If the node has an ACL list, "
               "an \"allow\" line follows for each entry.",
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

static struct pawl_call *send_list(struct pawl_session *session, const char *path,
                                   const struct acl_list *list, struct pawl_options options)
{
    struct pawl_transaction *change = pawl_transaction_create();
    if (options.if_revision != 0)
        pawl_transaction_if(change, PAWL_IF_REVISION, path, options.if_revision, NULL, 0);
    pawl_transaction_then(change, PAWL_DO_SET_ACL_LIST, path, NULL, 0, options.flags,
                          PAWL_PERMANENT);
    pawl_transaction_with(change,
                          PAWL_OPTIONS(.generation = options.generation, .acl_list = list->entries,
                                       .acl_list_count = list->count));
    struct pawl_call *sent;
    pawl_transact(session, change,
                  PAWL_OPTIONS(.pipelined = options.pipelined, .sequencer = options.sequencer),
                  &sent);
    pawl_transaction_free(change);
    return sent;
}

static struct pawl_call *sweep_list(struct sweep *sweep, const char *path,
                                    const struct pawl_options *options)
{
    return send_list(sweep->session, path, sweep->context, *options);
}

static int set_lists(struct invocation *call, const char *path, const struct acl_list *list,
                     struct acl_tree_outcome *outcome)
{
    struct sweep sweep = {NULL,
                          option_text(call, "sequencer"),
                          sweep_list,
                          list,
                          {.timeout_ms = call->timeout_ms, .tolerated = PAWL_NOT_FOUND}};
    int status = connect_session(call, &sweep.session);
    if (status == EXIT_DONE) status = require_revision(call, sweep.session, path);
    if (status == EXIT_DONE && option_given(call, "recursive"))
        status = sweep_descendants(&sweep, path);
    if (status == EXIT_DONE) {
        struct pawl_call *answer = send_list(sweep.session, path, list, guard_options(call));
        const struct pawl_result *result = pawl_call_result(answer);
        status = report_status(result->status);
        if (status == EXIT_DONE && !result->succeeded)
            status = report(EXIT_NO, "--if-revision does not hold for %s", path);
        *outcome = (struct acl_tree_outcome){sweep.pipeline.applied + 1, result->revision};
        pawl_call_free(answer);
    }
    if (status == EXIT_DONE || sweep.pipeline.applied == 0) return status;
    return report(exit_status_midway(status),
                  "only part of %s was changed; run this again to change the rest", path);
}

static int set_list(struct invocation *call, const char *path, struct acl_tree_outcome *outcome)
{
    struct acl_list list;
    int status = acl_list_from_options(call, &list);
    if (status == EXIT_DONE) status = set_lists(call, path, &list, outcome);
    acl_list_free(&list);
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
    bool sets_names = acl.read != NULL || acl.write != NULL || acl.change != NULL;
    bool sets_list = option_given(call, "allow"), is_recursive = option_given(call, "recursive");
    if (sets_names == sets_list)
        return report_usage(call,
                            "give at least one of --read, --write and --change; or else --allow");
    if (option_given(call, "if-generation") && (sets_names || is_recursive))
        return report_usage(call, "--if-generation goes only with --allow, and not with -r");
    struct acl_tree_outcome outcome = {0};
    int status = sets_list      ? set_list(call, path, &outcome)
                 : is_recursive ? acl_tree_edit(call, path, ACL_EDIT_SET, &acl, &outcome)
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
    .details =
        "Each NAME is that of a file in /pawl/acl, which lists principals, one a line; "
        "\"admin\" and \"everyone\" are there from the start. A new node takes its parent's "
        "names. Locking needs write permission. A name that is set replaces the grants of "
        "that right too.\n"
        "--allow replaces the node's ACL list, which must permit a call as well. An ENTRY is "
        "SCHEME:ID:RIGHTS, where RIGHTS are " RIGHTS_LETTERS
        ". It is for world:anyone, digest:USER:HASH, ip:ADDRESS/BITS, x509:SUBJECT, or auth: for "
        "your own login. To log in, put user:password in the file that $PAWL_LOGIN_FILE names, or "
        "in $PAWL_LOGIN. A list of only world:anyone:cdrwa is no list.",
    .example =
        "printf 'alice\\nbob\\n' | pawl set /pawl/acl/billing -\n"
        "pawl acl set -r /billing --read billing --write billing\n"
        "PAWL_LOGIN_FILE=login pawl acl set /zk/app --allow auth::cdrwa --allow world:anyone:r",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options =
        OPTIONS({"read", ARGUMENT_NAME, "NAME", "who may read, list and watch it"},
                {"write", ARGUMENT_NAME, "NAME", "who may write and lock it"},
                {"change", ARGUMENT_NAME, "NAME", "who may change these names"}, OPTION_ALLOW,
                {"if-generation", ARGUMENT_NUMBER, "N", "only if the node's acl_generation is N"},
                {"recursive", ARGUMENT_FLAG, NULL, "and everything under it", 'r'}),
    .run = run_acl_set,
};
