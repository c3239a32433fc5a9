/* `pawl runs`. */
#include "client/json/json.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"
#include "tools/pawl/run/signals.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const state_names[] = {
    [PAWL_RUN_RUNNING] = "running",
    [PAWL_RUN_SUCCEEDED] = "succeeded",
    [PAWL_RUN_FAILED] = "failed",
    [PAWL_RUN_LOST] = "lost",
};

static bool has_ended(const struct pawl_run *run)
{
    return run->state == PAWL_RUN_SUCCEEDED || run->state == PAWL_RUN_FAILED;
}

static json_t *run_json(const struct pawl_run *run)
{
    json_t *object = json_object();
    json_put_text(object, "key", run->key[0] != '\0' ? run->key : NULL);
    json_put_text(object, "host", run->host);
    json_put_text(object, "principal", run->principal);
    json_put_number(object, "pid", run->pid);
    json_put_number(object, "token", run->token);
    json_put_text(object, "state", state_names[run->state]);
    json_put_number(object, "began_ms", run->began_ms);
    if (has_ended(run)) {
        json_put_number(object, "ended_ms", run->ended_ms);
        json_put_number(object, "status", run->status);
    } else {
        json_put_text(object, "ended_ms", NULL);
        json_put_text(object, "status", NULL);
    }
    return object;
}

static void add_row(struct table *table, const struct pawl_run *run)
{
    char *key = escaped(text_bytes(text_of(run->key[0] != '\0' ? run->key : "-")));
    char *host = escaped(text_bytes(text_of(run->host)));
    char *principal = escaped(text_bytes(text_of(run->principal)));
    struct words took = {"-"}, status = {"-"};
    if (has_ended(run)) {
        took = age_words(earlier_by(run->ended_ms, run->began_ms));
        snprintf(status.text, sizeof status.text, "%" PRIu32, run->status);
    }
    table_row(table, "%s\t%s\t%s\t%s\t%s\t%s\t%" PRIu64 "\t%s",
              time_words(run->began_ms / 1000).text, took.text, state_names[run->state],
              status.text, principal, host, run->pid, key);
    free(key);
    free(host);
    free(principal);
}

static void print_runs(const struct invocation *call, const struct pawl_run_list *list)
{
    if (call->json) {
        json_t *array = json_array();
        for (size_t i = 0; i < list->count; i++)
            json_array_append_new(array, run_json(list->runs[i]));
        output_json(array);
    } else if (list->count == 0) {
        report_note("no run of %s has been recorded", call->operands[0]);
    } else {
        struct table table = {0};
        table_row(&table, "BEGAN\tTOOK\tSTATE\tSTATUS\tPRINCIPAL\tHOST\tPID\tKEY");
        for (size_t i = 0; i < list->count; i++) add_row(&table, list->runs[i]);
        table_print(&table);
    }
}

static int run_runs(struct invocation *call)
{
    struct pawl_client *client;
    int exit_status = connect_client(call, &client);
    if (exit_status != EXIT_DONE) return exit_status;
    struct pawl_agent *agent;
    struct pawl_run_list *list = NULL;
    enum pawl_status status =
        pawl_agent_open(client, PAWL_SESSION_OPTIONS(.label = "pawl runs"), &agent);
    if (status == PAWL_OK) status = pawl_runs(agent, call->operands[0], NULL, &list);
    if (status == PAWL_OK) print_runs(call, list);
    exit_status = report_status(status);
    pawl_run_list_free(list);
    pawl_agent_close(agent);
    return exit_status;
}

const struct command runs_command = {
    .name = "runs",
    .summary = "List the recent runs of a job",
    .details =
        "Shows the last 100 runs of `pawl once` at PATH, newest first, without the skips. A "
        "run is lost if its lock ended before its exit status was recorded, as when its host "
        "died. Times are by the cell's clock.",
    .example = "pawl runs /cron/backup",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}),
    .run = run_runs,
};
