#include "common/net/csr.h"

#include "common/api/validate.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "common/net/x509.h"

#include <openssl/err.h>
#include <openssl/pem.h>

char *csr_make(const char *name, const char *key_path, const char *request_path)
{
    EVP_PKEY *key = x509_make_key();
    X509_REQ *request = X509_REQ_new();
    BIO *pem = BIO_new(BIO_s_mem());
    bool is_made = request != NULL && pem != NULL && X509_REQ_set_pubkey(request, key) &&
                   X509_NAME_add_entry_by_NID(X509_REQ_get_subject_name(request), NID_commonName,
                                              MBSTRING_UTF8, (const uint8_t *)name, -1, -1, 0) &&
                   X509_REQ_sign(request, key, NULL) > 0 && PEM_write_bio_X509_REQ(pem, request);
    INVARIANT(is_made);
    char *error = pem_write(request_path, pem, false);
    if (error == NULL) error = pem_write_key(key_path, key);
    X509_REQ_free(request);
    EVP_PKEY_free(key);
    return error;
}

static bool is_fit(const EVP_PKEY *key)
{
    if (EVP_PKEY_is_a(key, "RSA")) return EVP_PKEY_get_bits(key) >= 2048;
    char curve[32] = "";
    if (EVP_PKEY_is_a(key, "EC")) EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL);
    return EVP_PKEY_is_a(key, "ED25519") || strcmp(curve, SN_X9_62_prime256v1) == 0 ||
           strcmp(curve, SN_secp384r1) == 0 || strcmp(curve, SN_secp521r1) == 0;
}

/* NULL, or what is wrong, to follow the file's name. */
static const char *take_from(X509_REQ *request, struct csr *csr)
{
    if (request == NULL) return "holds no PEM certificate request";
    csr->key = X509_REQ_get_pubkey(request);
    if (csr->key == NULL || X509_REQ_verify(request, csr->key) != 1)
        return "was not signed by the key in it, or has been changed";
    if (!is_fit(csr->key)) return "has a key that is not P-256, P-384, P-521, Ed25519 or RSA-2048";
    csr->key_id = x509_key_id(X509_REQ_get_X509_PUBKEY(request));
    if (!x509_read_field(X509_REQ_get_subject_name(request), NID_commonName, csr->name,
                         sizeof csr->name) ||
        !name_is_valid(text_of(csr->name)))
        return "does not have one common name of 1 to 64 letters, digits and \"._@-\"";
    return NULL;
}

char *csr_read(const char *path, struct csr *csr)
{
    *csr = (struct csr){0};
    struct pem_file file;
    char *error = pem_read(&file, path, "request");
    X509_REQ *request = error == NULL ? pem_parse_request(&file) : NULL;
    const char *flaw = error == NULL ? take_from(request, csr) : NULL;
    if (flaw != NULL) error = memory_format("%s %s; make one with 'pawl cert request'", path, flaw);
    ERR_clear_error();
    X509_REQ_free(request);
    pem_free(&file);
    return error;
}

void csr_free(struct csr *csr)
{
    EVP_PKEY_free(csr->key);
}
