#include "client/json/reports.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"
#include "tools/pawl/operations/quota.h"

static void print_table(const struct pawl_account *account)
{
    struct table table = {0};
    table_row(&table, "principal\t%s", account->principal);
    table_row(&table, "certificate\texpires %s", time_words(account->certificate_expires_s).text);
    table_row(&table, "roles\t%s", account->roles[0] != '\0' ? account->roles : "none");
    quota_add_rows(&table, account);
    table_print(&table);
}

static int run_whoami(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct pawl_call *answer;
    status = report_status(pawl_whoami(session, NULL, &answer));
    const struct pawl_result *result = pawl_call_result(answer);
    if (result->count == 1 && call->json) output_json(whoami_json(result->accounts[0]));
    if (result->count == 1 && !call->json) print_table(result->accounts[0]);
    pawl_call_free(answer);
    return status;
}

const struct command whoami_command = {
    .name = "whoami",
    .summary = "Show who the cell takes you for",
    .details = "Prints your principal, when your certificate expires, your roles, and what you use "
               "of your quota. An administrator has the role \"admin\".",
    .example = "pawl whoami --json",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .run = run_whoami,
};
