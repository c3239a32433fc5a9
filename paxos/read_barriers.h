/* paxos/read_barriers.h: how a master shows, without a clock, that a read is not stale. It numbers
 * a barrier and puts that number in its accepts. When a majority has echoed it in the master's
 * ballot, no other master had been elected when the barrier began. When the slots chosen by then
 * have been applied as well, the barrier is confirmed. Followers echo without a sync.
 *
 * One barrier is under way at a time, and the next serves all reads that arrived meanwhile. */
#pragma once

#include "paxos/applier.h"
#include "paxos/links.h"

struct read_barriers {
    struct paxos_env *env;
    const struct acceptor *acceptor;
    const struct applier *applier;
    const struct paxos_links *links;

    /* The latest barrier to have reached each stage. Each is at most the one before it. */
    uint64_t wanted;
    uint64_t begun;
    uint64_t answered; /* By a majority. This and the next two are 0 when a mastership begins. */
    uint64_t applying; /* It is confirmed once `applying_slot` has been applied. */
    uint64_t confirmed;

    uint64_t applying_slot;
    bool under_way;    /* `begun` still waits for its majority. */
    uint64_t hedge_ms; /* When to ask every peer about `begun`; 0 once that is done. */
};

/* Returns the number of a barrier that has not begun yet. */
uint64_t read_barriers_request(struct read_barriers *barriers);
/* Must be called whenever a mastership ends. Gives up every barrier requested so far. */
void read_barriers_abandon(struct read_barriers *barriers);
/* A peer has answered. */
void read_barriers_count(struct read_barriers *barriers);
void read_barriers_on_applied(struct read_barriers *barriers);
/* In each turn of a master, before its accepts are sent. */
void read_barriers_flush(struct read_barriers *barriers);
void read_barriers_check(const struct read_barriers *barriers, bool is_master);
