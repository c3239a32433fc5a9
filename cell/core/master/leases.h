/* cell/core/master/leases.h: all the rules for how long a session's lease lasts. Leases are not
 * replicated: a new master gives each session a full one. A longer lease is always safe, because
 * the client counts its own. So wherever a late renewal may be the master's fault, the lease is
 * made longer, and only the resume of a session without handles shortens one. */
#pragma once

#include "cell/core/master/timers.h"
#include "sessions/sessions.h"

struct lease {
    struct master_timer timer;
    const struct session *session;
    struct master_timer former; /* Runs while a former tenant may believe that it holds a lock. */
};

struct leases {
    struct timers *timers;
    uint64_t epoch_began_ms;
    size_t absent; /* The sessions that were taken over, less the arrivals since. */
};

/* What may have kept a client from renewing in time. */
struct lease_excuses {
    bool awaits_renewal; /* We have not answered its last renewal. */
    uint64_t paused_ms;  /* When a full log last made us stop reading its connection; or zero. */
};

/* Starts a full lease, unless the session has ended. */
void lease_init(struct leases *leases, struct lease *lease, const struct session *session,
                uint64_t now_ms);
/* Returns the length granted: zero if the session is evicted, or if the lease has lapsed. */
uint32_t lease_extend(struct leases *leases, struct lease *lease, uint64_t now_ms);
void lease_cancel(struct leases *leases, struct lease *lease);
uint64_t lease_left_ms(const struct leases *leases, const struct lease *lease, uint64_t now_ms);

/* A resume has given the session to a new tenant. */
void lease_on_moved(struct leases *leases, struct lease *lease, uint64_t now_ms);
/* Whether the change must wait, since it could free a lock that a former tenant still counts on. */
bool lease_protects_former_tenant(const struct lease *lease, const struct request *request);
/* Returns whether any such wait has ended. */
bool leases_end_former(struct leases *leases, uint64_t now_ms);

/* The master could hear no renewal for that long. */
void leases_on_stall(struct leases *leases, uint64_t stalled_ms, uint64_t now_ms);
/* A session has attached for the first time in this epoch, with that many clients connected. */
void leases_on_arrival(struct leases *leases, const struct lease *lease, size_t clients,
                       uint64_t now_ms);
/* A lease that has lapsed, or NULL. Renewals from the last `input_delay_ms` may be unread. */
struct lease *leases_take_lapsed(struct leases *leases, uint64_t input_delay_ms, uint64_t now_ms);
/* For a lease just taken: starts it again if it has an excuse. False means the session expires. */
bool lease_reprieve(struct leases *leases, struct lease *lease, struct lease_excuses excuses,
                    uint64_t now_ms);
