/* cell/core/master/renewals.h: attaches and keepalives that wait for their answer. Each waits for a
 * read barrier, since a deposed master could otherwise grant a lease that its successor does not
 * know of. They have a queue of their own, so no change or read can delay a renewal. */
#pragma once

#include "cell/core/master/mailbox.h"
#include "cell/core/master/read_barrier.h"

struct renewals {
    const struct master_context *context;
    struct read_barrier *barrier;
    TAILQ_HEAD(renewal_queue, waiting_renewal) waiting; /* Of all sessions, the oldest first. */
    uint64_t next_barrier_ms; /* Keepalives ask for no barrier of their own before this. */
};

struct session_renewals {
    struct mailbox *mailbox;
    LIST_HEAD(, waiting_renewal) waiting;
};

struct lease_renewal {
    struct session_renewals *owner;
    uint32_t id;
    enum method method;
    uint32_t lease_ms; /* What was granted when it arrived. */
};

void renewals_init(struct renewals *renewals, const struct master_context *context,
                   struct read_barrier *barrier);
void renewals_add(struct renewals *renewals, struct lease_renewal renewal);
/* Asks for a barrier if keepalives have found none to share; and when it next will. */
void renewals_on_time(struct renewals *renewals);
uint64_t renewals_deadline_ms(const struct renewals *renewals);
/* Takes the oldest, if its barrier has passed. The caller answers it. */
bool renewals_take_ready(struct renewals *renewals, struct lease_renewal *renewal);
/* Refuses an attached session's with `status`, or with PAWL_OK forgets them. */
void renewals_drop(struct renewals *renewals, struct session_renewals *own,
                   enum pawl_status status);
