/* common/api/status.h: statuses in words, and refusals that carry their own message. */
#pragma once

#include "common/api/messages.h"

/* Returns from the calling function, with the status, unless that is PAWL_OK. */
#define RETURN_IF_FAILED(call)                                                                     \
    do {                                                                                           \
        enum pawl_status returned = (call);                                                        \
        if (returned != PAWL_OK) return returned;                                                  \
    } while (0)

/* Such as "not_found"; "unknown" for one from a later release. */
const char *status_name(enum pawl_status status);
const char *status_description(enum pawl_status status);

/* A failure whose message points into this same struct, so never copy one. */
struct refusal {
    struct failure failure;
    char message[PAWL_MAX_PATH + 256];
};

/* Fills `refusal` and returns `status`. The message may quote only text known to be printable. */
__attribute__((format(printf, 3, 4))) enum pawl_status
refuse(struct refusal *refusal, enum pawl_status status, const char *format, ...);
