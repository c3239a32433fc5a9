/* tests/simulation/campaign/wipes.h: in a cell of pods, volumes are lost while the other faults go
 * on, and the founding step is run again and again. In any other cell these do nothing. */
#pragma once

#include "tests/simulation/cell/sim.h"

struct wipes {
    struct sim *sim;
    struct timer timer;
    uint64_t longest_pause;
    unsigned left;
};

/* They always leave a majority with its data, so the cell must heal. */
void wipes_start(struct wipes *wipes, struct sim *sim, uint64_t length);
void wipes_stop(struct wipes *wipes);
/* Whether every address has a voter again. */
bool wipes_are_healed(const struct sim *sim);
/* Ends a seed: wipes a majority of the volumes, or all, and checks that no cell comes of them. */
void wipes_check_disaster(struct sim *sim);
