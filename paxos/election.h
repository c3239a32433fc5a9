/* paxos/election.h: which leader this replica hears, and when it should stand itself. When the
 * leader is lost, the voters take turns in order of number. On its turn a voter holds a pre-vote:
 * it asks the others whether they hear no leader either, and stands only if a majority says so.
 * A replica that is cut off thus never raises the ballot, and deposes nobody when it comes back.
 *
 * Safety rests on none of this. A mistake here can only delay an election, or cause a needless
 * one. */
#pragma once

#include "paxos/proposer.h"

struct peer_pre_vote {
    uint64_t request_ms;     /* When to send it this replica's pre-vote next. */
    uint64_t granted_nonce;  /* The last of this replica's pre-votes that it granted. */
    uint64_t asked_nonce;    /* Its own pre-vote, while that is unanswered; else 0. */
    uint64_t asked_until_ms; /* After this, that pre-vote is too old to grant. */
};

struct election {
    struct paxos_env *env;
    const struct paxos_disk *disk;
    const struct acceptor *acceptor;
    const struct paxos_links *links;
    const struct proposer *proposer;

    uint32_t leader;          /* The peer that it follows and hears, or 0. */
    uint64_t leader_until_ms; /* The leader is suspected if nothing comes from it by then. */
    uint64_t waits;           /* How often election_wait has been called, */
    uint64_t wait_began_ms;   /* and when it last was. */

    uint64_t highest_ballot; /* In any peer's message. */
    uint64_t pre_vote_ms;    /* When to start the next pre-vote. */
    uint64_t nonce;          /* Names the pre-vote that is under way; 0 if none is. */
    bool gave_way;           /* It has let another go first once during this wait. */
    bool retired;            /* It will never stand again. */
};

/* There is no leader: waits for this replica's turn. `absent` is the leader that has gone, which
 * may be this replica, or 0 at a start. */
void election_wait(struct election *election, uint32_t absent);
/* Gives up on the leader, logs why, and waits. */
void election_suspect(struct election *election, const char *reason);
/* This peer owns the promised ballot, and has shown that it is alive. */
void election_on_leader_heard(struct election *election, uint32_t leader);
/* The leader's ballot is no longer the promised one. */
void election_forget_leader(struct election *election);
/* Ends the pre-vote, and returns a ballot of this replica's own above every one that it has seen.
 */
uint64_t election_take_ballot(struct election *election);
void election_retire(struct election *election);
/* Whether this replica is fit to stand. */
bool election_may_stand(const struct election *election);

void election_on_ballot_seen(struct election *election, uint64_t ballot);
void election_on_pre_vote(struct election *election, struct paxos_peer *peer,
                          const struct message *request);
void election_on_granted(const struct election *election, struct paxos_peer *peer,
                         const struct message *granted);
void election_on_link(struct paxos_peer *peer);
/* A dial to this replica was refused, so its process is gone. */
void election_on_refused(struct election *election, uint32_t number);
/* Forgets that the peer granted a pre-vote. */
void election_forget(struct paxos_peer *peer);
/* In each turn. True if this replica has won its pre-vote, and must stand now. */
bool election_flush(struct election *election);
void election_check(const struct election *election);
