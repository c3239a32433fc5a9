/* paxos/messages.h: what replicas say to each other. Each message is true whenever it arrives, so
 * a late one or a repeat does no harm. Fields are only ever appended. */
#pragma once

#include "common/wire/rpc.h"
#include "paxos/slots.h"

enum message_type {
    MESSAGE_ACCEPT,
    MESSAGE_ACCEPTED,
    MESSAGE_HELLO,
    MESSAGE_REFUSE,
    MESSAGE_PRE_VOTE, /* The pre-vote. */
    MESSAGE_PRE_VOTE_GRANTED,
    MESSAGE_PREPARE,
    MESSAGE_PROMISE,
    MESSAGE_FETCH,
    MESSAGE_CATCH_UP,
    MESSAGE_RESIGN,
    MESSAGE_TAKE_OVER,
    MESSAGE_UNKNOWN,
};

struct header {
    uint64_t incarnation;
    uint64_t ballot; /* The sender's promise, which for a proposer is its own ballot. */
    uint64_t chosen;
};

struct paxos_page {
    uint64_t first;
    ARRAY_OF(struct paxos_entry) entries;
};

/* Each type uses the header and the fields that name it. */
struct message {
    enum message_type type;
    struct header header;

    /* Accept: no entries make a heartbeat, and slot 0 asks where to go on. Promise: votes. Teach:
     * chosen entries. Prepare and fetch: only the first slot wanted. */
    struct paxos_page page;
    uint64_t
        read_barrier; /* Accept: the latest begun. Accepted: the latest seen under this ballot. */
    uint64_t stream;  /* Accept: rises whenever the master goes back. Accepted: echoed at a gap. */
    uint64_t epoch;   /* Accept: the master's, or 0 from a candidate. */
    bool urgent;      /* Accept: answer now, synced or not. Fetch: a snapshot is welcome. */
    bool behind;      /* Accept: the receiver has not caught up. */
    uint64_t keep_from; /* Accept: the first slot that some member may still need. */

    uint64_t
        received;     /* Accepted: each slot after `chosen` up to here has a vote in this ballot, */
    uint64_t durable; /* and up to here a synced one. */
    bool blank;       /* Accepted: a newcomer with no state. */
    bool stalled;     /* Accepted: its disk is. */
    bool reluctant;   /* Accepted: it would not take over. */

    bool more;      /* Promise: there are votes after this page. */
    uint64_t nonce; /* Canvass and support. */

    uint32_t version;       /* Hello: the highest supported. */
    uint64_t founders_hash; /* Hello: the checksum of all founders' incarnations, once durable. */
    uint64_t your_incarnation; /* Hello: the receiver's incarnation, in a formed cell. Refuse: the
                                  refused. */
    bool removed;              /* Refuse: the number is refused, whatever the incarnation. */
};

/* A ballot is a round above a replica's number, so no two replicas share one. */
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
