#include "tools/pawl/files/files.h"
#include "tools/pawl/files/script.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/input.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>

/* Room for the largest transaction with every byte escaped, and indentation. */
#define MAX_SCRIPT_BYTES ((size_t)8 * PAWL_MAX_TRANSACTION_BYTES)

static const char *field(json_t *operation, const char *key)
{
    return json_string_value(json_object_get(operation, key));
}

static json_t *operation_json(json_t *operation, const struct pawl_node *node, uint64_t revision)
{
    const char *name = field(operation, "op");
    json_t *object = json_object();
    json_put_text(object, "op", name);
    const char *path = strcmp(name, "create") == 0 ? node->path : field(operation, "path");
    json_put_text(object, "path", path);
    if (strcmp(name, "get") != 0) {
        json_put_number(object, "revision", revision);
        json_put_stat(object, path, &node->stat);
        return object;
    }
    json_put_flag(object, "exists", node->stat.instance != 0);
    json_put_number(object, "revision", node->stat.revision);
    if (node->stat.instance != 0)
        json_put_value(object, bytes_of(node->contents, node->contents_size));
    if ((node->stat.marks & PAWL_IS_NULL) != 0) json_put_flag(object, "null", true);
    return object;
}

static void print_outcome(const struct invocation *call, const struct script *script,
                          const struct pawl_result *result)
{
    json_t *branch = json_object_get(script->document, result->succeeded ? "then" : "else");
    json_t *results = json_array();
    for (size_t i = 0; i < result->count && i < json_array_size(branch); i++) {
        json_t *operation = json_array_get(branch, i);
        const struct pawl_node *node = result->nodes[i];
        if (call->json)
            json_array_append_new(results, operation_json(operation, node, result->revision));
        else if (strcmp(field(operation, "op"), "create") == 0)
            output_line("%s", node->path);
        else if (strcmp(field(operation, "op"), "get") == 0)
            output_value_line(bytes_of(node->contents, node->contents_size));
    }
    json_t *object = json_object();
    json_put_flag(object, "succeeded", result->succeeded);
    json_put_number(object, "revision", result->revision);
    if (!result->succeeded) json_put_number(object, "failed_condition", result->position - 1);
    json_object_set_new(object, "results", results);
    (call->json ? output_json : json_decref)(object);
}

static int report_failed_condition(const struct script *script, uint64_t position)
{
    const char *sequel = json_array_size(json_object_get(script->document, "else")) > 0
                             ? "\"else\" ran"
                             : "nothing was changed";
    json_t *condition = json_array_get(json_object_get(script->document, "if"), position - 1);
    if (condition == NULL)
        return report(EXIT_NO, "--if-revision does not hold for %s, so %s", script->first_written,
                      sequel);
    const char *path = field(condition, "path");
    return report(EXIT_NO, "if[%" PRIu64 "] does not hold for %s, so %s", position - 1,
                  path != NULL ? path : "that sequencer", sequel);
}

static int transact(struct invocation *call, struct script *script)
{
    if (option_given(call, "if-revision")) {
        if (script->first_written == NULL)
            return report_usage(call, "--if-revision needs a change in \"then\" to apply to");
        script_require_revision(script, script->first_written,
                                option_number(call, "if-revision", 0));
    }
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(pawl_transact(session, script->transaction,
                                         PAWL_OPTIONS(.sequencer = option_text(call, "sequencer")),
                                         &answer));
    const struct pawl_result *result = pawl_call_result(answer);
    if (status == EXIT_DONE) print_outcome(call, script, result);
    if (status == EXIT_DONE && !result->succeeded)
        status = report_failed_condition(script, result->position);
    pawl_call_free(answer);
    return status;
}

static int run_txn(struct invocation *call)
{
    const char *file = call->operands[0];
    struct script script = {.source = strcmp(file, "-") == 0 ? "standard input" : file};
    struct buffer text = {0};
    int status = input_file(file, MAX_SCRIPT_BYTES, &text);
    if (status == EXIT_DONE) status = script_parse(&script, buffer_bytes(&text));
    if (status == EXIT_DONE) status = transact(call, &script);
    script_free(&script);
    buffer_free(&text);
    return status;
}

const struct command txn_command = {
    .name = "txn",
    .summary = "Check conditions and make several changes, all at once",
    .details =
        "FILE, or standard input for -, is a JSON object with the lists \"if\", \"then\" and "
        "\"else\". If every condition holds \"then\" runs; otherwise \"else\" runs, and the exit "
        "status is 1. If an operation fails, nothing changes.\n"
        "A condition is a \"sequencer\", or a \"path\" with one of \"revision\", \"exists\" and "
        "\"value\". An operation has an \"op\" (set, create, delete, get, check or set_acl_list), "
        "a \"path\", and to write, a \"value\" or \"value_base64\". Both set and create take "
        "\"parents\", \"null\" and \"stat\", which are true or false. A create also takes "
        "\"sequential\", \"ten_digits\", \"directory\", \"container\", a \"ttl\" such as \"30s\", "
        "and an \"acl_list\" as \"pawl acl get --json\" prints it.\n"
        "With a \"generation\", a set, delete, check or set_acl_list fails unless the node is at "
        "it. A check sees the operations before it, and fails if the node is absent.\n"
        "Each create prints its path, and each get its value, on a line.",
    .example = "echo '{\"if\": [{\"path\": \"/a\", \"revision\": 7}],\n"
               "       \"then\": [{\"op\": \"set\", \"path\": \"/a\", \"value\": \"x\"}],\n"
               "       \"else\": [{\"op\": \"get\", \"path\": \"/a\"}]}' | pawl txn -",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"FILE", ARGUMENT_FILE}),
    .options = OPTIONS({"if-revision", ARGUMENT_NUMBER, "N",
                        "one more condition, on the first path that \"then\" changes"}),
    .run = run_txn,
};
