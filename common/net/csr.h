/* common/net/csr.h: requests for a certificate (PKCS #10), by which a key stays where it was made.
 * Calls that return `char *` return NULL, or a message for the caller to escape and free. */
#pragma once

#include "common/api/identity.h"

/* All that is taken from a request. Whatever else it asks for is ignored. */
struct csr {
    char name[sizeof((struct identity *)0)->name];
    struct evp_pkey_st *key; /* The public half. */
    uint64_t key_id;         /* As in struct certificate_ids. */
};

/* Makes a key, with mode 0600, and a request for that common name. */
char *csr_make(const char *name, const char *key_path, const char *request_path);
/* Checks that the key signed it and is fit for TLS. The caller ends with csr_free either way. */
char *csr_read(const char *path, struct csr *csr);
void csr_free(struct csr *csr);
