#include "cell/core/master/renewals.h"

#include <stdlib.h>

/* A steady trickle of keepalives would otherwise keep every replica busy with barriers. */
#define BARRIER_INTERVAL_MS 10

struct waiting_renewal {
    struct lease_renewal renewal;
    uint64_t barrier;
    TAILQ_ENTRY(waiting_renewal) in_all;
    LIST_ENTRY(waiting_renewal) in_session;
};

void renewals_init(struct renewals *renewals, const struct master_context *context,
                   struct read_barrier *barrier)
{
    *renewals = (struct renewals){context, barrier};
    TAILQ_INIT(&renewals->waiting);
}

void renewals_add(struct renewals *renewals, struct lease_renewal renewal)
{
    struct waiting_renewal *waiting = memory_allocate(sizeof *waiting);
    *waiting = (struct waiting_renewal){renewal, read_barrier_next(renewals->barrier)};
    TAILQ_INSERT_TAIL(&renewals->waiting, waiting, in_all);
    LIST_INSERT_HEAD(&renewal.owner->waiting, waiting, in_session);
    buffers_charge(mailbox_connection(renewal.owner->mailbox), sizeof *waiting);
    if (renewal.method == METHOD_ATTACH) renewals->barrier->wanted = true;
    renewals->context->statistics->keepalives++;
}

uint64_t renewals_deadline_ms(const struct renewals *renewals)
{
    const struct waiting_renewal *last = TAILQ_LAST(&renewals->waiting, renewal_queue);
    bool lacks_barrier =
        last != NULL && last->barrier > renewals->barrier->started && !renewals->barrier->wanted;
    return lacks_barrier ? renewals->next_barrier_ms : UINT64_MAX;
}

void renewals_on_time(struct renewals *renewals)
{
    uint64_t now_ms = renewals->context->runtime->now_ms;
    if (now_ms < renewals_deadline_ms(renewals)) return;
    renewals->barrier->wanted = true;
    renewals->next_barrier_ms = now_ms + BARRIER_INTERVAL_MS;
}

static void remove_renewal(struct renewals *renewals, struct waiting_renewal *waiting)
{
    buffers_refund(mailbox_connection(waiting->renewal.owner->mailbox), sizeof *waiting);
    TAILQ_REMOVE(&renewals->waiting, waiting, in_all);
    LIST_REMOVE(waiting, in_session);
    free(waiting);
}

bool renewals_take_ready(struct renewals *renewals, struct lease_renewal *renewal)
{
    struct waiting_renewal *first = TAILQ_FIRST(&renewals->waiting);
    if (first == NULL || !read_barrier_has_passed(renewals->barrier, first->barrier)) return false;
    *renewal = first->renewal;
    remove_renewal(renewals, first);
    return true;
}

void renewals_drop(struct renewals *renewals, struct session_renewals *own, enum pawl_status status)
{
    struct waiting_renewal *waiting = NULL;
    struct waiting_renewal *next = NULL;
    LIST_FOREACH_SAFE (waiting, &own->waiting, in_session, next) {
        if (status != PAWL_OK)
            reply_status(mailbox_connection(own->mailbox), waiting->renewal.id, status, 0);
        remove_renewal(renewals, waiting);
    }
}
