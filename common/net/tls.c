#include "common/net/tls.h"

#include "common/base/hash.h"
#include "common/base/memory.h"
#include "common/net/crypto.h"
#include "common/net/external.h"
#include "common/net/job.h"
#include "common/net/x509.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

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
/* Java refuses a handshake message over 32 KiB. */
enum {
    MAX_NAMED_AUTHORITIES = 32
};

#define SIGNATURES                                                                                 \
    "ecdsa_secp256r1_sha256:ecdsa_secp384r1_sha384:ecdsa_secp521r1_sha512:"                        \
    "rsa_pss_rsae_sha256:rsa_pss_rsae_sha384:rsa_pss_rsae_sha512:"                                 \
    "rsa_pss_pss_sha256:rsa_pss_pss_sha384:rsa_pss_pss_sha512:ed25519:ed448"
#define TLS_1_2_SIGNATURES SIGNATURES ":rsa_pkcs1_sha256:rsa_pkcs1_sha384:rsa_pkcs1_sha512"

struct tls_credentials {
    SSL_CTX *context;
    struct identity identity;
    uint64_t authority_expires_s;
    uint64_t checksums[FILE_COUNT];
    bool may_serve;
};

struct tls {
    char *paths[FILE_COUNT];
    bool is_replica;
    bool is_for_guests;
    bool is_external;
    char *uri_prefix;
    char *host; /* Set with the claim. */
    struct claim claim;
    uint8_t claim_bytes[CLAIM_BYTES];
    const struct tls *base; /* If this is an alias, which has no files or context of its own. */
    struct tls_credentials current;
    struct job *reloading;
    int date_error; /* For tls_open to report. */
};

/* What the files held. It has its own copy of their paths, since its job may outlive `tls`. */
struct reading {
    char *paths[FILE_COUNT];
    struct pem_file files[FILE_COUNT];
    char *error;
    struct tls *tls;
    void (*on_done)(void *owner, const char *error);
    void *owner;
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

/* A gateway or a newcomer that went by common names, in a cell that goes by URIs, would take anyone
 * for anyone. So nobody gets to use a cell with another `principal_uri` than its own. An alias is
 * exempt, since it only looks for older cells. */
static int judge_dialed(const struct tls_handshake *handshake, X509 *certificate)
{
    const struct tls *tls = handshake->tls;
    if (!external_names_host(certificate, handshake->host)) return X509_V_ERR_HOSTNAME_MISMATCH;
    if (handshake->replica == 0) return X509_V_ERR_APPLICATION_VERIFICATION;
    bool names_alike = tls->base != NULL || handshake->naming == claim_naming(tls->uri_prefix);
    return names_alike ? X509_V_OK : X509_V_ERR_NO_EXPLICIT_POLICY;
}

/* The core judges one that dials us, since only it knows the members. */
static int check_external(int is_verified, X509_STORE_CTX *check)
{
    if (!is_verified || X509_STORE_CTX_get_error_depth(check) > 0) return is_verified;
    const SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
    if (SSL_is_server(ssl)) return 1;
    int verdict = judge_dialed(SSL_get_app_data(ssl), X509_STORE_CTX_get0_cert(check));
    X509_STORE_CTX_set_error(check, verdict);
    return verdict == X509_V_OK;
}

/* NOLINTBEGIN(readability-non-const-parameter): OpenSSL sets the types of these two. */
static int send_claim(SSL *ssl, unsigned type, unsigned message, const unsigned char **bytes,
                      size_t *size, X509 *certificate, size_t index, int *alert, void *unused)
{
    (void)type, (void)message, (void)certificate, (void)index, (void)alert, (void)unused;
    const struct tls *tls = ((const struct tls_handshake *)SSL_get_app_data(ssl))->tls;
    *bytes = tls->claim_bytes;
    *size = tls->claim.replica != 0 ? CLAIM_BYTES : 0;
    return 1;
}

static int receive_claim(SSL *ssl, unsigned type, unsigned message, const unsigned char *bytes,
                         size_t size, X509 *certificate, size_t index, int *alert, void *unused)
{
    (void)type, (void)message, (void)certificate, (void)index, (void)unused;
    struct claim claim;
    if (!claim_read(bytes_of(bytes, size), &claim)) {
        *alert = SSL_AD_DECODE_ERROR;
        return 0;
    }
    struct tls_handshake *handshake = SSL_get_app_data(ssl);
    handshake->cell = claim.cell;
    handshake->replica = claim.replica;
    handshake->naming = claim.naming;
    return 1;
}
/* NOLINTEND(readability-non-const-parameter) */

static bool exchange_claims(SSL_CTX *context)
{
    SSL_CTX_set_verify(context, SSL_CTX_get_verify_mode(context), check_external);
    unsigned messages = SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_3_ENCRYPTED_EXTENSIONS;
    return SSL_CTX_add_custom_ext(context, CLAIM_EXTENSION, messages, send_claim, NULL, NULL,
                                  receive_claim, NULL) == 1;
}

/* A replica's key cannot be revoked, and stays valid after the replica has left. */
static int check_guest(int is_verified, X509_STORE_CTX *check)
{
    if (!is_verified || X509_STORE_CTX_get_error_depth(check) > 0) return is_verified;
    struct identity identity;
    if (!x509_identity(X509_STORE_CTX_get0_cert(check), &identity) || !identity.is_replica)
        return 1;
    X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_REJECTED);
    return 0;
}

