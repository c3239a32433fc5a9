#include "cell/core/master/timers.h"

#include "common/base/memory.h"

#include <sys/param.h>

static uint64_t read_clock(const struct timer_clock *clock, uint64_t now_ms)
{
    return now_ms > clock->skipped_ms ? now_ms - clock->skipped_ms : 0;
}

void timers_start(struct timers *timers, enum timer_kind kind, struct master_timer *timer,
                  uint64_t length_ms, uint64_t now_ms)
{
    struct timer_clock *clock = &timers->kinds[kind];
    uint64_t end_ms = read_clock(clock, now_ms) + length_ms;
    if (!timer_is_running(timer) || end_ms > timer->end.due_ms)
        deadlines_set(&clock->running, &timer->end, end_ms);
}

void timers_cancel(struct timers *timers, enum timer_kind kind, struct master_timer *timer)
{
    deadlines_cancel(&timers->kinds[kind].running, &timer->end);
}

bool timer_is_running(const struct master_timer *timer)
{
    return timer->end.order != 0;
}

uint64_t timers_left_ms(const struct timers *timers, enum timer_kind kind,
                        const struct master_timer *timer, uint64_t now_ms)
{
    uint64_t clock_ms = read_clock(&timers->kinds[kind], now_ms);
    return timer->end.due_ms > clock_ms ? timer->end.due_ms - clock_ms : 0;
}

void timers_skip(struct timers *timers, enum timer_kind kind, uint64_t length_ms)
{
    timers->kinds[kind].skipped_ms += length_ms;
}

void timers_defer_until(struct timers *timers, enum timer_kind kind, uint64_t time_ms)
{
    timers->kinds[kind].not_before_ms = MAX(timers->kinds[kind].not_before_ms, time_ms);
}

void timers_suspend(struct timers *timers, enum timer_kind kind, bool suspended)
{
    timers->kinds[kind].suspended = suspended;
}

struct master_timer *timers_take_due(struct timers *timers, enum timer_kind kind, uint64_t now_ms)
{
    struct timer_clock *clock = &timers->kinds[kind];
    if (clock->suspended || now_ms < clock->not_before_ms) return NULL;
    struct deadline *end = deadlines_take_due(&clock->running, read_clock(clock, now_ms));
    return end != NULL ? CONTAINER_OF(end, struct master_timer, end) : NULL;
}

uint64_t timers_next_ms(const struct timers *timers)
{
    uint64_t next_ms = UINT64_MAX;
    for (enum timer_kind kind = 0; kind < TIMER_KINDS; kind++) {
        const struct timer_clock *clock = &timers->kinds[kind];
        uint64_t end_ms = deadlines_next_ms(&clock->running);
        if (clock->suspended || end_ms == UINT64_MAX) continue;
        next_ms = MIN(next_ms, MAX(end_ms + clock->skipped_ms, clock->not_before_ms));
    }
    return next_ms;
}
