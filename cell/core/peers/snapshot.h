/* cell/core/peers/snapshot.h: the messages of a snapshot's transfer. The sender streams pages of
 * a scan of its store, no more than a window ahead of what the receiver has stored. A transfer
 * lives on one connection; if that is lost, Paxos asks for a new one. */
#pragma once

#include "common/wire/rpc.h"

#define SNAPSHOT_PART_METHOD TEXT("snapshot.part")
#define SNAPSHOT_PROGRESS_METHOD TEXT("snapshot.progress")

struct snapshot_part {
    uint64_t transfer;
    uint64_t index;       /* From zero. */
    struct bytes records; /* A record list, with the sender's generation in its keys. */
    bool last;
    bool cut; /* The list goes on in the next part: one record can be larger than a message. */
};

struct snapshot_progress {
    uint64_t transfer;
    uint64_t stored; /* Parts. */
    bool installed;
    bool refused;
};

extern const struct schema snapshot_part_schema;
extern const struct schema snapshot_progress_schema;
