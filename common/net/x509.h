/* common/net/x509.h: reading and judging certificates; private to this folder. Calls that return
 * `char *` return NULL, or a message for the caller to free. */
#pragma once

#include "common/api/identity.h"
#include "common/base/buffer.h"

#include <openssl/x509.h>

#define X509_UNIT_CLIENT "client"
#define X509_UNIT_REPLICA "replica"
/* How the common name of a CA that Pawl made begins. */
#define X509_AUTHORITY_PREFIX "Pawl CA "
#define X509_MAX_INTERMEDIATES 8
/* OpenSSL's level for 112 bits of security. */
#define X509_SECURITY_LEVEL 2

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
/* NULL if it holds none. */
X509_REQ *pem_parse_request(const struct pem_file *file);
/* These replace a file atomically and durably. The first frees `pem`. */
char *pem_write(const char *path, BIO *pem, bool is_key);
char *pem_write_key(const char *path, const EVP_PKEY *key);

EVP_PKEY *x509_make_key(void);
/* For struct certificate_ids. */
uint64_t x509_key_id(const X509_PUBKEY *key);
uint64_t x509_name_id(const X509_NAME *name);
void x509_free_all(STACK_OF(X509) *certificates);
/* NULL if memory is short. */
X509_STORE *x509_make_store(STACK_OF(X509) *authorities);
/* False if it is neither a client's nor a replica's. */
bool x509_identity(X509 *certificate, struct identity *identity);
/* The same, with a message that names the file. */
char *x509_require_identity(X509 *certificate, const char *path, struct identity *identity);
/* False unless the field occurs exactly once, is printable and fits. */
bool x509_read_field(const X509_NAME *subject, int field, char *value, size_t room);
uint64_t x509_starts_s(const X509 *certificate);
uint64_t x509_expires_s(const X509 *certificate);
/* The time in its serial number, as Pawl's CA writes it; failing that, its start. */
uint64_t x509_issued_us(const X509 *certificate);

/* What one end of a connection presents. */
struct x509_claim {
    X509 *certificate;
    STACK_OF(X509) *intermediates; /* Not trusted; may be NULL. */
    bool is_server;
};

/* Judges it as a handshake does, and returns an X509_V_ code. `authority_expires_s` is optional,
 * and on success is when the first CA of the chain expires. */
int x509_verify(X509_STORE *store, const struct x509_claim *claim, uint64_t *authority_expires_s);
/* What a failing X509_V_ code means, to follow "the certificate". */
const char *x509_explain(long code);
/* The same for a guest's, which need not come from a cell's CA. */
const char *x509_explain_guest(long code);
/* The same in a cell with an external CA. */
const char *x509_explain_external(long code);
