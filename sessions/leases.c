#include "sessions/leases.h"

#include "common/base/memory.h"

/* Added to each lease, since both the master and the client round their clocks to milliseconds. */
#define ROUNDING_MS 2
/* After a pause no lease lapses for this long, so that renewals waiting in sockets can be read. */
#define DRAIN_MS 100

static uint64_t running_ms(const struct leases *leases, uint64_t now_ms)
{
    return now_ms > leases->paused_ms ? now_ms - leases->paused_ms : 0;
}

void lease_start(struct leases *leases, struct lease *lease, uint32_t length_ms, uint64_t now_ms)
{
    uint64_t end_ms = running_ms(leases, now_ms) + length_ms + ROUNDING_MS;
    if (end_ms > lease->end.due_ms) deadlines_set(&leases->ends, &lease->end, end_ms);
}

bool lease_renew(struct leases *leases, struct lease *lease, uint32_t length_ms, uint64_t now_ms)
{
    if (lease->end.order == 0) return false;
    lease_start(leases, lease, length_ms, now_ms);
    return true;
}

void lease_cancel(struct leases *leases, struct lease *lease)
{
    deadlines_cancel(&leases->ends, &lease->end);
}

uint64_t lease_left_ms(const struct leases *leases, const struct lease *lease, uint64_t now_ms)
{
    uint64_t elapsed_ms = running_ms(leases, now_ms);
    return lease->end.due_ms > elapsed_ms ? lease->end.due_ms - elapsed_ms : 0;
}

void leases_on_pause(struct leases *leases, uint64_t paused_ms, uint64_t now_ms)
{
    leases->paused_ms += paused_ms;
    leases_defer_lapses(leases, now_ms + DRAIN_MS);
}

void leases_defer_lapses(struct leases *leases, uint64_t time_ms)
{
    if (time_ms > leases->deferred_until_ms) leases->deferred_until_ms = time_ms;
}

struct lease *leases_take_lapsed(struct leases *leases, uint64_t now_ms)
{
    if (now_ms < leases->deferred_until_ms) return NULL;
    struct deadline *end = deadlines_take_due(&leases->ends, running_ms(leases, now_ms));
    return end != NULL ? CONTAINER_OF(end, struct lease, end) : NULL;
}

uint64_t leases_next_ms(const struct leases *leases)
{
    uint64_t next_ms = deadlines_next_ms(&leases->ends);
    if (next_ms == UINT64_MAX) return next_ms;
    next_ms += leases->paused_ms;
    return next_ms > leases->deferred_until_ms ? next_ms : leases->deferred_until_ms;
}
