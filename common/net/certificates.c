#include "common/net/certificates.h"

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/net/external.h"
#include "common/net/x509.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/param.h>

/* The end of the year 9999, the last time that X.509 can express. */
#define LATEST_EXPIRY_S UINT64_C(253402300799)

struct signer {
    STACK_OF(X509) *certificates;
    X509 *certificate; /* The one that matches the key. */
    EVP_PKEY *key;
};

/* For OpenSSL calls on values that we built, which fail only without memory. */
static void require(bool succeeded)
{
    INVARIANT(succeeded);
}

static char *load_certificates(const char *path, const char *what, STACK_OF(X509) **certificates)
{
    struct pem_file file;
    char *error = pem_read(&file, path, what);
    if (error == NULL) error = pem_parse_certificates(&file, certificates);
    pem_free(&file);
    return error;
}

static char *load_authority(const struct certificate_files *files, struct signer *authority)
{
    struct pem_file key_file;
    char *error = pem_read(&key_file, files->key, "CA's key");
    if (error == NULL) error = pem_parse_key(&key_file, &authority->key);
    pem_free(&key_file);
    if (error == NULL)
        error = load_certificates(files->certificate, "CA file", &authority->certificates);
    if (error != NULL) return error;

    for (int i = 0; i < sk_X509_num(authority->certificates); i++) {
        X509 *candidate = sk_X509_value(authority->certificates, i);
        if (X509_check_ca(candidate) == 1 && X509_check_private_key(candidate, authority->key) == 1)
            authority->certificate = candidate;
    }
    ERR_clear_error();
    if (authority->certificate != NULL) return NULL;
    return memory_format("%s is not the key of a CA in %s; use the CA folder that 'pawl init' made",
                         files->key, files->certificate);
}

static void free_authority(struct signer *authority)
{
    x509_free_all(authority->certificates);
    EVP_PKEY_free(authority->key);
}

static X509 *start_certificate(EVP_PKEY *key, uint64_t issued_us, uint64_t expires_s)
{
    struct buffer digits = {0};
    buffer_append_u64(&digits, issued_us);
    buffer_append_u64(&digits, random_u64());
    BIGNUM *serial = BN_bin2bn(digits.data, (int)digits.size, NULL);

    if (expires_s > LATEST_EXPIRY_S) expires_s = LATEST_EXPIRY_S;
    /* Valid from a day earlier, for hosts whose clocks are behind. A serial number counts as the
     * time of issue only if it is not before this start. */
    time_t start_s = (time_t)(MIN(issued_us, clock_wall_us()) / 1000000) - (time_t)SECONDS_PER_DAY;
    X509 *certificate = X509_new();
    require(serial != NULL && certificate != NULL &&
            X509_set_version(certificate, X509_VERSION_3) &&
            BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
            ASN1_TIME_set(X509_getm_notBefore(certificate), start_s) &&
            ASN1_TIME_set(X509_getm_notAfter(certificate), (time_t)expires_s) &&
            X509_set_pubkey(certificate, key));
    BN_free(serial);
    buffer_free(&digits);
    return certificate;
}

static void add_field(X509 *certificate, int field, const char *value)
{
    require(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                       (const unsigned char *)value, -1, -1, 0));
}

