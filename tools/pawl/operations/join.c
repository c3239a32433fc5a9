/* cell add and cell replace. The cell gives the newcomer its number, so the cell is asked first and
 * the folder written second. Asking again gives the same number, which makes a rerun safe. */
#include "client/json/json.h"
#include "client/loop/config.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"
#include "tools/pawl/setup/ancestry.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/external.h"
#include "tools/pawl/setup/ledger.h"
#include "tools/pawl/setup/pawld.h"
#include "tools/pawl/setup/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

struct joining {
    struct invocation *call;
    const char *folder;
    struct address_text address;
    uint32_t replaces;
    struct authority authority; /* Either this or the next is zeroed. */
    struct external_ca external;
    struct client_config config;
    uint32_t replica; /* Zero until the cell has named it. */
};

/* Rewrites the folder's client.conf, whose other lines stay as they are. */
static void replace_addresses(const char *folder, const char *old, const struct roster *roster)
{
    struct buffer text = {0};
    while (*old != '\0') {
        size_t size = strcspn(old, "\r\n");
        if (strncasecmp(old + strspn(old, " \t"), "replica", strlen("replica")) != 0)
            buffer_format(&text, "%.*s\n", (int)size, old);
        old += size;
        old += *old == '\r';
        old += *old == '\n';
    }
    for (size_t i = 0; i < roster->addresses.count; i++)
        buffer_format(&text, "replica = %s\n", roster->addresses.items[i]);
    folder_write(folder, FILE_CLIENT_CONFIG, buffer_bytes(&text), 0644);
    buffer_free(&text);
}

/* The client.conf that init made would otherwise lose the cell as its members move. */
static void tell_administrator(const struct joining *joining, const char *folder)
{
    char *file = memory_format("%s/" FILE_CLIENT_CONFIG, folder);
    struct roster known = {0};
    struct buffer text = {0};
    struct stat facts;
    char *problem = roster_read(file, &known);
    if (problem == NULL && known.lineage == joining->authority.roster.lineage &&
        !roster_has(&known, joining->address.text) && stat(file, &facts) == 0 &&
        file_read(file, (size_t)facts.st_size, &text) == 0) {
        replace_addresses(folder, (const char *)text.data, &joining->authority.roster);
    }
    free(problem);
    buffer_free(&text);
    roster_free(&known);
    free(file);
}

/* The change stands whether or not these can be written: the CA may be on read-only media. */
static void record_addresses(struct joining *joining, const struct pawl_cell *cell)
{
    roster_free(&joining->authority.roster);
    cell_roster(cell, &joining->authority.roster);
    char *folder = NULL;
    if (!external_ca_is_used(&joining->external)) {
        authority_save_roster(&joining->authority);
        folder = memory_format("%s/..", joining->authority.folder);
    } else if (joining->config.path != NULL && external_is_administrators(joining->config.path)) {
        folder = file_path_beside(joining->config.path, ".");
    }
    if (folder != NULL) tell_administrator(joining, folder);
    free(folder);
}

static int lay_out(const struct joining *joining, const char *folder, uint64_t cell,
                   uint32_t replica)
{
    if (external_ca_is_used(&joining->external))
        return external_layout_replica(folder, &joining->external, cell, replica);
    return layout_replica(folder, &joining->authority, cell, replica, joining->address.text);
}

static int write_newcomer(const struct joining *joining, const char *folder,
                          const struct pawl_cell *cell)
{
    struct buffer members = {0};
    for (size_t i = 0; i < cell->count; i++) {
        buffer_format(&members, "%s%" PRIu32 "=%s", i > 0 ? "," : "", cell->replicas[i]->id,
                      cell->replicas[i]->address);
    }
    int status = lay_out(joining, folder, cell->id, joining->replica);
    if (status == EXIT_DONE && !external_ca_is_used(&joining->external))
        status = ancestry_layout(folder, &joining->authority, cell->id);
    if (status == EXIT_DONE) {
        status = layout_data(folder, cell->id, cell->lineage, joining->replica,
                             (const char *)members.data, PAWLD_ARGUMENTS("--join"));
    }
    buffer_free(&members);
    return status;
}

