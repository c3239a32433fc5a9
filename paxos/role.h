/* paxos/role.h: every change of a replica's role, each of which resets several lower parts.
 *
 *     follower --role_stand--> candidate --its epoch entry is applied--> master
 *     candidate or master --role_promise, role_resign--> follower
 *     any --role_stop--> stopped, for good
 *
 * Marking slots as chosen is here too, because a chosen entry can remove or stop this replica. So
 * after any of these calls, the caller must not assume that the role is what it was. */
#pragma once

#include "paxos/election.h"
#include "paxos/handover.h"
#include "paxos/pacing.h"

struct role {
    struct paxos_env *env;
    struct acceptor *acceptor;
    const struct paxos_links *links;
    struct proposer *proposer;
    struct election *election;
    struct handover *handover;
    struct pacing *pacing;

    enum paxos_stop stop;
};

/* Each `reason` goes to the operator's log. */

/* Becomes a candidate, in a new ballot. Only a follower for which election_may_stand. */
void role_stand(struct role *role, const char *reason);
/* Promises a peer's ballot, which is higher than any before. A leader steps down first. */
void role_promise(struct role *role, uint64_t ballot);
/* Steps down and tells the peers, so that they elect another at once. A follower does nothing. */
void role_resign(struct role *role, const char *reason);
/* The first cause stands. */
void role_stop(struct role *role, enum paxos_stop cause);
/* Stops if `state` shows that this replica is too old, removed, or not the true incarnation. */
void role_stop_if_excluded(struct role *role, const struct config_state *state);
/* The log's entries up to `slot`, which is at most the acceptor's `match`, are the chosen ones. */
void role_choose(struct role *role, uint64_t slot);

static inline bool role_is_running(const struct role *role)
{
    return role->stop == PAXOS_RUNNING;
}

/* Whether this is a master that may append an entry, however much is in flight. */
bool role_may_append(const struct role *role);
