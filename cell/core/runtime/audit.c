#include "cell/core/runtime/audit.h"

#include "common/base/buffer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define LINES_PER_SECOND 20
#define LINE_SIZE 2048

void audit_log(struct audit *audit, enum audit_topic topic, uint64_t now_ms, const char *format,
               ...)
{
    struct rate_limit *limit = &audit->topics[topic];
    if (audit->log == NULL || !rate_limit_allows(limit, LINES_PER_SECOND, 1000, now_ms)) return;

    char event[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(event, sizeof event, format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    buffer_format(&line, "%s", event);
    uint64_t dropped = rate_limit_take_dropped(limit);
    if (dropped > 0)
        buffer_format(&line, " (%" PRIu64 " more of this kind were not logged)", dropped);
    audit->log(audit->context, (const char *)line.data);
    buffer_free(&line);
}
