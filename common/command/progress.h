/* common/command/progress.h: one line on standard error that is rewritten as a long job
 * goes on. Unless that is a terminal, these do nothing. One thread only. */
#pragma once

#include <stdint.h>

/* Cheap enough to call for each node. `total` is zero if it is not known. */
void progress_show(const char *step, uint64_t done, uint64_t total);
/* Call it before printing anything else. The calls of report.h do that themselves. */
void progress_clear(void);
