/* cell/core/master/read_barrier.h: says when a read or a renewal may be answered: once a majority
 * has confirmed this replica as master, in a barrier that started after the request arrived. An
 * earlier barrier would not do, since another master may have taken over and served writes since.
 * One barrier serves every request that waits for it. The struct starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Barriers asked of Paxos and not yet confirmed. Paxos runs one at a time, and with a second
 * already asked for, it begins that as soon as the first has its majority. */
#define UNCONFIRMED_BARRIERS 2

struct read_barrier {
    uint64_t started; /* Barriers are counted from 1, here and in the functions below. */
    uint64_t confirmed;
    uint64_t paxos_numbers[UNCONFIRMED_BARRIERS]; /* What Paxos calls each of those. */
    bool wanted;                                  /* Set it to have the next one started. */
};

/* The barrier that a request which has just arrived must wait for. */
static inline uint64_t read_barrier_next(const struct read_barrier *barrier)
{
    return barrier->started + 1;
}

static inline bool read_barrier_has_passed(const struct read_barrier *barrier, uint64_t awaited)
{
    return barrier->confirmed >= awaited;
}

static inline bool read_barrier_should_start(const struct read_barrier *barrier)
{
    return barrier->wanted && barrier->started - barrier->confirmed < UNCONFIRMED_BARRIERS;
}

static inline void read_barrier_on_started(struct read_barrier *barrier, uint64_t paxos_number)
{
    if (!read_barrier_should_start(barrier)) return;
    barrier->paxos_numbers[barrier->started++ % UNCONFIRMED_BARRIERS] = paxos_number;
    barrier->wanted = false;
}

/* Returns whether any more barriers have passed. */
static inline bool read_barrier_on_confirmed(struct read_barrier *barrier, uint64_t paxos_number)
{
    uint64_t before = barrier->confirmed;
    while (barrier->confirmed < barrier->started &&
           barrier->paxos_numbers[barrier->confirmed % UNCONFIRMED_BARRIERS] <= paxos_number)
        barrier->confirmed++;
    return barrier->confirmed > before;
}
