/* cert init: a CA for a cell whose replicas make their own data folders, as in containers. */
#include "common/base/memory.h"
#include "common/net/address.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/setup.h"

#include <stdlib.h>

#define DEFAULT_ADMINISTRATOR "operator"
/* The replicas' certificate is known by its hosts, and this name is given no rights. */
#define REPLICAS "replicas"

enum {
    MAX_REPLICAS = 7
};

/* `hosts` gets the host of each, which is kept in `addresses`. */
static int read_replicas(const struct invocation *call, struct roster *roster,
                         struct address *addresses, const char **hosts)
{
    const char *list = option_text(call, "replicas");
    const char *flaw = address_list_check(list);
    if (flaw != NULL) return report_usage(call, "--replicas: %s", flaw);
    roster_add(roster, list);
    address_lists_expand(&roster->addresses);
    if (roster->addresses.count > MAX_REPLICAS)
        return report_usage(call, "--replicas takes 1 to %d addresses; five is usual",
                            MAX_REPLICAS);
    for (size_t i = 0; i < roster->addresses.count; i++) {
        flaw = address_parse_member(roster->addresses.items[i], &addresses[i]);
        if (flaw != NULL)
            return report_usage(call, "\"%s\" in --replicas: %s", roster->addresses.items[i], flaw);
        hosts[i] = addresses[i].host;
    }
    return EXIT_DONE;
}

static int fill(const struct invocation *call, const char *folder, const struct roster *roster,
                const char *administrator, const char *const *hosts)
{
    char *ca_folder = memory_format("%s/ca", folder);
    char *replicas = memory_format("%s/" REPLICAS, folder);
    struct authority authority = authority_at(call, ca_folder);
    authority.roster.is_by_host = true;
    for (size_t i = 0; i < roster->addresses.count; i++)
        roster_add(&authority.roster, roster->addresses.items[i]);
    struct certificate_files files = {authority.certificate, authority.key};
    int status = folder_make(ca_folder, 0700);
    if (status == EXIT_DONE)
        status = report_problem(
            EXIT_NO, certificate_make_authority(&files, days_from_now_s(AUTHORITY_DAYS)));
    if (status == EXIT_DONE) status = authority_save_roster(&authority);
    if (status == EXIT_DONE) status = layout_client(folder, &authority, administrator, NULL);
    if (status == EXIT_DONE) status = folder_make(replicas, 0700);
    if (status == EXIT_DONE) status = layout_client(replicas, &authority, REPLICAS, hosts);
    authority_free(&authority);
    free(replicas);
    free(ca_folder);
    return status;
}

static int run_cert_init(struct invocation *call)
{
    const char *folder = call->operands[0];
    const char *administrator =
        option_given(call, "admin") ? option_text(call, "admin") : DEFAULT_ADMINISTRATOR;
    if (strcmp(administrator, REPLICAS) == 0)
        return report_usage(call, "--admin cannot be " REPLICAS ", which is the replicas' name");
    struct roster roster = {0};
    struct address addresses[MAX_REPLICAS];
    const char *hosts[MAX_REPLICAS + 1] = {0};
    struct draft draft;
    int status = read_replicas(call, &roster, addresses, hosts);
    if (status == EXIT_DONE) status = draft_begin(&draft, folder);
    if (status == EXIT_DONE)
        status = draft_end(&draft, fill(call, draft.folder, &roster, administrator, hosts));
    roster_free(&roster);
    if (status != EXIT_DONE) return status;
    output_line("Made a CA in %s/ca. Keep it offline: whoever has it can do anything to the cell.",
                folder);
    output_line("Give every replica ca.crt, client.crt and client.key from %s/" REPLICAS
                ", and set its 'admin' to %s.",
                folder, administrator);
    output_line("Once the cell is founded, as its administrator:");
    print_export("  ", folder);
    output_line("  pawl status");
    return EXIT_DONE;
}

const struct command cert_init_command = {
    .name = "cert init",
    .summary = "Make a CA and the first certificates for a cell in containers",
    .details = "DIR, which must be absent or empty, gets the CA (DIR/ca), the administrator's "
               "client.conf, and one certificate for all the replicas (DIR/replicas). Unlike init, "
               "it makes no cell: the replicas start blank, and \"pawld --found\" founds it. They "
               "treat this CA as an external one, so a principal gets in only once it has a grant.",
    .example = "pawl cert init cell --replicas pawl-1:7400,pawl-2:7400,pawl-3:7400",
    .operands = OPERANDS({"DIR", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"replicas", ARGUMENT_TEXT, "HOST:PORT,...", "where clients and peers reach each replica",
         .required = true},
        {"admin", ARGUMENT_NAME, "NAME", "the administrator's name (" DEFAULT_ADMINISTRATOR ")"},
        OPTION_DAYS),
    .run = run_cert_init,
};
