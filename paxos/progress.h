/* paxos/progress.h: what a leader knows about one peer's copy of the log, under the leader's
 * present ballot. replication.c keeps it up to date. Other parts read it, and may ask for a fresh
 * answer. It means nothing while this replica follows. */
#pragma once

#include "paxos/lag.h"
#include "paxos/links.h"

struct progress {
    /* From the peer's MESSAGE_ACCEPTED. */
    uint64_t chosen;       /* It knew slots up to here as chosen, and may not have voted in them. */
    uint64_t received;     /* It has voted in this ballot in each later slot up to here, */
    uint64_t durable;      /* and has synced those votes up to here. */
    uint64_t read_barrier; /* The latest that it has answered. */
    bool reluctant;        /* It would not stand if it were told to take over. */
    bool stalled;          /* Its disk has stalled. */
    uint64_t live_until_ms; /* It counts as able to vote until then; 0 if it never has. */
    struct lag lag;

    /* The next slot to send. 0 if the peer has yet to say where it is, or needs a snapshot. */
    uint64_t next;
    uint64_t stream;       /* Rises each time that sending starts again from another slot. */
    uint64_t heartbeat_ms; /* When it must next be asked for an answer. */
    bool spare;            /* The last slot was chosen without its vote. */
    uint64_t spare_due_ms; /* When the entries delayed for that reason must go; 0 if none are. */
    /* They also go if this slot is still not chosen at that time. */
    uint64_t hedge_slot;
    uint64_t hedge_due_ms;
};

/* Forgets all that the peer has said. */
void progress_forget(struct progress *progress);
/* Accepts on their way to the peer may be lost: asks it where to go on from. */
void progress_restart(struct progress *progress);
/* Has an accept sent in this turn, which the peer answers without waiting for its disk. */
void progress_ask(struct progress *progress);
void progress_ask_all(const struct paxos_links *links);
/* Whether the member is this replica, or is linked and has lately shown that it can vote. */
bool progress_is_live(const struct paxos_links *links, const struct paxos_member *member);
