/* cell/core/master/timers.h: the one way in which time comes to change the replicated state. The
 * state says only that something is being timed. Each master times it afresh, and when the timer is
 * due, enters a decision in the log. A timer never comes early, and nothing here shortens one.
 *
 * The owner embeds a `struct master_timer` and finds itself with CONTAINER_OF. Timers of one kind
 * that are due together come in the order started. Both structs start zeroed. */
#pragma once

#include "common/base/deadlines.h"

enum timer_kind {
    TIMER_LEASE,        /* Leads to ENTRY_EXPIRE. */
    TIMER_LOCK_DELAY,   /* Leads to ENTRY_END_DELAY. */
    TIMER_SWEEP,        /* Leads to ENTRY_SWEEP. */
    TIMER_FORMER_LEASE, /* Lets the changes of a resumed session give up its former locks. */
    TIMER_KINDS,
};

struct master_timer {
    struct deadline end; /* On the clock of its kind. */
};

struct timers {
    struct timer_clock {
        struct deadlines running;
        uint64_t skipped_ms;    /* How far this clock is behind the master's. */
        uint64_t not_before_ms; /* No timer is due before this, on the master's clock. */
        bool suspended;         /* While it is set, no timer is due. The clock runs on. */
    } kinds[TIMER_KINDS];
};

/* Starts it; or, if it is running, makes it last at least that long from now. */
void timers_start(struct timers *timers, enum timer_kind kind, struct master_timer *timer,
                  uint64_t length_ms, uint64_t now_ms);
void timers_cancel(struct timers *timers, enum timer_kind kind, struct master_timer *timer);
/* False once it has been taken as due, or cancelled. */
bool timer_is_running(const struct master_timer *timer);
uint64_t timers_left_ms(const struct timers *timers, enum timer_kind kind,
                        const struct master_timer *timer, uint64_t now_ms);

/* That much time does not count for the running timers of this kind. */
void timers_skip(struct timers *timers, enum timer_kind kind, uint64_t length_ms);
void timers_defer_until(struct timers *timers, enum timer_kind kind, uint64_t time_ms);
void timers_suspend(struct timers *timers, enum timer_kind kind, bool suspended);

/* Stops and returns the earliest of this kind that is due; NULL if none is. */
struct master_timer *timers_take_due(struct timers *timers, enum timer_kind kind, uint64_t now_ms);
/* When the next of any kind is due; UINT64_MAX for never. */
uint64_t timers_next_ms(const struct timers *timers);
