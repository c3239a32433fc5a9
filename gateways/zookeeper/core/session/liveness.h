/* gateways/zookeeper/core/session/liveness.h: keeps three opinions of a session in step.
 *
 *   The client   believes in it until two thirds of the timeout after the last bytes that it got.
 *   The gateway  renews it only after it has heard from the client.
 *   The cell     ends it one lease after the last renewal. The lease is longer than the timeout.
 *
 * So a client is sent nothing unless a renewal from the last third of its timeout is confirmed. If
 * renewals go unanswered, the connection is closed while the client still has time to move. */
#pragma once

#include "gateways/zookeeper/core/base/outlet.h"

struct zk_liveness {
    struct zk_outlet *outlet;
    struct client_session *session;
    uint32_t timeout_ms;
    uint64_t heard_ms;
    bool is_owed;         /* The client has been heard since the last renewal was asked for. */
    uint64_t asked_ms;    /* For the last renewal. */
    uint64_t awaiting_ms; /* When the oldest unconfirmed one was asked for; zero if none is. */
};

uint32_t zk_lease_ms(uint32_t timeout_ms);

/* The session was opened or resumed for a connect request that came at `heard_ms`. */
void zk_liveness_init(struct zk_liveness *liveness, struct zk_outlet *outlet,
                      struct client_session *session, uint32_t timeout_ms, uint64_t heard_ms);
void zk_liveness_on_heard(struct zk_liveness *liveness);
/* Renews the session or drops the connection, if it is time. Returns when to call it again. */
uint64_t zk_liveness_step(struct zk_liveness *liveness);
bool zk_liveness_may_send(const struct zk_liveness *liveness);
/* The connection is ending. The session must still last a timeout from when it was last heard. */
void zk_liveness_settle(struct zk_liveness *liveness);
