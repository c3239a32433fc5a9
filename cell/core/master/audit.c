#include "cell/core/master/audit.h"

#include "common/base/buffer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define LINES_PER_SECOND 20
#define LINE_SIZE 2048

void audit_log(struct audit *audit, enum audit_topic topic, uint64_t now_ms, const char *format,
               ...)
{
    struct audit_allowance *allowance = &audit->topics[topic];
    if (audit->log == NULL) return;
    if (allowance->second != now_ms / 1000) allowance->lines = 0;
    allowance->second = now_ms / 1000;
    if (allowance->lines >= LINES_PER_SECOND) {
        allowance->dropped++;
        return;
    }
    allowance->lines++;

    char event[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(event, sizeof event, format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    buffer_format(&line, "%s", event);
    if (allowance->dropped > 0)
        buffer_format(&line, " (%" PRIu64 " more of this kind were not logged)",
                      allowance->dropped);
    allowance->dropped = 0;
    audit->log(audit->context, (const char *)line.data);
    buffer_free(&line);
}
