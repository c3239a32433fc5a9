/* tests/simulation/campaign/faults.h: deals faults to a simulation at drawn times. Each seed has
 * its own few kinds, since a run with every kind at once seldom gets far into any of them. */
#pragma once

#include "tests/simulation/cell/sim.h"

struct faults;

/* Deals about `count` of them over `length`. */
struct faults *faults_start(struct sim *sim, uint64_t length, unsigned count);
/* Deals no more, undoes those that stand, and frees itself. */
void faults_stop(struct faults *faults);
