/* `pawl queue ls`. */
#include "client/json/json.h"
#include "client/recipes/queue.h"
#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/rivals.h"
#include "tools/pawl/recipes/recipes.h"

#include <inttypes.h>
#include <stdlib.h>

#define SHOWN_BYTES 60

struct queue_sheet {
    const struct invocation *call;
    struct pawl_agent *agent;
    json_t *workers; /* By session id, in decimal. NULL until an item is found claimed. */
    struct table table;
    size_t count;
};

static struct words id_words(uint64_t session)
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%" PRIu64, session);
    return words;
}

/* The cell shows only some sessions, and may have ended one. Those are known by their ids alone. */
static json_t *read_workers(struct pawl_session *session)
{
    json_t *workers = json_object();
    struct pawl_call *page = NULL;
    do {
        struct pawl_call *former = page;
        const char *after = former != NULL ? pawl_call_result(former)->next : NULL;
        pawl_list_sessions(session, PAWL_OPTIONS(.after = after), &page);
        pawl_call_free(former);
        for (size_t i = 0; i < pawl_call_result(page)->count; i++) {
            const struct pawl_session_entry *entry = pawl_call_result(page)->sessions[i];
            json_t *worker = json_object();
            json_put_text(worker, "principal", entry->principal);
            json_put_text(worker, "host", entry->host);
            json_put_number(worker, "pid", entry->pid);
            json_object_set_new(workers, id_words(entry->session).text, worker);
        }
    } while (pawl_call_result(page)->more);
    pawl_call_free(page);
    return workers;
}

static json_t *worker_of(struct queue_sheet *sheet, const struct pawl_queue_entry *entry)
{
    if (entry->session == 0) return NULL;
    if (sheet->workers == NULL) sheet->workers = read_workers(queue_claims_session(sheet->agent));
    return json_object_get(sheet->workers, id_words(entry->session).text);
}

static void print_as_json(struct queue_sheet *sheet, const struct pawl_queue_entry *entry)
{
    json_t *object = json_object(), *worker = worker_of(sheet, entry);
    json_put_text(object, "path", entry->path);
    json_put_value(object, bytes_of(entry->contents, entry->contents_size));
    json_put_number(object, "attempts", entry->attempts);
    json_put_number(object, "age_ms", age_since(entry->created_ms));
    json_t *claim = entry->session != 0 ? json_object() : json_null();
    if (entry->session != 0) {
        json_put_number(claim, "session", entry->session);
        json_put_number(claim, "age_ms", age_since(entry->claimed_ms));
    }
    if (worker != NULL) json_object_update(claim, worker);
    json_object_set_new(object, "claim", claim);
    output_json_list_item(object, sheet->count == 0);
}

/* The cells from SESSION to HELD, for the caller to free. */
static char *describe_claim(struct queue_sheet *sheet, const struct pawl_queue_entry *entry)
{
    if (entry->session == 0) return text_copy(TEXT("-\t-\t-\t-"));
    json_t *worker = worker_of(sheet, entry);
    struct words held = age_words(age_since(entry->claimed_ms));
    if (worker == NULL) return memory_format("%" PRIu64 "\t?\t?\t%s", entry->session, held.text);
    char *host = escaped(text_bytes(text_of(json_string_value(json_object_get(worker, "host")))));
    char *cells =
        memory_format("%" PRIu64 "\t%s\t%" JSON_INTEGER_FORMAT "\t%s", entry->session, host,
                      json_integer_value(json_object_get(worker, "pid")), held.text);
    free(host);
    return cells;
}

static void add_row(struct queue_sheet *sheet, const struct pawl_queue_entry *entry)
{
    if (sheet->count == 0)
        table_row(&sheet->table, "ITEM\tAGE\tATTEMPTS\tSESSION\tHOST\tPID\tHELD\tVALUE");
    size_t size = entry->contents_size < SHOWN_BYTES ? entry->contents_size : SHOWN_BYTES;
    /* Do not cut a character in two. The contents end in a zero byte. */
    for (int i = 0; i < 3 && size > 0 && ((uint8_t)entry->contents[size] & 0xc0) == 0x80; i++)
        size--;
    char *value = escaped(bytes_of(entry->contents, size)), *claim = describe_claim(sheet, entry);
    table_row(&sheet->table, "%s\t%s\t%" PRIu64 "\t%s\t%s%s", strrchr(entry->path, '/') + 1,
              age_words(age_since(entry->created_ms)).text, entry->attempts, claim, value,
              size < entry->contents_size ? "..." : "");
    free(claim);
    free(value);
}

static int list(struct invocation *call, struct pawl_agent *agent)
{
    struct pawl_queue_page *page;
    enum pawl_status status = pawl_queue_list(agent, call->operands[0], NULL, &page);
    if (status != PAWL_OK) return report_status(status);
    if (call->json) output_json_list_begin(json_pack("{ss}", "path", call->operands[0]), "items");
    struct queue_sheet sheet = {call, agent};
    while (page != NULL) {
        for (size_t i = 0; i < page->count; i++, sheet.count++)
            (call->json ? print_as_json : add_row)(&sheet, page->entries[i]);
        struct pawl_queue_page *former = page;
        page = NULL;
        if (former->next != NULL)
            status = pawl_queue_list(agent, call->operands[0], PAWL_OPTIONS(.after = former->next),
                                     &page);
        pawl_queue_page_free(former);
    }
    json_decref(sheet.workers);
    table_print(&sheet.table);
    if (call->json && status == PAWL_OK) output_json_list_end();
    return report_status(status);
}

static int run_ls(struct invocation *call)
{
    return recipe_run(call, list);
}

const struct command queue_ls_command = {
    .name = "queue ls",
    .summary = "List a queue's items, and who has claimed which",
    .details = "Shows the items oldest first, with the start of each value; --json has the whole "
               "value. A worker's host and pid are what it says of itself, and are shown only to "
               "an administrator and to the worker's own principal.",
    .example = "pawl queue ls /jobs/thumbnails",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}),
    .run = run_ls,
};
