/* cell/core/master/master_session.h: what the master keeps for a session: each part's own struct,
 * side by side. Every session in the table has one, until its last sweep. Only master.c uses it. */
#pragma once

#include "cell/core/master/cleanup.h"
#include "cell/core/master/order.h"
#include "cell/core/master/renewals.h"

/* The master_session that holds a part's state for one session. */
#define OWNER(pointer, member) CONTAINER_OF(pointer, struct master_session, member)

struct session_place {
    TAILQ_ENTRY(session_place) in_queue;
    bool queued;
};

struct master_session {
    struct lease lease;
    struct mailbox mailbox;
    struct session_order order; /* Its changes, reads and watches. */
    struct session_renewals renewals;
    struct session_copies copies;
    struct session_cleanup cleanup;
    struct session_place blocked; /* In the master's queue of that name, as are the next two. */
    struct session_place sending;
    struct session_place acting;
    uint64_t attempt; /* Of its latest attach in this epoch; zero before the first. */
    bool closing;     /* The reply to close_session is waiting for the last sweep. */
    bool closed_late; /* That request found the session ended, so the reply is a refusal. */
    uint32_t closing_id;
};

static inline struct master_session *master_session_of(const struct session *session)
{
    return OWNER(session->lease, lease);
}

/* It starts detached, with a full lease unless the session has ended. */
struct master_session *master_session_create(const struct master_context *context,
                                             struct leases *leases, struct session *session);
/* Asserts that whatever the session waits for, something will come back to it. `log_is_idle` says
 * that every entry has applied. */
void master_session_check(const struct master_session *own, bool log_is_idle);
