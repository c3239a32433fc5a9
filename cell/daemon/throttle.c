#include "cell/daemon/throttle.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    WINDOW_MS = 10000,
    LINES_PER_WINDOW = 10
};

void throttle_warn(struct throttle *throttle, const char *format, ...)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms >= throttle->window_end_ms) {
        throttle->window_end_ms = now_ms + WINDOW_MS;
        throttle->logged = 0;
    }
    if (throttle->logged == LINES_PER_WINDOW) {
        throttle->skipped++;
        return;
    }
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (throttle->skipped == 0)
        log_warning("%s", line);
    else
        log_warning("%s (%" PRIu64 " more like this were not logged)", line, throttle->skipped);
    throttle->logged++;
    throttle->skipped = 0;
}
