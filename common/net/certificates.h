/* common/net/certificates.h: a cell's private certificate authority. Keys are P-256.
 *
 *   client:  CN=principal, OU=client; usable only by the end that dials, unless it names hosts,
 *            for a gateway to serve under
 *   replica: CN=replica-N, OU=replica, O=the cell id in 16 hex digits; usable by both ends, and
 * names its host, for TLS clients other than Pawl's
 *
 * A serial number is the time of first issue in microseconds, followed by 64 random bits. A
 * certificate from an intermediate CA is followed in its file by that CA's chain. Each file is
 * replaced atomically and durably; keys get mode 0600. Every call returns NULL, or a message for
 * the caller to escape and free. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/csr.h"
#include "common/net/naming.h"

#define SECONDS_PER_DAY UINT64_C(86400)

struct certificate_files {
    const char *certificate;
    const char *key;
    const char *former; /* Optional, for an authority: the CAs that it has replaced. */
};

/* Checksums that tell keys and CAs apart in a CA's records. They prove nothing. */
struct certificate_ids {
    uint64_t key;
    uint64_t issuer;
};

/* Times are in seconds since 1970. */
char *certificate_make_authority(const struct certificate_files *authority, uint64_t expires_s);
/* Makes a key and its certificate. Of `subject` it uses `expires_s`, `issued_us` if that is later
 * than now, and `name` for a client or `replica` and `cell` for a replica. The authority's
 * certificate file may hold other CAs too. */
char *certificate_issue(const struct certificate_files *authority, const struct identity *subject,
                        const struct certificate_files *files);
/* The same for a holder that serves as each of `hosts`: names or numeric addresses that
 * address_parse would give. The list ends with NULL, and may be empty or NULL. */
char *certificate_issue_for_hosts(const struct certificate_files *authority,
                                  const struct identity *subject, const char *const *hosts,
                                  const struct certificate_files *files);
/* The same for the key of a request. Only the certificate is written, to `path`. */
char *certificate_issue_for_request(const struct certificate_files *authority,
                                    const struct identity *subject, const char *const *hosts,
                                    const struct csr *request, const char *path);
/* Replaces a certificate, expired or not, with one for the same holder, hosts and key. It keeps the
 * time of issue, so a revocation that covered the old one covers the new. It refuses one that was
 * not issued by the authority, by the other CA of a rotation, or by a former CA. Only that one file
 * changes, so a reader never sees a mismatched pair. */
char *certificate_renew(const struct certificate_files *authority, const char *certificate,
                        uint64_t expires_s);
/* The same, but the new one is for the request's key, and is written to `path`. */
char *certificate_rekey(const struct certificate_files *authority, const char *certificate,
                        uint64_t expires_s, const struct csr *request, const char *path);
/* Whether the file `ca` holds only the authority's certificates, present or former. */
char *certificate_check_known(const struct certificate_files *authority, const char *ca);
/* Whether a CA in the file `ca` issued it, whatever the dates. False if either is unreadable. */
bool certificate_was_issued_by(const char *ca, const char *certificate);
/* Reads without verifying. */
char *certificate_read_identity(const char *certificate, struct identity *identity);
/* The same for a client's from either kind of CA. */
char *certificate_read_client(const char *certificate, struct naming naming,
                              struct identity *identity);
/* Appends the CAs that a file holds, and nothing else of it, as PEM. There must be one. */
char *certificate_read_authorities(const char *bundle, struct buffer *out);
char *certificate_read_ids(const char *certificate, struct certificate_ids *ids);
/* Appends a uint64_t for each CA in the file: the `issuer` of what it signs. */
char *certificate_read_authority_ids(const char *ca, struct buffer *ids);
/* Whether it is in date and was signed by one of the CAs in the file `ca`. */
char *certificate_verify(const char *ca, const char *certificate);