/* openssl.cnf gives defaults that suit other protocols, such as a cap at TLS 1.2 or a key exchange
 * that costs five times more, so Pawl makes its own choices. The host's providers and its security
 * level still decide which of these may be used. */
static bool choose_algorithms(SSL_CTX *context)
{
    /* A list that names an algorithm the host lacks is refused, and the host's own then stands. */
    SSL_CTX_set1_sigalgs_list(context, SIGNATURES);
    SSL_CTX_set1_client_sigalgs_list(context, SIGNATURES);
    /* A FIPS provider may have no X25519. */
    if (!SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384"))
        SSL_CTX_set1_groups_list(context, "P-256:P-384");
    ERR_clear_error();
    if (SSL_CTX_get_security_level(context) < X509_SECURITY_LEVEL)
        SSL_CTX_set_security_level(context, X509_SECURITY_LEVEL);
    SSL_CTX_clear_options(context, SSL_OP_NO_TLSv1_3);
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(context, 0) &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:"
                                             "TLS_AES_256_GCM_SHA384");
}

/* NULL if OpenSSL cannot provide it. */
static SSL_CTX *make_context(void)
{
    SSL_CTX *context = crypto_start() ? SSL_CTX_new(TLS_method()) : NULL;
    if (context == NULL || !choose_algorithms(context)) {
        SSL_CTX_free(context);
        return NULL;
    }
    /* CAs that openssl.cnf names would be trusted in place of the cell's. */
    SSL_CTX_set0_verify_cert_store(context, NULL);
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
    return context;
}

static void welcome_guests(SSL_CTX *context, STACK_OF(X509) *authorities)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_clear_options(context, SSL_OP_NO_TLSv1_2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set1_sigalgs_list(context, TLS_1_2_SIGNATURES);
    SSL_CTX_set1_client_sigalgs_list(context, TLS_1_2_SIGNATURES);
    /* In TLS 1.2 these also bound the curves of the clients' keys. */
    SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384:P-521");
    SSL_CTX_set_verify(context, SSL_CTX_get_verify_mode(context), check_guest);
    /* A client with several keys chooses by these names. With none, it takes its first. */
    int count = sk_X509_num(authorities);
    for (int i = 0; i < count && count <= MAX_NAMED_AUTHORITIES; i++)
        SSL_CTX_add_client_CA(context, sk_X509_value(authorities, i));
}

static char *check_host(const struct tls *tls, X509 *certificate)
{
    if (tls->host == NULL || external_names_host(certificate, tls->host)) return NULL;
    return memory_format("%s does not have this replica's host, %s, as a subject alternative name; "
                         "a wildcard or a common name does not count",
                         tls->paths[CERTIFICATE], tls->host);
}

static char *check_replica(struct tls *tls, struct tls_credentials *next, X509 *certificate,
                           STACK_OF(X509) *intermediates)
{
    const char *path = tls->paths[CERTIFICATE];
    const struct identity *before = &tls->current.identity;
    if (!next->identity.is_replica && !tls->is_external)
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
    if (code == X509_V_OK) return check_host(tls, certificate);
    if (code == X509_V_ERR_CERT_NOT_YET_VALID) tls->date_error = TLS_NOT_YET_VALID;
    if (code == X509_V_ERR_CERT_HAS_EXPIRED) tls->date_error = TLS_EXPIRED;
    return memory_format("the certificate %s %s", path,
                         tls->is_external ? x509_explain_external(code) : x509_explain(code));
}

static char *explain_no_context(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    return memory_format("this host's OpenSSL cannot provide TLS 1.3 (%s); " POLICY_REMEDY,
                         reason != NULL ? reason : "no detail");
}

