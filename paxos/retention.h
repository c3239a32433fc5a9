/* paxos/retention.h: how much of the log is kept, and snapshots for peers that it no longer
 * reaches. A slot is trimmed only after the owner's stored state reflects it. Beyond that the log
 * keeps keep_bytes, or up to retain_bytes while a peer still needs the oldest slot. */
#pragma once

#include "paxos/proposer.h"

struct peer_snapshot {
    bool sending;
    uint64_t next_slot; /* The first slot that the peer will need after its snapshot. */
    /* Until then no other snapshot is requested for it, and the log from `next_slot` is kept. */
    uint64_t settling_until_ms;
};

struct retention {
    struct paxos_env *env;
    struct acceptor *acceptor;
    const struct applier *applier;
    const struct paxos_links *links;
    const struct proposer *proposer;

    /* The first slot that the leader last said some member needs, and until when that is honoured.
     * A follower keeps it too, so that if it becomes the master that member needs no snapshot. */
    uint64_t leader_keeps_from;
    uint64_t leader_keeps_until_ms;
};

/* Asks the owner to send the peer a snapshot, unless one is on its way or was just requested. */
void retention_request_snapshot(struct retention *retention, struct paxos_peer *peer);
void retention_on_snapshot_began(struct paxos_peer *peer, uint64_t slot);
void retention_on_snapshot_ended(const struct retention *retention, struct paxos_peer *peer);
void retention_on_leader_keeps(struct retention *retention, uint64_t first_slot);

/* The first slot to keep for this peer. UINT64_MAX if it is gone, or that slot is trimmed. */
uint64_t retention_needed_by(const struct retention *retention, const struct paxos_peer *peer);
/* The first slot to keep for any peer, or UINT64_MAX. */
uint64_t retention_keep_from(const struct retention *retention);
/* In each turn: drops at most trim_slots from the log. */
void retention_trim(struct retention *retention);
