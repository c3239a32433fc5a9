/* paxos/catch_up.h: how a replica that hears no leader learns chosen entries from any peer that
 * knows more. It fetches them a page at a time, or is sent a snapshot if the peer has trimmed them.
 * So a replica that can reach a majority can become the master, however far behind it was. While
 * there is a leader, replication.c does this job instead. */
#pragma once

#include "paxos/role.h"

struct catch_up {
    struct paxos_env *env;
    struct acceptor *acceptor;
    struct paxos_links *links;
    const struct proposer *proposer;
    const struct election *election;
    struct retention *retention;
    struct role *role;

    /* The last fetch. The next goes out at `retry_ms`, or as soon as another leader is lost. */
    uint32_t source;   /* The peer that it went to. */
    uint64_t wait;     /* The election's `waits` at that time. */
    uint64_t retry_ms; /* 0 once it has been answered, or never will be. */
};

void catch_up_on_fetch(struct catch_up *catch_up, struct paxos_peer *peer,
                       const struct message *fetch);
void catch_up_on_entries(struct catch_up *catch_up, const struct paxos_peer *peer,
                         const struct message *answer);
void catch_up_on_snapshot(struct catch_up *catch_up);
void catch_up_on_link(struct catch_up *catch_up, const struct paxos_peer *peer);
void catch_up_flush(struct catch_up *catch_up);
