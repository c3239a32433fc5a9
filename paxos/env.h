/* paxos/env.h: what every part of Paxos needs from its surroundings: which replica this is, its
 * settings, the time, random jitter, the operator's log and the counters. The time is whatever the
 * owner last passed in. No timer is ever set: a part asks env_due in each turn, and the earliest
 * time that has not come yet decides when the next turn is. Any part may add to a counter, or bring
 * `wake_ms` forward. */
#pragma once

#include "common/base/invariant.h"
#include "paxos/paxos.h"

#include <sys/param.h>

struct paxos_env {
    uint32_t number;
    uint64_t incarnation;
    struct paxos_settings settings; /* With the defaults filled in. */
    size_t most_flight_bytes;       /* The setting as it was before env_limit_flight. */
    struct paxos_effects effects;
    uint64_t random;
    uint64_t now_ms;
    uint64_t wake_ms;        /* The latest time for the next turn. */
    uint64_t grace_until_ms; /* See env_just_resumed. */
    uint64_t counts[PAXOS_COUNTERS];
};

void env_init(struct paxos_env *env, const struct paxos_options *options);
/* As paxos_limit_flight. */
void env_limit_flight(struct paxos_env *env, size_t bytes);
/* Moves the time forward, never back. A long jump means that this process was paused. */
void env_tick(struct paxos_env *env, uint64_t now_ms);
/* Whether that time has come. If it has not, there will be a turn when it does. */
bool env_due(struct paxos_env *env, uint64_t time_ms);
/* True for a short while after this process was paused. Messages and the disk's answer may still be
 * waiting to be read, so silence must not be taken for a failure yet. */
bool env_just_resumed(struct paxos_env *env);
/* A random number below `bound`. */
uint64_t env_jitter(struct paxos_env *env, uint64_t bound);
__attribute__((format(printf, 2, 3))) void env_log(struct paxos_env *env, const char *format, ...);
