/* paxos/founding.h: who may take part. A replica whose data was wiped has forgotten its promises,
 * so it must never vote under its old number. Each replica therefore has a random incarnation,
 * which the members' list records, and messages from any other incarnation are refused.
 *
 * A new cell has no list yet. Its founders exchange hellos, sync each other's incarnations, and
 * then exchange a hash of the whole list. The cell forms when every founder has sent the same hash.
 * This part also tells a removed replica to stop. */
#pragma once

#include "paxos/role.h"

struct peer_greeting {
    uint64_t hello_ms;      /* When to send it the next hello. */
    uint64_t founders_hash; /* From its hello, or 0. */
    bool told_removed;      /* It has been told on its present link that it was removed. */
};

struct founding {
    struct paxos_env *env;
    struct acceptor *acceptor;
    struct applier *applier;
    const struct paxos_links *links;
    struct election *election;
    struct role *role;

    bool founder; /* This replica started as a founder, with no stored state. */
    bool dirty;   /* The list of founders has changed since the last batch began. */
    /* The hash of that list once it is complete and durable; else 0. */
    uint64_t founders_hash;
    uint64_t writing_hash; /* The same, for the list in the latest batch. */
};

/* Makes the options' founders, if there are any, the members at slot 0. */
void founding_begin(struct founding *founding, const struct paxos_options *options);
/* At start-up: the list of founders was found, and is now the acceptor's `chosen`. */
void founding_on_list_loaded(struct founding *founding);
/* At start-up: a stored state was found, so the founding is long over. */
void founding_on_state_loaded(struct founding *founding);
/* Whether the batch that is beginning must hold the list of founders. */
bool founding_begin_batch(struct founding *founding);
void founding_end_batch(struct founding *founding);

/* Whether to listen to a message with this header. If not, its sender is told why. */
bool founding_admit(struct founding *founding, const struct paxos_peer *peer,
                    const struct header *header);
void founding_on_hello(struct founding *founding, struct paxos_peer *peer,
                       const struct message *hello);
void founding_on_refuse(struct founding *founding, const struct paxos_peer *peer,
                        const struct message *refuse);
void founding_on_link(struct paxos_peer *peer);
/* Forgets the peer's hash. */
void founding_forget(struct paxos_peer *peer);
/* In each turn: forms the cell if it can, and sends the hellos that are due. */
void founding_flush(struct founding *founding);
