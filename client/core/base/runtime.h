/* client/core/base/runtime.h: what every part of the core shares: the shell's effects, the time,
 * timers, random numbers and scratch memory. It knows nothing of the cell. */
#pragma once

#include "client/core/api/effects.h"
#include "common/api/methods.h"
#include "common/base/deadlines.h"
#include "common/wire/methods.h"

#include <bsd/sys/queue.h>
#include <sys/param.h>

struct client_timer {
    struct deadline deadline;
    void (*fire)(struct client_timer *timer);
};

struct client_runtime {
    struct client_effects effects;
    uint64_t now_ms;   /* Set by each public function that is given the time. */
    uint64_t flush_ms; /* When the shell was last told to flush next. */
    bool needs_flush;  /* Work has come up that cannot wait until then. */
    struct deadlines timers;
    uint64_t random[2];
    struct decoder decoder; /* What it decodes lasts until the next message or flush. */
    struct buffer scratch;
};

void client_runtime_init(struct client_runtime *runtime, const struct client_effects *effects,
                         const uint64_t seed[2]);
void client_runtime_free(struct client_runtime *runtime);
uint64_t client_random(struct client_runtime *runtime);
/* Sets or moves the timer; CLIENT_NEVER stops it. */
void client_timer_set(struct client_runtime *runtime, struct client_timer *timer, uint64_t due_ms);
/* CLIENT_NEVER if it is not set. */
uint64_t client_timer_due_ms(const struct client_timer *timer);
void client_timers_fire(struct client_runtime *runtime);
