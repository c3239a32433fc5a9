#include "common/net/turnstile.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

static bool take_ticket(struct turnstile *turnstile)
{
    if (turnstile->turn != ev_iteration(turnstile->loop)) {
        turnstile->turn = ev_iteration(turnstile->loop);
        turnstile->passed = 0;
    }
    if (turnstile->passed == turnstile->per_turn) return false;
    turnstile->passed++;
    return true;
}

static void work_next_turn(struct turnstile *turnstile)
{
    if (ev_is_active(&turnstile->work) || ev_is_pending(&turnstile->work)) return;
    ev_timer_set(&turnstile->work, 0, 0);
    ev_timer_start(turnstile->loop, &turnstile->work);
}

static void on_work(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct turnstile *turnstile = CONTAINER_OF(watcher, struct turnstile, work);
    while (!TAILQ_EMPTY(&turnstile->queue) && take_ticket(turnstile)) {
        struct turnstile_place *place = TAILQ_FIRST(&turnstile->queue);
        turnstile_leave(turnstile, place);
        place->on_turn(place);
    }
    if (!TAILQ_EMPTY(&turnstile->queue)) work_next_turn(turnstile);
}

void turnstile_init(struct turnstile *turnstile, struct ev_loop *loop, unsigned per_turn)
{
    *turnstile = (struct turnstile){loop, per_turn};
    TAILQ_INIT(&turnstile->queue);
    ev_init(&turnstile->work, on_work);
}

bool turnstile_pass(struct turnstile *turnstile, struct turnstile_place *place)
{
    if (TAILQ_EMPTY(&turnstile->queue) && take_ticket(turnstile)) return true;
    if (place->is_waiting) return false;
    place->is_waiting = true;
    place->since_ms = clock_now_ms();
    TAILQ_INSERT_TAIL(&turnstile->queue, place, link);
    work_next_turn(turnstile);
    return false;
}

void turnstile_leave(struct turnstile *turnstile, struct turnstile_place *place)
{
    if (!place->is_waiting) return;
    place->is_waiting = false;
    TAILQ_REMOVE(&turnstile->queue, place, link);
    if (TAILQ_EMPTY(&turnstile->queue)) ev_timer_stop(turnstile->loop, &turnstile->work);
}

uint64_t turnstile_delay_ms(const struct turnstile *turnstile)
{
    const struct turnstile_place *first = TAILQ_FIRST(&turnstile->queue);
    return first != NULL ? clock_now_ms() - first->since_ms : 0;
}
