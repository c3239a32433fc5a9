/* cert revoke. */
#include "common/base/clock.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

static int run_cert_revoke(struct invocation *call)
{
    const char *principal = call->operands[0];
    struct pawl_session *session;
    int status = connect_session(call, &session);
    uint64_t now_us = clock_wall_us();
    if (status == EXIT_DONE)
        status = report_status(pawl_revoke(session, principal, now_us, NULL, NULL));
    if (status != EXIT_DONE) return status;
    struct words now = time_words(now_us / 1000000);
    if (!call->json) {
        output_line("Certificates issued to %s up to %s are refused from now on.", principal,
                    now.text);
        return EXIT_DONE;
    }
    json_t *object = json_object();
    json_put_text(object, "principal", principal);
    json_put_text(object, "issued_before", now.text);
    output_json(object);
    return EXIT_DONE;
}

const struct command cert_revoke_command = {
    .name = "cert revoke",
    .summary = "Refuse every certificate that a principal has now",
    .details = "Its sessions are no longer renewed, so its locks pass on when their leases end. A "
               "certificate issued afterwards works; if the key may have been stolen, use \"cert "
               "issue\", because \"cert renew\" keeps the key. \"Now\" is by this host's clock.",
    .example = "pawl cert revoke alice",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"NAME", ARGUMENT_NAME}),
    .run = run_cert_revoke,
};