static int join(struct joining *joining, const char *folder, uint64_t cell_id)
{
    /* A rehearsal: a CA that cannot sign, or a missing pawld, should leave the cell as it was. */
    int status = lay_out(joining, folder, cell_id, 1);
    if (status == EXIT_DONE) status = pawld_run(PAWLD_ARGUMENTS("--version"), NULL);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(pawl_cell_add(joining->call->client, joining->address.text,
                                         joining->replaces, NULL, &answer));
    if (status == EXIT_DONE) {
        const struct pawl_result *result = pawl_call_result(answer);
        joining->replica = (uint32_t)result->position;
        record_addresses(joining, result->cell);
        status = write_newcomer(joining, folder, result->cell);
    }
    pawl_call_free(answer);
    return status;
}

/* Whether an earlier run wrote the folder for a replica that is still a member there. */
static bool is_done_already(struct joining *joining, const struct pawl_cell *cell)
{
    char *certificate = memory_format("%s/" FILE_REPLICA_CERTIFICATE, joining->folder);
    struct identity identity = {0};
    if (external_ca_is_used(&joining->external))
        identity = external_replica_in(joining->folder);
    else
        free(certificate_read_identity(certificate, &identity));
    free(certificate);
    const struct pawl_replica *member = cell_member(cell, identity.replica);
    if (member == NULL || identity.cell != cell->id ||
        strcmp(member->address, joining->address.text) != 0)
        return false;
    if (cell_member(cell, joining->replaces) != NULL && member->replaces != joining->replaces)
        return false;
    joining->replica = member->id;
    return true;
}

static int check_authority(const struct joining *joining, const struct pawl_cell *cell)
{
    if (external_ca_is_used(&joining->external)) return EXIT_DONE;
    if (cell->lineage != joining->authority.roster.lineage) {
        return report(EXIT_USAGE, "%s is the CA of cell %s, not of cell %s; nothing was changed",
                      joining->authority.folder, hex_words(joining->authority.roster.lineage).text,
                      hex_words(cell->lineage).text);
    }
    return report_problem(EXIT_USAGE, records_check_cell(joining->call, joining->authority.folder));
}

static int join_unless_done(struct joining *joining, const struct pawl_cell *cell)
{
    int status = check_authority(joining, cell);
    if (status != EXIT_DONE || is_done_already(joining, cell)) return status;
    struct draft draft;
    status = draft_begin(&draft, joining->folder);
    if (status == EXIT_DONE) status = draft_end(&draft, join(joining, draft.folder, cell->id));
    if (status == EXIT_DONE && !external_ca_is_used(&joining->external))
        ledger_note(joining->authority.folder, joining->folder, FILE_REPLICA_CERTIFICATE);
    if (status == EXIT_DONE && cell_member(cell, joining->replica) != NULL) {
        report_note("replica %" PRIu32
                    " has had a folder before. If that one has ever run, the cell will refuse this "
                    "one: keep that one, or begin again after \"pawl cell remove %" PRIu32 "\"",
                    joining->replica, joining->replica);
    } else if (status != EXIT_DONE && joining->replica != 0) {
        report_note("the cell expects replica %" PRIu32
                    "; run this again, or undo it with \"pawl cell remove %" PRIu32 "\"",
                    joining->replica, joining->replica);
    }
    return status;
}

