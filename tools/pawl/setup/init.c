#include "client/json/json.h"
#include "common/api/validate.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/net/address.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/external.h"
#include "tools/pawl/setup/ledger.h"
#include "tools/pawl/setup/records.h"
#include "tools/pawl/setup/restore.h"
#include "tools/pawl/setup/setup.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_FOUNDERS = 7
};

struct init_plan {
    const struct invocation *call;
    uint64_t cell;
    struct roster roster;
    struct buffer members;
    const char *more[11]; /* For pawld --format; the same for every replica. */
    struct authority old; /* The CA that --ca names; else its folder is NULL. */
    struct restore_inputs restore;
    struct external_ca external;
    struct identity admin; /* Only its name, and only with an external CA. */
};

static int add_founder(struct init_plan *plan, const char *item)
{
    struct address address;
    const char *problem = address_parse_member(item, &address);
    if (problem != NULL) return report_usage(plan->call, "\"%s\" in --replicas: %s", item, problem);
    struct address_text spelling = address_format(&address);
    if (roster_has(&plan->roster, spelling.text))
        return report_usage(plan->call,
                            "%s is in --replicas twice; each replica needs an address of its own",
                            spelling.text);
    roster_add(&plan->roster, spelling.text);
    size_t number = plan->roster.addresses.count;
    buffer_format(&plan->members, "%s%zu=%s", number > 1 ? "," : "", number, spelling.text);
    return EXIT_DONE;
}

static int plan_founders(struct init_plan *plan, const char *replicas)
{
    char *list = text_copy(text_of(replicas));
    char *rest = list;
    int status = EXIT_DONE;
    for (char *item; status == EXIT_DONE && (item = address_list_next(&rest)) != NULL;)
        status = add_founder(plan, item);
    free(list);
    size_t count = plan->roster.addresses.count;
    if (status != EXIT_DONE || (count > 0 && count <= MAX_FOUNDERS)) return status;
    return report_usage(plan->call, "--replicas takes 1 to %d addresses, not %zu; five is usual",
                        MAX_FOUNDERS, count);
}

static void add_for_format(struct init_plan *plan, const char *flag, const char *value)
{
    const char **next = plan->more;
    while (*next != NULL) next++;
    next[0] = flag;
    next[1] = value;
}

static int plan_administrator(struct init_plan *plan, const char *name, const char *prefix)
{
    if (name == NULL)
        return report_usage(plan->call, "--external-ca needs --admin NAME, the one principal that "
                                        "may operate the cell at first");
    if (name_is_valid(text_of(name)))
        snprintf(plan->admin.name, sizeof plan->admin.name, "%s", name);
    else if (prefix == NULL || !naming_read_uri(prefix, text_of(name), &plan->admin))
        return report_usage(plan->call,
                            "--admin takes a common name of 1 to 64 letters, digits and \"._@-\", "
                            "or a URI that starts with --principal-uri, not \"%.300s\"",
                            name);
    add_for_format(plan, "--admin", plan->admin.name);
    return EXIT_DONE;
}

static int plan_external(struct init_plan *plan)
{
    const struct invocation *call = plan->call;
    const char *bundle = option_text(call, "external-ca");
    const char *admin = option_text(call, "admin");
    const char *prefix = option_text(call, "principal-uri");
    if (bundle == NULL && admin == NULL && prefix == NULL) return EXIT_DONE;
    if (bundle == NULL)
        return report_usage(call, "--admin and --principal-uri go only with --external-ca");
    if (option_given(call, "ca") || option_given(call, "days"))
        return report_usage(call, "--ca and --days are for a cell's own CA, not --external-ca");
    const char *flaw = prefix != NULL ? naming_check_prefix(prefix) : NULL;
    if (flaw != NULL) return report_usage(call, "--principal-uri: %s", flaw);
    int status = plan_administrator(plan, admin, prefix);
    return status == EXIT_DONE ? external_ca_open(&plan->external, bundle, prefix) : status;
}

static int plan_state(struct init_plan *plan)
{
    const struct invocation *call = plan->call;
    plan->roster.lineage = plan->cell;
    add_for_format(plan, "--new-key", NULL);
    if (option_given(call, "first-revision")) {
        if (option_given(call, "restore"))
            return report_usage(call, "a restore chooses its own first revision");
        add_for_format(plan, "--first-revision", option_text(call, "first-revision"));
    }
    if (!option_given(call, "restore") &&
        (option_given(call, "ca") || option_given(call, "no-wait")))
        return report_usage(
            call, "--ca and --no-wait go only with --restore; a new cell needs a CA of its own");
    const char *source;
    for (size_t i = 0; (source = option_text_at(call, "restore", i)) != NULL; i++) {
        if (access(source, R_OK) != 0)
            return report(EXIT_USAGE, "cannot read %s: %s", source, strerror(errno));
    }
    return option_given(call, "ca") ? authority_open(call, &plan->old) : EXIT_DONE;
}

