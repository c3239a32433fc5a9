/* cert revoke. The cell refuses the certificates, and the CA's folder records the revocation too,
 * so that it outlasts a restore from an earlier backup. */
#include "client/json/json.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/command/suggest.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/records.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

struct revocation {
    const char *principal;
    bool is_external; /* The cell's CA is, so it has no folder. */
    char *ca_folder;
    char *ca_problem;   /* Why the revocation cannot be recorded there; NULL if it can. */
    uint64_t issued_us; /* Of the principal's latest certificate, if the CA has a record of it. */
    bool is_known;
    struct suggestion suggestion;
    char *similar; /* A known principal whose name is nearly this one. */
    uint64_t before_us;
};

static void meet(struct revocation *revocation, const char *name)
{
    revocation->is_known |= strcmp(name, revocation->principal) == 0;
    char *lower = text_copy(text_of(name));
    for (char *letter = lower; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *copy = text_copy(text_of(name));
    suggestion_consider(&revocation->suggestion, text_of(lower), copy);
    bool is_nearest = revocation->suggestion.best == copy;
    free(is_nearest ? revocation->similar : copy);
    if (is_nearest) revocation->similar = copy;
    free(lower);
}

static void consult_authority(const struct invocation *call, struct revocation *revocation)
{
    revocation->ca_folder = records_find_folder(call, &revocation->is_external);
    /* The CA that "cert init" makes has a folder, and must not renew a revoked key. */
    if (folder_has(revocation->ca_folder, FILE_ROSTER)) revocation->is_external = false;
    if (revocation->is_external) return;
    revocation->ca_problem = records_check_cell(call, revocation->ca_folder);
    if (revocation->ca_problem != NULL) return;
    struct name_times issued;
    char *problem = records_read(revocation->ca_folder, FILE_ISSUED, &issued);
    if (problem != NULL) report_note("%s", problem);
    for (size_t i = 0; i < issued.count; i++) meet(revocation, issued.items[i].name);
    revocation->issued_us = name_times_latest(&issued, revocation->principal);
    name_times_free(&issued);
    free(problem);
}

/* An account alone proves nothing, since revoking a mistyped name makes one. */
static void meet_users(struct revocation *revocation, const struct pawl_result *result)
{
    for (size_t i = 0; i < result->count; i++) {
        const struct pawl_quota *used = &result->accounts[i]->used;
        if ((used->nodes | used->bytes | used->handles | used->sessions | used->connections) != 0)
            meet(revocation, result->accounts[i]->principal);
    }
}

/* The list of all accounts lacks a principal that is connected but owns nothing. */
static int consult_cell(struct pawl_session *session, struct revocation *revocation)
{
    struct pawl_call *answer;
    enum pawl_status asked = pawl_list_quotas(session, revocation->principal, NULL, &answer);
    int status = asked == PAWL_DENIED
                     ? report(EXIT_DENIED, "only an administrator may revoke certificates")
                     : report_status(asked);
    meet_users(revocation, pawl_call_result(answer));
    pawl_call_free(answer);
    char *after = NULL;
    for (bool more = true; more && status == EXIT_DONE && !revocation->is_known;) {
        status =
            report_status(pawl_list_quotas(session, NULL, PAWL_OPTIONS(.after = after), &answer));
        const struct pawl_result *result = pawl_call_result(answer);
        meet_users(revocation, result);
        more = result->more;
        free(after);
        after = text_copy(text_of(result->next));
        pawl_call_free(answer);
    }
    free(after);
    return status;
}

static int check_not_replica(const struct revocation *revocation)
{
    const char *number = replica_number_in(revocation->principal);
    if (number == NULL || revocation->is_external) return EXIT_DONE;
    if (revocation->is_known) {
        report_note("this revokes only the client named %s, not replica %s", revocation->principal,
                    number);
        return EXIT_DONE;
    }
    return report(EXIT_USAGE,
                  "%s is a replica's name, and a replica's certificate cannot be revoked; nothing "
                  "was changed. Run \"pawl cell replace %s\", and if its key has leaked, \"pawl "
                  "cert rotate\" too",
                  revocation->principal, number);
}

static int revoke_and_record(struct pawl_session *session, struct revocation *revocation)
{
    /* The issuing host's clock may have been ahead of this one. */
    revocation->before_us = MAX(clock_wall_us(), revocation->issued_us + 1);
    int status = report_status(
        pawl_revoke(session, revocation->principal, revocation->before_us, NULL, NULL));
    if (status != EXIT_DONE && status != EXIT_OUTCOME_UNKNOWN) return status;
    if (revocation->is_external) {
        report_note("the next certificate that your CA issues to %s will work, so take its grants "
                    "away too if it is not to come back. Restoring an earlier backup would undo "
                    "this, so take a backup now",
                    revocation->principal);
        return status;
    }
    if (revocation->ca_problem == NULL)
        revocation->ca_problem = records_raise(revocation->ca_folder, FILE_REVOKED,
                                               revocation->principal, revocation->before_us);
    if (revocation->ca_problem != NULL)
        report_note("could not record the revocation in the CA's folder: %s. Restoring an earlier "
                    "backup would undo it, so run this again with --ca, or take a backup now",
                    revocation->ca_problem);
    return status;
}

static void print_revoked(const struct invocation *call, const struct revocation *revocation)
{
    if (!revocation->is_known) {
        char *hint = revocation->similar != NULL
                         ? memory_format("did you mean %s?", revocation->similar)
                         : memory_format("check its spelling and case");
        report_note("the cell has never seen %s, or keeps nothing of it, and no certificate for "
                    "that name is on record; %s",
                    revocation->principal, hint);
        free(hint);
    }
    struct words before = time_words(revocation->before_us / 1000000);
    if (!call->json) {
        output_line("Certificates issued to %s up to %s are refused from now on.",
                    revocation->principal, before.text);
        return;
    }
    json_t *object = json_object();
    json_put_text(object, "principal", revocation->principal);
    json_put_text(object, "issued_before", before.text);
    json_put_flag(object, "known", revocation->is_known);
    json_put_flag(object, "recorded", revocation->ca_problem == NULL && !revocation->is_external);
    output_json(object);
}

static int run_cert_revoke(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct revocation revocation = {.principal = call->operands[0]};
    revocation.suggestion.typed = text_of(revocation.principal);
    meet(&revocation, "admin");
    consult_authority(call, &revocation);
    if (!revocation.is_known) status = consult_cell(session, &revocation);
    if (status == EXIT_DONE) status = check_not_replica(&revocation);
    if (status == EXIT_DONE) status = revoke_and_record(session, &revocation);
    if (status == EXIT_DONE) print_revoked(call, &revocation);
    free(revocation.ca_folder);
    free(revocation.ca_problem);
    free(revocation.similar);
    return status;
}

const struct command cert_revoke_command = {
    .name = "cert revoke",
    .summary = "Refuse every certificate that a principal has now",
    .details = "Its sessions are no longer renewed, so its locks pass on when their leases end. "
               "Renewing does not bring a revoked certificate back; \"cert issue\" makes a new key "
               "that works.\n"
               "The CA's folder records the revocation too, so that it outlasts a restore. A "
               "replica cannot be revoked: replace it.",
    .example = "pawl cert revoke alice\npawl cert revoke alice --ca /media/safe/ca",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"NAME", ARGUMENT_NAME}),
    .options = OPTIONS({"ca", ARGUMENT_FILE, "DIR/ca", "the CA's folder (ca beside client.conf)"}),
    .run = run_cert_revoke,
};
