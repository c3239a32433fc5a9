#include "tools/pawl/data/obstacles.h"

#include "tools/pawl/frame/report.h"

#include <stdarg.h>
#include <stdio.h>

#define MOST_SHOWN 100

void obstacles_add(struct obstacles *obstacles, int status, const char *format, ...)
{
    if (obstacles->count++ == 0) obstacles->status = status;
    if (obstacles->count == MOST_SHOWN + 1) report_note("there are more, which are not shown");
    if (obstacles->count > MOST_SHOWN) return;
    char message[3 * PAWL_MAX_PATH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    report_note("%s", message);
}
