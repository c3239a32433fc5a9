/* cert issue, which does not need the cell. */
#include "common/base/memory.h"
#include "common/net/address.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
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
static void record_issue(const struct authority *authority, const char *folder)
{
    char *certificate = memory_format("%s/" FILE_CLIENT_CERTIFICATE, folder);
    struct identity holder;
    char *problem = certificate_read_identity(certificate, &holder);
    if (problem == NULL)
        problem = records_raise(authority->folder, FILE_ISSUED, holder.name, holder.issued_us);
    if (problem != NULL) report_note("the CA has no record of this certificate: %s", problem);
    free(problem);
    free(certificate);
}

/* `hosts` gets each --host in its one spelling, which is kept in `addresses`. */
static int read_hosts(const struct invocation *call, struct address *addresses, const char **hosts)
{
    const char *host;
    for (size_t i = 0; (host = option_text_at(call, "host", i)) != NULL; i++) {
        bool is_bare_ipv6 = host[0] != '[' && strchr(host, ':') != strrchr(host, ':');
        char *address = memory_format(is_bare_ipv6 ? "[%s]:1" : "%s:1", host);
        const char *flaw = address_parse_member(address, &addresses[i]);
        free(address);
        if (flaw != NULL)
            return report_usage(call,
                                "--host must be a name or an address that clients dial, with no "
                                "port, not \"%.300s\"",
                                host);
        hosts[i] = addresses[i].host;
    }
    return EXIT_DONE;
}

static int run_issue(struct invocation *call)
{
    const char *principal = call->operands[0];
    const char *folder = option_text(call, "out");
    struct authority authority;
    struct draft draft;
    struct address addresses[COMMAND_MAX_REPEATS];
    const char *hosts[COMMAND_MAX_REPEATS + 1] = {0};
    int status = read_hosts(call, addresses, hosts);
    if (status != EXIT_DONE) return status;
    status = authority_open(call, &authority);
    if (status == EXIT_DONE) status = draft_begin(&draft, folder);
    if (status == EXIT_DONE)
        status = draft_end(&draft, layout_client(draft.folder, &authority, principal, hosts));
    if (status == EXIT_DONE) record_issue(&authority, folder);
    if (status == EXIT_DONE && call->json) {
        print_certificate_json(principal, folder, authority.expires_s);
    } else if (status == EXIT_DONE) {
        output_line("Issued a certificate to %s, until %.10s.", principal,
                    time_words(authority.expires_s).text);
        if (strcmp(principal, "admin") != 0) {
            output_line("As an administrator, give it a path to use, such as:");
            output_line("  pawl acl grant %s /%s", principal, principal);
        }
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
        {"host", ARGUMENT_TEXT, "HOST",
         "a name or address under which a gateway may serve TLS with it; may be repeated",
         .repeats = true},
        OPTION_DAYS),
    .run = run_issue,
};