static void add_extension(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    require(extension != NULL && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

/* Dates play no part, so this holds for an expired certificate and an expired CA. */
static bool has_signed(X509 *issuer, X509 *certificate)
{
    bool is_signed = X509_check_ca(issuer) != 0 &&
                     X509_check_issued(issuer, certificate) == X509_V_OK &&
                     X509_verify(certificate, X509_get0_pubkey(issuer)) == 1;
    ERR_clear_error();
    return is_signed;
}

static X509 *find_issuer(STACK_OF(X509) *candidates, X509 *certificate)
{
    for (int i = 0; i < sk_X509_num(candidates); i++) {
        if (has_signed(sk_X509_value(candidates, i), certificate))
            return sk_X509_value(candidates, i);
    }
    return NULL;
}

static bool is_among(STACK_OF(X509) *certificates, const X509 *certificate)
{
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        if (X509_cmp(sk_X509_value(certificates, i), certificate) == 0) return true;
    }
    return false;
}

/* The signer and the intermediate CAs above it, so that a party that trusts only the root can
 * verify the certificate. Nothing if the signer is itself a root. */
static void append_chain(BIO *pem, const struct signer *authority)
{
    X509 *link = authority->certificate;
    for (int depth = 0; link != NULL && depth < X509_MAX_INTERMEDIATES; depth++) {
        if (has_signed(link, link)) return;
        require(PEM_write_bio_X509(pem, link));
        link = find_issuer(authority->certificates, link);
    }
}

static char *sign_and_write(const char *path, X509 *certificate, const struct signer *authority)
{
    add_extension(certificate, authority->certificate, NID_subject_key_identifier, "hash");
    require(X509_set_issuer_name(certificate, X509_get_subject_name(authority->certificate)));
    /* With no digest named, OpenSSL takes the one that suits the key. */
    if (X509_sign(certificate, authority->key, NULL) == 0)
        return memory_format("the CA's key cannot sign certificates; use a P-256 key");
    BIO *pem = BIO_new(BIO_s_mem());
    require(pem != NULL && PEM_write_bio_X509(pem, certificate));
    if (certificate != authority->certificate) append_chain(pem, authority);
    return pem_write(path, pem, false);
}

/* NULL if there are none. */
static GENERAL_NAMES *name_hosts(const char *const *hosts)
{
    if (hosts == NULL || hosts[0] == NULL) return NULL;
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    for (; *hosts != NULL; hosts++) {
        char *host = text_copy((struct text){*hosts, strcspn(*hosts, "%")});
        size_t size = strlen(host);
        if (size > 1 && host[size - 1] == '.') host[size - 1] = '\0';
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_IPADD, host, 0);
        if (name == NULL) name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_DNS, host, 0);
        require(name != NULL && sk_GENERAL_NAME_push(names, name) > 0);
        free(host);
    }
    ERR_clear_error();
    return names;
}

static char *certify(const struct signer *authority, const struct identity *subject,
                     GENERAL_NAMES *hosts, EVP_PKEY *key, const char *path)
{
    X509 *certificate = start_certificate(key, subject->issued_us, subject->expires_s);
    if (subject->is_replica) {
        char value[32];
        snprintf(value, sizeof value, "%016" PRIx64, subject->cell);
        add_field(certificate, NID_organizationName, value);
        add_field(certificate, NID_organizationalUnitName, X509_UNIT_REPLICA);
        snprintf(value, sizeof value, "replica-%" PRIu32, subject->replica);
        add_field(certificate, NID_commonName, value);
    } else {
        add_field(certificate, NID_organizationalUnitName, X509_UNIT_CLIENT);
        add_field(certificate, NID_commonName, subject->name);
    }
    X509 *issuer = authority->certificate;
    add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(certificate, issuer, NID_key_usage, "critical,digitalSignature");
    add_extension(certificate, issuer, NID_ext_key_usage,
                  subject->is_replica || hosts != NULL ? "serverAuth,clientAuth" : "clientAuth");
    if (hosts != NULL)
        require(X509_add1_ext_i2d(certificate, NID_subject_alt_name, hosts, 0, 0) == 1);
    add_extension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer");
    char *error = sign_and_write(path, certificate, authority);
    X509_free(certificate);
    return error;
}