static char *explain_weakness(const SSL_CTX *context, const char *path)
{
    int level = SSL_CTX_get_security_level(context);
    if (level == X509_SECURITY_LEVEL)
        return memory_format("the certificate %s %s", path,
                             x509_explain(X509_V_ERR_CA_KEY_TOO_SMALL));
    return memory_format("this host's OpenSSL security level, %d, is too high for the certificate "
                         "%s (Pawl's own pass up to level 3); " POLICY_REMEDY,
                         level, path);
}

/* Says whom the context accepts, and finds our own identity. */
static char *take_role(const struct tls *tls, struct tls_credentials *next, X509 *certificate,
                       STACK_OF(X509) *authorities)
{
    if (tls->is_for_guests)
        welcome_guests(next->context, authorities);
    else if (tls->is_external && !exchange_claims(next->context))
        return memory_format("%s", strerror(ENOMEM));
    if (certificate == NULL) return NULL;
    if (tls->is_external)
        next->identity = external_identity(certificate, tls->uri_prefix, tls->claim);
    else if (tls->is_for_guests)
        x509_identity(certificate, &next->identity);
    else
        return x509_require_identity(certificate, tls->paths[CERTIFICATE], &next->identity);
    return NULL;
}

static char *build(struct tls *tls, const struct pem_file *files, struct tls_credentials *next)
{
    /* First, since an OpenSSL that lacks the algorithms would take good files for damaged ones. */
    next->context = make_context();
    if (next->context == NULL) return explain_no_context();

    STACK_OF(X509) *authorities = NULL;
    STACK_OF(X509) *own = NULL;
    X509 *certificate = NULL;
    EVP_PKEY *key = NULL;
    char *error = pem_parse_certificates(&files[CA], &authorities);
    bool has_own = tls->paths[CERTIFICATE] != NULL;
    if (error == NULL && has_own) error = pem_parse_certificates(&files[CERTIFICATE], &own);
    if (error == NULL && has_own) error = pem_parse_key(&files[KEY], &key);
    if (error != NULL) goto done;

    /* The rest of the file is its chain. */
    certificate = sk_X509_shift(own);
    error = take_role(tls, next, certificate, authorities);
    if (error != NULL) goto done;

    X509_STORE *store = x509_make_store(authorities);
    if (store == NULL) {
        error = memory_format("%s", strerror(ENOMEM));
        goto done;
    }
    SSL_CTX_set_cert_store(next->context, store);
    if (!has_own) goto done;
    next->may_serve = X509_check_purpose(certificate, X509_PURPOSE_SSL_SERVER, 0) == 1;
    if (X509_check_private_key(certificate, key) != 1)
        error = memory_format("the key %s does not go with the certificate %s; use the pair that "
                              "was issued together",
                              tls->paths[KEY], tls->paths[CERTIFICATE]);
    else if (SSL_CTX_use_cert_and_key(next->context, certificate, key, own, 1) != 1)
        error = explain_weakness(next->context, tls->paths[CERTIFICATE]);
    else if (tls->is_replica)
        error = check_replica(tls, next, certificate, own);
done:
    x509_free_all(authorities);
    x509_free_all(own);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return error;
}

static char *copy_if_given(const char *string)
{
    return string != NULL ? text_copy(text_of(string)) : NULL;
}

static struct reading *prepare_reading(struct tls *tls)
{
    struct reading *reading = memory_zeroed(sizeof *reading);
    reading->tls = tls;
    for (int i = 0; i < FILE_COUNT; i++) reading->paths[i] = copy_if_given(tls->paths[i]);
    return reading;
}

static void read_files(void *data)
{
    static const char *const kinds[FILE_COUNT] = {"CA file", "certificate", "key"};
    struct reading *reading = data;
    for (int i = 0; i < FILE_COUNT && reading->paths[i] != NULL && reading->error == NULL; i++)
        reading->error = pem_read(&reading->files[i], reading->paths[i], kinds[i]);
}

static void free_reading(void *data)
{
    struct reading *reading = data;
    for (int i = 0; i < FILE_COUNT; i++) {
        pem_free(&reading->files[i]);
        free(reading->paths[i]);
    }
    free(reading->error);
    free(reading);
}

static char *adopt(const struct reading *reading)
{
    if (reading->error != NULL) return text_copy(text_of(reading->error));
    struct tls *tls = reading->tls;
    struct tls_credentials next = {0};
    for (int i = 0; i < FILE_COUNT; i++)
        next.checksums[i] = hash_checksum(buffer_bytes(&reading->files[i].text));
    if (memcmp(next.checksums, tls->current.checksums, sizeof next.checksums) == 0) return NULL;

    if (!crypto_enter()) return memory_format(CRYPTO_SHUT_DOWN_MESSAGE);
    char *error = build(tls, reading->files, &next);
    ERR_clear_error();
    SSL_CTX_free(error == NULL ? tls->current.context : next.context);
    crypto_leave();
    if (error == NULL) tls->current = next;
    return error;
}

