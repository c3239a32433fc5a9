/* common/net/read_budget.h: bounds how many streams are read in one turn of a libev loop. The rest
 * wait for later turns, in order of arrival. So a turn stays short however many clients send at
 * once, and streams that have no budget, such as those between replicas, are not kept waiting. */
#pragma once

#include <bsd/sys/queue.h>
#include <ev.h>
#include <stdbool.h>
#include <stdint.h>

/* One stream's place in the queue. */
struct read_budget_place {
    void (*on_turn)(
        struct read_budget_place *place); /* The owner sets this, and zeroes the rest. */
    TAILQ_ENTRY(read_budget_place) link;
    uint64_t since_ms;
    bool is_waiting;
};

struct read_budget {
    struct ev_loop *loop;
    unsigned per_turn;
    unsigned turn;  /* The last ev_iteration in which a read was asked for. */
    unsigned taken; /* Reads allowed in that turn. */
    TAILQ_HEAD(, read_budget_place) queue;
    ev_timer work;
};

/* There is nothing to free, once every place has left. */
void read_budget_init(struct read_budget *budget, struct ev_loop *loop, unsigned per_turn);
/* True if the stream may read now. Otherwise it is queued, and gets on_turn from the loop. */
bool read_budget_take(struct read_budget *budget, struct read_budget_place *place);
/* Accepts a place that is not waiting. */
void read_budget_leave(struct read_budget *budget, struct read_budget_place *place);
/* How long the first in the queue has waited; zero if nobody does. */
uint64_t read_budget_delay_ms(const struct read_budget *budget);
