/* common/base/rate_limit.h: bounds how often one kind of log line is written, so that whoever can
 * cause the line cannot flood the log. It reads no clock and writes nothing, so cores can use it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. A window opens with the first line after the last window has ended. */
struct rate_limit {
    uint64_t window_end_ms;
    uint32_t allowed; /* Lines in the present window. */
    uint64_t dropped; /* Lines since rate_limit_take_dropped. */
};

/* Whether to write one more line, at most `lines` being allowed in each `window_ms`. */
bool rate_limit_allows(struct rate_limit *limit, uint32_t lines, uint64_t window_ms,
                       uint64_t now_ms);
/* How many lines were dropped since the last call, for the next line to mention. */
uint64_t rate_limit_take_dropped(struct rate_limit *limit);
