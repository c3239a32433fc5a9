#include "common/net/x509.h"

#include "common/base/duration.h"
#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/param.h>
#include <time.h>

enum {
    MAX_PEM_BYTES = 1 << 20
};

/* OpenSSL copes with CRLF, but passes over an indented certificate without a word. */
static void remove_indentation(struct buffer *text)
{
    const struct bytes byte_order_mark = text_bytes(TEXT("\xef\xbb\xbf"));
    if (bytes_start_with(buffer_bytes(text), byte_order_mark))
        buffer_consume(text, byte_order_mark.size);
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++) {
        bool starts_line = kept == 0 || text->data[kept - 1] == '\n';
        if (!starts_line || (text->data[i] != ' ' && text->data[i] != '\t'))
            text->data[kept++] = text->data[i];
    }
    text->size = kept;
}

char *pem_read(struct pem_file *file, const char *path, const char *what)
{
    *file = (struct pem_file){.path = path};
    int error = file_read(path, MAX_PEM_BYTES, &file->text);
    if (error != 0)
        return memory_format("cannot read the %s %s: %s; check its path and permissions", what,
                             path, strerror(error));
    remove_indentation(&file->text);
    return NULL;
}

void pem_free(struct pem_file *file)
{
    if (file->text.data != NULL) OPENSSL_cleanse(file->text.data, file->text.capacity);
    buffer_free(&file->text);
}

/* NULL if memory is short, and then reading from it fails. */
static BIO *open_text(const struct pem_file *file)
{
    BIO *input = BIO_new_mem_buf(file->text.data, (int)file->text.size);
    ERR_clear_error();
    return input;
}

/* Given as the passphrase, it keeps OpenSSL from asking for one on the terminal. */
static char no_passphrase[] = "";

char *pem_parse_certificates(const struct pem_file *file, STACK_OF(X509) **certificates)
{
    BIO *input = open_text(file);
    STACK_OF(X509) *found = sk_X509_new_null();
    for (X509 *next; (next = PEM_read_bio_X509(input, NULL, NULL, no_passphrase)) != NULL;)
        if (sk_X509_push(found, next) <= 0) X509_free(next);
    bool is_whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    if (is_whole && sk_X509_num(found) > 0) {
        *certificates = found;
        return NULL;
    }
    x509_free_all(found);
    return memory_format("%s holds %s; copy it again from where it was issued", file->path,
                         is_whole ? "no PEM certificate" : "a damaged certificate");
}

char *pem_parse_key(const struct pem_file *file, EVP_PKEY **key)
{
    BIO *input = open_text(file);
    *key = input != NULL ? PEM_read_bio_PrivateKey(input, NULL, NULL, no_passphrase) : NULL;
    ERR_clear_error();
    BIO_free(input);
    if (*key != NULL) return NULL;
    return memory_format("%s holds no unencrypted PEM private key; copy it again from where it was "
                         "issued",
                         file->path);
}

X509_REQ *pem_parse_request(const struct pem_file *file)
{
    BIO *input = open_text(file);
    X509_REQ *request =
        input != NULL ? PEM_read_bio_X509_REQ(input, NULL, NULL, no_passphrase) : NULL;
    BIO_free(input);
    return request;
}

EVP_PKEY *x509_make_key(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    INVARIANT(key != NULL);
    return key;
}

char *pem_write(const char *path, BIO *pem, bool is_key)
{
    char *text = NULL;
    long size = BIO_get_mem_data(pem, &text);
    struct bytes contents = bytes_of(text, (size_t)size);
    int error = is_key ? file_write(path, contents, 0600) : file_update(path, contents, 0644);
    BIO_free(pem);
    return error == 0 ? NULL : memory_format("cannot write %s: %s", path, file_error_text(error));
}

char *pem_write_key(const char *path, const EVP_PKEY *key)
{
    BIO *pem = BIO_new(BIO_s_mem());
    bool is_written = pem != NULL && PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    INVARIANT(is_written);
    return pem_write(path, pem, true);
}

uint64_t x509_key_id(const X509_PUBKEY *key)
{
    const unsigned char *bits = NULL;
    int size = 0;
    X509_PUBKEY_get0_param(NULL, &bits, &size, NULL, key);
    return hash_checksum(bytes_of(bits, (size_t)size));
}

