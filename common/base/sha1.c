#include "common/base/sha1.h"

#include "common/base/invariant.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

void sha1(struct bytes bytes, uint8_t hash[SHA1_SIZE])
{
    INVARIANT(SHA1(bytes.data, bytes.size, hash) != NULL);
}

void sha1_base64(struct bytes bytes, char hash[SHA1_BASE64_SIZE + 1])
{
    uint8_t digest[SHA1_SIZE];
    sha1(bytes, digest);
    EVP_EncodeBlock((uint8_t *)hash, digest, sizeof digest);
}
