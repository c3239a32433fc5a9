/* tools/pawl/locks/eligibility.h: polls --eligible for a candidate that does not lead yet. Without
 * that option it has always passed. Main thread only, after signals_catch. */
#pragma once

#include "tools/pawl/run/probe.h"

struct eligibility {
    enum {
        ELIGIBILITY_UNKNOWN,
        ELIGIBILITY_PASSED,
        ELIGIBILITY_FAILED
    } verdict; /* Of the last probe that has ended. */

    struct probe_settings settings;
    struct probe probe;
    bool is_probing;
    uint64_t next_ms;
};

/* Starts afresh: a probe that is under way does not count. The struct may be zeroed. */
void eligibility_begin(struct eligibility *eligibility, const struct probe_settings *probes);
/* As signals_sleep, and it also returns when a probe ends. */
void eligibility_sleep(struct eligibility *eligibility, uint64_t until_ms);
void eligibility_end(struct eligibility *eligibility);
