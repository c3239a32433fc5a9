/* tests/simulation/campaign/seed.h: one whole run: settings, a workload and faults, all drawn from
 * the seed; then calm, and the checks on what is left. A broken promise ends the process. */
#pragma once

#include "tests/simulation/world/tally.h"

/* Adds what happened to `tally`. `trace` may be NULL. Returns a digest of all that was sent. */
uint64_t seed_run(uint64_t seed, FILE *trace, struct tally *tally);
