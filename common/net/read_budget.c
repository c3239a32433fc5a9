#include "common/net/read_budget.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

static bool take_one(struct read_budget *budget)
{
    if (budget->turn != ev_iteration(budget->loop)) {
        budget->turn = ev_iteration(budget->loop);
        budget->taken = 0;
    }
    if (budget->taken == budget->per_turn) return false;
    budget->taken++;
    return true;
}

static void work_next_turn(struct read_budget *budget)
{
    if (ev_is_active(&budget->work) || ev_is_pending(&budget->work)) return;
    ev_timer_set(&budget->work, 0, 0);
    ev_timer_start(budget->loop, &budget->work);
}

static void on_work(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct read_budget *budget = CONTAINER_OF(watcher, struct read_budget, work);
    while (!TAILQ_EMPTY(&budget->queue) && take_one(budget)) {
        struct read_budget_place *place = TAILQ_FIRST(&budget->queue);
        read_budget_leave(budget, place);
        place->on_turn(place);
    }
    if (!TAILQ_EMPTY(&budget->queue)) work_next_turn(budget);
}

void read_budget_init(struct read_budget *budget, struct ev_loop *loop, unsigned per_turn)
{
    *budget = (struct read_budget){loop, per_turn};
    TAILQ_INIT(&budget->queue);
    ev_init(&budget->work, on_work);
}

bool read_budget_take(struct read_budget *budget, struct read_budget_place *place)
{
    if (TAILQ_EMPTY(&budget->queue) && take_one(budget)) return true;
    if (place->is_waiting) return false;
    place->is_waiting = true;
    place->since_ms = clock_now_ms();
    TAILQ_INSERT_TAIL(&budget->queue, place, link);
    work_next_turn(budget);
    return false;
}

void read_budget_leave(struct read_budget *budget, struct read_budget_place *place)
{
    if (!place->is_waiting) return;
    place->is_waiting = false;
    TAILQ_REMOVE(&budget->queue, place, link);
    if (TAILQ_EMPTY(&budget->queue)) ev_timer_stop(budget->loop, &budget->work);
}

uint64_t read_budget_delay_ms(const struct read_budget *budget)
{
    const struct read_budget_place *first = TAILQ_FIRST(&budget->queue);
    return first != NULL ? clock_now_ms() - first->since_ms : 0;
}
