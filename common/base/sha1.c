#include "common/base/sha1.h"

#include "common/base/invariant.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

void sha1_base64(struct bytes bytes, char hash[SHA1_BASE64_SIZE + 1])
{
    uint8_t digest[SHA_DIGEST_LENGTH];
    INVARIANT(SHA1(bytes.data, bytes.size, digest) != NULL);
    EVP_EncodeBlock((uint8_t *)hash, digest, sizeof digest);
}
