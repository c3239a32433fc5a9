/* tests/simulation/http/seed.h: one seed in which gateways serve callers over HTTP. */
#pragma once

#include "tests/simulation/world/tally.h"

/* Whether the seed is one of those that have such a run, after their usual one. */
bool web_has_seed(uint64_t seed);
/* As seed_run. */
uint64_t web_run(uint64_t seed, FILE *trace, struct tally *tally);
