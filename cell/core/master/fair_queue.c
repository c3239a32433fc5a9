#include "cell/core/master/fair_queue.h"

#include <sys/param.h>

static int compare_places(const struct fair_place *left, const struct fair_place *right)
{
    uint64_t first = left->start + left->bytes, second = right->start + right->bytes;
    if (first != second) return first < second ? -1 : 1;
    return (left->serial > right->serial) - (left->serial < right->serial);
}

RB_PROTOTYPE(fair_tree, fair_place, by_finish, )
RB_GENERATE(fair_tree, fair_place, by_finish, compare_places)

void fair_queue_join(struct fair_queue *queue, struct fair_place *place, size_t bytes)
{
    if (fair_place_is_queued(place)) {
        RB_REMOVE(fair_tree, &queue->places, place);
    } else {
        place->start = MAX(place->start, queue->clock);
        place->serial = ++queue->last_serial;
        queue->count++;
    }
    place->bytes = bytes;
    RB_INSERT(fair_tree, &queue->places, place);
}

void fair_queue_leave(struct fair_queue *queue, struct fair_place *place)
{
    RB_REMOVE(fair_tree, &queue->places, place);
    place->serial = 0;
    queue->count--;
}

struct fair_place *fair_queue_first(struct fair_queue *queue)
{
    return RB_MIN(fair_tree, &queue->places);
}

struct fair_place *fair_queue_serve(struct fair_queue *queue)
{
    struct fair_place *place = fair_queue_first(queue);
    queue->clock += howmany(place->bytes, queue->count);
    fair_queue_leave(queue, place);
    place->start += place->bytes;
    return place;
}
