#include "common/api/secret.h"

#include "common/api/methods.h"
#include "common/base/sha1.h"

/* A secret is random, so the hash need only resist being reversed. */
struct bytes secret_hash(struct bytes secret, uint8_t storage[PAWL_SECRET_SIZE])
{
    if (secret.size == 0) return secret;
    uint8_t hash[SHA1_SIZE];
    sha1(secret, hash);
    return bytes_of(memcpy(storage, hash, PAWL_SECRET_SIZE), PAWL_SECRET_SIZE);
}

bool secrets_are_equal(struct bytes left, struct bytes right)
{
    if (left.size != right.size) return false;
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < left.size; i++) difference |= left.data[i] ^ right.data[i];
    return difference == 0;
}

static enum pawl_status check_secret(struct bytes secret, struct refusal *refusal)
{
    if (secret.size == PAWL_SECRET_SIZE) return PAWL_OK;
    return refuse(refusal, PAWL_INVALID, "a session's secret is %d random bytes", PAWL_SECRET_SIZE);
}

enum pawl_status secret_validate_request(const struct request *request, struct refusal *refusal)
{
    if (request->method == METHOD_CREATE_SESSION) {
        RETURN_IF_FAILED(request_validate(request, refusal));
        struct bytes secret = request->create_session.secret;
        return secret.size > 0 ? check_secret(secret, refusal) : PAWL_OK;
    }
    RETURN_IF_FAILED(check_secret(request->resume.secret, refusal));
    if (request->resume.tenancy == 0)
        return refuse(refusal, PAWL_INVALID, "a tenancy is a random number other than zero");
    /* The lease and the origin obey the rules for a new session's. */
    static const uint8_t nonce[NONCE_SIZE];
    struct request creation = {.method = METHOD_CREATE_SESSION,
                               .create_session = {bytes_of(nonce, sizeof nonce),
                                                  request->resume.lease_ms,
                                                  request->resume.origin}};
    return request_validate(&creation, refusal);
}
