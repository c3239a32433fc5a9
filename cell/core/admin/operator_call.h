/* cell/core/admin/operator_call.h: a request that only an administrator may make, or a replica
 * that rejoins. It is advanced once a turn until it has been answered. */
#pragma once

#include "cell/core/admin/view.h"

struct operator_call {
    struct waiting_call waiting;
    uint64_t epoch;       /* That in which this replica was serving when the call came, or zero. */
    uint64_t target;      /* The replica, the slot or the backup's part that the call is about. */
    uint64_t deadline_ms; /* Zero if it has none yet. */
    uint64_t noted_ms;    /* The time that a call gave the log for a backup; zero until then. */
    uint64_t incarnation; /* Of a replica that rejoins. */
    char address[];       /* Of a replica to add. */
};