uint64_t x509_name_id(const X509_NAME *name)
{
    const unsigned char *encoded = NULL;
    size_t size = 0;
    X509_NAME_get0_der(name, &encoded, &size);
    return hash_checksum(bytes_of(encoded, size));
}

void x509_free_all(STACK_OF(X509) *certificates)
{
    sk_X509_pop_free(certificates, X509_free);
}

X509_STORE *x509_make_store(STACK_OF(X509) *authorities)
{
    X509_STORE *store = X509_STORE_new();
    if (store == NULL) return NULL;
    /* Every CA in the file is trusted, whether or not it is a root. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_set_depth(store, X509_MAX_INTERMEDIATES);
    for (int i = 0; i < sk_X509_num(authorities); i++) {
        X509 *authority = sk_X509_value(authorities, i);
        if (X509_check_ca(authority) != 0) X509_STORE_add_cert(store, authority);
    }
    return store;
}

bool x509_read_field(const X509_NAME *subject, int field, char *value, size_t room)
{
    int index = X509_NAME_get_index_by_NID(subject, field, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, field, index) >= 0) return false;
    unsigned char *utf8 = NULL;
    int size =
        ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    bool is_good = size > 0 && (size_t)size < room &&
                   text_is_printable(bytes_text(bytes_of(utf8, (size_t)size)));
    if (is_good) snprintf(value, room, "%.*s", size, utf8);
    OPENSSL_free(utf8);
    return is_good;
}

static uint64_t to_seconds(const ASN1_TIME *time)
{
    struct tm parts;
    time_t seconds = ASN1_TIME_to_tm(time, &parts) == 1 ? timegm(&parts) : 0;
    return seconds > 0 ? (uint64_t)seconds : 0;
}

uint64_t x509_starts_s(const X509 *certificate)
{
    return to_seconds(X509_get0_notBefore(certificate));
}

uint64_t x509_expires_s(const X509 *certificate)
{
    return to_seconds(X509_get0_notAfter(certificate));
}

/* Another tool's serial number is no time, and must not let its holder outrun a revocation. */
uint64_t x509_issued_us(const X509 *certificate)
{
    const ASN1_INTEGER *serial = X509_get0_serialNumber(certificate);
    int time_size = ASN1_STRING_length(serial) - 8;
    uint64_t issued_us = 0;
    for (int i = 0; i < time_size && time_size <= 8; i++)
        issued_us = issued_us << 8 | ASN1_STRING_get0_data(serial)[i];
    uint64_t start_us = x509_starts_s(certificate) * 1000000;
    bool is_time = issued_us >= start_us && issued_us / 1000000 <= x509_expires_s(certificate);
    return is_time ? issued_us : start_us;
}

static bool read_replica(X509 *certificate, struct identity *identity)
{
    static const char prefix[] = "replica-";
    char cell[17];
    uint64_t number = 0;
    if (strncmp(identity->name, prefix, strlen(prefix)) != 0 ||
        !number_parse(identity->name + strlen(prefix), &number) || number == 0 ||
        number > UINT32_MAX ||
        !x509_read_field(X509_get_subject_name(certificate), NID_organizationName, cell,
                         sizeof cell) ||
        strspn(cell, "0123456789abcdefABCDEF") != 16 ||
        (X509_get_extended_key_usage(certificate) & XKU_SSL_SERVER) == 0)
        return false;
    identity->is_replica = true;
    identity->replica = (uint32_t)number;
    identity->cell = strtoull(cell, NULL, 16);
    return true;
}

bool x509_identity(X509 *certificate, struct identity *identity)
{
    *identity = (struct identity){.issued_us = x509_issued_us(certificate),
                                  .expires_s = x509_expires_s(certificate)};
    char unit[16];
    if (!x509_read_field(X509_get_subject_name(certificate), NID_commonName, identity->name,
                         sizeof identity->name) ||
        !x509_read_field(X509_get_subject_name(certificate), NID_organizationalUnitName, unit,
                         sizeof unit))
        return false;
    return strcmp(unit, X509_UNIT_CLIENT) == 0 ||
           (strcmp(unit, X509_UNIT_REPLICA) == 0 && read_replica(certificate, identity));
}

char *x509_require_identity(X509 *certificate, const char *path, struct identity *identity)
{
    if (x509_identity(certificate, identity)) return NULL;
    return memory_format("%s is neither a Pawl client's certificate nor a replica's; use one from "
                         "'pawl init' or 'pawl cert issue', or if the cell has an external CA, add "
                         "'authority = external' to the config",
                         path);
}

static uint64_t earliest_authority_expiry_s(STACK_OF(X509) *chain)
{
    uint64_t earliest_s = UINT64_MAX;
    for (int i = 1; i < sk_X509_num(chain); i++)
        earliest_s = MIN(earliest_s, x509_expires_s(sk_X509_value(chain, i)));
    return earliest_s;
}

int x509_verify(X509_STORE *store, const struct x509_claim *claim, uint64_t *authority_expires_s)
{
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    int code = X509_V_ERR_OUT_OF_MEM;
    if (check != NULL &&
        X509_STORE_CTX_init(check, store, claim->certificate, claim->intermediates) == 1 &&
        X509_STORE_CTX_set_default(check, claim->is_server ? "ssl_server" : "ssl_client") == 1) {
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check), X509_SECURITY_LEVEL);
        bool is_good = X509_verify_cert(check) == 1;
        code = is_good ? X509_V_OK : X509_STORE_CTX_get_error(check);
        if (!is_good && code == X509_V_OK) code = X509_V_ERR_UNSPECIFIED;
    }
    if (code == X509_V_OK && authority_expires_s != NULL)
        *authority_expires_s = earliest_authority_expiry_s(X509_STORE_CTX_get0_chain(check));
    X509_STORE_CTX_free(check);
    ERR_clear_error();
    return code;
}

