#include "common/base/rate_limit.h"

bool rate_limit_allows(struct rate_limit *limit, uint32_t lines, uint64_t window_ms,
                       uint64_t now_ms)
{
    if (now_ms >= limit->window_end_ms) {
        limit->window_end_ms = now_ms + window_ms;
        limit->allowed = 0;
    }
    if (limit->allowed >= lines) {
        limit->dropped++;
        return false;
    }
    limit->allowed++;
    return true;
}

uint64_t rate_limit_take_dropped(struct rate_limit *limit)
{
    uint64_t dropped = limit->dropped;
    limit->dropped = 0;
    return dropped;
}
