/* paxos/pacing.h: slows the master's proposals, so that a follower that is behind can catch up
 * before the log that it needs is trimmed. Each value adds its size to that follower's debt. The
 * follower pays the debt off by storing snapshot or log, and the next value waits until it has, but
 * only for a bounded time. See "Catching up and trimming" in docs/internals/consensus.md. */
#pragma once

#include "paxos/retention.h"

struct peer_pace {
    int64_t debt_bytes;      /* The next value waits while this is above zero. */
    uint64_t delay_until_ms; /* It waits no longer than this; 0 if it does not wait. */
    /* Limits how much a slow follower can delay the cell. It rises by pace_bytes for each second
     * that the master waits for this follower, and falls by each byte that the follower stores. The
     * master stops waiting when it amounts to stall_ms. */
    uint64_t waited_bytes;
    uint64_t charged_ms; /* Waiting up to this time has been added to `waited_bytes`. */
};

struct pacing {
    struct paxos_env *env;
    const struct acceptor *acceptor;
    const struct paxos_links *links;
    const struct retention *retention;

    uint64_t latest_ms;       /* No follower delays the next value beyond this. */
    uint64_t active_until_ms; /* paxos_is_pacing is true until then. */
};

/* The master has appended a value to the log. */
void pacing_on_proposed(struct pacing *pacing);
/* The peer has stored that much more of a snapshot or of the log. */
void pacing_on_stored(struct pacing *pacing, struct paxos_peer *peer, size_t bytes);
/* Cancels the peer's debt. */
void pacing_forget(struct paxos_peer *peer);
/* This replica has stepped down. */
void pacing_reset(struct pacing *pacing);
/* Whether the next value must wait. */
bool pacing_delays(const struct pacing *pacing);
/* Whether a value has had to wait lately. */
bool pacing_is_active(const struct pacing *pacing);
/* In each turn of a leader. */
void pacing_flush(struct pacing *pacing);
