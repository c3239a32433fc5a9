/* tests/simulation/campaign/workload.h: clients that make drawn calls on a few paths, so that they
 * keep running into each other. A client that dies is replaced, and so is a session that ends. */
#pragma once

#include "tests/simulation/cell/sim.h"

struct workload;

/* It makes about `calls` calls in each `length`, and catches up after a hold-up. */
struct workload *workload_start(struct sim *sim, uint64_t length, uint64_t calls);
/* No new calls; those under way go on. */
void workload_pause(struct workload *workload);
void workload_close_sessions(struct workload *workload);
void workload_free(struct workload *workload);
