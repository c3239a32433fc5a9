/* cell/core/peers/snapshot_send.h: streams the stored state to peers that cannot catch up from the
 * log, one transfer to each at most. */
#pragma once

#include "cell/core/peers/mesh.h"
#include "cell/core/storage/storage.h"

struct snapshot_sender {
    struct runtime *runtime;
    struct paxos *paxos;
    struct scans *scans;
    const struct mesh *mesh;
    uint32_t window;      /* Parts that may be sent and not yet stored. */
    uint64_t patience_ms; /* A transfer that stands still for this long is given up. */
    uint64_t last_transfer;
    TAILQ_HEAD(, outgoing) transfers;
};

/* Does nothing if that peer is already getting one, or has no link. */
void snapshot_send_begin(struct snapshot_sender *sender, uint32_t peer);
/* False if the message is malformed. */
bool snapshot_send_on_progress(struct snapshot_sender *sender, uint32_t peer,
                               const struct rpc_message *message);
void snapshot_send_on_link_down(struct snapshot_sender *sender, uint32_t peer);
void snapshot_send_on_turn(struct snapshot_sender *sender);
void snapshot_send_free(struct snapshot_sender *sender);
