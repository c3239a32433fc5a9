/* cell/core/master/carriers.h: what the master does for carried sessions. It renews one only for a
 * `renew`, keeps their secrets out of the log, and knows which carriers wait for news of each. */
#pragma once

#include "cell/core/master/context.h"
#include "cell/core/master/leases.h"

struct carriers {
    const struct master_context *context;
    struct leases *leases;
    struct audience *audiences; /* By carried session. */
};

typedef ARRAY_OF(const uint64_t) carrier_array;

/* Appends the change, with its secret's hash in place of the secret. */
void carriers_write_hashed(struct buffer *out, const struct request *request);

/* A renewal has come. The lease must not lapse while that waits for its barrier. */
void carriers_on_renewal(struct carriers *carriers, const struct session *carrier,
                         const struct request *request);
/* Answers a valid `renew` or `claim`. A claim that still waits makes its carrier a listener. */
enum pawl_status carriers_read(struct carriers *carriers, const struct session *carrier,
                               const struct request *request, struct result *result,
                               struct refusal *refusal);
/* The ids of the session's listeners, which may have ended since. */
carrier_array carriers_listening(const struct carriers *carriers, uint64_t carried);
void carriers_forget(struct carriers *carriers, const struct session *session);
