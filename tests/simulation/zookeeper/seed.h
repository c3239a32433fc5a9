/* tests/simulation/zookeeper/seed.h: one seed in which gateways serve ZooKeeper's clients. */
#pragma once

#include "tests/simulation/world/tally.h"

/* Whether the seed is one of those that run gateways. */
bool zoo_has_seed(uint64_t seed);
/* As seed_run. */
uint64_t zoo_run(uint64_t seed, FILE *trace, struct tally *tally);
