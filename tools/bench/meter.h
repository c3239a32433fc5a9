/* tools/bench/meter.h: times a load: its warm-up, then the stretch that counts. Each thread notes
 * its operations in samples of its own, so measuring takes no lock. Both start zeroed. */
#pragma once

#include "tools/bench/bench.h"

#include <stdatomic.h>

/* Each power of two of nanoseconds is cut into 64 buckets, so a percentile is within 1%. */
#define SAMPLE_STEPS 64
#define SAMPLE_BUCKETS (40 * SAMPLE_STEPS)

struct samples {
    uint64_t counts[SAMPLE_BUCKETS];
};

enum phase {
    PHASE_WARMING,
    PHASE_MEASURING,
    PHASE_OVER,
};

struct meter {
    _Atomic enum phase phase;
    double seconds;
    double server_cores;
    double master_cores;
    double generator_cores;
    uint64_t resident_mib;
    uint64_t elections;
};

/* Sleeps through both phases while other threads make the load. */
void meter_run(struct meter *meter, const struct bench *bench);
/* Notes an operation that began at `*began_ns` and has just ended, and sets that to now. Returns
 * whether to make another. */
bool meter_note(struct meter *meter, struct samples *samples, uint64_t *began_ns);
void samples_add(struct samples *sum, const struct samples *samples);
/* The fields of a line: the use of memory and processors; and with samples, rate and latency. */
json_t *meter_report(const struct meter *meter, const struct bench *bench,
                     const struct samples *samples);
