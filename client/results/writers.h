/* client/results/writers.h: the names of the principals that stats have shown, kept until the
 * process ends. Programs copy a struct pawl_stat and free the call, so its writer cannot belong to
 * that. Each name is kept once, so equal stats are equal byte for byte. Any thread may call this.
 */
#pragma once

#include "common/base/bytes.h"

/* As C text. */
const char *library_keep_writer(struct text name);
