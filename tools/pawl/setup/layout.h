/* tools/pawl/setup/layout.h: the folders that pawl hands out. Each is complete, so it can be moved.
 *
 *   the CA's:    ca.key, ca.crt (every CA to trust), cell.conf (the cell's id and addresses),
 *                and the files of records.h and ledger.h
 *   a client's:  client.conf, client.key, client.crt, ca.crt
 *   a replica's: pawld.conf, replica.key, replica.crt, ca.crt, data/
 *
 * Calls that return an int give an exit status, and have reported any failure. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/ini.h"
#include "common/command/command.h"
#include "common/net/certificates.h"

#define FILE_ROSTER "cell.conf"
#define FILE_TRUSTED "ca.crt"
#define FILE_NEXT_CERTIFICATE "next.crt" /* These two only while the CA is being rotated. */
#define FILE_NEXT_KEY "next.key"
#define FILE_CLIENT_CONFIG "client.conf"
#define FILE_CLIENT_CERTIFICATE "client.crt"
#define FILE_REPLICA_CONFIG "pawld.conf"
#define FILE_REPLICA_CERTIFICATE "replica.crt"
#define MAX_CA_BYTES ((size_t)1 << 20)

#define OPTION_CA                                                                                  \
    {                                                                                              \
        "ca", ARGUMENT_FILE, "DIR/ca", "the CA's folder, which init made", .required = true        \
    }
#define OPTION_DAYS                                                                                \
    {                                                                                              \
        "days", ARGUMENT_NUMBER, "N", "how long new certificates last (1095)", .minimum = 1,       \
                                                                               .maximum = 36500    \
    }

enum {
    AUTHORITY_DAYS = 20 * 365
};

/* What a client must know of a cell. Zeroed, it is empty and ready. */
struct roster {
    uint64_t lineage;
    struct ini_list addresses;
    /* The CA came before the cell, so it knows no lineage, and replicas are known by their hosts.
     */
    bool is_by_host;
};

void roster_add(struct roster *roster, const char *address);
bool roster_has(const struct roster *roster, const char *address);
/* Appends its lines of a client.conf. */
void roster_write(struct buffer *out, const struct roster *roster);
void roster_free(struct roster *roster);
/* Of a cell.conf or a client.conf. Returns NULL, or a message for the caller to free. */
char *roster_read(const char *file, struct roster *roster);
/* The digits, if the name is "replica-N"; else NULL. */
const char *replica_number_in(const char *name);
/* Exactly 16 hex digits. */
bool cell_id_parse(const char *text, uint64_t *id);

struct authority {
    const char *folder;
    char *certificate;
    char *key;
    struct roster roster;
    uint64_t expires_s; /* For what it signs now. */
};

/* Only names its files, and takes --days. The caller ends with authority_free. */
struct authority authority_at(const struct invocation *call, const char *folder);
/* The one that --ca names, with its roster. The caller ends with authority_free either way. */
int authority_open(const struct invocation *call, struct authority *authority);
int authority_save_roster(const struct authority *authority);
void authority_free(struct authority *authority);
uint64_t days_from_now_s(uint64_t days);

/* The lines of a client.conf that name its files, and the whole of a pawld.conf. */
extern const char layout_client_settings[], layout_replica_settings[];

/* These fill a folder that exists. A replica's still needs its data. `hosts` is as for
 * certificate_issue_for_hosts. */
int layout_client(const char *folder, const struct authority *authority, const char *principal,
                  const char *const *hosts);
/* The same, less the key, which the request's sender has. */
int layout_requested_client(const char *folder, const struct authority *authority,
                            const struct csr *request, const char *const *hosts);
int layout_replica(const char *folder, const struct authority *authority, uint64_t cell,
                   uint32_t replica, const char *address);
/* Has the folder trust exactly what the authority's does. */
int layout_trust(const char *folder, const struct authority *authority);
/* Has pawld format the folder's data. `members` is "1=HOST:PORT,2=...", and `more` holds further
 * arguments and ends with NULL. */
int layout_data(const char *folder, uint64_t cell, uint64_t lineage, uint32_t replica,
                const char *members, const char *const *more);
