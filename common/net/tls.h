/* common/net/tls.h: one party's credentials for mutual TLS 1.3: whom it trusts, and its own
 * certificate and key. One thread at a time. Messages name the file and the remedy, may quote a
 * path unescaped, and are the caller's to free. */
#pragma once

#include "common/net/naming.h"

#include <errno.h>

struct tls;
struct ev_loop;

struct tls_options {
    const char *ca;          /* Paths of PEM files, which are copied. `ca` may hold several CAs. */
    const char *certificate; /* NULL, with the key, only to see who answers a dial. */
    const char *key;
    /* Insists on a replica's certificate that verifies now, and on the same replica's at a reload.
     * A client leaves its certificate for the cell to judge. */
    bool is_replica;
    /* For a listener whose clients are other systems': TLS 1.2 too, and certificates of any shape
     * at both ends, but for a replica's at the other. */
    bool is_for_guests;
    struct naming naming; /* Its prefix is copied. */
};

#define TLS_NOT_YET_VALID ETIME
#define TLS_EXPIRED EKEYEXPIRED

/* Returns NULL and sets `*error` if the files are unusable. Then errno is one of the two above if
 * the dates are at fault, and else what the last system call that failed has left. */
struct tls *tls_open(const struct tls_options *options, char **error);
/* Reads the files again, which is cheap when they have not changed. Returns NULL, or a message, in
 * which case the old credentials stay in use. Open streams are not affected. */
char *tls_reload(struct tls *tls);
/* The same, but the files are read on another thread, so a hung file system cannot stop the loop.
 * It replaces a reload that is under way. Returns 0, and later calls `on_done` from the loop with
 * NULL or a borrowed message; or returns an errno value. Close `tls` before destroying the loop. */
int tls_start_reload(struct tls *tls, struct ev_loop *loop,
                     void (*on_done)(void *owner, const char *error), void *owner);
bool tls_is_reloading(const struct tls *tls);
/* With an external CA, says which replica this is; do so before any connection. Returns NULL, or a
 * message if the certificate does not name `host`. A reload then insists on that too. */
char *tls_claim(struct tls *tls, uint64_t cell, uint32_t replica, const char *host);
/* With an external CA: whatever credentials `base` has at the time, under another claim. It is only
 * for dials, and must be closed first. */
struct tls *tls_open_alias(const struct tls *base, uint64_t cell, uint32_t replica);
/* Streams may outlive it; dials and listeners may not. Accepts NULL. */
void tls_close(struct tls *tls);

/* Our own. For guests, only `expires_s` is sure to be set. */
const struct identity *tls_identity(const struct tls *tls);
/* When the first CA in the chain of a replica's own certificate expires, in seconds since 1970. */
uint64_t tls_authority_expires_s(const struct tls *tls);
/* Differs after a reload if the contents of the CA file do. */
uint64_t tls_trust_checksum(const struct tls *tls);
/* The same for any of the three files. */
uint64_t tls_checksum(const struct tls *tls);
bool tls_is_for_guests(const struct tls *tls);
bool tls_is_external(const struct tls *tls);
/* Whether our certificate's purposes let a client accept it from a server. */
bool tls_may_serve(const struct tls *tls);
/* OpenSSL's SSL_CTX, for the rest of this folder. It lasts until the next reload. */
struct ssl_ctx_st *tls_context(const struct tls *tls);

/* Also for the rest of this folder: what one handshake needs. It is the SSL's application data, and
 * its pointers need last only until the handshake is done. */
struct tls_handshake {
    const struct tls *tls;
    const char *host; /* The one that was dialed; NULL at the end that answers. */
    uint64_t cell;    /* The other end's claim, like the next two. */
    uint32_t replica;
    uint64_t naming;
};

struct x509_st;
/* Who the other end is, by its verified certificate. False if that has no usable shape. */
bool tls_identify(const struct tls_handshake *handshake, struct x509_st *certificate,
                  struct identity *identity);
