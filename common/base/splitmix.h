/* common/base/splitmix.h: SplitMix64, for jitter and other numbers that a seed must reproduce. They
 * are predictable from the seed; random.h has the other kind. */
#pragma once

#include <stdint.h>

/* Advances `*state`, which starts as the seed. Neighbouring seeds give unrelated streams. */
static inline uint64_t splitmix_next(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}
