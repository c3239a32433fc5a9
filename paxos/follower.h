/* paxos/follower.h: a replica's side of the exchange with a leader. It promises the leader's ballot
 * unless it has promised a higher one, votes for the leader's entries in slot order, and learns
 * from the leader which of them are chosen. Answers go out in follower_flush, and report a promise
 * or a vote only once it is durable. */
#pragma once

#include "paxos/lag.h"
#include "paxos/role.h"

/* What a follower has heard from the owner of the promised ballot, and owes it. Zeroed at each new
 * promise. */
struct following {
    uint64_t epoch;        /* The leader's, or 0 while that is a candidate. */
    uint64_t chosen;       /* The last slot that the leader has called chosen. */
    uint64_t read_barrier; /* The latest that the leader has sent. */
    bool called_behind;    /* The leader judges that this replica has not caught up. */
    struct lag lag;        /* This replica's own judgement. */

    uint64_t prepare_from;     /* The first slot of a prepare that is still unanswered, or 0. */
    uint64_t gap_stream;       /* The stream of an accept that it could not vote for, or 0. */
    bool answer_due;           /* Answer in this turn, even if no more votes are durable. */
    uint64_t answered_durable; /* What the last answer reported, */
    uint64_t answered_ms;      /* and when it was sent. */
};

struct paxos_follower {
    struct paxos_env *env;
    const struct paxos_disk *disk;
    struct acceptor *acceptor;
    const struct applier *applier;
    struct paxos_links *links;
    struct election *election;
    struct retention *retention;
    struct role *role;

    struct following following;
};

void follower_on_prepare(struct paxos_follower *follower, const struct paxos_peer *peer,
                         const struct message *prepare);
void follower_on_accept(struct paxos_follower *follower, const struct paxos_peer *peer,
                        const struct message *accept);
void follower_on_resign(struct paxos_follower *follower, const struct paxos_peer *peer,
                        const struct message *resign);
void follower_on_take_over(struct paxos_follower *follower, const struct paxos_peer *peer,
                           const struct message *order);
/* Part of a message from that replica has arrived. */
void follower_on_link_busy(struct paxos_follower *follower, uint32_t number);
/* Stops following, and becomes a candidate. */
void follower_stand(struct paxos_follower *follower, const char *reason);
/* Never stands again, and tells the leader so, lest it pick this replica as its successor. */
void follower_retire(struct paxos_follower *follower);
void follower_flush(struct paxos_follower *follower);

/* The master that this replica hears; zeroes if there is none. */
struct paxos_master follower_master(const struct paxos_follower *follower);
/* Whether it follows a leader, and has not caught up. */
bool follower_is_behind(const struct paxos_follower *follower);