char *tls_reload(struct tls *tls)
{
    struct reading *reading = prepare_reading(tls);
    read_files(reading);
    char *error = adopt(reading);
    free_reading(reading);
    return error;
}

static void on_files_read(void *data)
{
    const struct reading *reading = data;
    reading->tls->reloading = NULL;
    char *error = adopt(reading);
    reading->on_done(reading->owner, error);
    free(error);
}

int tls_start_reload(struct tls *tls, struct ev_loop *loop,
                     void (*on_done)(void *owner, const char *error), void *owner)
{
    static const struct job_steps steps = {read_files, on_files_read, free_reading};
    job_cancel(tls->reloading);
    tls->reloading = NULL;
    struct reading *reading = prepare_reading(tls);
    reading->on_done = on_done;
    reading->owner = owner;
    int error = job_start(loop, &steps, reading, &tls->reloading);
    if (error != 0) free_reading(reading);
    return error;
}

bool tls_is_reloading(const struct tls *tls)
{
    return tls->reloading != NULL;
}

struct tls *tls_open(const struct tls_options *options, char **error)
{
    if (options->naming.uri_prefix != NULL && !options->naming.is_external) {
        *error = memory_format("'principal_uri' goes only with 'authority = external'");
        errno = EINVAL;
        return NULL;
    }
    struct tls *tls = memory_zeroed(sizeof *tls);
    tls->paths[CA] = text_copy(text_of(options->ca));
    tls->paths[CERTIFICATE] = copy_if_given(options->certificate);
    tls->paths[KEY] = copy_if_given(options->key);
    tls->is_replica = options->is_replica;
    tls->is_for_guests = options->is_for_guests;
    tls->is_external = options->naming.is_external;
    tls->uri_prefix = copy_if_given(options->naming.uri_prefix);
    *error = tls_reload(tls);
    /* An agent may have swapped all the files between the reading of one and of the next. */
    if (*error != NULL && tls->is_external) {
        free(*error);
        tls->date_error = 0;
        *error = tls_reload(tls);
    }
    if (*error == NULL) return tls;
    int cause = tls->date_error != 0 ? tls->date_error : errno;
    tls_close(tls);
    errno = cause;
    return NULL;
}

static void set_claim(struct tls *tls, struct claim claim)
{
    tls->claim = claim;
    claim_write(claim, tls->claim_bytes);
    tls->current.identity.is_replica = true;
    tls->current.identity.cell = claim.cell;
    tls->current.identity.replica = claim.replica;
}

char *tls_claim(struct tls *tls, uint64_t cell, uint32_t replica, const char *host)
{
    set_claim(tls, (struct claim){cell, replica, claim_naming(tls->uri_prefix)});
    free(tls->host);
    tls->host = text_copy(text_of(host));
    return check_host(tls, SSL_CTX_get0_certificate(tls->current.context));
}

struct tls *tls_open_alias(const struct tls *base, uint64_t cell, uint32_t replica)
{
    struct tls *tls = memory_allocate(sizeof *tls);
    *tls = (struct tls){.is_external = true, .base = base};
    set_claim(tls, (struct claim){cell, replica});
    return tls;
}

void tls_close(struct tls *tls)
{
    if (tls == NULL) return;
    job_cancel(tls->reloading);
    if (tls->current.context != NULL && crypto_enter()) {
        SSL_CTX_free(tls->current.context);
        crypto_leave();
    }
    for (int i = 0; i < FILE_COUNT; i++) free(tls->paths[i]);
    free(tls->uri_prefix);
    free(tls->host);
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

uint64_t tls_checksum(const struct tls *tls)
{
    return hash_checksum(bytes_of(tls->current.checksums, sizeof tls->current.checksums));
}

bool tls_is_for_guests(const struct tls *tls)
{
    return tls->is_for_guests;
}

bool tls_is_external(const struct tls *tls)
{
    return tls->is_external;
}

bool tls_may_serve(const struct tls *tls)
{
    return tls->current.may_serve;
}

SSL_CTX *tls_context(const struct tls *tls)
{
    return (tls->base != NULL ? tls->base : tls)->current.context;
}

bool tls_identify(const struct tls_handshake *handshake, X509 *certificate,
                  struct identity *identity)
{
    const struct tls *tls = handshake->tls;
    if (!tls->is_external) return x509_identity(certificate, identity);
    *identity = external_identity(certificate, tls->uri_prefix,
                                  (struct claim){handshake->cell, handshake->replica});
    return true;
}
