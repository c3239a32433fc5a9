/* cell/daemon/throttle.h: warnings that strangers can cause, at a rate that they cannot raise. */
#pragma once

#include <stdint.h>

/* One for each kind of warning. Starts zeroed. */
struct throttle {
    uint64_t window_end_ms;
    uint64_t logged;
    uint64_t skipped;
};

/* Logs at most ten lines in ten seconds. The next line that gets through counts those skipped. */
__attribute__((format(printf, 2, 3))) void throttle_warn(struct throttle *throttle,
                                                         const char *format, ...);
