/* get and stat. */
#include "client/json/json.h"
#include "tools/pawl/files/acl_list.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>

static void add_acl_rows(struct table *table, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        char *entry = acl_entry_text(json_array_get(list, i));
        table_row(table, "allow\t%s", entry);
        free(entry);
    }
}

static void print_fields(json_t *object)
{
    struct table table = {0};
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (json_is_string(value))
            table_row(&table, "%s\t%s", key, json_string_value(value));
        else if (json_is_array(value))
            add_acl_rows(&table, value);
        else if (json_is_boolean(value))
            table_row(&table, "%s\t%s", key, json_is_true(value) ? "true" : "false");
        else
            table_row(&table, "%s\t%" JSON_INTEGER_FORMAT, key, json_integer_value(value));
    }
    table_print(&table);
    json_decref(object);
}

static void print_node(const struct invocation *call, const struct pawl_result *result,
                       bool with_contents)
{
    struct bytes contents = bytes_of(result->contents, result->contents_size);
    if (with_contents && !call->json) {
        output_contents(contents);
        return;
    }
    json_t *node = node_json(call->operands[0], result->stat);
    json_put_number(node, "cell_revision", result->revision);
    if (with_contents) json_put_value(node, contents);
    (call->json ? output_json : print_fields)(node);
}

/* Reads the stat again with the list, so that the two are of one revision. False if the node has
 * just gone or been closed, which leaves the first stat to be printed. */
static bool print_with_acl_list(const struct invocation *call, struct pawl_session *session)
{
    struct pawl_call *answer;
    acl_list_read(session, call->operands[0], &answer);
    const struct pawl_result *result = pawl_call_result(answer);
    bool is_read = result->count == 1 && result->nodes[0]->status == PAWL_OK;
    if (is_read) {
        json_t *node = node_json(call->operands[0], &result->nodes[0]->stat);
        json_put_number(node, "cell_revision", result->revision);
        json_object_set_new(node, "acl_list", acl_list_json(result->nodes[0]));
        (call->json ? output_json : print_fields)(node);
    }
    pawl_call_free(answer);
    return is_read;
}

static int read_node(struct invocation *call, bool with_contents)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status((with_contents ? pawl_node_get : pawl_node_stat)(
        session, call->operands[0], PAWL_OPTIONS(.revision = option_number(call, "at", 0)),
        &answer));
    bool shows_list = !with_contents && !option_given(call, "at") &&
                      (pawl_call_result(answer)->stat->marks & PAWL_HAS_ACL_LIST) != 0;
    bool is_printed = shows_list && print_with_acl_list(call, session);
    /* Now, because a reader that closes the pipe early ends this process. */
    disconnect(call, status);
    if (status == EXIT_DONE && !is_printed)
        print_node(call, pawl_call_result(answer), with_contents);
    pawl_call_free(answer);
    return status;
}

static int run_get(struct invocation *call)
{
    return read_node(call, true);
}

const struct command get_command = {
    .name = "get",
    .summary = "Print a node's contents",
    .details = "A pipe or a file gets the exact bytes. A terminal gets control characters escaped, "
               "and a final newline. JSON has the stat and the value.",
    .example = "pawl get /app/colour\npawl get /app/colour --at 40 --json",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS(OPTION_AT),
    .run = run_get,
};

static int run_stat(struct invocation *call)
{
    return read_node(call, false);
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Describe a node",
    .details = "\"revision\" is that of the node's last write, which --if-revision compares. "
               "\"instance\" is the revision that created it, and \"cell_revision\" the one at "
               "which it was read. \"writer\" is the principal that last wrote it. A node's ACL "
               "list is shown too, except with --at.",
    .example = "pawl stat /app/colour --json",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .options = OPTIONS(OPTION_AT),
    .run = run_stat,
};
