/* common/service/throttle.h: warnings that strangers can cause, at a rate that they cannot raise.
 */
#pragma once

#include "common/base/rate_limit.h"

/* Logs at most ten lines in ten seconds. The next line that gets through counts those dropped. Keep
 * one `limit` for each kind of warning. */
__attribute__((format(printf, 2, 3))) void throttle_warn(struct rate_limit *limit,
                                                         const char *format, ...);
