#include "common/command/progress.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define INTERVAL_MS 200
#define ERASE_LINE "\r\033[K"

static uint64_t next_ms;
static bool is_shown;

void progress_show(const char *step, uint64_t done, uint64_t total)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms < next_ms) return;
    next_ms = now_ms + INTERVAL_MS;
    if (!isatty(STDERR_FILENO)) return;
    if (total > 0)
        fprintf(stderr, ERASE_LINE "%s: %" PRIu64 " of %" PRIu64 " nodes", step, done, total);
    else
        fprintf(stderr, ERASE_LINE "%s: %" PRIu64 " nodes", step, done);
    is_shown = true;
}

void progress_clear(void)
{
    if (!is_shown) return;
    fputs(ERASE_LINE, stderr);
    is_shown = false;
}
