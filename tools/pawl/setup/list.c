/* cert list, which does not need the cell. */
#include "client/json/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/ledger.h"
#include "tools/pawl/setup/records.h"
#include "tools/pawl/setup/setup.h"

#include <stdlib.h>

static const char *state_of(const struct ledger *ledger, const struct ledger_entry *entry)
{
    if (ledger_is_revoked(entry)) return "revoked";
    if (ledger_has_expired(entry)) return "expired";
    return ledger_is_trusted(ledger, entry) ? "valid" : "untrusted";
}

static const char *kind_of(const struct ledger_entry *entry)
{
    return entry->holder.is_replica ? "replica" : "client";
}

static void put_time(json_t *object, const char *key, uint64_t time_s)
{
    json_put_text(object, key, time_s != 0 ? time_words(time_s).text : NULL);
}

static void print_json(const struct ledger *ledger)
{
    output_json_list_begin(json_object(), "certificates");
    for (size_t i = 0; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->items[i];
        json_t *object = json_object();
        json_put_text(object, "name", entry->holder.name);
        json_put_text(object, "kind", kind_of(entry));
        json_put_text(object, "state", state_of(ledger, entry));
        put_time(object, "issued_at", entry->holder.issued_us / 1000000);
        put_time(object, "expires_at", entry->holder.expires_s);
        put_time(object, "revoked_at",
                 ledger_is_revoked(entry) ? entry->revoked_before_us / 1000000 : 0);
        output_json_list_item(object, i == 0);
    }
    output_json_list_end();
}

static struct words time_or_dash(uint64_t time_s)
{
    return time_s != 0 ? time_words(time_s) : (struct words){"-"};
}

static void print_table(const struct ledger *ledger)
{
    struct table table = {0};
    table_row(&table, "NAME\tKIND\tISSUED\tEXPIRES\tSTATE");
    for (size_t i = 0; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->items[i];
        table_row(&table, "%s\t%s\t%s\t%s\t%s", entry->holder.name, kind_of(entry),
                  time_or_dash(entry->holder.issued_us / 1000000).text,
                  time_or_dash(entry->holder.expires_s).text, state_of(ledger, entry));
    }
    table_print(&table);
}

static int run_list(struct invocation *call)
{
    bool is_external = false;
    char *folder = records_find_folder(call, &is_external);
    struct ledger ledger = {0};
    int status = EXIT_DONE;
    if (is_external && !option_given(call, "ca"))
        status = report(EXIT_USAGE, "this cell has an external CA, which keeps its own records");
    else if (!folder_has(folder, FILE_ROSTER))
        status = report(EXIT_USAGE, "%s is not a CA's folder that this user can read; give --ca",
                        folder);
    else
        status = ledger_read(folder, &ledger);
    if (status == EXIT_DONE) (call->json ? print_json : print_table)(&ledger);
    ledger_free(&ledger);
    free(folder);
    return status;
}

const struct command cert_list_command = {
    .name = "cert list",
    .summary = "List the certificates that the CA has issued and revoked",
    .details = "One row for each key, with its latest renewal. It reads only the CA's folder, and "
               "not ca.key, so it works with the cell down. A certificate is \"untrusted\" if its "
               "CA has been rotated away.",
    .example = "pawl cert list --ca cell/ca",
    .traits = COMMAND_REPORTS,
    .options = OPTIONS({"ca", ARGUMENT_FILE, "DIR/ca", "the CA's folder (ca beside client.conf)"}),
    .run = run_list,
};