static int plan_restore(struct init_plan *plan, const char *folder)
{
    struct restore_inputs *restore = &plan->restore;
    int status =
        restore_plan(restore, plan->call, folder, plan->old.folder != NULL ? &plan->old : NULL,
                     &plan->roster.addresses);
    plan->cell = restore->cell;
    plan->roster.lineage = restore->lineage;
    add_for_format(plan, "--restore", restore->backup);
    add_for_format(plan, "--revision-floor", restore->revision_floor);
    if (restore->revoked != NULL) add_for_format(plan, "--revoked", restore->revoked);
    if (option_given(plan->call, "no-wait")) add_for_format(plan, "--no-wait", NULL);
    return status;
}

static int keep_authority(const struct authority *old, const struct authority *authority)
{
    int status = records_carry(old->folder, authority->folder);
    const char *files[] = {FILE_TRUSTED, "ca.key", FILE_NEXT_CERTIFICATE, FILE_NEXT_KEY};
    for (size_t i = 0; i < COUNT_OF(files) && status == EXIT_DONE; i++) {
        char *source = memory_format("%s/%s", old->folder, files[i]);
        if (folder_has(old->folder, files[i]))
            status = folder_copy(authority->folder, files[i], source,
                                 strstr(files[i], ".key") ? 0600 : 0644);
        free(source);
    }
    return status;
}

static int make_authority(const struct init_plan *plan, const struct authority *authority)
{
    int status = folder_make(authority->folder, 0700);
    if (status == EXIT_DONE) status = authority_save_roster(authority);
    if (status == EXIT_DONE && option_given(plan->call, "restore"))
        status = ancestry_write(authority->folder, &plan->restore.ancestry);
    if (status != EXIT_DONE) return status;
    if (plan->old.folder != NULL) return keep_authority(&plan->old, authority);
    struct certificate_files files = {authority->certificate, authority->key};
    return report_problem(EXIT_NO,
                          certificate_make_authority(&files, days_from_now_s(AUTHORITY_DAYS)));
}

/* All but its data. `authority` is NULL with an external CA. */
static int lay_out_replica(const struct init_plan *plan, const char *own,
                           const struct authority *authority, uint32_t number)
{
    const struct roster *roster = &plan->roster;
    if (authority == NULL) {
        int status = external_layout_replica(own, &plan->external, plan->cell, number);
        if (status != EXIT_DONE) return status;
        return ancestry_layout_external(own, &plan->restore.ancestry, roster->lineage, plan->cell);
    }
    int status =
        layout_replica(own, authority, plan->cell, number, roster->addresses.items[number - 1]);
    if (status == EXIT_DONE) ledger_note(authority->folder, own, FILE_REPLICA_CERTIFICATE);
    return status == EXIT_DONE ? ancestry_layout(own, authority, plan->cell) : status;
}

static int make_replica(const struct init_plan *plan, const char *folder,
                        const struct authority *authority, uint32_t number)
{
    char *own = memory_format("%s/replica-%" PRIu32, folder, number);
    int status = folder_make(own, 0700);
    if (status == EXIT_DONE) status = lay_out_replica(plan, own, authority, number);
    if (status == EXIT_DONE)
        status = layout_data(own, plan->cell, plan->roster.lineage, number,
                             (const char *)plan->members.data, plan->more);
    free(own);
    return status;
}

/* Its certificate names the hosts on which a first gateway is likely to run, so that --tls needs no
 * other step. Other principals' name none unless asked, or any of them could pose as a gateway. */
static int make_administrator(const char *folder, const struct authority *authority)
{
    static const char *const loopback[] = {"localhost", "127.0.0.1", "::1"};
    const struct ini_list *replicas = &authority->roster.addresses;
    struct address *addresses = memory_zeroed(replicas->count * sizeof *addresses);
    const char **hosts = memory_zeroed((COUNT_OF(loopback) + replicas->count + 1) * sizeof *hosts);
    memcpy((void *)hosts, loopback, sizeof loopback);
    size_t count = COUNT_OF(loopback);
    for (size_t i = 0; i < replicas->count; i++) {
        address_parse(replicas->items[i], &addresses[i]);
        size_t same = 0;
        while (same < count && strcmp(hosts[same], addresses[i].host) != 0) same++;
        if (same == count) hosts[count++] = addresses[i].host;
    }
    int status = layout_client(folder, authority, "admin", hosts);
    if (status == EXIT_DONE) ledger_note(authority->folder, folder, FILE_CLIENT_CERTIFICATE);
    free((void *)hosts);
    free(addresses);
    return status;
}

