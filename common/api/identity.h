/* common/api/identity.h: who a certificate says its holder is. The shell reads it from a verified
 * certificate; the core decides what that holder may do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct identity {
    bool is_replica;
    uint32_t replica;   /* A replica's number; zero for a client. */
    uint64_t cell;      /* A replica's cell id; zero for a client. */
    char name[65];      /* The principal, or "replica-N". Printable UTF-8, terminated. */
    uint64_t issued_us; /* A revocation compares this. Renewing a certificate keeps it. */
    uint64_t expires_s; /* Since 1970. */
};
