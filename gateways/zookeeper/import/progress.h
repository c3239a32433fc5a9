/* gateways/zookeeper/import/progress.h: one line on standard error that is rewritten as the import
 * goes on. Unless that is a terminal, these do nothing. */
#pragma once

#include <stdint.h>

/* Cheap enough to call for each node. `total` is zero if it is not known. */
void progress_show(const char *step, uint64_t done, uint64_t total);
/* Call it before printing anything else. */
void progress_clear(void);
