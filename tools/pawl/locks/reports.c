/* `pawl locks`, `pawl sessions` and `pawl evict`: who is holding things up, and ending that. */
#include "client/json/reports.h"
#include "client/json/json.h"
#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The columns that both reports end with. */
#define OWNER_HEADINGS "SESSION\tPRINCIPAL\tHOST\tPID\tAGE\tLABEL"

struct sheet {
    const struct invocation *call;
    struct pawl_session *session;
    const char *headings;
    json_t *entries;
    struct table table;
    bool may_be_partial; /* The sessions so far are all one principal's, and it is not `admin`. */
    char principal[PAWL_MAX_NAME + 1]; /* Of the first session. */
};

static const char *text_at(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static uint64_t number_at(json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* An entry of the report, in both forms. Takes over `object` and `cells`. */
static void add_entry(struct sheet *sheet, json_t *object, char *cells)
{
    if (sheet->call->json) {
        json_array_append(sheet->entries, object);
    } else {
        char *host = escaped(text_bytes(text_of(text_at(object, "host"))));
        char *label = escaped(text_bytes(text_of(text_at(object, "label"))));
        const char *gateway = text_at(object, "gateway");
        char *who = memory_format("%s%s%s", text_at(object, "principal"),
                                  gateway != NULL ? " via " : "", gateway != NULL ? gateway : "");
        if (sheet->table.count == 0) table_row(&sheet->table, "%s", sheet->headings);
        table_row(&sheet->table, "%s\t%" PRIu64 "\t%s\t%s\t%" PRIu64 "\t%s\t%s", cells,
                  number_at(object, "session"), who, host, number_at(object, "pid"),
                  age_words(number_at(object, "age_ms")).text, label);
        free(who);
        free(host);
        free(label);
    }
    json_decref(object);
    free(cells);
}

static void add_claim(struct sheet *sheet, const struct pawl_claim *claim)
{
    json_t *object = claim_json(claim, clock_wall_ms());
    struct buffer cells = {0};
    buffer_format(&cells, "%s\t%s", claim->path, text_at(object, "state"));
    if (claim->state == PAWL_CLAIM_DELAY)
        buffer_format(&cells, " %s more", age_words(claim->delay_left_ms).text);
    buffer_format(&cells, "\t%s", text_at(object, "mode"));
    if (claim->limit != 0) buffer_format(&cells, " by %" PRIu32, claim->limit);
    buffer_format(&cells, claim->state == PAWL_CLAIM_WAITING ? "\t-" : "\t%" PRIu64, claim->token);
    add_entry(sheet, object, (char *)cells.data);
}

static void add_session(struct sheet *sheet, const struct pawl_session_entry *entry)
{
    char *cells = memory_format("%s\t%s of %s\t%" PRIu64, entry->evicted ? "evicted" : "live",
                                age_words(entry->lease_left_ms).text,
                                age_words(entry->lease_ms).text, entry->handles);
    add_entry(sheet, session_json(entry, clock_wall_ms()), cells);
}

typedef enum pawl_status page_reader(struct sheet *sheet, const char *after,
                                     struct pawl_call **page);

static enum pawl_status read_claims(struct sheet *sheet, const char *after, struct pawl_call **page)
{
    const char *path = sheet->call->operand_count > 0 ? sheet->call->operands[0] : "/";
    enum pawl_status status = pawl_list_locks(
        sheet->session, path, PAWL_OPTIONS(.flags = PAWL_RECURSIVE, .after = after), page);
    const struct pawl_result *result = pawl_call_result(*page);
    for (size_t i = 0; i < result->count; i++) add_claim(sheet, result->claims[i]);
    /* A lock that nobody wants usually has no node. */
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

static enum pawl_status read_sessions(struct sheet *sheet, const char *after,
                                      struct pawl_call **page)
{
    enum pawl_status status =
        pawl_list_sessions(sheet->session, PAWL_OPTIONS(.after = after), page);
    const struct pawl_result *result = pawl_call_result(*page);
    uint64_t own = pawl_session_id(sheet->session);
    for (size_t i = 0; i < result->count; i++) {
        const struct pawl_session_entry *entry = result->sessions[i];
        if (sheet->principal[0] == '\0') {
            snprintf(sheet->principal, sizeof sheet->principal, "%s", entry->principal);
            sheet->may_be_partial = strcmp(entry->principal, "admin") != 0;
        }
        sheet->may_be_partial &= strcmp(entry->principal, sheet->principal) == 0;
        if (entry->session != own) add_session(sheet, entry);
    }
    return status;
}

static int print_report(struct invocation *call, const char *headings, page_reader *read_page)
{
    struct sheet sheet = {.call = call, .headings = headings};
    int exit_status = connect_session(call, &sheet.session);
    if (exit_status != EXIT_DONE) return exit_status;

    sheet.entries = json_array();
    struct pawl_call *page = NULL;
    enum pawl_status status;
    do {
        struct pawl_call *previous = page;
        status =
            read_page(&sheet, previous != NULL ? pawl_call_result(previous)->next : NULL, &page);
        pawl_call_free(previous);
    } while (status == PAWL_OK && pawl_call_result(page)->more);
    pawl_call_free(page);

    table_print(&sheet.table);
    if (sheet.may_be_partial && !call->json)
        report_note("only an administrator or a monitor is shown sessions other than those of %s",
                    sheet.principal);
    if (call->json && status == PAWL_OK)
        output_json(json_pack("{sO}", call->command->name, sheet.entries));
    json_decref(sheet.entries);
    return report_status(status);
}

static int run_locks(struct invocation *call)
{
    return print_report(call, "PATH\tSTATE\tMODE\tTOKEN\t" OWNER_HEADINGS, read_claims);
}

static int run_sessions(struct invocation *call)
{
    return print_report(call, "STATE\tLEASE LEFT\tHANDLES\t" OWNER_HEADINGS, read_sessions);
}

static int run_evict(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    uint64_t evicted = operand_number(call, 0, 0);
    status = report_status(pawl_evict(session, evicted, NULL, NULL));
    if (status != EXIT_DONE || !call->json) return status;
    json_t *object = json_object();
    json_put_number(object, "session", evicted);
    output_json(object);
    return EXIT_DONE;
}

const struct command locks_command = {
    .name = "locks",
    .summary = "List holders, waiters and lock-delays",
    .details = "Shows the locks at and under PATH, with waiters in the order of their queue. You "
               "must be a monitor, or allowed to read PATH, which is / if you leave it out. The "
               "principal is "
               "proven by a certificate; the host, pid and label are what each client says of "
               "itself.",
    .example = "pawl locks /cron",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .optional = true, .browses = true}),
    .run = run_locks,
};

const struct command sessions_command = {
    .name = "sessions",
    .summary = "List the cell's sessions",
    .details = "An administrator or a monitor sees every session; anyone else sees only their own "
               "principal's. "
               "The session that this command opens to ask is left out.",
    .example = "pawl sessions --json",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .run = run_sessions,
};

const struct command evict_command = {
    .name = "evict",
    .summary = "End a session, so that its locks pass on",
    .details =
        "You may evict your own principal's sessions, and an administrator anyone's. The session "
        "is told, and is never renewed again. `pawl lock` then stops its "
        "command and lets go. A holder that does not let go loses its locks when its lease "
        "and lock-delay have run out, so an eviction never makes two holders.",
    .example = "pawl locks /deploy\npawl evict 1042",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"SESSION", ARGUMENT_NUMBER}),
    .run = run_evict,
};
