#include "client/json/status.h"
#include "client/loop/config.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_no_master(const char *name, const struct health *health)
{
    if (health->state == CELL_FORMING)
        output_line("Cell %s has NO MASTER: it is forming, and waits to hear from all %zu voters.",
                    name, health->voters);
    else if (health->state == CELL_MASTER_UNREACHABLE)
        output_line("Cell %s has NO MASTER that can be reached from here: replica %" PRIu32
                    " was last known as the master.",
                    name, health->unreachable_master);
    else if (health->state == CELL_LACKS_MAJORITY)
        output_line("Cell %s has NO MASTER: %zu of its %zu voters answer, and it needs %zu.", name,
                    health->answering_voters, health->voters, health->majority);
    else
        output_line(
            "Cell %s has NO MASTER: %zu of its %zu voters answer, but have not elected one.", name,
            health->answering_voters, health->voters);
}

static void print_headline(const struct pawl_cell *cell, const struct health *health)
{
    struct words name = hex_words(cell->id);
    const struct pawl_replica *master = health->master;
    if (master == NULL) {
        print_no_master(name.text, health);
        return;
    }
    const char *state = json_array_size(health->problems) == 0 ? "healthy" : "DEGRADED";
    if (health->answering_voters < health->majority)
        output_line(
            "Cell %s is %s: only %zu of its %zu voters answer here, so it may have stopped.",
            name.text, state, health->answering_voters, health->voters);
    else if (health->spare == 0)
        output_line("Cell %s is %s, and one more failure would stop it.", name.text, state);
    else
        output_line("Cell %s is %s, and can take %zu more failure%s.", name.text, state,
                    health->spare, health->spare == 1 ? "" : "s");
    output_line("Master %" PRIu32 ", epoch %" PRIu64 ", revision %" PRIu64 ", %" PRIu64
                " nodes, %" PRIu64 " sessions.",
                cell->master, cell->epoch, health->revision, master->nodes, master->sessions);
    if (cell->budget_bytes != 0)
        output_line("Memory: %" PRIu64 " MiB used of a budget of %" PRIu64
                    " MiB, which is what replica %" PRIu32 " can hold.",
                    cell->budget_used_bytes >> 20, cell->budget_bytes >> 20, cell->budget_replica);
}

static void print_replicas(const struct pawl_cell *cell, const struct health *health)
{
    struct table table = {0};
    table_row(&table, "ID\tADDRESS\tROLE\tLAG\tRELEASE\tCERTIFICATE ENDS");
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        if (replica->status != PAWL_OK) {
            table_row(&table, "%" PRIu32 "\t%s\t%s", replica->id, replica->address,
                      replica_role_name(replica, health));
            continue;
        }
        table_row(&table, "%" PRIu32 "\t%s\t%s\t%" PRIu64 "\t%s\t%.10s", replica->id,
                  replica->address, replica_role_name(replica, health),
                  health->revision - health_revision(health, replica), replica->release,
                  time_words(replica->certificate_expires_s).text);
    }
    table_print(&table);
}

static void print_findings(const char *label, json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++)
        output_line("%s: %s", label, json_string_value(json_array_get(findings, i)));
}

static void print_text(const struct pawl_cell *cell, const struct health *health)
{
    if (cell->id != 0) {
        print_headline(cell, health);
        if (cell->lineage != cell->id)
            output_line("It is a restored cell. Its lineage, which client.conf names, is %s.",
                        hex_words(cell->lineage).text);
        output_line("%s", "");
        print_replicas(cell, health);
        if (json_array_size(health->problems) + json_array_size(health->warnings) > 0)
            output_line("%s", "");
    }
    print_findings("Problem", health->problems);
    print_findings("Warning", health->warnings);
}

/* Zeroed if it cannot be read, which the attempt to connect has then reported. */
static struct identity own_identity(const struct invocation *call)
{
    struct client_config config;
    struct identity own = {0};
    char *problem = client_config_read(option_text(call, "config"), &config);
    if (problem == NULL)
        problem =
            certificate_read_client(config.certificate, client_config_tls(&config).naming, &own);
    free(problem);
    client_config_release(&config);
    return own;
}

static int run_status(struct invocation *call)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    enum pawl_status asked = pawl_cell_status(client, NULL, &answer);
    const struct pawl_cell *cell = pawl_call_result(answer)->cell;
    if (asked != PAWL_OK) status = report(exit_status_of(asked), "%s", pawl_message());
    if (cell != NULL) {
        struct identity own = own_identity(call);
        struct health health = health_assess(cell, &own, clock_wall_ms() / 1000);
        if (call->json)
            output_json(status_json(cell, &health));
        else
            print_text(cell, &health);
        if (status == EXIT_DONE && health.master == NULL) status = EXIT_UNREACHABLE;
        if (status == EXIT_DONE && option_given(call, "check") &&
            json_array_size(health.problems) > 0)
            status = EXIT_NO;
        health_free(&health);
    }
    pawl_call_free(answer);
    return status;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the cell's health, and how many more failures it can take",
    .details = "Asks every replica, so it works without a quorum. LAG is in revisions. It warns 30 "
               "days before a certificate expires. The exit status is 69 if no master answers.",
    .example = "pawl status\npawl status --check > /dev/null && systemctl restart pawld",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .options = OPTIONS(
        {"check", ARGUMENT_FLAG, NULL,
         "exit 1 if a member is unreachable, behind or not voting, or a change is unfinished"}),
    .run = run_status,
};
