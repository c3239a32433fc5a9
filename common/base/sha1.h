/* common/base/sha1.h: SHA-1, for sessions' secrets and the passwords in ZooKeeper's ACLs. */
#pragma once

#include "common/base/bytes.h"

#define SHA1_SIZE 20
#define SHA1_BASE64_SIZE 28

void sha1(struct bytes bytes, uint8_t hash[SHA1_SIZE]);
/* Writes the hash in base64, and a terminator. */
void sha1_base64(struct bytes bytes, char hash[SHA1_BASE64_SIZE + 1]);
