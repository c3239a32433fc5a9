/* common/net/x509.h: reading and judging certificates; private to this folder. Calls that return
 * `char *` return NULL, or a message for the caller to free. */
#pragma once

#include "common/base/buffer.h"
#include "common/wire/identity.h"

#include <openssl/x509.h>

#define X509_UNIT_CLIENT "client"
#define X509_UNIT_REPLICA "replica"

/* A PEM file's text. Reading and parsing are apart so that an unchanged file need not be parsed. */
struct pem_file {
    const char *path;
    struct buffer text;
};

/* `what` names the kind of file in messages. The caller ends with pem_free whatever the result. */
char *pem_read(struct pem_file *file, const char *path, const char *what);
void pem_free(struct pem_file *file);
/* At least one; release them with x509_free_all. */
char *pem_parse_certificates(const struct pem_file *file, STACK_OF(X509) **certificates);
char *pem_parse_key(const struct pem_file *file, EVP_PKEY **key);

void x509_free_all(STACK_OF(X509) *certificates);
X509_STORE *x509_make_store(STACK_OF(X509) *authorities);
/* False if it is neither a client's nor a replica's. */
bool x509_identity(X509 *certificate, struct identity *identity);
/* The same, with a message that names the file. */
char *x509_require_identity(X509 *certificate, const char *path, struct identity *identity);
uint64_t x509_expires_s(const X509 *certificate);
/* Returns an X509_V_ code. `authority_expires_s` is optional, and set on success. */
int x509_verify(X509_STORE *store, X509 *certificate, uint64_t *authority_expires_s);
/* What a failing X509_V_ code means, to follow "the certificate". */
const char *x509_explain(long code);
