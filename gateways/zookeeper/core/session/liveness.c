#include "gateways/zookeeper/core/session/liveness.h"

#include <sys/param.h>

/* The client core counts a lease as this much shorter, for clocks that drift. */
#define DRIFT_DIVISOR 50
/* A lease outlasts the timeout by this. A client that gives up on a frozen gateway at the last
 * moment has the rest to reach another. */
#define LEASE_MARGIN_MS 1000
/* An idle client pings after a third of its timeout. This part of the margin covers the ping's way
 * here and the renewal's round trip, so that no event waits for them. */
#define PING_SLACK_MS 250
#define RENEWAL_PERIOD_MS 500
/* Renewals fall on a grid, so that many sessions share a write and a barrier. */
#define RENEWAL_GRID_MS 32

uint32_t zk_lease_ms(uint32_t timeout_ms)
{
    return timeout_ms + timeout_ms / DRIFT_DIVISOR + LEASE_MARGIN_MS;
}

static uint64_t now(const struct zk_liveness *liveness)
{
    return liveness->outlet->context->now_ms;
}

/* When the last confirmed renewal was sent. */
static uint64_t confirmed_ms(const struct zk_liveness *liveness)
{
    uint64_t end_ms = client_session_lease_end_ms(liveness->session);
    uint32_t lease_ms = zk_lease_ms(liveness->timeout_ms);
    return end_ms - MIN(end_ms, lease_ms - lease_ms / DRIFT_DIVISOR);
}

static uint64_t period_ms(const struct zk_liveness *liveness)
{
    return MIN(RENEWAL_PERIOD_MS, liveness->timeout_ms / 6);
}

void zk_liveness_init(struct zk_liveness *liveness, struct zk_outlet *outlet,
                      struct client_session *session, uint32_t timeout_ms, uint64_t heard_ms)
{
    *liveness = (struct zk_liveness){outlet, session, timeout_ms, heard_ms, .asked_ms = heard_ms};
}

void zk_liveness_on_heard(struct zk_liveness *liveness)
{
    liveness->heard_ms = now(liveness);
    liveness->is_owed = true;
}

void zk_liveness_settle(struct zk_liveness *liveness)
{
    if (!liveness->is_owed) return;
    liveness->is_owed = false;
    liveness->asked_ms = now(liveness);
    if (liveness->awaiting_ms == 0) liveness->awaiting_ms = liveness->asked_ms;
    client_session_renew(liveness->session, now(liveness));
}

static uint64_t renew_if_due(struct zk_liveness *liveness)
{
    uint64_t due_ms = liveness->asked_ms + period_ms(liveness);
    due_ms -= due_ms % RENEWAL_GRID_MS;
    if (liveness->is_owed && now(liveness) < due_ms) return due_ms;
    zk_liveness_settle(liveness);
    return UINT64_MAX;
}

/* A change of master has a third of the timeout, and the client as much again to move. */
static uint64_t give_up_ms(const struct zk_liveness *liveness)
{
    if (liveness->awaiting_ms == 0) return UINT64_MAX;
    uint32_t third_ms = liveness->timeout_ms / 3;
    return MAX(confirmed_ms(liveness) + third_ms, liveness->awaiting_ms) + third_ms;
}

uint64_t zk_liveness_step(struct zk_liveness *liveness)
{
    struct zk_outlet *outlet = liveness->outlet;
    if (confirmed_ms(liveness) >= liveness->awaiting_ms)
        liveness->awaiting_ms =
            confirmed_ms(liveness) < liveness->asked_ms ? liveness->asked_ms : 0;
    /* A client whose next request waits for the cell's answers cannot be heard, and is not at
     * fault. One that waits because it reads nothing is. */
    bool is_kept_waiting = outlet->is_paused && outlet->backlog == 0;
    if (is_kept_waiting) zk_liveness_on_heard(liveness);

    uint64_t silence_ms = liveness->heard_ms + liveness->timeout_ms;
    if (now(liveness) >= silence_ms) {
        liveness->is_owed = false;
        zk_outlet_drop(outlet, "it %s for its whole timeout of %u ms",
                       outlet->backlog > 0 ? "was too slow to read its replies"
                                           : "sent no complete request",
                       liveness->timeout_ms);
    }
    uint64_t renewal_ms = renew_if_due(liveness);
    if (is_kept_waiting) renewal_ms = MIN(renewal_ms, now(liveness) + period_ms(liveness));
    uint64_t cut_off_ms = give_up_ms(liveness);
    if (now(liveness) >= cut_off_ms)
        zk_outlet_drop(outlet, "the cell does not answer, so it should try another gateway");
    return MIN(renewal_ms, MIN(silence_ms, cut_off_ms));
}

bool zk_liveness_may_send(const struct zk_liveness *liveness)
{
    return now(liveness) <= confirmed_ms(liveness) + liveness->timeout_ms / 3 + PING_SLACK_MS;
}
