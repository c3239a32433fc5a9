/* paxos/messages.h: what replicas say to each other. A message may be lost, repeated or late, and
 * none of that does harm. Fields are only ever appended. A *leader* is a candidate or a master. */
#pragma once

#include "common/wire/rpc.h"
#include "paxos/slots.h"

enum message_type {
    MESSAGE_ACCEPT,           /* Leader: vote for these entries. Also its heartbeat. */
    MESSAGE_ACCEPTED,         /* Follower: how far it has voted. */
    MESSAGE_HELLO,            /* Anyone, on each link: its version, and how the founding stands. */
    MESSAGE_REFUSE,           /* Anyone: the receiver may not take part, and must stop. */
    MESSAGE_PRE_VOTE,         /* A voter that hears no leader: do you hear one? */
    MESSAGE_PRE_VOTE_GRANTED, /* No. */
    MESSAGE_PREPARE,          /* Leader: promise my ballot, and report your votes. */
    MESSAGE_PROMISE,          /* Follower: the promise is durable, and here are its votes. */
    MESSAGE_FETCH,            /* A replica that hears no leader: send me chosen entries. */
    MESSAGE_CATCH_UP,         /* Here they are. */
    MESSAGE_RESIGN,           /* Leader: it has stepped down. */
    MESSAGE_TAKE_OVER,        /* Master: stand now, with no pre-vote. */
    MESSAGE_UNKNOWN,
};

/* What every message says about its sender. */
struct header {
    uint64_t incarnation;
    uint64_t ballot; /* Its promise, which for a leader is its own ballot. */
    uint64_t chosen; /* The last slot that it knows to be chosen. */
};

/* Entries in consecutive slots. */
struct paxos_page {
    uint64_t first;
    ARRAY_OF(struct paxos_entry) entries;
};

/* Each type uses the header, and the fields whose comments name it. */
struct message {
    enum message_type type;
    struct header header;

    /* Accept: entries to vote for. A heartbeat has none, and a first slot of 0 asks where to go on.
     * Promise: votes. Catch-up: chosen entries. Prepare and fetch: only the first slot wanted. */
    struct paxos_page page;
    /* Accept: the latest that has begun. Accepted: the latest seen in this ballot. */
    uint64_t read_barrier;
    /* Accept: as in `struct progress`. Accepted: that of an accept that left a gap; else 0. */
    uint64_t stream;
    uint64_t epoch;     /* Accept: the master's, or 0 from a candidate. */
    bool urgent;        /* Accept: answer now, synced or not. Fetch: a snapshot is welcome. */
    bool behind;        /* Accept: the receiver has not caught up. */
    uint64_t keep_from; /* Accept: the first slot that some member may still need. */

    uint64_t received; /* Accepted: it has voted in this ballot from `chosen` + 1 up to here. */
    uint64_t durable;  /* Accepted: those votes are synced up to here. */
    bool blank;        /* Accepted: it is a newcomer with no state. */
    bool stalled;      /* Accepted: its disk has stalled. */
    bool reluctant;    /* Accepted: it would not stand if it were told to take over. */

    bool more;      /* Promise: there are votes after this page. */
    uint64_t nonce; /* Pre-vote and its grant: pairs the two. */

    uint32_t version;       /* Hello: the highest cell version that it supports. */
    uint64_t founders_hash; /* Hello: as in `struct founding`. */
    /* Hello: as the sender's cell recorded it, or 0 until that has formed. Refuse: the refused. */
    uint64_t your_incarnation;
    bool removed; /* Refuse: the receiver's number is refused, whatever its incarnation. */
};

/* A ballot has a round in its high half and its owner's number in the low, so no two replicas ever
 * use the same one. */
static inline uint32_t ballot_round(uint64_t ballot)
{
    return (uint32_t)(ballot >> 32);
}

static inline uint32_t ballot_owner(uint64_t ballot)
{
    return (uint32_t)ballot;
}

void paxos_message_write(struct buffer *out, const struct message *message);
/* False if it is malformed. The result borrows from `input` and `decoder`. */
bool paxos_message_read(struct decoder *decoder, const struct rpc_message *input, uint32_t sender,
                        struct message *message);
