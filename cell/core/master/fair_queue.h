/* cell/core/master/fair_queue.h: gives its members equal shares of bytes. Imagine that all were
 * served side by side, at the same rate. The first in the queue is the one whose next item would
 * then be finished first. So a small item passes large ones, and no item waits for ever.
 * Both structs start zeroed. */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fair_place {
    RB_ENTRY(fair_place) by_finish;
    uint64_t start;  /* Of its next item, on the queue's clock. */
    size_t bytes;    /* Of that item. */
    uint64_t serial; /* Breaks ties. Zero unless it is in the queue. */
};

struct fair_queue {
    RB_HEAD(fair_tree, fair_place) places;
    size_t count;
    uint64_t clock; /* The bytes that a member who was always there would have had. */
    uint64_t last_serial;
};

static inline bool fair_place_is_queued(const struct fair_place *place)
{
    return place->serial != 0;
}

/* For a member that is queued already, this only gives its next item another size. */
void fair_queue_join(struct fair_queue *queue, struct fair_place *place, size_t bytes);
void fair_queue_leave(struct fair_queue *queue, struct fair_place *place);
/* NULL if it is empty. */
struct fair_place *fair_queue_first(struct fair_queue *queue);
/* Takes the first member out, and charges it for its item. */
struct fair_place *fair_queue_serve(struct fair_queue *queue);
