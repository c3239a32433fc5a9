/* common/api/identity.h: who a certificate says its holder is. The shell reads it from a verified
 * certificate; the core decides what that holder may do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The time of revocation that a cell with an external CA reports for a principal it does not know.
 */
#define REVOKED_STRANGER ((uint64_t)INT64_MAX)

struct identity {
    bool is_replica;
    uint32_t replica;   /* A replica's number; zero for a client. */
    uint64_t cell;      /* A replica's cell id; zero for a client. */
    char name[65];      /* The principal, or "replica-N". Printable UTF-8, terminated. */
    uint64_t issued_us; /* A revocation compares this. Renewing a certificate keeps it. */
    uint64_t expires_s; /* Since 1970. */
    /* It is from an external CA, so it proves a name and permits nothing. A replica's number and
     * cell are then only its claim, a client's name may be empty, and a renewal has a new time. */
    bool is_external;
    bool is_rescuer; /* The core sets it, where pawld.conf has a client taken for `admin`. */
};

/* When its renewal is overdue, in seconds since 1970: 30 days before its end. An external CA's may
 * last only hours, so it gets the last tenth of its life if that is less. */
static inline uint64_t identity_due_s(const struct identity *identity)
{
    uint64_t margin_s = UINT64_C(30) * 86400;
    uint64_t tenth_s = (identity->expires_s - identity->issued_us / 1000000) / 10;
    if (identity->is_external && tenth_s < margin_s) margin_s = tenth_s;
    return identity->expires_s > margin_s ? identity->expires_s - margin_s : 0;
}
