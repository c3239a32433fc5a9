/* cell remove, handover, verify and config. */
#include "client/json/json.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>

static json_t *members_json(const struct pawl_cell *cell)
{
    json_t *replicas = json_array();
    for (size_t i = 0; i < cell->count; i++) {
        json_t *replica = json_object();
        json_put_number(replica, "id", cell->replicas[i]->id);
        json_put_text(replica, "address", cell->replicas[i]->address);
        json_array_append_new(replicas, replica);
    }
    json_t *object = json_object();
    json_put_text(object, "cell", hex_words(cell->lineage).text);
    json_object_set_new(object, "replicas", replicas);
    return object;
}

static int run_remove(struct invocation *call)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    uint32_t replica = (uint32_t)operand_number(call, 0, 0);
    struct pawl_call *answer;
    status = report_status(pawl_cell_remove(client, replica, NULL, &answer));
    if (status == EXIT_DONE && call->json)
        output_json(members_json(pawl_call_result(answer)->cell));
    else if (status == EXIT_DONE)
        output_line("Replica %" PRIu32 " is no longer a member. Stop it and delete its folder.",
                    replica);
    pawl_call_free(answer);
    return status;
}

const struct command cell_remove_command = {
    .name = "cell remove",
    .summary = "Remove a replica",
    .details = "Refused if the rest would have no live majority. A number is never used again. It "
               "is safe to run this again.",
    .example = "pawl cell remove 3",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"N", ARGUMENT_REPLICA}),
    .run = run_remove,
};

static int run_handover(struct invocation *call)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(
        pawl_cell_handover(client, (uint32_t)operand_number(call, 0, 0), NULL, &answer));
    const struct pawl_cell *cell = pawl_call_result(answer)->cell;
    if (status == EXIT_DONE && call->json) {
        json_t *object = json_object();
        json_put_number(object, "master", cell->master);
        json_put_number(object, "epoch", cell->epoch);
        output_json(object);
    } else if (status == EXIT_DONE) {
        output_line("Replica %" PRIu32 " is the master.", cell->master);
    }
    pawl_call_free(answer);
    return status;
}

const struct command cell_handover_command = {
    .name = "cell handover",
    .summary = "Make another replica the master",
    .details =
        "Replica N, or else whichever is best placed. Clients keep their sessions and locks.",
    .example = "pawl cell handover 2",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"N", ARGUMENT_REPLICA, .optional = true}),
    .run = run_handover,
};

static void print_sums_json(const struct pawl_result *result)
{
    json_t *object = members_json(result->cell);
    json_put_flag(object, "agree", result->succeeded);
    json_put_number(object, "revision", result->revision);
    for (size_t i = 0; i < result->cell->count; i++) {
        const struct pawl_replica *replica = result->cell->replicas[i];
        json_t *entry = json_array_get(json_object_get(object, "replicas"), i);
        json_put_text(entry, "checksum",
                      replica->status == PAWL_OK ? hex_words(replica->checksum).text : NULL);
        if (replica->status != PAWL_OK) json_put_text(entry, "error", replica->message);
    }
    output_json(object);
}

static void print_sums(const struct pawl_result *result)
{
    struct table table = {0};
    table_row(&table, "ID\tADDRESS\tCHECKSUM");
    for (size_t i = 0; i < result->cell->count; i++) {
        const struct pawl_replica *replica = result->cell->replicas[i];
        table_row(&table, "%" PRIu32 "\t%s\t%s", replica->id, replica->address,
                  replica->status == PAWL_OK ? hex_words(replica->checksum).text
                                             : replica->message);
    }
    table_print(&table);
    if (result->succeeded)
        output_line("Every replica agrees at revision %" PRIu64 ".", result->revision);
}

static int report_disagreement(const struct pawl_cell *cell)
{
    const struct pawl_replica *first = NULL;
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        if (replica->status != PAWL_OK) continue;
        if (first == NULL) first = replica;
        if (replica->checksum != first->checksum)
            return report(EXIT_NO, "the replicas DISAGREE; keep a copy of the odd one's data, and "
                                   "use \"pawl cell replace\" on it");
    }
    return report(
        EXIT_NO, "not every replica answered, though none that did disagrees; see \"pawl status\"");
}

static int run_verify(struct invocation *call)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(pawl_cell_verify(client, NULL, &answer));
    const struct pawl_result *result = pawl_call_result(answer);
    if (status == EXIT_DONE) (call->json ? print_sums_json : print_sums)(result);
    if (status == EXIT_DONE && !result->succeeded) status = report_disagreement(result->cell);
    pawl_call_free(answer);
    return status;
}

const struct command cell_verify_command = {
    .name = "cell verify",
    .summary = "Compare every replica's checksum at one revision",
    .details = "The exit status is 1 unless all answer and agree.",
    .example = "pawl cell verify",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .run = run_verify,
};

static int run_config(struct invocation *call)
{
    struct pawl_call *answer;
    int status = cell_ask(call, &answer);
    if (status == EXIT_DONE && call->json) {
        output_json(members_json(pawl_call_result(answer)->cell));
    } else if (status == EXIT_DONE) {
        struct roster roster = {0};
        struct buffer text = {0};
        cell_roster(pawl_call_result(answer)->cell, &roster);
        roster_write(&text, &roster);
        output_contents(buffer_bytes(&text));
        buffer_free(&text);
        roster_free(&roster);
    }
    pawl_call_free(answer);
    return status;
}

const struct command cell_config_command = {
    .name = "cell config",
    .summary = "Print the cell's lineage and addresses, as lines of a client.conf",
    .details = "Running clients follow the cell as its members change. One that starts needs at "
               "least one present member in its file.",
    .example = "pawl cell config",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .run = run_config,
};
