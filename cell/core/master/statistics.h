/* cell/core/master/statistics.h: what a replica's masters have done since it started. The replica
 * owns the struct, so the counts outlast epochs. It starts zeroed. */
#pragma once

#include "cell/core/cache/cache.h"

#define LATENCY_BUCKETS 16

struct master_statistics {
    uint64_t changes;
    uint64_t reads;
    uint64_t keepalives;
    uint64_t replayed_results;
    uint64_t sessions_created;
    uint64_t sessions_expired;
    uint64_t sweep_steps;
    uint64_t lock_grants;
    uint64_t lock_waits;
    uint64_t watches_behind;
    uint64_t watches; /* At present. */
    struct cache_statistics cache;
    /* Requests answered within 2^i ms of their arrival; the last takes the rest. Not cumulative. */
    uint64_t latency_counts[LATENCY_BUCKETS];
    uint64_t latency_sum_ms;
};

static inline void statistics_note_latency(struct master_statistics *statistics,
                                           uint64_t latency_ms)
{
    size_t index = 0;
    while (index + 1 < LATENCY_BUCKETS && latency_ms > (uint64_t)1 << index) index++;
    statistics->latency_counts[index]++;
    statistics->latency_sum_ms += latency_ms;
}
