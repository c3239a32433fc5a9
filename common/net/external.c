#include "common/net/external.h"

#include "common/api/validate.h"
#include "common/base/hash.h"
#include "common/net/x509.h"

#include <arpa/inet.h>
#include <endian.h>
#include <inttypes.h>
#include <openssl/x509v3.h>

uint64_t claim_naming(const char *uri_prefix)
{
    return uri_prefix != NULL ? hash_checksum(text_bytes(text_of(uri_prefix))) : 0;
}

void claim_write(struct claim claim, uint8_t bytes[CLAIM_BYTES])
{
    uint64_t cell = htobe64(claim.cell);
    uint32_t replica = htobe32(claim.replica);
    uint64_t naming = htobe64(claim.naming);
    memcpy(bytes, &cell, sizeof cell);
    memcpy(bytes + sizeof cell, &replica, sizeof replica);
    memcpy(bytes + sizeof cell + sizeof replica, &naming, sizeof naming);
}

/* A later release may append to it. */
bool claim_read(struct bytes bytes, struct claim *claim)
{
    *claim = (struct claim){0};
    if (bytes.size < CLAIM_BYTES) return bytes.size == 0;
    uint32_t replica;
    memcpy(&replica, bytes.data + sizeof claim->cell, sizeof replica);
    *claim = (struct claim){buffer_read_u64(bytes.data), be32toh(replica),
                            buffer_read_u64(bytes.data + sizeof claim->cell + sizeof replica)};
    return claim->cell != 0 && claim->replica != 0;
}

/* Of several that fit, none is more its name than another. */
static bool read_uri(X509 *certificate, const char *prefix, struct identity *identity)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    size_t count = 0;
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type = 0;
        const ASN1_STRING *value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        if (type != GEN_URI) continue;
        struct bytes uri =
            bytes_of(ASN1_STRING_get0_data(value), (size_t)ASN1_STRING_length(value));
        count += naming_read_uri(prefix, bytes_text(uri), identity);
    }
    GENERAL_NAMES_free(names);
    return count == 1;
}

/* The CA of `cert init` dates its certificates a day back, so by their start a revocation would
 * also cover the next day's. A holder cannot choose the name of its issuer. */
static uint64_t read_issued_us(const X509 *certificate)
{
    char issuer[32];
    bool is_pawls =
        x509_read_field(X509_get_issuer_name(certificate), NID_commonName, issuer, sizeof issuer) &&
        strncmp(issuer, X509_AUTHORITY_PREFIX, strlen(X509_AUTHORITY_PREFIX)) == 0;
    return is_pawls ? x509_issued_us(certificate) : x509_starts_s(certificate) * 1000000;
}

struct identity external_identity(X509 *certificate, const char *uri_prefix, struct claim claim)
{
    struct identity identity = {.is_replica = claim.replica != 0,
                                .replica = claim.replica,
                                .cell = claim.cell,
                                .issued_us = read_issued_us(certificate),
                                .expires_s = x509_expires_s(certificate),
                                .is_external = true};
    if (identity.is_replica) {
        snprintf(identity.name, sizeof identity.name, "replica-%" PRIu32, claim.replica);
        return identity;
    }
    bool is_named = uri_prefix != NULL
                        ? read_uri(certificate, uri_prefix, &identity)
                        : x509_read_field(X509_get_subject_name(certificate), NID_commonName,
                                          identity.name, sizeof identity.name);
    if (!is_named || !name_is_valid(text_of(identity.name))) identity.name[0] = '\0';
    return identity;
}

bool external_names_host(X509 *certificate, const char *host)
{
    /* Neither an interface nor the dot that ends a full name is ever in a certificate. */
    size_t size = strcspn(host, "%");
    if (size > 0 && host[size - 1] == '.') size--;
    if (size == 0 || X509_check_purpose(certificate, X509_PURPOSE_SSL_SERVER, 0) != 1) return false;
    char bare[INET6_ADDRSTRLEN] = "";
    if (size < sizeof bare) memcpy(bare, host, size);
    uint8_t number[sizeof(struct in6_addr)];
    if (inet_pton(AF_INET, bare, number) == 1)
        return X509_check_ip(certificate, number, sizeof(struct in_addr), 0) == 1;
    if (inet_pton(AF_INET6, bare, number) == 1)
        return X509_check_ip(certificate, number, sizeof number, 0) == 1;
    unsigned exactly = X509_CHECK_FLAG_NO_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;
    return X509_check_host(certificate, host, size, exactly, NULL) == 1;
}
