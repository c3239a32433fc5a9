/* common/net/turnstile.h: lets a bounded number of callers through in each turn of a libev loop,
 * and the rest in later turns, in order of arrival. However many streams are ready at once, a turn
 * then stays short, and whatever does not go through the turnstile is not kept waiting. */
#pragma once

#include <bsd/sys/queue.h>
#include <ev.h>
#include <stdbool.h>
#include <stdint.h>

struct turnstile_place {
    void (*on_turn)(struct turnstile_place *place); /* The owner sets this, and zeroes the rest. */
    TAILQ_ENTRY(turnstile_place) link;
    uint64_t since_ms;
    bool is_waiting;
};

struct turnstile {
    struct ev_loop *loop;
    unsigned per_turn;
    unsigned turn;
    unsigned passed; /* In that turn. */
    TAILQ_HEAD(, turnstile_place) queue;
    ev_timer work;
};

/* It needs no undoing, once every place has left. */
void turnstile_init(struct turnstile *turnstile, struct ev_loop *loop, unsigned per_turn);
/* True to go on now. Otherwise the place waits, and gets on_turn from the loop. */
bool turnstile_pass(struct turnstile *turnstile, struct turnstile_place *place);
/* Accepts a place that is not waiting. */
void turnstile_leave(struct turnstile *turnstile, struct turnstile_place *place);
/* How long the first in the queue has waited; zero if nobody does. */
uint64_t turnstile_delay_ms(const struct turnstile *turnstile);
