#include "cell/core/master/master_session.h"

#include "common/base/invariant.h"

struct master_session *master_session_create(const struct master_context *context,
                                             struct leases *leases, struct session *session)
{
    struct master_session *own = memory_zeroed(sizeof *own);
    lease_init(leases, &own->lease, session, context->runtime->now_ms);
    own->mailbox = (struct mailbox){context, session};
    session_copies_init(&own->copies);
    session_order_init(&own->order, &own->mailbox, &own->copies);
    own->renewals.mailbox = &own->mailbox;
    own->cleanup.session = session->id;
    session->lease = &own->lease;
    return own;
}

void master_session_check(const struct master_session *own, bool log_is_idle)
{
    const struct session_changes *changes = &own->order.changes;
    bool ended = own->mailbox.session->state == SESSION_ENDED;
    bool has_output = order_has_output(&own->order);
    bool awaits_sweep = timer_is_running(&own->cleanup.turn);
    INVARIANT(own->sending.queued == has_output);
    INVARIANT(changes->blocked_count > 0 || !fair_place_is_queued(&changes->place));
    INVARIANT(!log_is_idle || !own->cleanup.in_flight);
    if (ended) {
        INVARIANT(awaits_sweep + own->blocked.queued + own->cleanup.in_flight == 1);
        INVARIANT(!timer_is_running(&own->lease.timer) && RB_EMPTY(&own->copies.by_handle));
    } else {
        INVARIANT(own->blocked.queued == (changes->blocked_count > 0) && !awaits_sweep);
        INVARIANT(!log_is_idle || timer_is_running(&own->lease.timer));
        INVARIANT(!log_is_idle || changes->replies.size == changes->replies_start);
    }
    if (ended || own->mailbox.client == NULL) {
        INVARIANT(!has_output && changes->blocked_count == 0 && changes->hold == NULL);
        INVARIANT(LIST_EMPTY(&own->renewals.waiting) && RB_EMPTY(&own->order.watches.by_id));
    }
}
