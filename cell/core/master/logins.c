#include "cell/core/master/logins.h"

#include "common/base/sha1.h"

#include <sys/param.h>

/* One past each limit is enough for the change to be refused as it applies. */
#define MOST_CREDENTIALS (PAWL_MAX_IDENTITIES + 1)
#define MOST_USER_BYTES (PAWL_MAX_ID + 1)

/* "user:password" becomes "user:" and the hash of all of it. */
static void append_digest(struct buffer *ids, struct text login)
{
    size_t user_size = 0;
    while (user_size < MIN(login.size, MOST_USER_BYTES) && login.data[user_size] != ':')
        user_size++;
    char hash[SHA1_BASE64_SIZE + 1];
    sha1_base64(text_bytes(login), hash);
    buffer_append(ids, login.data, user_size);
    buffer_append(ids, ":", 1);
    buffer_append(ids, hash, SHA1_BASE64_SIZE);
}

void logins_write_hashed(struct buffer *out, const struct request *request)
{
    struct credential hashed[MOST_CREDENTIALS];
    struct buffer ids[MOST_CREDENTIALS] = {0};
    size_t count = MIN(request->identify.credentials.count, MOST_CREDENTIALS);
    for (size_t i = 0; i < count; i++) {
        hashed[i] = request->identify.credentials.items[i];
        struct text scheme = hashed[i].scheme;
        if (text_equal(scheme, TEXT("ip")) || text_equal(scheme, TEXT("x509"))) continue;
        /* An unknown scheme's id is left out, since it too may hold a password. */
        if (text_equal(scheme, TEXT("digest"))) append_digest(&ids[i], hashed[i].id);
        hashed[i].id = bytes_text(buffer_bytes(&ids[i]));
    }
    struct request logged = *request;
    logged.identify.credentials = (credential_array){hashed, count};
    request_write(out, 0, &logged);
    for (size_t i = 0; i < count; i++) buffer_free(&ids[i]);
}
