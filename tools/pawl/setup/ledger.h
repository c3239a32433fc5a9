/* tools/pawl/setup/ledger.h: the file in a CA's folder that gets a line of JSON for each
 * certificate that the CA signs. It knows nothing of what became of a certificate afterwards. */
#pragma once

#include "common/net/certificates.h"

#define FILE_LEDGER "ledger"

/* The latest certificate for one key under one name. */
struct ledger_entry {
    struct identity holder;
    struct certificate_ids ids;
    uint64_t next_id;           /* The new CA, if it was signed during a rotation; else zero. */
    uint64_t revoked_before_us; /* Of its principal. */
    size_t line;
};

/* By name, and then by time of issue. A principal that was revoked, but has no line, gets an entry
 * with only its name and the revocation. */
struct ledger {
    struct ledger_entry *items;
    size_t count;
    struct buffer trusted; /* The ids of the CAs in ca.crt, each a uint64_t. */
    uint64_t next_id;      /* The new CA of a rotation that is under way; else zero. */
};

/* Records the certificate `file` in `folder`, whose ca.crt is up to date. The certificate is good
 * whether or not this works, so a failure is only reported. */
void ledger_note(const char *ca_folder, const char *folder, const char *file);
/* Returns an exit status, and has reported failure. The caller ends with ledger_free either way. */
int ledger_read(const char *ca_folder, struct ledger *ledger);
void ledger_free(struct ledger *ledger);

bool ledger_is_revoked(const struct ledger_entry *entry);
bool ledger_has_expired(const struct ledger_entry *entry);
/* Whether the CA that signed it is still trusted. */
bool ledger_is_trusted(const struct ledger *ledger, const struct ledger_entry *entry);
