/* paxos/replication.h: a leader's side of phase two. It sends its log to each member, counts their
 * synced votes, and marks slots as chosen. It resigns when it learns of a higher ballot, or when it
 * can no longer get anything chosen. Its state is each peer's `struct progress`. On a follower,
 * these functions do nothing. */
#pragma once

#include "paxos/role.h"

struct replication {
    struct paxos_env *env;
    const struct paxos_disk *disk;
    const struct acceptor *acceptor;
    const struct applier *applier;
    struct paxos_links *links;
    struct read_barriers *read_barriers;
    const struct proposer *proposer;
    struct retention *retention;
    struct pacing *pacing;
    struct role *role;
};

void replication_on_accepted(struct replication *replication, struct paxos_peer *peer,
                             const struct message *accepted);
/* Call it when this replica's own votes have become durable. */
void replication_count_votes(struct replication *replication);
/* Whether little enough is in flight for another value, and the time is right to form a batch. */
bool replication_wants_value(const struct replication *replication);

/* In each turn, in this order. The first resigns if the disk has stalled or the majority is lost,
 * the second judges who has caught up, and the third sends entries and heartbeats. */
void replication_watch(struct replication *replication);
void replication_judge_lag(struct replication *replication);
void replication_flush(struct replication *replication);
