/* cell/core/master/context.h: what a replica lends to its master. All of it outlasts the epoch, and
 * none of it is the state of one of the master's parts. */
#pragma once

#include "cell/core/frontend/frontend.h"
#include "cell/core/machine/machine.h"
#include "cell/core/master/statistics.h"
#include "cell/core/master/version_gate.h"

/* Zero selects the default. */
struct master_settings {
    size_t batch_bytes;    /* A batch ends once it passes this [256 KiB]. */
    uint32_t gather_ms;    /* The longest of a small batch's waits for more entries [3]. */
    size_t pipeline_bytes; /* Of changes in flight, past which others wait their turn [1 MiB]. */
    uint32_t sweep_budget; /* Items in one step of a clean-up, or of a take-over [128]. */
};

struct master_context {
    struct master_settings settings;
    struct runtime *runtime; /* For the time, and the audit log. */
    struct frontend *frontend;
    struct machine *machine;
    struct handles *handles; /* The machine's, as is the next. */
    struct sessions *sessions;
    const struct version_gate *version; /* The replica keeps it current, as it does the next. */
    const uint32_t *member_changes;     /* A client that sees this change asks for the members. */
    struct master_statistics *statistics;
};
