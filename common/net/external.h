/* common/net/external.h: what a certificate from an external CA proves, and the claim by which a
 * replica says the rest; private to this folder. docs/internals/trust.md has the design. */
#pragma once

#include "common/net/naming.h"

#include <openssl/x509.h>

/* From the range that TLS leaves for private use. */
#define CLAIM_EXTENSION 0xff50
#define CLAIM_BYTES 20

/* Zeroed, it is a client's. */
struct claim {
    uint64_t cell;
    uint32_t replica;
    uint64_t naming; /* From claim_naming. */
};

/* Stands for the way in which a party names clients. */
uint64_t claim_naming(const char *uri_prefix);
void claim_write(struct claim claim, uint8_t bytes[CLAIM_BYTES]);
/* False if it is malformed. */
bool claim_read(struct bytes bytes, struct claim *claim);

/* A client's name is empty if the certificate has none that could be a principal's. */
struct identity external_identity(X509 *certificate, const char *uri_prefix, struct claim claim);
/* Whether it may serve as exactly that host, spelt as in a `struct address`. */
bool external_names_host(X509 *certificate, const char *host);
