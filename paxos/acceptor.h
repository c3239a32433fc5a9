/* paxos/acceptor.h: what a replica must remember: its promise, its votes, and how many slots it
 * knows to be chosen. The master votes through it just as a follower does. Every change is marked
 * for the disk's next batch, and must not be reported to a peer as a promise or a vote until
 * acceptor_promise_is_durable or acceptor_durable_match covers it. The log has three stretches:
 *
 *     up to chosen.slot    chosen entries, which never change again
 *     then up to match     votes in the ballot `promised`
 *     then to its end      votes in older ballots, which are overwritten but never dropped
 *
 * Until a replica runs in a formed cell, records.c and founding.c fill in the fields directly. From
 * then on only these functions change them. */
#pragma once

#include "paxos/config_state.h"
#include "paxos/disk.h"

struct acceptor {
    struct paxos_disk *disk;

    /* It knows the cell's members, and so may take part: it is a founder that all founders have
     * recorded, or a newcomer that has installed a snapshot. */
    bool formed;
    uint64_t promised;          /* It votes in no ballot below this one. */
    struct slots log;           /* Starts after the slots that were trimmed. */
    struct config_state chosen; /* As of the last slot that it knows to be chosen. */
    uint64_t match;             /* The log agrees with that of `promised`'s owner up to here. */
};

void acceptor_free(struct acceptor *acceptor);
void acceptor_form(struct acceptor *acceptor);
/* `ballot` must be higher than any promised before. */
void acceptor_promise(struct acceptor *acceptor, uint64_t ballot);
/* Votes for `entry`, in the promised ballot, in the slot after `match`. Returns that slot. */
uint64_t acceptor_vote(struct acceptor *acceptor, struct paxos_entry entry);
/* Puts an entry that a peer knows to be chosen in the slot after `chosen`. Choose it next. */
void acceptor_learn(struct acceptor *acceptor, struct paxos_entry entry);
/* The slot after `chosen` is now known to be chosen. Returns what its entry amounted to. */
enum paxos_kind acceptor_choose_next(struct acceptor *acceptor);
/* Drops chosen slots from the start of the log. The owner's stored state must reflect them. */
void acceptor_drop_through(struct acceptor *acceptor, uint64_t slot);
/* The owner has stored a snapshot with this state. The promise and any later votes stay. */
void acceptor_on_snapshot(struct acceptor *acceptor, const struct config_state *state);

bool acceptor_promise_is_durable(const struct acceptor *acceptor);
/* How much of `match` is durable. */
uint64_t acceptor_durable_match(const struct acceptor *acceptor);
/* Whether that replica is a voter, as far as this one knows. */
bool acceptor_knows_voter(const struct acceptor *acceptor, uint32_t number);
void acceptor_check(const struct acceptor *acceptor);
