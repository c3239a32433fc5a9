/* tests/simulation/campaign/upgrade.h: a rolling upgrade, among the faults. It restarts the
 * founders of an old cell on the latest release one by one, and may not get through them all. */
#pragma once

#include "tests/simulation/cell/sim.h"

struct upgrade {
    struct sim *sim;
    struct timer timer;
    uint64_t longest_pause;
};

void upgrade_start(struct upgrade *upgrade, struct sim *sim, uint64_t length);
void upgrade_stop(struct upgrade *upgrade);
