#include "tools/pawl/setup/layout.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "common/net/naming.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/pawld.h"
#include "tools/pawl/setup/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum {
    DEFAULT_DAYS = 3 * 365
};

const char layout_client_settings[] = "ca = " FILE_TRUSTED "\n"
                                      "certificate = " FILE_CLIENT_CERTIFICATE "\n"
                                      "key = client.key\n";

const char layout_replica_settings[] =
    "# Start this replica with: pawld --config pawld.conf\n"
    "# Paths are relative to this file. Never copy a replica that has run, or its data.\n"
    "data = data\n"
    "ca = " FILE_TRUSTED "\n"
    "certificate = " FILE_REPLICA_CERTIFICATE "\n"
    "key = replica.key\n"
    "\n"
    "# Where to listen, if not at the address by which the cell knows this replica:\n"
    "# listen = 0.0.0.0:7400\n"
    "# Where to serve Prometheus metrics and health checks:\n"
    "# metrics = 127.0.0.1:7480\n";

void roster_add(struct roster *roster, const char *address)
{
    struct ini_list *list = &roster->addresses;
    list->items = memory_resize((void *)list->items, (list->count + 1) * sizeof(char *));
    list->items[list->count++] = text_copy(text_of(address));
}

bool roster_has(const struct roster *roster, const char *address)
{
    for (size_t i = 0; i < roster->addresses.count; i++) {
        if (strcmp(roster->addresses.items[i], address) == 0) return true;
    }
    return false;
}

void roster_write(struct buffer *out, const struct roster *roster)
{
    if (roster->lineage != 0) buffer_format(out, "cell = %s\n", hex_words(roster->lineage).text);
    if (roster->is_by_host) buffer_format(out, "authority = " NAMING_EXTERNAL "\n");
    for (size_t i = 0; i < roster->addresses.count; i++)
        buffer_format(out, "replica = %s\n", roster->addresses.items[i]);
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster->addresses.count; i++) free(roster->addresses.items[i]);
    free((void *)roster->addresses.items);
    *roster = (struct roster){0};
}

bool cell_id_parse(const char *text, uint64_t *id)
{
    const size_t digits = 16;
    if (strspn(text, "0123456789abcdefABCDEF") != digits || text[digits] != '\0') return false;
    *id = strtoull(text, NULL, 16);
    return true;
}

const char *replica_number_in(const char *name)
{
    static const char prefix[] = "replica-";
    if (strncasecmp(name, prefix, strlen(prefix)) != 0) return NULL;
    const char *digits = name + strlen(prefix);
    return digits[0] != '\0' && digits[strspn(digits, "0123456789")] == '\0' ? digits : NULL;
}

static const char *check_cell_id(const char *text)
{
    uint64_t id;
    return cell_id_parse(text, &id) ? NULL
                                    : "expected 16 hex digits, as \"pawl cell config\" prints";
}

char *roster_read(const char *file, struct roster *roster)
{
    struct settings {
        char *cell, *ca, *certificate, *key, *authority, *principal_uri;
        struct ini_list replicas;
    } settings = {0};
    const struct ini_key keys[] = {
        {"cell", INI_TEXT, offsetof(struct settings, cell), .check = check_cell_id},
        {"replica", INI_LIST, offsetof(struct settings, replicas), true,
         .check = address_list_check},
        {"ca", INI_PATH, offsetof(struct settings, ca)},
        {"certificate", INI_PATH, offsetof(struct settings, certificate)},
        {"key", INI_PATH, offsetof(struct settings, key)},
        {"authority", INI_TEXT, offsetof(struct settings, authority)},
        {"principal_uri", INI_TEXT, offsetof(struct settings, principal_uri)},
    };
    char *problem = ini_read(file, keys, COUNT_OF(keys), &settings);
    roster->is_by_host = naming_of(settings.authority, NULL).is_external;
    if (problem == NULL && settings.cell == NULL && !roster->is_by_host)
        problem = memory_format("%s: cell is missing; add a line 'cell = ...'", file);
    if (problem == NULL && settings.cell != NULL) cell_id_parse(settings.cell, &roster->lineage);
    if (problem == NULL) address_lists_expand(&settings.replicas);
    for (size_t i = 0; problem == NULL && i < settings.replicas.count; i++)
        roster_add(roster, settings.replicas.items[i]);
    ini_release(keys, COUNT_OF(keys), &settings);
    return problem;
}

uint64_t days_from_now_s(uint64_t days)
{
    return clock_wall_ms() / 1000 + days * SECONDS_PER_DAY;
}

struct authority authority_at(const struct invocation *call, const char *folder)
{
    return (struct authority){
        .folder = folder,
        .certificate = memory_format("%s/" FILE_TRUSTED, folder),
        .key = memory_format("%s/ca.key", folder),
        .expires_s = days_from_now_s(option_number(call, "days", DEFAULT_DAYS)),
    };
}

int authority_open(const struct invocation *call, struct authority *authority)
{
    const char *folder = option_text(call, "ca");
    *authority = authority_at(call, folder);
    if (!folder_has(folder, "ca.key"))
        return report(EXIT_USAGE, "%s holds no ca.key; --ca takes the folder DIR/ca that init made",
                      folder);
    char *file = memory_format("%s/" FILE_ROSTER, folder);
    int status = report_problem(EXIT_USAGE, roster_read(file, &authority->roster));
    free(file);
    return status;
}

