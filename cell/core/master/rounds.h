/* cell/core/master/rounds.h: tells when a request may be answered: once a round that began after
 * it arrived has confirmed that this replica is still master. It starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With two, a request never waits for another's round to end before its own can start, unless the
 * load is high enough that sharing rounds matters more. */
#define ROUNDS_IN_FLIGHT 2

struct rounds {
    uint64_t started; /* Counts, not the replica's numbers, which may have gaps. */
    uint64_t confirmed;
    uint64_t numbers[ROUNDS_IN_FLIGHT];
    bool wanted;
};

/* For a request that has just arrived, and can wait for a round that something else wants. */
static inline uint64_t rounds_next_ticket(const struct rounds *rounds)
{
    return rounds->started + 1;
}

static inline uint64_t rounds_take_ticket(struct rounds *rounds)
{
    rounds->wanted = true;
    return rounds_next_ticket(rounds);
}

static inline bool rounds_honour(const struct rounds *rounds, uint64_t ticket)
{
    return rounds->confirmed >= ticket;
}

static inline bool rounds_want_another(const struct rounds *rounds)
{
    return rounds->wanted && rounds->started - rounds->confirmed < ROUNDS_IN_FLIGHT;
}

static inline void rounds_on_started(struct rounds *rounds, uint64_t number)
{
    if (!rounds_want_another(rounds)) return;
    rounds->numbers[rounds->started++ % ROUNDS_IN_FLIGHT] = number;
    rounds->wanted = false;
}

/* Returns whether any more tickets are honoured. */
static inline bool rounds_on_confirmed(struct rounds *rounds, uint64_t number)
{
    uint64_t before = rounds->confirmed;
    while (rounds->confirmed < rounds->started &&
           rounds->numbers[rounds->confirmed % ROUNDS_IN_FLIGHT] <= number)
        rounds->confirmed++;
    return rounds->confirmed > before;
}
