/* cert renew, which does not need the cell. A folder comes from its holder, so nothing in it is
 * trusted: neither its certificate, nor its CA file, nor where its links lead. */
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/ledger.h"
#include "tools/pawl/setup/records.h"
#include "tools/pawl/setup/setup.h"

#include <stdlib.h>

struct renewal {
    const struct invocation *call;
    struct authority authority;
    struct certificate_files signer;
    struct name_times revoked;
};

static int check_replaceable(const char *path)
{
    struct stat facts;
    struct buffer text = {0};
    int error = file_inspect(path, &facts);
    if (error == 0 && facts.st_mode != 0) error = file_read(path, MAX_CA_BYTES, &text);
    const char marker[] = "PRIVATE KEY-----";
    bool holds_key = text.size > 0 && memmem(text.data, text.size, marker, strlen(marker)) != NULL;
    buffer_free(&text);
    if (error != 0) return report(EXIT_USAGE, "cannot renew %s: %s", path, file_error_text(error));
    if (!holds_key) return EXIT_DONE;
    return report(EXIT_USAGE,
                  "%s holds a private key, which renewing would destroy; give the key a file of "
                  "its own",
                  path);
}

/* A link may lead to a bundle that other programs trust, or to any file at all. */
static int check_trust_file(const struct renewal *renewal, const char *trusted)
{
    int status = check_replaceable(trusted);
    struct stat facts;
    if (status != EXIT_DONE || lstat(trusted, &facts) != 0 || !S_ISLNK(facts.st_mode))
        return status;
    char *problem = certificate_check_known(&renewal->signer, trusted);
    if (problem != NULL)
        status = report(EXIT_USAGE,
                        "%s is a link to something other than this cell's CA file, so its folder "
                        "was not renewed; remove the link (%s)",
                        trusted, problem);
    free(problem);
    return status;
}

static int check_holder(const struct renewal *renewal, const char *certificate,
                        const struct identity *holder)
{
    if (!holder->is_replica &&
        holder->issued_us < name_times_latest(&renewal->revoked, holder->name))
        return report(EXIT_DENIED,
                      "%s was revoked, so it was not renewed; give %s a new key with \"pawl cert "
                      "issue\"",
                      certificate, holder->name);
    /* The old CA may have been replaced because its key had leaked. */
    const struct certificate_files *signer = &renewal->signer;
    if (signer->former == NULL || option_given(renewal->call, "force") ||
        certificate_was_issued_by(signer->certificate, certificate) ||
        !certificate_was_issued_by(signer->former, certificate))
        return EXIT_DONE;
    return report(
        EXIT_USAGE,
        "%s is from a CA that has been replaced, so it was not renewed. If it only missed "
        "the rotation, and you are sure that it is %s's own, add --force",
        certificate, holder->name);
}

static void print_renewed(const struct renewal *renewal, const char *folder,
                          const struct identity *holder)
{
    uint64_t expires_s = renewal->authority.expires_s;
    if (renewal->call->json) {
        print_certificate_json(holder->name, folder, expires_s);
        return;
    }
    output_line(
        "Renewed %s in %s, until %.10s. %s", holder->name, folder, time_words(expires_s).text,
        holder->is_replica ? "Send its pawld SIGHUP." : "Clients read it when they next dial.");
}

static int renew(const struct renewal *renewal, const char *folder)
{
    bool is_replica = folder_has(folder, FILE_REPLICA_CERTIFICATE);
    if (!is_replica && !folder_has(folder, FILE_CLIENT_CERTIFICATE))
        return report_usage(renewal->call,
                            "%s is not a folder with a " FILE_CLIENT_CERTIFICATE
                            " or a " FILE_REPLICA_CERTIFICATE,
                            folder);
    const char *file = is_replica ? FILE_REPLICA_CERTIFICATE : FILE_CLIENT_CERTIFICATE;
    char *certificate = memory_format("%s/%s", folder, file);
    char *trusted = memory_format("%s/" FILE_TRUSTED, folder);
    struct identity holder;
    int status = check_replaceable(certificate);
    if (status == EXIT_DONE) status = check_trust_file(renewal, trusted);
    if (status == EXIT_DONE)
        status = report_problem(EXIT_USAGE, certificate_read_identity(certificate, &holder));
    if (status == EXIT_DONE) status = check_holder(renewal, certificate, &holder);
    if (status == EXIT_DONE)
        status = report_problem(EXIT_USAGE, certificate_renew(&renewal->signer, certificate,
                                                              renewal->authority.expires_s));
    if (status == EXIT_DONE) status = layout_trust(folder, &renewal->authority);
    if (status == EXIT_DONE) ledger_note(renewal->authority.folder, folder, file);
    if (status == EXIT_DONE) print_renewed(renewal, folder, &holder);
    free(trusted);
    free(certificate);
    return status;
}

/* One folder that is refused must not leave those after it to expire. */
static int renew_each(const struct renewal *renewal)
{
    int first_failure = EXIT_DONE;
    for (char **folder = renewal->call->operands; *folder != NULL; folder++) {
        int status = renew(renewal, *folder);
        if (first_failure == EXIT_DONE) first_failure = status;
    }
    return first_failure;
}

static int run_renew(struct invocation *call)
{
    struct renewal renewal = {call};
    const struct authority *authority = &renewal.authority;
    int status = authority_open(call, &renewal.authority);
    char *former = memory_format("%s/" FILE_FORMER, authority->folder);
    renewal.signer = (struct certificate_files){authority->certificate, authority->key};
    if (folder_has(authority->folder, FILE_FORMER)) renewal.signer.former = former;
    if (status == EXIT_DONE)
        status = report_problem(EXIT_USAGE,
                                records_read(authority->folder, FILE_REVOKED, &renewal.revoked));
    if (status == EXIT_DONE) status = renew_each(&renewal);
    name_times_free(&renewal.revoked);
    free(former);
    authority_free(&renewal.authority);
    return status;
}

const struct command cert_renew_command = {
    .name = "cert renew",
    .summary = "Renew the certificate in a client's or a replica's folder",
    .details = "Works with the cell down, and after the certificate has expired. It rewrites the "
               "folder's two .crt files and does not read its key, so for another host, copy just "
               "those two here and back. Nobody loses a lock.\n"
               "It signs only what this CA issued, and a revoked certificate stays revoked. If it "
               "refuses one folder, it still renews the others.",
    .example = "pawl cert renew cell cell/replica-1 alice --ca cell/ca",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"FOLDER", ARGUMENT_FILE, .repeats = true}),
    .options = OPTIONS(OPTION_CA, OPTION_DAYS,
                       {"force", ARGUMENT_FLAG, NULL,
                        "even if it is from the CA that a finished rotation replaced"}),
    .run = run_renew,
};
