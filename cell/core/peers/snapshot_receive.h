/* cell/core/peers/snapshot_receive.h: takes in one snapshot at a time. Its records go under a spare
 * generation, and one synced write then makes that generation the state. So a crash at any point
 * leaves the old state or the new one, whole, and some garbage. */
#pragma once

#include "cell/core/peers/mesh.h"
#include "cell/core/storage/storage.h"

struct snapshot_receiver {
    struct runtime *runtime;
    struct storage *storage;
    const struct mesh *mesh;
    struct machine_settings machine;
    uint64_t patience_ms;      /* A transfer that stands still for this long is given up. */
    struct incoming *incoming; /* NULL between transfers. */
};

/* False if the message is malformed. */
bool snapshot_receive_on_part(struct snapshot_receiver *receiver, uint32_t peer,
                              const struct rpc_message *message);
void snapshot_receive_on_link_down(struct snapshot_receiver *receiver, uint32_t peer);
void snapshot_receive_on_turn(struct snapshot_receiver *receiver);
/* Call it just before storage_save. If the snapshot is whole, that batch will install it. */
void snapshot_receive_on_batch(struct snapshot_receiver *receiver);
/* While that batch is in flight, the old state must be neither changed nor saved. */
bool snapshot_receive_is_installing(const struct snapshot_receiver *receiver);
/* Call it just after storage_on_saved. True if the snapshot has now replaced the machine. */
bool snapshot_receive_on_saved(struct snapshot_receiver *receiver);
void snapshot_receive_free(struct snapshot_receiver *receiver);
