#include "tools/pawl/setup/external.h"

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"

#include <inttypes.h>
#include <stdlib.h>

/* The first lines of the two config files. */
#define ADMINISTRATOR_HEADING "# For the cell's first administrator, "
#define REPLICA_HEADING "# For replica "
#define CELL_HEADING " of cell "

int external_ca_open(struct external_ca *ca, const char *bundle, const char *uri_prefix)
{
    *ca = (struct external_ca){0};
    if (uri_prefix != NULL) ca->uri_prefix = text_copy(text_of(uri_prefix));
    return report_problem(EXIT_USAGE, certificate_read_authorities(bundle, &ca->trusted));
}

void external_ca_free(struct external_ca *ca)
{
    buffer_free(&ca->trusted);
    free(ca->uri_prefix);
}

static void write_naming(struct buffer *text, const struct external_ca *ca)
{
    buffer_format(text, "authority = " NAMING_EXTERNAL "\n");
    if (ca->uri_prefix != NULL) buffer_format(text, "principal_uri = %s\n", ca->uri_prefix);
}

/* Frees `text`. */
static int write_files(const char *folder, const struct external_ca *ca, const char *name,
                       struct buffer *text)
{
    int status = folder_write(folder, name, buffer_bytes(text), 0644);
    buffer_free(text);
    if (status != EXIT_DONE) return status;
    return folder_write(folder, FILE_TRUSTED, buffer_bytes(&ca->trusted), 0644);
}

int external_layout_administrator(const char *folder, const struct external_ca *ca,
                                  const struct roster *roster, const char *principal)
{
    struct buffer text = {0};
    buffer_format(&text, ADMINISTRATOR_HEADING "%s. Paths are relative to this file.\n", principal);
    roster_write(&text, roster);
    write_naming(&text, ca);
    buffer_format(&text, "%s", layout_client_settings);
    return write_files(folder, ca, FILE_CLIENT_CONFIG, &text);
}

int external_layout_replica(const char *folder, const struct external_ca *ca, uint64_t cell,
                            uint32_t replica)
{
    struct buffer text = {0};
    buffer_format(&text, REPLICA_HEADING "%" PRIu32 CELL_HEADING "%s\n%s\n", replica,
                  hex_words(cell).text, layout_replica_settings);
    write_naming(&text, ca);
    return write_files(folder, ca, FILE_REPLICA_CONFIG, &text);
}

/* What follows `heading` in a file that starts with it, for the caller to free; else NULL. */
static char *read_after(const char *path, const char *heading)
{
    struct buffer text = {0};
    char *rest = NULL;
    if (file_read(path, MAX_CA_BYTES, &text) == 0 &&
        bytes_start_with(buffer_bytes(&text), text_bytes(text_of(heading))))
        rest = text_copy(text_of((const char *)text.data + strlen(heading)));
    buffer_free(&text);
    return rest;
}

bool external_is_administrators(const char *config)
{
    char *rest = read_after(config, ADMINISTRATOR_HEADING);
    bool is_found = rest != NULL;
    free(rest);
    return is_found;
}

struct identity external_replica_in(const char *folder)
{
    char *path = memory_format("%s/" FILE_REPLICA_CONFIG, folder);
    char *rest = read_after(path, REPLICA_HEADING);
    char *end = NULL;
    struct identity identity = {0};
    uint32_t replica = rest != NULL ? (uint32_t)strtoul(rest, &end, 10) : 0;
    if (replica != 0 && strncmp(end, CELL_HEADING, strlen(CELL_HEADING)) == 0)
        identity = (struct identity){true, replica, strtoull(end + strlen(CELL_HEADING), NULL, 16)};
    free(rest);
    free(path);
    return identity;
}

void external_print_needs(const char *folder, const char *address)
{
    struct address parsed = {0};
    address_parse(address, &parsed);
    output_line("  %s/replica.key and " FILE_REPLICA_CERTIFICATE
                ", with the subject alternative name %s, for serverAuth and clientAuth",
                folder, parsed.host);
}
