/* common/base/log.h: one line an event on standard error: UTC time, level, message. The whole
 * message is escaped, so users' text can be passed as it is. Any thread may log. */
#pragma once

#include <stdint.h>

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

/* A message longer than 4 KiB is cut. */
__attribute__((format(printf, 2, 3))) void log_write(enum log_level level, const char *format, ...);

#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* From now on logging never waits for the reader of standard error: a thread writes the lines, and
 * those that do not fit a 256 KiB queue are dropped and counted. exit() gives the queue a second to
 * drain. Call it at most once. */
void log_start_writer(void);
uint64_t log_dropped_count(void);
