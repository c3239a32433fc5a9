/* paxos/links.h: the other replicas, called peers, and the link to each: whether it is up, what the
 * peer last said of itself, sending to it, and counting a majority. A peer need not be a member.
 * paxos.c allocates and frees the peers. */
#pragma once

#include "paxos/acceptor.h"
#include "paxos/messages.h"

#include <bsd/sys/queue.h>

#define MAX_ENTRIES_PER_MESSAGE 256

struct paxos_peer {
    TAILQ_ENTRY(paxos_peer) in_peers;
    uint32_t number;
    bool linked;
    uint32_t version;        /* The highest cell version that it supports; 0 until its hello. */
    uint64_t incarnation;    /* From its last admitted message, like the next two. */
    uint64_t chosen;         /* The last slot that it knows to be chosen. */
    uint64_t heard_until_ms; /* It counts as silent from then on. */

    /* What the higher parts keep about this peer. Each struct is declared by its part. */
    struct progress *progress;
    struct peer_promise *promise;
    struct peer_pre_vote *pre_vote;
    struct peer_snapshot *snapshot;
    struct peer_pace *pace;
    struct peer_greeting *greeting;
};

struct paxos_links {
    struct paxos_env *env;
    const struct acceptor *acceptor;

    TAILQ_HEAD(, paxos_peer) peers;
    struct paxos_entry page[MAX_ENTRIES_PER_MESSAGE]; /* Lent out by links_page. */
};

#define FOR_EACH_PEER(peer, links)                                                                 \
    for (struct paxos_peer *peer = TAILQ_FIRST(&(links)->peers); peer != NULL;                     \
         peer = TAILQ_NEXT(peer, in_peers))

/* NULL if there is no such peer. */
struct paxos_peer *links_find(const struct paxos_links *links, uint32_t number);
/* The peer with this member's number, but only if it has shown the member's incarnation. Any other
 * may have lost the member's promises and votes, so it is never counted. */
struct paxos_peer *links_find_member(const struct paxos_links *links,
                                     const struct paxos_member *member);
/* The highest value that a majority of the voters have reached. `own` is this replica's value, and
 * `value_of` gives a peer's. For a question of yes or no, the values are 1 and 0. */
uint64_t links_quorum(const struct paxos_links *links, uint64_t own,
                      uint64_t (*value_of)(const void *context, const struct paxos_peer *peer),
                      const void *context);

/* The link has come up or gone down, or a new connection has replaced the old one. */
void links_set(struct paxos_peer *peer, bool linked);
/* Notes what an admitted message says about its sender. */
void links_on_message(const struct paxos_links *links, struct paxos_peer *peer,
                      const struct message *message);

/* Whether the link is up, and its backlog small enough for more entries. */
bool links_has_room(const struct paxos_links *links, const struct paxos_peer *peer);
/* As many of the log's entries from `first` through `last` as fit one message. They last until the
 * next call. */
struct paxos_page links_page(struct paxos_links *links, uint64_t first, uint64_t last);
/* Fills in the header and sends. The message is dropped if the link is down or badly backed up;
 * callers need not know, since the network may lose it too. */
void links_send(const struct paxos_links *links, const struct paxos_peer *peer,
                struct message *message);
