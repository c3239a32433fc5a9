/* common/net/tls.h: one party's credentials for mutual TLS 1.3: whom it trusts, and its own
 * certificate and key. One thread at a time. Messages name the file and the remedy, may quote a
 * path unescaped, and are the caller's to free. */
#pragma once

#include "common/wire/identity.h"

struct tls;

struct tls_options {
    const char *ca; /* Paths of PEM files, which are copied. `ca` may hold several CAs. */
    const char *certificate;
    const char *key;
    /* Insists on a replica's certificate that verifies now, and on the same replica's at a reload.
     * A client leaves its certificate for the cell to judge. */
    bool is_replica;
};

/* Returns NULL and sets `*error` if the files are unusable. */
struct tls *tls_open(const struct tls_options *options, char **error);
/* Reads the files again, which is cheap when they have not changed. Returns NULL, or a message, in
 * which case the old credentials stay in use. Open streams are not affected. */
char *tls_reload(struct tls *tls);
/* Streams may outlive it; dials and listeners may not. Accepts NULL. */
void tls_close(struct tls *tls);

/* Our own. */
const struct identity *tls_identity(const struct tls *tls);
/* When the first CA in the chain of a replica's own certificate expires, in seconds since 1970. */
uint64_t tls_authority_expires_s(const struct tls *tls);
/* Differs after a reload if the contents of the CA file do. */
uint64_t tls_trust_checksum(const struct tls *tls);
/* OpenSSL's SSL_CTX, for the rest of this folder. It lasts until the next reload. */
struct ssl_ctx_st *tls_context(const struct tls *tls);
