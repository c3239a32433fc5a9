/* client/core/locator/standby.h: keeps an idle link to the heir, with a locate waiting on it.
 * Without that link, every client would ask a new master for a handshake in the same instant. */
#pragma once

#include "client/core/locator/monitor.h"

struct heir_standby {
    struct contacts *contacts;
    struct master_monitor *monitor;
    uint64_t dial_ms; /* CLIENT_NEVER while no dial is planned. */
    /* The client has searched again, or has had a standby. Whatever makes it dial now makes all
     * clients dial, so they spread their dials out. */
    bool in_crowd;
};

/* `heir` is NULL if no standby is wanted. Returns when it is next needed. */
uint64_t heir_standby_step(struct heir_standby *standby, struct replica_address *heir);
