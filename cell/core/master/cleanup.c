#include "cell/core/master/cleanup.h"

#include "common/base/invariant.h"

#include <sys/param.h>

#define SWEEPS_IN_FLIGHT 64

struct sweep_at_gate {
    const struct cleanup *cleanup;
    uint64_t session;
};

static enum write_set find_write_set(const void *entry, path_visitor *visit, void *context)
{
    const struct sweep_at_gate *sweep = entry;
    const struct cleanup *cleanup = sweep->cleanup;
    /* Each operation in flight may delete one of the session's nodes before the sweep applies, and
     * the sweep would then get one node further. */
    uint64_t budget = cleanup->context->settings.sweep_budget + cleanup->batches->entered -
                      cleanup->batches->applied;
    handles_visit_sweep(cleanup->context->handles, sweep->session,
                        (uint32_t)MIN(budget, UINT32_MAX), visit, context);
    return WRITE_SET_VISITED;
}

static void set_in_flight(struct cleanup *cleanup, struct session_cleanup *own, bool in_flight)
{
    INVARIANT(own->in_flight != in_flight);
    own->in_flight = in_flight;
    cleanup->in_flight += in_flight ? 1 : -1;
    timers_suspend(cleanup->timers, TIMER_SWEEP, cleanup->in_flight >= SWEEPS_IN_FLIGHT);
}

bool cleanup_try_sweep(struct cleanup *cleanup, struct session_cleanup *own)
{
    if (!cache_let_pass(cleanup->cache, &own->hold, cleanup->batches->entered + 1, find_write_set,
                        &(struct sweep_at_gate){cleanup, own->session}))
        return false;
    batches_enter(cleanup->batches,
                  &(struct entry){ENTRY_SWEEP, .session = own->session,
                                  .budget = cleanup->context->settings.sweep_budget});
    set_in_flight(cleanup, own, true);
    return true;
}

void cleanup_follow_end(struct cleanup *cleanup, struct session_cleanup *own)
{
    /* A sweep's write set is known only once the session's last changes have applied. So it can go
     * this early only if nothing is cached, when the gate does not ask for it. */
    if (cache_is_in_use(cleanup->cache)) return;
    if (!own->in_flight && cleanup->in_flight < SWEEPS_IN_FLIGHT)
        INVARIANT(cleanup_try_sweep(cleanup, own));
}

void cleanup_schedule(struct cleanup *cleanup, struct session_cleanup *own)
{
    if (!own->in_flight)
        timers_start(cleanup->timers, TIMER_SWEEP, &own->turn, 0,
                     cleanup->context->runtime->now_ms);
}

struct session_cleanup *cleanup_take_due(struct cleanup *cleanup)
{
    struct master_timer *turn =
        timers_take_due(cleanup->timers, TIMER_SWEEP, cleanup->context->runtime->now_ms);
    return turn != NULL ? CONTAINER_OF(turn, struct session_cleanup, turn) : NULL;
}

void cleanup_on_swept(struct cleanup *cleanup, struct session_cleanup *own)
{
    set_in_flight(cleanup, own, false);
    cleanup->context->statistics->sweep_steps++;
}

void cleanup_forget(struct cleanup *cleanup, struct session_cleanup *own)
{
    timers_cancel(cleanup->timers, TIMER_SWEEP, &own->turn);
    cache_release(cleanup->cache, &own->hold);
}
