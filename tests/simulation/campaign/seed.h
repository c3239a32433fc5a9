/* tests/simulation/campaign/seed.h: one whole run: settings, a workload and faults, all drawn from
 * the seed; then calm, and the checks on what is left. A broken promise ends the process. */
#pragma once

#include "tests/simulation/cell/sim.h"

/* Adds what happened to `tally`. `trace` may be NULL. Returns a digest of all that was sent. */
uint64_t seed_run(uint64_t seed, FILE *trace, struct tally *tally);

/* For seeds with other workloads. */
struct sim_options seed_draw_options(uint64_t seed);
/* Once every client has closed its sessions or died: nothing is left, and the cell is well. */
void seed_check_end(struct sim *sim);