static int fill_external(const struct init_plan *plan, const char *folder)
{
    const struct roster *roster = &plan->roster;
    int status = external_layout_administrator(folder, &plan->external, roster, plan->admin.name);
    if (status == EXIT_DONE && option_given(plan->call, "restore"))
        status = restore_require_silence(&plan->restore, folder);
    for (uint32_t number = 1; number <= roster->addresses.count && status == EXIT_DONE; number++)
        status = make_replica(plan, folder, NULL, number);
    return status;
}

static int fill(const struct init_plan *plan, const char *folder)
{
    if (external_ca_is_used(&plan->external)) return fill_external(plan, folder);
    char *ca_folder = memory_format("%s/ca", folder);
    struct authority authority = authority_at(plan->call, ca_folder);
    authority.roster.lineage = plan->roster.lineage;
    const struct ini_list *addresses = &plan->roster.addresses;
    for (size_t i = 0; i < addresses->count; i++)
        roster_add(&authority.roster, addresses->items[i]);
    int status = make_authority(plan, &authority);
    if (status == EXIT_DONE) status = make_administrator(folder, &authority);
    if (status == EXIT_DONE && plan->old.folder != NULL)
        status = restore_require_silence(&plan->restore, folder);
    for (uint32_t number = 1; number <= addresses->count && status == EXIT_DONE; number++)
        status = make_replica(plan, folder, &authority, number);
    authority_free(&authority);
    free(ca_folder);
    return status;
}

static int fill_restored(struct init_plan *plan, const char *folder)
{
    int status = plan_restore(plan, folder);
    if (status == EXIT_DONE) status = fill(plan, folder);
    return status == EXIT_DONE ? restore_finish(&plan->restore) : status;
}

/* The restore stands even if this fails: the old CA may be on read-only media. */
static void note_in_old_authority(const struct init_plan *plan, const char *folder)
{
    if (ancestry_write(plan->old.folder, &plan->restore.ancestry) != EXIT_DONE)
        report_note("so %s does not know of this restore; give any later one --ca %s/ca",
                    plan->old.folder, folder);
}

void print_export(const char *indent, const char *folder)
{
    char *absolute = realpath(folder, NULL);
    char *file = memory_format("%s/" FILE_CLIENT_CONFIG, absolute != NULL ? absolute : folder);
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+,@";
    const char *quote = file[strspn(file, plain)] != '\0' ? "'" : "";
    struct buffer word = {0};
    for (const char *byte = file; *byte != '\0'; byte++) {
        if (*byte == '\'') buffer_format(&word, "'\\'");
        buffer_format(&word, "%c", *byte);
    }
    output_line("%sexport PAWL_CONFIG=%s%s%s", indent, quote, (const char *)word.data, quote);
    buffer_free(&word);
    free(file);
    free(absolute);
}

static void print_json(const struct init_plan *plan, const char *folder)
{
    json_t *replicas = json_array();
    for (size_t i = 0; i < plan->roster.addresses.count; i++) {
        json_t *replica = json_object();
        char *own = memory_format("%s/replica-%zu", folder, i + 1);
        json_put_number(replica, "id", i + 1);
        json_put_text(replica, "address", plan->roster.addresses.items[i]);
        json_put_text(replica, "folder", own);
        json_array_append_new(replicas, replica);
        free(own);
    }
    json_t *object = json_object();
    json_put_text(object, "cell", hex_words(plan->roster.lineage).text);
    json_put_text(object, "cell_id", hex_words(plan->cell).text);
    json_object_set_new(object, "replicas", replicas);
    if (option_given(plan->call, "restore")) {
        json_put_number(object, "revision", plan->restore.reached_revision);
        json_put_number(object, "first_revision", plan->restore.first_revision);
    }
    output_json(object);
}

static void print_missing_files(const struct init_plan *plan, const char *folder)
{
    output_line("Add these from your CA. A .crt file may hold its chain too:");
    for (size_t i = 0; i < plan->roster.addresses.count; i++) {
        char *own = memory_format("%s/replica-%zu", folder, i + 1);
        external_print_needs(own, plan->roster.addresses.items[i]);
        free(own);
    }
    output_line("  %s/client.key and " FILE_CLIENT_CERTIFICATE ", for the principal %s", folder,
                plan->admin.name);
}

