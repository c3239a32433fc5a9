/* cert issue and cert renew. Neither needs the cell. */
#include "common/base/memory.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/setup.h"

#include <stdlib.h>

static void print_json(const char *name, const char *folder, uint64_t expires_s)
{
    json_t *object = json_object();
    json_put_text(object, "name", name);
    json_put_text(object, "folder", folder);
    json_put_text(object, "expires_at", time_words(expires_s).text);
    output_json(object);
}

static int run_issue(struct invocation *call)
{
    const char *principal = call->operands[0];
    const char *folder = option_text(call, "out");
    struct authority authority;
    struct draft draft;
    int status = authority_open(call, &authority);
    if (status == EXIT_DONE) status = draft_begin(&draft, folder);
    if (status == EXIT_DONE)
        status = draft_end(&draft, layout_client(draft.folder, &authority, principal));
    if (status == EXIT_DONE && call->json) {
        print_json(principal, folder, authority.expires_s);
    } else if (status == EXIT_DONE) {
        output_line("Issued a certificate to %s, until %.10s. Move %s to where it is needed, then:",
                    principal, time_words(authority.expires_s).text, folder);
        print_export("  ", folder);
    }
    authority_free(&authority);
    return status;
}

const struct command cert_issue_command = {
    .name = "cert issue",
    .summary = "Give a principal a key, a certificate and a client.conf",
    .details = "Works with the cell down. The addresses come from cell.conf in the CA's folder.",
    .example =
        "pawl cert issue alice --ca cell/ca --out alice\npawl ls / --config alice/client.conf",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"NAME", ARGUMENT_NAME}),
    .options = OPTIONS(
        OPTION_CA,
        {"out", ARGUMENT_FILE, "FOLDER", "where to write them; absent or empty", .required = true},
        OPTION_DAYS),
    .run = run_issue,
};

/* Renewing under another cell's CA would lock the holder out of its own, and let it into that. */
static int check_trust(const struct invocation *call, const struct authority *authority,
                       const char *folder)
{
    if (option_given(call, "force")) return EXIT_DONE;
    char *trusted = memory_format("%s/" FILE_TRUSTED, folder);
    char *problem = certificate_verify(trusted, authority->certificate);
    int status = problem == NULL ? EXIT_DONE : EXIT_USAGE;
    if (problem != NULL) {
        report_note("%s does not trust the CA in %s, so it may be another cell's; it was not "
                    "changed. If it only missed a rotation, or the CA has expired, add --force",
                    folder, authority->folder);
    }
    free(problem);
    free(trusted);
    return status;
}

static int renew(const struct invocation *call, const struct authority *authority,
                 const char *folder)
{
    bool is_replica = folder_has(folder, FILE_REPLICA_CERTIFICATE);
    if (!is_replica && !folder_has(folder, FILE_CLIENT_CERTIFICATE))
        return report_usage(call,
                            "%s is not a folder with a " FILE_CLIENT_CERTIFICATE
                            " or a " FILE_REPLICA_CERTIFICATE,
                            folder);
    char *certificate = memory_format(
        "%s/%s", folder, is_replica ? FILE_REPLICA_CERTIFICATE : FILE_CLIENT_CERTIFICATE);
    struct certificate_files signer = {authority->certificate, authority->key};
    struct identity holder;
    int status = report_problem(EXIT_USAGE, certificate_read_identity(certificate, &holder));
    if (status == EXIT_DONE) status = check_trust(call, authority, folder);
    if (status == EXIT_DONE)
        status = report_problem(EXIT_USAGE,
                                certificate_renew(&signer, certificate, authority->expires_s));
    if (status == EXIT_DONE) status = layout_trust(folder, authority);
    free(certificate);
    if (status == EXIT_DONE && call->json) {
        print_json(holder.name, folder, authority->expires_s);
    } else if (status == EXIT_DONE) {
        output_line("Renewed %s in %s, until %.10s. %s", holder.name, folder,
                    time_words(authority->expires_s).text,
                    is_replica ? "Send its pawld SIGHUP." : "Clients read it when they next dial.");
    }
    return status;
}

static int run_renew(struct invocation *call)
{
    struct authority authority;
    int status = authority_open(call, &authority);
    for (char **folder = call->operands; *folder != NULL && status == EXIT_DONE; folder++)
        status = renew(call, &authority, *folder);
    authority_free(&authority);
    return status;
}

const struct command cert_renew_command = {
    .name = "cert renew",
    .summary = "Renew the certificate in a client's or a replica's folder",
    .details = "Works with the cell down, and after the certificate has expired. It rewrites the "
               "folder's two .crt files and does not read its key, so for another host, copy just "
               "those two here and back. Nobody loses a lock.",
    .example = "pawl cert renew cell cell/replica-1 alice --ca cell/ca",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"FOLDER", ARGUMENT_FILE, .repeats = true}),
    .options = OPTIONS(OPTION_CA, OPTION_DAYS,
                       {"force", ARGUMENT_FLAG, NULL, "even if the folder does not trust this CA"}),
    .run = run_renew,
};
