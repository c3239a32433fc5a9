/* cell/core/master/lapses.h: ends containers and nodes with a time to live. The state says when
 * each is due by the wall clock, so a new master starts no time afresh. The master enters the due
 * ones in rounds of a bounded size, and each round applies before the next is chosen. */
#pragma once

#include "cell/core/master/batches.h"
#include "cell/core/master/context.h"

struct lapses {
    const struct master_context *context;
    struct batches *batches;
    struct cache *cache;
    uint64_t last_position; /* Of the last round's last entry. */
    uint64_t next_round_ms;
    struct blocked_lapse *blocked; /* By path: those that wait at the cache's gate. */
};

void lapses_free(struct lapses *lapses);
/* Enters a round, if one is due. */
void lapses_on_time(struct lapses *lapses);
/* When that is; UINT64_MAX if none is, or while the last is in flight. */
uint64_t lapses_deadline_ms(const struct lapses *lapses);