static void print_next_steps(const struct init_plan *plan, const char *folder)
{
    bool restored = option_given(plan->call, "restore");
    output_line("%s cell %s in %s.", restored ? "Restored" : "Made", hex_words(plan->cell).text,
                folder);
    if (restored)
        output_line("Its id is new. Its lineage, which client.conf names, is still %s.",
                    hex_words(plan->roster.lineage).text);
    if (restored)
        output_line("It has the old cell's state as of revision %" PRIu64
                    ", and counts on from %" PRIu64 ".",
                    plan->restore.reached_revision, plan->restore.first_revision);
    bool is_external = external_ca_is_used(&plan->external);
    if (is_external) print_missing_files(plan, folder);
    if (restored && plan->old.folder == NULL && !is_external)
        output_line(
            "It has a new CA, so it will not stop the old cell or serve that cell's clients.");
    output_line("Move each replica's folder to its host, and start it there:");
    struct table table = {0};
    for (size_t i = 0; i < plan->roster.addresses.count; i++) {
        table_row(&table, "  %s\tpawld --config %s/replica-%zu/" FILE_REPLICA_CONFIG,
                  plan->roster.addresses.items[i], folder, i + 1);
    }
    table_print(&table);
    output_line("The cell forms once all have started. Then, as its administrator:");
    print_export("  ", folder);
    output_line("  pawl status");
    if (restored && !option_given(plan->call, "no-wait"))
        output_line("It grants no lock for the first two minutes, while the old cell's run out.");
    if (!is_external)
        output_line("Keep %s/ca offline: whoever has it can do anything to the cell.", folder);
}

int init_cell(const struct invocation *call, const char *folder, const char *replicas)
{
    struct init_plan plan = {.call = call, .cell = random_u64()};
    struct draft draft;
    int status = plan_founders(&plan, replicas);
    if (status == EXIT_DONE) status = plan_external(&plan);
    if (status == EXIT_DONE) status = plan_state(&plan);
    if (status == EXIT_DONE) status = draft_begin(&draft, folder);
    if (status == EXIT_DONE) {
        status =
            draft_end(&draft, option_given(call, "restore") ? fill_restored(&plan, draft.folder)
                                                            : fill(&plan, draft.folder));
    }
    if (status == EXIT_DONE && plan.old.folder != NULL) note_in_old_authority(&plan, folder);
    if (status == EXIT_DONE && call->command == &init_command)
        (call->json ? print_json : print_next_steps)(&plan, folder);
    restore_free(&plan.restore);
    external_ca_free(&plan.external);
    authority_free(&plan.old);
    roster_free(&plan.roster);
    buffer_free(&plan.members);
    return status;
}

static int run_init(struct invocation *call)
{
    return init_cell(call, call->operands[0], option_text(call, "replicas"));
}

const struct command init_command = {
    .name = "init",
    .summary = "Make a cell, or restore one from a backup",
    .details =
        "DIR, which must be absent or empty, gets the CA (DIR/ca), the administrator's "
        "client.conf, "
        "and a folder for each replica to be moved to its host. One port serves clients and peers. "
        "Five replicas survive the loss of two; three, of one.\n"
        "With --external-ca it makes no CA and no keys, and says which files to add. A certificate "
        "of that CA then gets nothing unless it names a replica's host, --admin, or a principal "
        "that is given a grant.\n"
        "A restore ends every session, and its tokens are larger than any that the old cell "
        "granted. With --ca or --external-ca it takes the old cell's place: it is refused while "
        "any old "
        "replica answers, it stops one that comes back, and clients that list any of its addresses "
        "need no change. With neither it is a drill, which leaves the old cell alone.",
    .example = "pawl init cell --replicas a:7400,b:7400,c:7400,d:7400,e:7400\n"
               "pawl init cell --replicas a:7400,b:7400,c:7400 --external-ca root.pem --admin ops\n"
               "pawl init new --replicas a:7400,b:7400,c:7400 --restore monday.pawl --ca cell/ca",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"DIR", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"replicas", ARGUMENT_TEXT, "HOST:PORT,...", "where clients and peers reach each replica",
         .required = true},
        OPTION_DAYS,
        {"external-ca", ARGUMENT_FILE, "BUNDLE", "trust the CAs in this PEM file, and make none"},
        {"admin", ARGUMENT_TEXT, "NAME", "with --external-ca, the first administrator"},
        {"principal-uri", ARGUMENT_TEXT, "PREFIX",
         "with --external-ca, know a client by the rest of its URI, not by its common name"},
        {"restore", ARGUMENT_FILE, "FILE",
         "start from a backup, or from a stopped replica's data folder; repeat it for each "
         "survivor",
         .repeats = true},
        {"ca", ARGUMENT_FILE, "OLD/ca", "with --restore, keep the old CA"},
        {"no-wait", ARGUMENT_FLAG, NULL,
         "with --restore, grant locks at once: only if no old holder can still be running"},
        {"first-revision", ARGUMENT_NUMBER, "N",
         "count revisions and tokens from N, to stay above another service's", .minimum = 1,
         .maximum = UINT64_C(1) << 62}),
    .run = run_init,
};
