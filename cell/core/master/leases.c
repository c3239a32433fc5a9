#include "cell/core/master/leases.h"

#include <sys/param.h>

/* Clocks are read in whole milliseconds, here and at the client. */
#define ROUNDING_MS 2
/* Long enough to read every socket that became ready during a stall. */
#define DRAIN_MS 100
#define WAIT_FOR_ARRIVAL_MS 1000
/* Less than a default lease, so a dead gateway's sessions do not by themselves delay an expiry. */
#define MOST_ABSENT_COUNTED 10000

static void start(struct leases *leases, struct lease *lease, uint64_t length_ms, uint64_t now_ms)
{
    timers_start(leases->timers, TIMER_LEASE, &lease->timer, length_ms + ROUNDING_MS, now_ms);
}

void lease_init(struct leases *leases, struct lease *lease, const struct session *session,
                uint64_t now_ms)
{
    *lease = (struct lease){.session = session};
    if (session->state != SESSION_ENDED) start(leases, lease, session->lease_ms, now_ms);
    uint32_t former_ms = session->tenancy.former_lease_ms;
    if (session->state == SESSION_ENDED || former_ms == 0) return;
    start(leases, lease, former_ms, now_ms);
    timers_start(leases->timers, TIMER_FORMER_LEASE, &lease->former, former_ms + ROUNDING_MS,
                 now_ms);
}

uint32_t lease_extend(struct leases *leases, struct lease *lease, uint64_t now_ms)
{
    /* Once a lease has lapsed, the session's expiry is on its way through the log. */
    if (lease->session->state != SESSION_LIVE || !timer_is_running(&lease->timer)) return 0;
    start(leases, lease, lease->session->lease_ms, now_ms);
    return lease->session->lease_ms;
}

void lease_cancel(struct leases *leases, struct lease *lease)
{
    timers_cancel(leases->timers, TIMER_LEASE, &lease->timer);
    timers_cancel(leases->timers, TIMER_FORMER_LEASE, &lease->former);
}

uint64_t lease_left_ms(const struct leases *leases, const struct lease *lease, uint64_t now_ms)
{
    return timers_left_ms(leases->timers, TIMER_LEASE, &lease->timer, now_ms);
}

void lease_on_moved(struct leases *leases, struct lease *lease, uint64_t now_ms)
{
    if (!timer_is_running(&lease->timer)) return;
    if (lease->session->tenancy.former_handle != 0)
        timers_start(leases->timers, TIMER_FORMER_LEASE, &lease->former,
                     lease_left_ms(leases, lease, now_ms), now_ms);
    else
        lease_cancel(leases, lease);
    start(leases, lease, lease->session->lease_ms, now_ms);
}

bool lease_protects_former_tenant(const struct lease *lease, const struct request *request)
{
    if (!timer_is_running(&lease->former)) return false;
    return request->method == METHOD_CLOSE_SESSION ||
           (request->handle != 0 && request->handle <= lease->session->tenancy.former_handle);
}

bool leases_end_former(struct leases *leases, uint64_t now_ms)
{
    bool ended = false;
    while (timers_take_due(leases->timers, TIMER_FORMER_LEASE, now_ms) != NULL) ended = true;
    return ended;
}

void leases_on_stall(struct leases *leases, uint64_t stalled_ms, uint64_t now_ms)
{
    timers_skip(leases->timers, TIMER_LEASE, stalled_ms);
    timers_defer_until(leases->timers, TIMER_LEASE, now_ms + DRAIN_MS);
}

/* Thousands of clients can take longer than a lease to connect to a new master, so it expires no
 * session while others keep arriving. A large crowd comes in bursts, so each connected client
 * allows a millisecond more between two arrivals. So does each absent session, if those are more:
 * the gaps are longest while most of the crowd is still outside. The wait ends once the arriving
 * session would have used up its lease and the default grace, or late-comers could keep a dead
 * holder's lock. */
void leases_on_arrival(struct leases *leases, const struct lease *lease, size_t clients,
                       uint64_t now_ms)
{
    uint64_t latest_ms = leases->epoch_began_ms + lease->session->lease_ms + PAWL_DEFAULT_GRACE_MS;
    if (leases->absent > 0) leases->absent--;
    size_t crowd = MAX(clients, MIN(leases->absent, MOST_ABSENT_COUNTED));
    timers_defer_until(leases->timers, TIMER_LEASE,
                       MIN(now_ms + WAIT_FOR_ARRIVAL_MS + crowd, latest_ms));
}

struct lease *leases_take_lapsed(struct leases *leases, uint64_t input_delay_ms, uint64_t now_ms)
{
    struct master_timer *timer =
        timers_take_due(leases->timers, TIMER_LEASE, now_ms - input_delay_ms);
    return timer != NULL ? CONTAINER_OF(timer, struct lease, timer) : NULL;
}

bool lease_reprieve(struct leases *leases, struct lease *lease, struct lease_excuses excuses,
                    uint64_t now_ms)
{
    /* A client that waits for our answer sends no other renewal. And the renewal of a paused client
     * may lie unread behind its changes. Either gets a full lease from when that was last so. */
    uint64_t excused_ms = excuses.awaits_renewal ? now_ms : excuses.paused_ms;
    uint64_t end_ms = excused_ms + lease->session->lease_ms;
    if (lease->session->state != SESSION_LIVE || excused_ms == 0 || end_ms <= now_ms) return false;
    start(leases, lease, end_ms - now_ms, now_ms);
    return true;
}