char *certificate_make_authority(const struct certificate_files *authority, uint64_t expires_s)
{
    EVP_PKEY *key = x509_make_key();
    X509 *certificate = start_certificate(key, clock_wall_us(), expires_s);
    /* A name of its own tells this CA from the next when both are trusted. */
    char name[32];
    snprintf(name, sizeof name, X509_AUTHORITY_PREFIX "%016" PRIx64, random_u64());
    add_field(certificate, NID_commonName, name);
    add_extension(certificate, certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    add_extension(certificate, certificate, NID_key_usage, "critical,keyCertSign");

    char *error = pem_write_key(authority->key, key);
    if (error == NULL)
        error = sign_and_write(authority->certificate, certificate,
                               &(struct signer){.certificate = certificate, .key = key});
    X509_free(certificate);
    EVP_PKEY_free(key);
    return error;
}

char *certificate_issue(const struct certificate_files *authority, const struct identity *subject,
                        const struct certificate_files *files)
{
    return certificate_issue_for_hosts(authority, subject, NULL, files);
}

/* Writes the key too, if `files` names a place for it. */
static char *issue(const struct certificate_files *authority, const struct identity *subject,
                   const char *const *hosts, EVP_PKEY *key, const struct certificate_files *files)
{
    struct text name = {subject->name, strnlen(subject->name, sizeof subject->name)};
    if (!subject->is_replica &&
        (name.size == 0 || name.size == sizeof subject->name || !text_is_printable(name)))
        return memory_format("a principal's name must be 1 to 64 bytes of printable UTF-8");

    struct signer signer = {0};
    struct identity dated = *subject;
    dated.issued_us = MAX(subject->issued_us, clock_wall_us());
    char *error = load_authority(authority, &signer);
    if (error == NULL && files->key != NULL) error = pem_write_key(files->key, key);
    GENERAL_NAMES *names = name_hosts(hosts);
    if (error == NULL) error = certify(&signer, &dated, names, key, files->certificate);
    GENERAL_NAMES_free(names);
    free_authority(&signer);
    return error;
}

char *certificate_issue_for_hosts(const struct certificate_files *authority,
                                  const struct identity *subject, const char *const *hosts,
                                  const struct certificate_files *files)
{
    EVP_PKEY *key = x509_make_key();
    char *error = issue(authority, subject, hosts, key, files);
    EVP_PKEY_free(key);
    return error;
}

char *certificate_issue_for_request(const struct certificate_files *authority,
                                    const struct identity *subject, const char *const *hosts,
                                    const struct csr *request, const char *path)
{
    return issue(authority, subject, hosts, request->key, &(struct certificate_files){path});
}

/* In a CA file, one that has signed another is only a link of that one's chain. What it signs
 * besides was not issued for this cell. */
static bool is_issued_by_one_of(STACK_OF(X509) *authorities, X509 *certificate)
{
    X509 *issuer = find_issuer(authorities, certificate);
    for (int i = 0; i < sk_X509_num(authorities) && issuer != NULL; i++) {
        X509 *other = sk_X509_value(authorities, i);
        if (!has_signed(other, other) && has_signed(issuer, other)) return false;
    }
    return issuer != NULL;
}

/* Empty if `authority` names no such file. */
static char *load_former(const struct certificate_files *authority, STACK_OF(X509) **former)
{
    if (authority->former == NULL) return NULL;
    return load_certificates(authority->former, "list of former CAs", former);
}

static char *check_issuer(const struct certificate_files *files, const struct signer *authority,
                          X509 *certificate, const char *path)
{
    if (has_signed(authority->certificate, certificate) ||
        is_issued_by_one_of(authority->certificates, certificate))
        return NULL;
    STACK_OF(X509) *former = NULL;
    char *error = load_former(files, &former);
    if (error == NULL && !is_issued_by_one_of(former, certificate))
        error = memory_format("%s was not issued by the CA in %s, so it was not renewed; give its "
                              "holder a new folder with 'pawl cert issue', or use its own CA",
                              path, files->certificate);
    x509_free_all(former);
    return error;
}

char *certificate_renew(const struct certificate_files *authority, const char *certificate,
                        uint64_t expires_s)
{
    return certificate_rekey(authority, certificate, expires_s, NULL, certificate);
}

char *certificate_rekey(const struct certificate_files *authority, const char *certificate,
                        uint64_t expires_s, const struct csr *request, const char *path)
{
    STACK_OF(X509) *old = NULL;
    char *error = load_certificates(certificate, "certificate", &old);
    if (error != NULL) return error;

    struct signer signer = {0};
    struct identity subject;
    EVP_PKEY *key = request != NULL ? request->key : X509_get0_pubkey(sk_X509_value(old, 0));
    error = x509_require_identity(sk_X509_value(old, 0), certificate, &subject);
    subject.expires_s = expires_s;
    if (error == NULL && key == NULL)
        error = memory_format("%s holds a damaged public key; issue a new one", certificate);
    if (error == NULL) error = load_authority(authority, &signer);
    if (error == NULL) error = check_issuer(authority, &signer, sk_X509_value(old, 0), certificate);
    GENERAL_NAMES *hosts =
        X509_get_ext_d2i(sk_X509_value(old, 0), NID_subject_alt_name, NULL, NULL);
    if (error == NULL) error = certify(&signer, &subject, hosts, key, path);
    GENERAL_NAMES_free(hosts);
    free_authority(&signer);
    x509_free_all(old);
    return error;
}

static bool is_known(STACK_OF(X509) *present, STACK_OF(X509) *former, STACK_OF(X509) *found)
{
    for (int i = 0; i < sk_X509_num(found); i++) {
        const X509 *certificate = sk_X509_value(found, i);
        if (!is_among(present, certificate) && !is_among(former, certificate)) return false;
    }
    return true;
}

char *certificate_check_known(const struct certificate_files *authority, const char *ca)
{
    STACK_OF(X509) *present = NULL;
    STACK_OF(X509) *former = NULL;
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(authority->certificate, "CA file", &present);
    if (error == NULL) error = load_former(authority, &former);
    if (error == NULL) error = load_certificates(ca, "CA file", &found);
    if (error == NULL && !is_known(present, former, found))
        error = memory_format("%s holds a certificate that %s lacks", ca, authority->certificate);
    x509_free_all(present);
    x509_free_all(former);
    x509_free_all(found);
    return error;
}

bool certificate_was_issued_by(const char *ca, const char *certificate)
{
    STACK_OF(X509) *authorities = NULL;
    STACK_OF(X509) *found = NULL;
    free(load_certificates(ca, "CA file", &authorities));
    free(load_certificates(certificate, "certificate", &found));
    bool is_issued = found != NULL && is_issued_by_one_of(authorities, sk_X509_value(found, 0));
    x509_free_all(authorities);
    x509_free_all(found);
    return is_issued;
}

char *certificate_read_identity(const char *certificate, struct identity *identity)
{
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(certificate, "certificate", &found);
    if (error == NULL)
        error = x509_require_identity(sk_X509_value(found, 0), certificate, identity);
    x509_free_all(found);
    return error;
}

char *certificate_read_client(const char *certificate, struct naming naming,
                              struct identity *identity)
{
    if (!naming.is_external) return certificate_read_identity(certificate, identity);
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(certificate, "certificate", &found);
    if (error == NULL)
        *identity =
            external_identity(sk_X509_value(found, 0), naming.uri_prefix, (struct claim){0});
    x509_free_all(found);
    return error;
}

char *certificate_read_authorities(const char *bundle, struct buffer *out)
{
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(bundle, "CA file", &found);
    BIO *pem = BIO_new(BIO_s_mem());
    require(pem != NULL);
    for (int i = 0; i < sk_X509_num(found); i++) {
        X509 *candidate = sk_X509_value(found, i);
        if (X509_check_ca(candidate) != 0) require(PEM_write_bio_X509(pem, candidate));
    }
    char *text = NULL;
    long size = BIO_get_mem_data(pem, &text);
    if (size > 0)
        buffer_append(out, text, (size_t)size);
    else if (error == NULL)
        error = memory_format("%s holds no CA's certificate; give the root's, or the issuing CA's",
                              bundle);
    BIO_free(pem);
    x509_free_all(found);
    return error;
}

char *certificate_read_ids(const char *certificate, struct certificate_ids *ids)
{
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(certificate, "certificate", &found);
    const X509 *first = sk_X509_value(found, 0);
    if (error == NULL)
        *ids = (struct certificate_ids){x509_key_id(X509_get_X509_PUBKEY(first)),
                                        x509_name_id(X509_get_issuer_name(first))};
    x509_free_all(found);
    return error;
}

char *certificate_read_authority_ids(const char *ca, struct buffer *ids)
{
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(ca, "CA file", &found);
    for (int i = 0; i < sk_X509_num(found); i++) {
        uint64_t id = x509_name_id(X509_get_subject_name(sk_X509_value(found, i)));
        buffer_append(ids, &id, sizeof id);
    }
    x509_free_all(found);
    return error;
}

char *certificate_verify(const char *ca, const char *certificate)
{
    STACK_OF(X509) *authorities = NULL;
    STACK_OF(X509) *found = NULL;
    char *error = load_certificates(ca, "CA file", &authorities);
    if (error == NULL) error = load_certificates(certificate, "certificate", &found);
    if (error == NULL) {
        X509_STORE *store = x509_make_store(authorities);
        int code = x509_verify(store, &(struct x509_claim){sk_X509_value(found, 0), found}, NULL);
        if (code != X509_V_OK)
            error = memory_format("the certificate %s %s", certificate, x509_explain(code));
        X509_STORE_free(store);
    }
    x509_free_all(authorities);
    x509_free_all(found);
    return error;
}
