/* cert issue, which does not need the cell. */
#include "client/json/json.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/ledger.h"
#include "tools/pawl/setup/records.h"
#include "tools/pawl/setup/setup.h"

#include <stdlib.h>

void print_certificate_json(const char *name, const char *folder, uint64_t expires_s)
{
    json_t *object = json_object();
    json_put_text(object, "name", name);
    json_put_text(object, "folder", folder);
    json_put_text(object, "expires_at", time_words(expires_s).text);
    output_json(object);
}

/* The certificate is good whether or not this can be written: the CA may be on read-only media. */
void record_issue(const char *ca_folder, const char *folder)
{
    ledger_note(ca_folder, folder, FILE_CLIENT_CERTIFICATE);
    char *certificate = memory_format("%s/" FILE_CLIENT_CERTIFICATE, folder);
    struct identity holder;
    char *problem = certificate_read_identity(certificate, &holder);
    if (problem == NULL)
        problem = records_raise(ca_folder, FILE_ISSUED, holder.name, holder.issued_us);
    if (problem != NULL) report_note("the CA has no record of this certificate: %s", problem);
    free(problem);
    free(certificate);
}

void print_grant_advice(const char *principal)
{
    if (strcmp(principal, "admin") == 0) return;
    output_line("As an administrator, give it a path to use, such as:");
    output_line("  pawl acl grant %s /%s", principal, principal);
}

int host_options_read(const struct invocation *call, struct host_options *hosts)
{
    *hosts = (struct host_options){0};
    const char *host;
    for (size_t i = 0; (host = option_text_at(call, "host", i)) != NULL; i++) {
        bool is_bare_ipv6 = host[0] != '[' && strchr(host, ':') != strrchr(host, ':');
        char *address = memory_format(is_bare_ipv6 ? "[%s]:1" : "%s:1", host);
        const char *flaw = address_parse_member(address, &hosts->addresses[i]);
        free(address);
        if (flaw != NULL)
            return report_usage(call,
                                "--host must be a name or an address that clients dial, with no "
                                "port, not \"%.300s\"",
                                host);
        hosts->names[i] = hosts->addresses[i].host;
    }
    return EXIT_DONE;
}

static int run_issue(struct invocation *call)
{
    const char *principal = call->operands[0];
    const char *folder = option_text(call, "out");
    struct authority authority;
    struct draft draft;
    struct host_options hosts;
    int status = host_options_read(call, &hosts);
    if (status != EXIT_DONE) return status;
    status = authority_open(call, &authority);
    if (status == EXIT_DONE) status = draft_begin(&draft, folder);
    if (status == EXIT_DONE)
        status = draft_end(&draft, layout_client(draft.folder, &authority, principal, hosts.names));
    if (status == EXIT_DONE) record_issue(authority.folder, folder);
    if (status == EXIT_DONE && call->json) {
        print_certificate_json(principal, folder, authority.expires_s);
    } else if (status == EXIT_DONE) {
        output_line("Issued a certificate to %s, until %.10s.", principal,
                    time_words(authority.expires_s).text);
        print_grant_advice(principal);
        output_line("Move %s to where it is needed, then:", folder);
        print_export("  ", folder);
    }
    authority_free(&authority);
    return status;
}

const struct command cert_issue_command = {
    .name = "cert issue",
    .summary = "Give a principal a key, a certificate and a client.conf",
    .details = "Works with the cell down. The addresses come from cell.conf in the CA's folder.",
    .example = "pawl cert issue alice --ca cell/ca --out alice\npawl acl grant alice /alice\npawl "
               "ls /alice --config alice/client.conf",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"NAME", ARGUMENT_NAME}),
    .options = OPTIONS(
        OPTION_CA,
        {"out", ARGUMENT_FILE, "FOLDER", "where to write them; absent or empty", .required = true},
        OPTION_HOST, OPTION_DAYS),
    .run = run_issue,
};
