/* client/core/admin/status_fanout.h: asks every replica for its status or its checksum, and joins
 * the answers. Each replica gets a link of its own, so no master is needed, and one that hangs
 * delays no other. */
#pragma once

#include "client/core/locator/locator.h"

struct status_fanouts {
    struct client_transport *transport;
    const struct locator *locator; /* For the addresses, and what is known of the cell. */
    TAILQ_HEAD(, status_fanout) running;
};

/* Takes charge of the call. `verified` is the master's answer to a verify, or NULL for a status. */
void status_fanout_begin(struct status_fanouts *fanouts, struct client_call *call,
                         const struct result *verified);
/* Ends each with the answers that have come so far. */
void status_fanouts_finish(struct status_fanouts *fanouts);
