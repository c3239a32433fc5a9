/* cert request and cert sign, which do not need the cell. A request and its folder come from the
 * key's holder, so the signer takes only a name and a key from them, and replaces no file there. */
#include "client/json/json.h"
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

static const char *stem_for(const char *name)
{
    return replica_number_in(name) != NULL ? "replica" : "client";
}

static int write_request(const char *folder, const char *name)
{
    char *key = memory_format("%s/%s.key", folder, stem_for(name));
    char *request = memory_format("%s/%s.csr", folder, stem_for(name));
    int status = report_problem(EXIT_NO, csr_make(name, key, request));
    free(key);
    free(request);
    return status;
}

static int run_request(struct invocation *call)
{
    const char *name = call->operands[0];
    const char *folder = option_text(call, "out");
    struct draft draft;
    int status = draft_begin(&draft, folder);
    if (status == EXIT_DONE) status = draft_end(&draft, write_request(draft.folder, name));
    if (status != EXIT_DONE) return status;
    char *request = memory_format("%s/%s.csr", folder, stem_for(name));
    if (call->json) {
        json_t *object = json_object();
        json_put_text(object, "name", name);
        json_put_text(object, "folder", folder);
        json_put_text(object, "request", request);
        output_json(object);
    } else {
        output_line("Made a key for %s, which need never leave this host.", name);
        output_line("Send %s to whoever holds the CA, to run \"pawl cert sign\" on it.", request);
        output_line("Put the files that come back in %s.", folder);
    }
    free(request);
    return EXIT_DONE;
}

const struct command cert_request_command = {
    .name = "cert request",
    .summary = "Make a key where it will be used, and a request for its certificate",
    .details = "Writes client.key and client.csr; for a name such as replica-3, replica.key and "
               "replica.csr. Only the request travels.",
    .example = "pawl cert request alice --out alice\npawl cert sign alice/client.csr --ca cell/ca",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"NAME", ARGUMENT_NAME}),
    .options = OPTIONS(
        {"out", ARGUMENT_FILE, "FOLDER", "where to write them; absent or empty", .required = true}),
    .run = run_request,
};

struct signing {
    const struct invocation *call;
    const char *file;
    const char *present; /* The replica's certificate, if the request is a replica's. */
    char *folder;
    struct csr request;
    struct authority authority;
    struct host_options hosts;
};

static int check_name(const struct signing *signing)
{
    const char *asked = signing->request.name;
    const char *expected = option_text(signing->call, "name");
    if (expected != NULL && strcmp(expected, asked) != 0)
        return report(EXIT_USAGE, "%s asks for %s, not %s, so it was not signed", signing->file,
                      asked, expected);
    if (expected == NULL && strcmp(asked, "admin") == 0)
        return report(EXIT_USAGE,
                      "%s asks for admin, who can do anything to the cell; if you mean to sign "
                      "that, add --name admin",
                      signing->file);
    if (expected == NULL && signing->authority.roster.is_by_host)
        return report(EXIT_USAGE,
                      "%s asks for %s, and this CA cannot tell whether that is an administrator; "
                      "if you mean to sign it, add --name %s",
                      signing->file, asked, asked);
    if (signing->present == NULL && replica_number_in(asked) != NULL)
        return report(EXIT_USAGE,
                      "%s asks for a replica's certificate; give that replica's present one, with "
                      "--replica FILE",
                      signing->file);
    if (signing->present == NULL) return EXIT_DONE;
    struct identity holder;
    int status = report_problem(EXIT_USAGE, certificate_read_identity(signing->present, &holder));
    if (status != EXIT_DONE || (holder.is_replica && strcmp(holder.name, asked) == 0))
        return status;
    return report(EXIT_USAGE, "%s asks for %s, but %s is not that replica's certificate",
                  signing->file, asked, signing->present);
}

/* Whoever stole a key could otherwise send its request again. */
static int check_key(const struct signing *signing)
{
    struct ledger ledger;
    int status = ledger_read(signing->authority.folder, &ledger);
    for (size_t i = 0; i < ledger.count && status == EXIT_DONE; i++) {
        const struct ledger_entry *entry = &ledger.items[i];
        if (entry->ids.key == signing->request.key_id && ledger_is_revoked(entry))
            status = report(EXIT_DENIED,
                            "%s is for a key that was revoked, so it was not signed; make a new "
                            "one with \"pawl cert request\"",
                            signing->file);
    }
    ledger_free(&ledger);
    return status;
}

