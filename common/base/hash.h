/* common/base/hash.h: checksums, and uthash with a secret key, so that a client cannot choose
 * names that collide. Include this instead of uthash.h. A table iterates in the order of insertion
 * whatever the key, but that order differs after a restart: replicated state must not depend on it.
 */
#pragma once

#include "common/base/bytes.h"

/* XXH3, 64 bits. Stable across releases; it catches accidents, not tampering. */
uint64_t hash_checksum(struct bytes bytes);
/* A server's shell calls this once, with a random number, before any table exists. */
void hash_set_key(uint64_t key);
uint64_t hash_keyed(struct bytes bytes);

#define HASH_FUNCTION(data, size, result) ((result) = (unsigned)hash_keyed(bytes_of(data, size)))
#include <uthash.h>
