#include "client/json/script.h"
#include "tools/pawl/files/acl_list.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/input.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>

/* Room for the largest transaction with every byte escaped, and indentation. */
#define MAX_SCRIPT_BYTES ((size_t)8 * PAWL_MAX_TRANSACTION_BYTES)

static void add_branch(struct pawl_transaction *transaction, operation_array branch, bool is_then)
{
    for (size_t i = 0; i < branch.count; i++) {
        const struct operation *operation = &branch.items[i];
        (is_then ? pawl_transaction_then : pawl_transaction_else)(
            transaction, operation->type, operation->path.data, operation->contents.data,
            operation->contents.size, operation->flags, operation->lifetime);
        struct acl_list list;
        for (list.count = 0; list.count < operation->acl_list.count; list.count++) {
            const struct acl_entry *entry = &operation->acl_list.items[list.count];
            list.entries[list.count] =
                (struct pawl_acl_entry){entry->scheme.data, entry->id.data, entry->rights};
        }
        struct pawl_options *options =
            PAWL_OPTIONS(.generation = operation->generation, .ttl_ms = operation->ttl_ms);
        acl_list_give(&list, options);
        pawl_transaction_with(transaction, options);
    }
}

static struct pawl_transaction *transaction_of(const struct request *request)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    for (size_t i = 0; i < request->transact.conditions.count; i++) {
        const struct condition *test = &request->transact.conditions.items[i];
        pawl_transaction_if(transaction, test->type,
                            (test->type == PAWL_IF_SEQUENCER ? test->sequencer : test->path).data,
                            test->revision, test->contents.data, test->contents.size);
    }
    add_branch(transaction, request->transact.then, true);
    add_branch(transaction, request->transact.otherwise, false);
    return transaction;
}

static void print_outcome(const struct request *request, const struct pawl_result *result)
{
    operation_array branch =
        result->succeeded ? request->transact.then : request->transact.otherwise;
    for (size_t i = 0; i < result->count && i < branch.count; i++) {
        const struct pawl_node *node = result->nodes[i];
        if (branch.items[i].type == PAWL_DO_CREATE)
            output_line("%s", node->path);
        else if (branch.items[i].type == PAWL_DO_GET)
            output_value_line(bytes_of(node->contents, node->contents_size));
    }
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
    const char *path = json_string_value(json_object_get(condition, "path"));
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
    struct request request = script_request(script);
    struct pawl_transaction *transaction = transaction_of(&request);
    struct pawl_call *answer;
    status = report_status(pawl_transact(
        session, transaction, PAWL_OPTIONS(.sequencer = option_text(call, "sequencer")), &answer));
    const struct pawl_result *result = pawl_call_result(answer);
    if (status == EXIT_DONE && call->json) output_json(script_result_json(&request, result, 0));
    if (status == EXIT_DONE && !call->json) print_outcome(&request, result);
    if (status == EXIT_DONE && !result->succeeded)
        status = report_failed_condition(script, result->position);
    pawl_call_free(answer);
    pawl_transaction_free(transaction);
    return status;
}

static int run_txn(struct invocation *call)
{
    const char *file = call->operands[0];
    struct script script = {.source = strcmp(file, "-") == 0 ? "standard input" : file};
    struct buffer text = {0};
    int status = input_file(file, MAX_SCRIPT_BYTES, &text);
    if (status == EXIT_DONE) {
        enum pawl_status parsed = script_parse(&script, buffer_bytes(&text));
        status = parsed == PAWL_OK
                     ? transact(call, &script)
                     : report(parsed == PAWL_INVALID ? EXIT_USAGE : EXIT_NO, "%s", script.problem);
        script_free(&script);
    }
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
