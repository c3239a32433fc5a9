/* read: several nodes at one revision. */
#include "client/json/json.h"
#include "common/base/memory.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each name ends in a newline. Moves `names` past the first. */
static struct text take_name(const char **names)
{
    struct text name = {*names, strcspn(*names, "\n")};
    *names += name.size + (name.data[name.size] != '\0');
    return name;
}

static json_t *answer_json(const struct pawl_query *query, const struct pawl_node *node)
{
    bool has_stat = node->status == PAWL_OK && query->type != PAWL_DO_COUNT;
    json_t *object = has_stat ? node_json(query->path, &node->stat) : json_object();
    json_put_text(object, "path", query->path);
    if (node->status != PAWL_OK) {
        json_put_text(object, "error", pawl_status_name(node->status));
    } else if (query->type == PAWL_DO_COUNT) {
        json_put_number(object, "descendants", node->descendants);
    } else if (query->type == PAWL_DO_GET) {
        json_put_value(object, bytes_of(node->contents, node->contents_size));
    } else {
        json_t *children = json_array();
        for (const char *names = node->contents; *names != '\0';) {
            struct text name = take_name(&names);
            json_array_append_new(children, json_stringn(name.data, name.size));
        }
        json_object_set_new(object, "children", children);
    }
    return object;
}

static void print_answer(const struct pawl_query *query, const struct pawl_node *node)
{
    if (node->status != PAWL_OK) return;
    if (query->type == PAWL_DO_COUNT) {
        output_line("%s %" PRIu64, query->path, node->descendants);
    } else if (query->type == PAWL_DO_GET) {
        char *value = escaped(bytes_of(node->contents, node->contents_size));
        output_line("%s%s%s", query->path, node->contents_size > 0 ? " " : "", value);
        free(value);
    } else {
        const char *parent = strcmp(query->path, "/") != 0 ? query->path : "";
        for (const char *names = node->contents; *names != '\0';) {
            struct text name = take_name(&names);
            output_line("%s/%.*s", parent, TEXT_ARGUMENTS(name));
        }
    }
}

/* Returns the exit status of the first node that could not be read. */
static int print_answers(const struct invocation *call, const struct pawl_query *queries,
                         const struct pawl_result *result)
{
    if (call->json) {
        json_t *heading = json_object();
        json_put_number(heading, "cell_revision", result->revision);
        output_json_list_begin(heading, "nodes");
    }
    int status = EXIT_DONE;
    for (size_t i = 0; i < result->count && i < call->operand_count; i++) {
        const struct pawl_node *node = result->nodes[i];
        if (call->json)
            output_json_list_item(answer_json(&queries[i], node), i == 0);
        else
            print_answer(&queries[i], node);
        if (node->status == PAWL_OK) continue;
        /* The answer does not say whether a grant or a login is missing. */
        report_note("%s: %s%s", queries[i].path, pawl_status_description(node->status),
                    node->status == PAWL_DENIED ? "; \"pawl stat\" on it says why" : "");
        if (status == EXIT_DONE) status = exit_status_of(node->status);
    }
    if (call->json) output_json_list_end();
    return status;
}

static int run_read(struct invocation *call)
{
    bool lists = option_given(call, "children"), counts = option_given(call, "count");
    if (lists && counts) return report_usage(call, "give either --children or --count");
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    uint32_t type = lists ? PAWL_DO_LIST_NAMES : counts ? PAWL_DO_COUNT : PAWL_DO_GET;
    struct pawl_query *queries = memory_allocate(call->operand_count * sizeof *queries);
    for (size_t i = 0; i < call->operand_count; i++)
        queries[i] = (struct pawl_query){call->operands[i], type};
    struct pawl_call *answer;
    status = report_status(pawl_read(session, queries, call->operand_count, NULL, &answer));
    /* Now, because a reader that closes the pipe early ends this process. */
    disconnect(call, status);
    if (status == EXIT_DONE) status = print_answers(call, queries, pawl_call_result(answer));
    pawl_call_free(answer);
    free(queries);
    return status;
}

const struct command read_command = {
    .name = "read",
    .summary = "Print several nodes as they are at one revision",
    .details =
        "A line has a path and its contents, with control characters escaped. A node that is "
        "absent or denied fails the command, and the others are still printed. It reads at "
        "most 10,000 paths and 4 MiB.",
    .example = "pawl read /app/host /app/port",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .repeats = true}),
    .options =
        OPTIONS({"children", ARGUMENT_FLAG, NULL, "print their children's paths instead"},
                {"count", ARGUMENT_FLAG, NULL, "print how many nodes are beneath each instead"}),
    .run = run_read,
};
