/* tests/simulation/cell/intruder.h: a host with a valid certificate of the cell's external CA, and
 * nothing else. It dials replicas for as long as the simulation lasts, as a client, a peer, a
 * successor or a blank replica. The run fails if it is sent anything but a refusal. */
#pragma once

#include "common/api/identity.h"
#include "tests/simulation/world/network.h"

struct sim;

struct intruder {
    struct host host;
    struct sim *sim;
    struct identity identity; /* What it claims on its present connection. */
    struct socket *socket;
    bool asked;
    uint64_t due; /* When to dial, or to hang up. */
};

struct intruder *intruder_start(struct sim *sim);
/* It may be NULL. */
void intruder_destroy(struct intruder *intruder);