static void print_newcomer(const struct joining *joining)
{
    if (joining->call->json) {
        json_t *object = json_object();
        json_put_number(object, "id", joining->replica);
        json_put_text(object, "address", joining->address.text);
        json_put_text(object, "folder", joining->folder);
        if (joining->replaces != 0) json_put_number(object, "replaces", joining->replaces);
        output_json(object);
        return;
    }
    if (external_ca_is_used(&joining->external)) {
        output_line("First add these from your CA:");
        external_print_needs(joining->folder, joining->address.text);
    }
    output_line("Replica %" PRIu32
                " is ready. Move its folder to the host of %s, and start it there:",
                joining->replica, joining->address.text);
    output_line("  pawld --config %s/" FILE_REPLICA_CONFIG, joining->folder);
    output_line("It votes once it has caught up; \"pawl status --check\" passes when all is done.");
    if (joining->replaces != 0)
        output_line("The cell then removes replica %" PRIu32 " by itself.", joining->replaces);
    output_line("\"pawl cell config\" prints the addresses for clients' config files.");
}

/* The caller's client.conf says which kind of CA the cell has. */
static int open_authority(struct joining *joining)
{
    const struct invocation *call = joining->call;
    const struct client_config *config = &joining->config;
    char *problem = client_config_read(option_text(call, "config"), &joining->config);
    if (problem != NULL) return report_problem(EXIT_USAGE, problem);
    if (!client_config_tls(config).naming.is_external)
        return option_given(call, "ca")
                   ? authority_open(call, &joining->authority)
                   : report_usage(call, "--ca is required, since this cell has a CA of its own");
    if (option_given(call, "ca") || option_given(call, "days"))
        return report_usage(call, "this cell has an external CA, so leave out --ca and --days");
    return external_ca_open(&joining->external, config->ca, config->principal_uri);
}

static int add_member(struct invocation *call, const char *address_text, uint32_t replaces)
{
    struct address address;
    const char *problem = address_parse_member(address_text, &address);
    if (problem != NULL) return report_usage(call, "\"%s\": %s", address_text, problem);
    struct joining joining = {call, option_text(call, "out"), address_format(&address), replaces};
    struct pawl_call *answer = NULL;
    int status = open_authority(&joining);
    if (status == EXIT_DONE) status = cell_ask(call, &answer);
    if (status == EXIT_DONE) status = join_unless_done(&joining, pawl_call_result(answer)->cell);
    if (status == EXIT_DONE) print_newcomer(&joining);
    pawl_call_free(answer);
    authority_free(&joining.authority);
    external_ca_free(&joining.external);
    client_config_release(&joining.config);
    return status;
}

static const struct command_option joining_options[] = {
    {"ca", ARGUMENT_FILE, "DIR/ca", "the CA's folder, unless the cell has an external CA"},
    {"out", ARGUMENT_FILE, "FOLDER", "where to write the new replica's folder", .required = true},
    OPTION_DAYS,
    {0},
};

static int run_add(struct invocation *call)
{
    return add_member(call, call->operands[0], 0);
}

const struct command cell_add_command = {
    .name = "cell add",
    .summary = "Add a replica",
    .details =
        "Writes a folder that is ready to start, and returns. The newcomer votes once it has "
        "been started and has caught up. It is safe to run this again; \"cell remove\" "
        "undoes it.",
    .example = "pawl cell add f:7400 --ca cell/ca --out replica-6",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"HOST:PORT", ARGUMENT_TEXT}),
    .options = joining_options,
    .run = run_add,
};

static int run_replace(struct invocation *call)
{
    return add_member(call, call->operands[1], (uint32_t)operand_number(call, 0, 0));
}

const struct command cell_replace_command = {
    .name = "cell replace",
    .summary = "Put a new replica in the place of one, working or lost",
    .details =
        "Writes a folder that is ready to start, and returns. The newcomer gets a new number "
        "and may have N's address. Once it has caught up it votes, and the cell removes N. "
        "It is safe to run this again; until then, \"cell remove\" of the newcomer undoes it.",
    .example = "pawl cell replace 3 c:7400 --ca cell/ca --out replica-6",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"N", ARGUMENT_REPLICA}, {"HOST:PORT", ARGUMENT_TEXT}),
    .options = joining_options,
    .run = run_replace,
};
