#include "tools/pawl/operations/quota.h"

#include "client/json/json.h"
#include "client/json/reports.h"
#include "common/base/duration.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>

#define OPTION_DEFAULT                                                                             \
    {                                                                                              \
        "default", ARGUMENT_FLAG, NULL, "the default quota, in place of a principal's"             \
    }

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

/* Such as "12/4000000". */
static void format_part(struct buffer *out, struct pawl_account account, size_t index)
{
    uint64_t used = *part_of(&account.used, index);
    uint64_t limit = *part_of(&account.limit, index);
    if (parts[index].offset == offsetof(struct pawl_quota, bytes))
        buffer_format(out, "%s/%s", size_format(used).text, size_format(limit).text);
    else
        buffer_format(out, "%" PRIu64 "/%" PRIu64, used, limit);
}

void quota_add_rows(struct table *table, const struct pawl_account *account)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct buffer part = {0};
        format_part(&part, *account, i);
        table_row(table, "%s\t%s", parts[i].name, (const char *)part.data);
        buffer_free(&part);
    }
}

static void add_row(struct table *table, struct pawl_account account)
{
    struct buffer row = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_format(&row, "\t");
        format_part(&row, account, i);
    }
    table_row(table, "%s%s", account.principal, (const char *)row.data);
    buffer_free(&row);
}

/* NULL for all principals. */
static const char *whose_quota(const struct invocation *call)
{
    return option_given(call, "default") ? PAWL_DEFAULT_QUOTA : call->operands[0];
}

static int run_quota_get(struct invocation *call)
{
    if (option_given(call, "default") && call->operand_count > 0)
        return report_usage(call, "give a PRINCIPAL or --default, not both");
    struct pawl_session *session;
    int status = connect_session(call, &session);
    struct table table = {0};
    json_t *accounts = json_array();
    struct pawl_call *page = NULL;
    for (bool more = true; more && status == EXIT_DONE;) {
        struct pawl_call *last = page;
        status = report_status(pawl_list_quotas(
            session, whose_quota(call),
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
    .details = "An administrator or a monitor sees every principal; anyone else sees only their "
               "own. The default quota is shown as \"*\".",
    .example = "pawl quota get alice",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PRINCIPAL", ARGUMENT_NAME, .optional = true}),
    .options = OPTIONS(OPTION_DEFAULT),
    .run = run_quota_get,
};

static int run_quota_set(struct invocation *call)
{
    if (option_given(call, "default") == (call->operand_count > 0))
        return report_usage(call, "give either a PRINCIPAL or --default");
    struct pawl_quota quota = {0};
    bool resets = option_given(call, "reset"), any = resets;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *part_of(&quota, i) = option_number(call, parts[i].name, 0);
        any |= option_given(call, parts[i].name);
    }
    if (!any)
        return report_usage(call, "give at least one limit, such as --nodes 1000, or --reset");
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status == EXIT_DONE)
        status =
            report_status(pawl_set_quota(session, whose_quota(call), &quota,
                                         PAWL_OPTIONS(.flags = resets ? PAWL_RESET : 0), NULL));
    return status == EXIT_DONE ? run_quota_get(call) : status;
}

const struct command quota_set_command = {
    .name = "quota set",
    .summary = "Change a principal's limits, or the default ones",
    .details = "Limits that are not given stay as they are, unless you give --reset. Lowering one "
               "takes nothing away; it "
               "only refuses more. A default limit holds for each principal that has not been "
               "given that limit itself, except administrators.",
    .example =
        "pawl quota set alice --nodes 50000 --bytes 64MiB\npawl quota set --default --nodes 10000",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PRINCIPAL", ARGUMENT_NAME, .optional = true}),
    .options = OPTIONS(
        OPTION_DEFAULT, {"nodes", ARGUMENT_NUMBER, "N", "files and directories", .minimum = 1},
        {"bytes", ARGUMENT_SIZE, "SIZE", "what they hold, such as 4096 or 64MiB", .minimum = 1},
        {"sessions", ARGUMENT_NUMBER, "N", "live sessions", .minimum = 1},
        {"handles", ARGUMENT_NUMBER, "N", "open handles", .minimum = 1},
        {"watches", ARGUMENT_NUMBER, "N", "watches", .minimum = 1},
        {"connections", ARGUMENT_NUMBER, "N", "connections to one replica", .minimum = 1},
        {"reset", ARGUMENT_FLAG, NULL, "the limits that are not given go back to the default"}),
    .run = run_quota_set,
};
