#include "common/base/duration.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>

static const struct {
    const char *name;
    size_t offset;
} parts[] = {
    {"nodes", offsetof(struct pawl_quota, nodes)},
    {"bytes", offsetof(struct pawl_quota, bytes)},
    {"sessions", offsetof(struct pawl_quota, sessions)},
    {"handles", offsetof(struct pawl_quota, handles)},
    {"watches", offsetof(struct pawl_quota, watches)},
    {"connections", offsetof(struct pawl_quota, connections)},
};

static uint64_t *part_of(struct pawl_quota *quota, size_t index)
{
    return (uint64_t *)((char *)quota + parts[index].offset);
}

static json_t *quota_json(struct pawl_quota quota)
{
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        json_put_number(object, parts[i].name, *part_of(&quota, i));
    return object;
}

static void add_row(struct table *table, struct pawl_account account)
{
    struct buffer row = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        uint64_t used = *part_of(&account.used, i);
        uint64_t limit = *part_of(&account.limit, i);
        if (parts[i].offset == offsetof(struct pawl_quota, bytes))
            buffer_format(&row, "\t%s/%s", size_format(used).text, size_format(limit).text);
        else
            buffer_format(&row, "\t%" PRIu64 "/%" PRIu64, used, limit);
    }
    table_row(table, "%s%s", account.principal, (const char *)row.data);
    buffer_free(&row);
}

static json_t *account_json(const struct pawl_account *account)
{
    json_t *object = json_object();
    json_put_text(object, "principal", account->principal);
    json_object_set_new(object, "used", quota_json(account->used));
    json_object_set_new(object, "limit", quota_json(account->limit));
    return object;
}

static int run_quota_get(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    struct table table = {0};
    json_t *accounts = json_array();
    struct pawl_call *page = NULL;
    for (bool more = true; more && status == EXIT_DONE;) {
        struct pawl_call *last = page;
        status = report_status(pawl_list_quotas(
            session, call->operands[0],
            PAWL_OPTIONS(.after = last != NULL ? pawl_call_result(last)->next : NULL), &page));
        pawl_call_free(last);
        const struct pawl_result *result = pawl_call_result(page);
        if (status == EXIT_DONE && table.count == 0 && !call->json)
            table_row(&table, "PRINCIPAL\tNODES\tBYTES\tSESSIONS\tHANDLES\tWATCHES\tCONNECTIONS");
        for (size_t i = 0; i < result->count; i++) {
            if (call->json)
                json_array_append_new(accounts, account_json(result->accounts[i]));
            else
                add_row(&table, *result->accounts[i]);
        }
        more = result->more;
    }
    pawl_call_free(page);
    table_print(&table);
    if (status == EXIT_DONE && call->json) output_json(json_pack("{sO}", "quotas", accounts));
    json_decref(accounts);
    return status;
}

const struct command quota_get_command = {
    .name = "quota get",
    .summary = "Show what principals use, beside their limits",
    .example = "pawl quota get alice",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PRINCIPAL", ARGUMENT_NAME, .optional = true}),
    .run = run_quota_get,
};

static int run_quota_set(struct invocation *call)
{
    struct pawl_quota quota = {0};
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *part_of(&quota, i) = option_number(call, parts[i].name, 0);
        any |= option_given(call, parts[i].name);
    }
    if (!any) return report_usage(call, "give at least one limit, such as --nodes 1000");
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status == EXIT_DONE)
        status = report_status(pawl_set_quota(session, call->operands[0], &quota, NULL, NULL));
    return status == EXIT_DONE ? run_quota_get(call) : status;
}

const struct command quota_set_command = {
    .name = "quota set",
    .summary = "Change a principal's limits",
    .details = "Limits that are not given stay as they are. Lowering one takes nothing away; it "
               "only refuses more.",
    .example = "pawl quota set alice --nodes 50000 --bytes 64MiB",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PRINCIPAL", ARGUMENT_NAME}),
    .options = OPTIONS(
        {"nodes", ARGUMENT_NUMBER, "N", "files and directories", .minimum = 1},
        {"bytes", ARGUMENT_SIZE, "SIZE", "what they hold, such as 4096 or 64MiB", .minimum = 1},
        {"sessions", ARGUMENT_NUMBER, "N", "live sessions", .minimum = 1},
        {"handles", ARGUMENT_NUMBER, "N", "open handles", .minimum = 1},
        {"watches", ARGUMENT_NUMBER, "N", "watches", .minimum = 1},
        {"connections", ARGUMENT_NUMBER, "N", "connections to one replica", .minimum = 1}),
    .run = run_quota_set,
};