static int prepare_folder(const struct signing *signing)
{
    const char *const replica[] = {FILE_REPLICA_CERTIFICATE, FILE_TRUSTED, NULL};
    const char *const client[] = {FILE_CLIENT_CERTIFICATE, FILE_TRUSTED, FILE_CLIENT_CONFIG, NULL};
    int status = folder_has(signing->folder, ".") ? EXIT_DONE : folder_make(signing->folder, 0755);
    for (const char *const *name = signing->present != NULL ? replica : client;
         *name != NULL && status == EXIT_DONE; name++) {
        char *path = memory_format("%s/%s", signing->folder, *name);
        if (lstat(path, &(struct stat){0}) == 0)
            status =
                report(EXIT_USAGE,
                       "%s is in the way, so nothing was signed; give --out another folder", path);
        free(path);
    }
    return status;
}

static int sign_for_replica(const struct signing *signing)
{
    const struct authority *authority = &signing->authority;
    char *path = memory_format("%s/" FILE_REPLICA_CERTIFICATE, signing->folder);
    char *problem =
        certificate_rekey(&(struct certificate_files){authority->certificate, authority->key},
                          signing->present, authority->expires_s, &signing->request, path);
    free(path);
    int status = report_problem(EXIT_USAGE, problem);
    if (status == EXIT_DONE) status = layout_trust(signing->folder, authority);
    if (status == EXIT_DONE)
        ledger_note(authority->folder, signing->folder, FILE_REPLICA_CERTIFICATE);
    return status;
}

static int sign_for_client(const struct signing *signing)
{
    int status = layout_requested_client(signing->folder, &signing->authority, &signing->request,
                                         signing->hosts.names);
    if (status == EXIT_DONE) record_issue(signing->authority.folder, signing->folder);
    return status;
}

static void print_signed(const struct signing *signing)
{
    const char *name = signing->request.name;
    if (signing->call->json) {
        print_certificate_json(name, signing->folder, signing->authority.expires_s);
        return;
    }
    output_line("Signed a certificate for %s, until %.10s.", name,
                time_words(signing->authority.expires_s).text);
    if (signing->present != NULL) {
        output_line("Put " FILE_REPLICA_CERTIFICATE " and " FILE_TRUSTED " from %s, with the new "
                    "key, in the replica's folder, and send its pawld SIGHUP.",
                    signing->folder);
        return;
    }
    output_line("Send " FILE_CLIENT_CERTIFICATE ", " FILE_TRUSTED " and " FILE_CLIENT_CONFIG
                " from %s back, to go beside the key.",
                signing->folder);
    print_grant_advice(name);
}

static int run_sign(struct invocation *call)
{
    struct signing signing = {call, call->operands[0], option_text(call, "replica")};
    if (signing.present != NULL && option_given(call, "host"))
        return report_usage(call, "a replica keeps the host that its present certificate names");
    const char *out = option_text(call, "out");
    signing.folder = out != NULL ? text_copy(text_of(out)) : file_path_beside(signing.file, ".");
    int status = host_options_read(call, &signing.hosts);
    if (status == EXIT_DONE) status = authority_open(call, &signing.authority);
    if (status == EXIT_DONE)
        status = report_problem(EXIT_USAGE, csr_read(signing.file, &signing.request));
    if (status == EXIT_DONE) status = check_name(&signing);
    if (status == EXIT_DONE) status = check_key(&signing);
    if (status == EXIT_DONE) status = prepare_folder(&signing);
    if (status == EXIT_DONE)
        status = signing.present != NULL ? sign_for_replica(&signing) : sign_for_client(&signing);
    if (status == EXIT_DONE) print_signed(&signing);
    csr_free(&signing.request);
    authority_free(&signing.authority);
    free(signing.folder);
    return status;
}

const struct command cert_sign_command = {
    .name = "cert sign",
    .summary = "Sign a request, for a key that stays on its host",
    .details = "Writes client.crt, ca.crt and client.conf, to go beside the key. It takes only the "
               "common name and the key from the request, which openssl may also have made. Give "
               "--name unless you have read the request: its sender chose the name.",
    .example = "pawl cert sign alice/client.csr --ca cell/ca --name alice",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"FILE", ARGUMENT_FILE}),
    .options = OPTIONS(
        OPTION_CA, {"out", ARGUMENT_FILE, "FOLDER", "where to write them (beside FILE)"},
        {"name", ARGUMENT_NAME, "NAME", "sign only a request for this name; needed for admin"},
        {"replica", ARGUMENT_FILE, "CRT",
         "for a replica's request: its present certificate, whose place the new one takes"},
        OPTION_HOST, OPTION_DAYS),
    .run = run_sign,
};
