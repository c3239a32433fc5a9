/* tests/simulation/campaign/actor.h: one user of one session at a time, and the things it can do.
 */
#pragma once

#include "tests/simulation/cell/sim.h"

#define MAX_ACTIONS 32

/* What the actors of one seed have in common. */
struct habits {
    unsigned weights[MAX_ACTIONS];
    unsigned impatience_percent;
    unsigned cache_percent;
    uint64_t paths; /* How many of the usual ones are in use. */
    uint64_t locks;
    bool bulky; /* Contents are large enough to congest links and pause watches. */

    /* Passed from one actor to another, as programs do. They may be out of date. */
    struct text sequencers[4];
    uint64_t revision;
    uint64_t contents_written;
};

struct actor {
    struct sim *sim;
    struct world *world;
    struct habits *habits;
    struct sim_client *client;
    struct sim_session *session;
    unsigned window; /* Calls that it has under way at most, waits aside. */
    unsigned under_way;
    uint64_t due;
    bool only_reads;
    bool paused; /* Then it follows no call up with another. */
};

void actions_choose_habits(struct world *world, struct habits *habits);
/* Starts one drawn thing, if it can. */
void actions_take(struct actor *actor);
