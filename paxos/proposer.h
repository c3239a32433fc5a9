/* paxos/proposer.h: what a replica may propose in its own ballot. In phase one it gathers promises
 * from a majority, for all slots after the last chosen one. It then proposes again the highest vote
 * that they report in each slot, and after those an epoch entry. To propose is to vote in the
 * replica's own acceptor; replication.c sends those votes to the others.
 *
 * A replica is a *leader* from when it stands until it steps down. A leader is a candidate until
 * its epoch entry has been applied, and the master from then on. role.c starts and stops this. */
#pragma once

#include "paxos/read_barriers.h"

enum proposer_phase {
    PHASE_FOLLOWING,
    PHASE_PREPARING, /* Gathering promises: after standing, and after each change of members. */
    PHASE_PROPOSING,
};

struct peer_promise {
    uint64_t next;       /* The first slot of its votes that is still to come; 0 once all have. */
    uint64_t prepare_ms; /* When to ask for them. */
};

struct proposer {
    struct paxos_env *env;
    struct acceptor *acceptor;
    const struct applier *applier;
    const struct paxos_links *links;
    struct read_barriers *read_barriers;

    enum proposer_phase phase;
    uint64_t since_ms;      /* When it stood. */
    struct slots recovered; /* While preparing: the highest vote reported for each slot. */
    uint64_t epoch_slot;    /* Of its own epoch entry; 0 until that is proposed. */
    /* Of its last entry that changes the members or the version. Nothing more is proposed until
     * that is chosen, since it changes who votes on later slots, or what they mean. */
    uint64_t config_slot;
};

void proposer_free(struct proposer *proposer);
/* The acceptor has just promised a new ballot of this replica's own. */
void proposer_start(struct proposer *proposer);
/* Gathers promises afresh in the same ballot: the chosen slot or the members have changed. */
void proposer_prepare(struct proposer *proposer);
void proposer_stop(struct proposer *proposer);
/* Returns the slot. Only while proposer_may_append. */
uint64_t proposer_append(struct proposer *proposer, enum entry_kind kind, struct bytes value);

void proposer_on_promise(struct proposer *proposer, struct paxos_peer *peer,
                         const struct message *promise);
void proposer_on_applied(struct proposer *proposer, const struct paxos_chosen *chosen);
void proposer_on_link(struct paxos_peer *peer);
/* Forgets the peer's promise, so that it is asked again. */
void proposer_forget(const struct proposer *proposer, struct paxos_peer *peer);
/* In each turn: sends prepares, and ends phase one when a majority has promised. */
void proposer_flush(struct proposer *proposer);

static inline bool proposer_is_leader(const struct proposer *proposer)
{
    return proposer->phase != PHASE_FOLLOWING;
}

/* This replica's epoch while it is the master; else 0. */
uint64_t proposer_mastership(const struct proposer *proposer);
/* Whether it is the master, and no change of the members or the version is under way. */
bool proposer_may_append(const struct proposer *proposer);
/* Whether it has led for long enough to have heard from every member that is alive. */
bool proposer_has_waited_for_all(const struct proposer *proposer);
/* Whether this replica may take chosen entries from a peer. Once it has proposed, it may not. Its
 * followers take their vote in its ballot to be chosen as soon as it calls that slot chosen, and
 * they would be wrong if another ballot had chosen another value there. */
bool proposer_may_learn(const struct proposer *proposer);
void proposer_check(const struct proposer *proposer);
