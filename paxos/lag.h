/* paxos/lag.h: whether a follower has caught up. Under load a follower always lacks a few slots, so
 * their number says little. Instead the last chosen slot is taken as a target, and the follower is
 * timed until it reaches that. The master times what the follower has synced, and the follower
 * times what it has applied; both must be satisfied. All zero is a follower that is behind. */
#pragma once

#include "paxos/env.h"

struct lag {
    uint64_t target;    /* The slot that the follower must reach next. */
    uint64_t target_ms; /* When that was the last chosen slot; 0 if there is no target yet. */
    bool prompt;        /* It reaches each target within a third of stall_ms. */
    bool caught_up;     /* It has been prompt, and no target since has taken over stall_ms. */
};

void lag_observe(struct lag *lag, const struct paxos_env *env, uint64_t reached, uint64_t chosen);
