/* common/base/sha1.h: SHA-1, for the form in which ZooKeeper's ACLs name a password. */
#pragma once

#include "common/base/bytes.h"

#define SHA1_BASE64_SIZE 28

/* Writes the hash in base64, and a terminator. */
void sha1_base64(struct bytes bytes, char hash[SHA1_BASE64_SIZE + 1]);