static bool is_unknown_issuer(long code)
{
    switch (code) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        return true;
    default:
        return false;
    }
}

const char *x509_explain_guest(long code)
{
    if (is_unknown_issuer(code))
        return "was signed by a CA that is not trusted here, or lacks part of its chain; check the "
               "CA file";
    if (code == X509_V_ERR_CERT_HAS_EXPIRED) return "has expired, or its CA has; renew it";
    if (code == X509_V_ERR_INVALID_PURPOSE || code == X509_V_ERR_CERT_REJECTED)
        return "was not issued for a client, or a CA in its chain does not allow that";
    return x509_explain(code);
}

const char *x509_explain_external(long code)
{
    switch (code) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
        return "does not have the host that was dialed as a subject alternative name; a wildcard "
               "or a common name does not count";
    case X509_V_ERR_APPLICATION_VERIFICATION:
        return "was shown by something other than a replica with 'authority = external'";
    case X509_V_ERR_NO_EXPLICIT_POLICY:
        return "is a replica's with another 'principal_uri'; give that key the same value in every "
               "pawld.conf and client.conf of the cell";
    case X509_V_ERR_INVALID_PURPOSE:
    case X509_V_ERR_CERT_REJECTED:
        return "was not issued for this role; a client's needs the usage clientAuth, and a "
               "replica's both that and serverAuth";
    default:
        return x509_explain_guest(code);
    }
}

const char *x509_explain(long code)
{
    if (is_unknown_issuer(code))
        return "was signed by another cell's CA, or lacks part of its chain; check that the "
               "addresses, the CA file and the certificate all belong to one cell";
    switch (code) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "has expired, or its CA has; renew it with 'pawl cert renew'";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "is not valid yet; check the clocks";
    case X509_V_ERR_CERT_CHAIN_TOO_LONG:
        return "has a chain of more than 8 intermediate CAs; trust one that is nearer to it";
    case X509_V_ERR_INVALID_CA:
    case X509_V_ERR_PATH_LENGTH_EXCEEDED:
    case X509_V_ERR_KEYUSAGE_NO_CERTSIGN:
        return "has a CA in its chain that may not sign it; ask the CA's owner for another";
    case X509_V_ERR_EE_KEY_TOO_SMALL:
    case X509_V_ERR_CA_KEY_TOO_SMALL:
    case X509_V_ERR_CA_MD_TOO_WEAK:
        return "has a key or a signature in its chain that is too weak; use P-256 or RSA-2048, "
               "with SHA-256";
    case X509_V_ERR_INVALID_PURPOSE:
    case X509_V_ERR_CERT_REJECTED:
        return "was not issued for this role, or a CA in its chain does not allow it; use the one "
               "that 'pawl' made for it";
    default:
        return "does not verify; issue a new one";
    }
}
