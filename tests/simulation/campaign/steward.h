/* tests/simulation/campaign/steward.h: an operator who, amid the faults, hands mastership over,
 * restarts replicas, verifies the cell, and adds, replaces and removes members. */
#pragma once

#include "tests/simulation/cell/sim.h"

struct steward;

struct steward *steward_start(struct sim *sim, uint64_t length);
/* Begins nothing new. A change of members that has begun is seen through. */
void steward_pause(struct steward *steward);
bool steward_is_idle(const struct steward *steward);