int authority_save_roster(const struct authority *authority)
{
    struct buffer text = {0};
    buffer_format(&text,
                  "# For each new client.conf. \"pawl cell config\" prints the present lines.\n");
    roster_write(&text, &authority->roster);
    int status = folder_write(authority->folder, FILE_ROSTER, buffer_bytes(&text), 0644);
    buffer_free(&text);
    return status;
}

void authority_free(struct authority *authority)
{
    free(authority->certificate);
    free(authority->key);
    roster_free(&authority->roster);
}

static bool has_same_contents(const char *left, const char *right)
{
    struct buffer one = {0}, other = {0};
    bool is_same = file_read(left, MAX_CA_BYTES, &one) == 0 &&
                   file_read(right, MAX_CA_BYTES, &other) == 0 &&
                   bytes_equal(buffer_bytes(&one), buffer_bytes(&other));
    buffer_free(&one);
    buffer_free(&other);
    return is_same;
}

/* A file that is right already is left alone: it may be shared, or another user's. */
int layout_trust(const char *folder, const struct authority *authority)
{
    char *trusted = memory_format("%s/" FILE_TRUSTED, folder);
    bool is_current = has_same_contents(trusted, authority->certificate);
    free(trusted);
    return is_current ? EXIT_DONE : folder_copy(folder, FILE_TRUSTED, authority->certificate, 0644);
}

static int issue(const char *folder, const struct authority *authority, struct identity *subject,
                 const char *const *hosts, const struct csr *request)
{
    const char *stem = subject->is_replica ? "replica" : "client";
    char *certificate = memory_format("%s/%s.crt", folder, stem);
    char *key = memory_format("%s/%s.key", folder, stem);
    subject->expires_s = authority->expires_s;
    struct certificate_files signer = {authority->certificate, authority->key};
    struct certificate_files files = {certificate, key};
    char *problem = request != NULL ? certificate_issue_for_request(&signer, subject, hosts,
                                                                    request, certificate)
                                    : certificate_issue_for_hosts(&signer, subject, hosts, &files);
    int status = report_problem(EXIT_USAGE, problem);
    free(certificate);
    free(key);
    return status == EXIT_DONE ? layout_trust(folder, authority) : status;
}

/* With no `request`, it makes the key. */
static int fill_client(const char *folder, const struct authority *authority, const char *principal,
                       const char *const *hosts, const struct csr *request)
{
    struct identity subject = {0};
    snprintf(subject.name, sizeof subject.name, "%s", principal);
    /* A new key must work even if this host's clock is behind the one that revoked the last. */
    struct name_times revoked;
    int status =
        report_problem(EXIT_USAGE, records_read(authority->folder, FILE_REVOKED, &revoked));
    subject.issued_us = name_times_latest(&revoked, principal);
    name_times_free(&revoked);
    if (status == EXIT_DONE) status = issue(folder, authority, &subject, hosts, request);
    if (status != EXIT_DONE) return status;
    struct buffer text = {0};
    buffer_format(&text, "# For the principal %s. Paths are relative to this file.\n", principal);
    roster_write(&text, &authority->roster);
    buffer_format(&text, "%s", layout_client_settings);
    status = folder_write(folder, FILE_CLIENT_CONFIG, buffer_bytes(&text), 0644);
    buffer_free(&text);
    return status;
}

int layout_client(const char *folder, const struct authority *authority, const char *principal,
                  const char *const *hosts)
{
    return fill_client(folder, authority, principal, hosts, NULL);
}

int layout_requested_client(const char *folder, const struct authority *authority,
                            const struct csr *request, const char *const *hosts)
{
    return fill_client(folder, authority, request->name, hosts, request);
}

int layout_replica(const char *folder, const struct authority *authority, uint64_t cell,
                   uint32_t replica, const char *address)
{
    struct address parsed = {0};
    address_parse(address, &parsed);
    int status = issue(folder, authority, &(struct identity){true, replica, cell},
                       (const char *const[]){parsed.host, NULL}, NULL);
    if (status != EXIT_DONE) return status;
    return folder_write(folder, FILE_REPLICA_CONFIG, text_bytes(text_of(layout_replica_settings)),
                        0644);
}

int layout_data(const char *folder, uint64_t cell, uint64_t lineage, uint32_t replica,
                const char *members, const char *const *more)
{
    char *data = memory_format("%s/data", folder);
    char *number = memory_format("%" PRIu32, replica);
    struct words cell_hex = hex_words(cell);
    struct words lineage_hex = hex_words(lineage);
    const char *arguments[28] = {
        "--format",       data,        "--cell", cell_hex.text, "--lineage",
        lineage_hex.text, "--replica", number,   "--members",   members};
    size_t count = 0;
    while (arguments[count] != NULL) count++;
    for (; *more != NULL; more++) {
        INVARIANT(count + 1 < COUNT_OF(arguments));
        arguments[count++] = *more;
    }
    int status = pawld_run(arguments, NULL);
    free(data);
    free(number);
    return status;
}
