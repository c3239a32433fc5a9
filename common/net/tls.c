#include "common/net/tls.h"

#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "common/net/x509.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
    CA,
    CERTIFICATE,
    KEY,
    FILE_COUNT
};
/* Lets one system call read several records. */
enum {
    READ_AHEAD_BYTES = 64 * 1024
};

struct credentials {
    SSL_CTX *context;
    struct identity identity;
    uint64_t authority_expires_s;
    uint64_t checksums[FILE_COUNT];
};

struct tls {
    char *paths[FILE_COUNT];
    bool is_replica;
    struct credentials current;
};

/* Refusing here, not after the handshake, sends the other end an alert that says why. */
static int check_role(int is_verified, X509_STORE_CTX *check)
{
    if (!is_verified || X509_STORE_CTX_get_error_depth(check) > 0) return is_verified;
    const SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct identity identity;
    if (x509_identity(X509_STORE_CTX_get0_cert(check), &identity) &&
        (SSL_is_server(ssl) || identity.is_replica))
        return 1;
    X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_REJECTED);
    return 0;
}

static SSL_CTX *make_context(void)
{
    /* Left to the host's configuration, the key exchange may be one that costs five times more. */
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    bool is_ready = context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                    SSL_CTX_set1_groups_list(context, "X25519:P-256") &&
                    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:"
                                                      "TLS_CHACHA20_POLY1305_SHA256:"
                                                      "TLS_AES_256_GCM_SHA384");
    INVARIANT(is_ready);
    /* A resumed session would skip verification. */
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, check_role);
    SSL_CTX_set_verify_depth(context, X509_MAX_INTERMEDIATES);
    SSL_CTX_set_security_level(context, X509_SECURITY_LEVEL);
    return context;
}

static char *check_replica(const struct tls *tls, struct credentials *next, X509 *certificate,
                           STACK_OF(X509) *intermediates)
{
    const char *path = tls->paths[CERTIFICATE];
    const struct identity *before = &tls->current.identity;
    if (!next->identity.is_replica)
        return memory_format("%s is a client's certificate; use the one from this replica's folder",
                             path);
    if (before->is_replica &&
        (before->replica != next->identity.replica || before->cell != next->identity.cell))
        return memory_format("%s now belongs to another replica; put this replica's own back",
                             path);
    /* A replica both dials and answers, and a CA may allow only one of the two. */
    X509_STORE *store = SSL_CTX_get_cert_store(next->context);
    int code = x509_verify(store, &(struct x509_claim){certificate, intermediates, false}, NULL);
    if (code == X509_V_OK)
        code = x509_verify(store, &(struct x509_claim){certificate, intermediates, true},
                           &next->authority_expires_s);
    if (code == X509_V_OK) return NULL;
    return memory_format("the certificate %s %s", path, x509_explain(code));
}

static char *build(const struct tls *tls, const struct pem_file *files, struct credentials *next)
{
    STACK_OF(X509) *authorities = NULL;
    STACK_OF(X509) *own = NULL;
    X509 *certificate = NULL;
    EVP_PKEY *key = NULL;
    char *error = pem_parse_certificates(&files[CA], &authorities);
    if (error == NULL) error = pem_parse_certificates(&files[CERTIFICATE], &own);
    if (error == NULL) error = pem_parse_key(&files[KEY], &key);
    if (error != NULL) goto done;

    /* The rest of the file is its chain. */
    certificate = sk_X509_shift(own);
    error = x509_require_identity(certificate, tls->paths[CERTIFICATE], &next->identity);
    if (error != NULL) goto done;

    next->context = make_context();
    SSL_CTX_set_cert_store(next->context, x509_make_store(authorities));
    if (X509_check_private_key(certificate, key) != 1)
        error = memory_format("the key %s does not go with the certificate %s; use the pair that "
                              "was issued together",
                              tls->paths[KEY], tls->paths[CERTIFICATE]);
    else if (SSL_CTX_use_cert_and_key(next->context, certificate, key, own, 1) != 1)
        error = memory_format("the certificate %s %s", tls->paths[CERTIFICATE],
                              x509_explain(X509_V_ERR_CA_KEY_TOO_SMALL));
    else if (tls->is_replica)
        error = check_replica(tls, next, certificate, own);
done:
    ERR_clear_error();
    x509_free_all(authorities);
    x509_free_all(own);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return error;
}

char *tls_reload(struct tls *tls)
{
    static const char *const kinds[FILE_COUNT] = {"CA file", "certificate", "key"};
    struct pem_file files[FILE_COUNT] = {0};
    struct credentials next = {0};
    char *error = NULL;
    for (int i = 0; i < FILE_COUNT && error == NULL; i++) {
        error = pem_read(&files[i], tls->paths[i], kinds[i]);
        next.checksums[i] = hash_checksum(buffer_bytes(&files[i].text));
    }
    bool is_new = memcmp(next.checksums, tls->current.checksums, sizeof next.checksums) != 0;
    if (error == NULL && is_new) error = build(tls, files, &next);
    if (error == NULL && is_new) {
        SSL_CTX_free(tls->current.context);
        tls->current = next;
    } else {
        SSL_CTX_free(next.context);
    }
    for (int i = 0; i < FILE_COUNT; i++) pem_free(&files[i]);
    return error;
}

struct tls *tls_open(const struct tls_options *options, char **error)
{
    /* A program may exit while the client library's thread is still inside OpenSSL. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    struct tls *tls = memory_zeroed(sizeof *tls);
    tls->paths[CA] = text_copy(text_of(options->ca));
    tls->paths[CERTIFICATE] = text_copy(text_of(options->certificate));
    tls->paths[KEY] = text_copy(text_of(options->key));
    tls->is_replica = options->is_replica;
    *error = tls_reload(tls);
    if (*error == NULL) return tls;
    tls_close(tls);
    return NULL;
}

void tls_close(struct tls *tls)
{
    if (tls == NULL) return;
    SSL_CTX_free(tls->current.context);
    for (int i = 0; i < FILE_COUNT; i++) free(tls->paths[i]);
    free(tls);
}

const struct identity *tls_identity(const struct tls *tls)
{
    return &tls->current.identity;
}

uint64_t tls_authority_expires_s(const struct tls *tls)
{
    return tls->current.authority_expires_s;
}

uint64_t tls_trust_checksum(const struct tls *tls)
{
    return tls->current.checksums[CA];
}

SSL_CTX *tls_context(const struct tls *tls)
{
    return tls->current.context;
}
