#include "cell/core/runtime/runtime.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#define LINE_BYTES 1024
#define SPARING_INTERVAL_MS 1000

void runtime_init(struct runtime *runtime, const struct replica_effects *effects, uint64_t stall_ms)
{
    *runtime = (struct runtime){
        .effects = *effects, .stall_ms = stall_ms, .audit = {effects->log, effects->context}};
    decoder_init(&runtime->decoder);
}

void runtime_free(struct runtime *runtime)
{
    decoder_free(&runtime->decoder);
}

uint64_t runtime_set_time(struct runtime *runtime, uint64_t now_ms)
{
    runtime->now_ms = now_ms;
    uint64_t stalled_ms = now_ms - runtime->turn_ms;
    if (stalled_ms <= runtime->stall_ms || now_ms <= runtime->due_ms + runtime->stall_ms) return 0;
    runtime->turn_ms = now_ms;
    runtime->counters[REPLICA_COUNT_STALL]++;
    runtime->excused_until_ms = now_ms + runtime->stall_ms;
    runtime_log(runtime, "this replica did not run for %" PRIu64 " ms", stalled_ms);
    return stalled_ms;
}

void runtime_begin_turn(struct runtime *runtime, uint64_t wall_ms)
{
    runtime->wall_ms = wall_ms;
    runtime->turn_ms = runtime->now_ms;
    runtime->due_ms = UINT64_MAX;
}

void runtime_wake_by(struct runtime *runtime, uint64_t time_ms)
{
    if (time_ms < runtime->due_ms) runtime->due_ms = MAX(time_ms, runtime->now_ms);
}

bool runtime_overdue(struct runtime *runtime, uint64_t deadline_ms)
{
    deadline_ms = MAX(deadline_ms, runtime->excused_until_ms);
    if (runtime->now_ms >= deadline_ms) return true;
    runtime_wake_by(runtime, deadline_ms);
    return false;
}

__attribute__((format(printf, 2, 0))) static void log_line(struct runtime *runtime,
                                                           const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    (void)vsnprintf(line, sizeof line, format, arguments);
    runtime->effects.log(runtime->effects.context, line);
}

void runtime_log(struct runtime *runtime, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(runtime, format, arguments);
    va_end(arguments);
}

void runtime_log_sparingly(struct runtime *runtime, const char *format, ...)
{
    if (!rate_limit_allows(&runtime->sparing, 1, SPARING_INTERVAL_MS, runtime->now_ms)) return;
    va_list arguments;
    va_start(arguments, format);
    log_line(runtime, format, arguments);
    va_end(arguments);
}

void runtime_stop(struct runtime *runtime, const char *message)
{
    if (runtime->stopped) return;
    runtime->stopped = true;
    runtime->effects.stop(runtime->effects.context, message);
}

const char *replica_counter_name(enum replica_counter counter)
{
    static const char *const names[REPLICA_COUNTERS] = {
        [REPLICA_COUNT_WRITE] = "write",
        [REPLICA_COUNT_SAVE] = "save",
        [REPLICA_COUNT_LOG_HELD] = "log_held",
        [REPLICA_COUNT_HISTORY_DEFERRED] = "history_deferred",
        [REPLICA_COUNT_STALL] = "stall",
        [REPLICA_COUNT_BAD_FRAME] = "bad_frame",
        [REPLICA_COUNT_CONNECTION_REFUSED] = "connection_refused",
        [REPLICA_COUNT_INPUT_PAUSED] = "input_paused",
        [REPLICA_COUNT_NOT_MASTER] = "not_master",
        [REPLICA_COUNT_DIALS_CROSSED] = "dials_crossed",
        [REPLICA_COUNT_LINK_SILENT] = "link_silent",
        [REPLICA_COUNT_SNAPSHOT_SENT] = "snapshot_sent",
        [REPLICA_COUNT_SNAPSHOT_INSTALLED] = "snapshot_installed",
        [REPLICA_COUNT_SNAPSHOT_ABANDONED] = "snapshot_abandoned",
        [REPLICA_COUNT_GARBAGE_ERASED] = "garbage_erased",
        [REPLICA_COUNT_CHECKSUM] = "checksum",
        [REPLICA_COUNT_BACKUP] = "backup",
    };
    return names[counter];
}
