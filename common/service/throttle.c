#include "common/service/throttle.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    WINDOW_MS = 10000,
    LINES_PER_WINDOW = 10
};

void throttle_warn(struct rate_limit *limit, const char *format, ...)
{
    if (!rate_limit_allows(limit, LINES_PER_WINDOW, WINDOW_MS, clock_now_ms())) return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    uint64_t dropped = rate_limit_take_dropped(limit);
    if (dropped == 0)
        log_warning("%s", line);
    else
        log_warning("%s (%" PRIu64 " more like this were not logged)", line, dropped);
}
