/* paxos/membership.h: changes of the members and of the cell version. Each step is one log entry,
 * which adds or removes at most one voter, so any majority of the old voters overlaps any majority
 * of the new. This part remembers nothing: the master works out the next step from the chosen
 * members, so a change goes on after a fail-over at any point. */
#pragma once

#include "paxos/role.h"

struct membership {
    struct paxos_env *env;
    const struct acceptor *acceptor;
    const struct paxos_links *links;
    struct proposer *proposer;
    struct handover *handover;
    const struct role *role;
};

/* As paxos_add_member, paxos_rejoin and paxos_remove_member. */
enum paxos_change membership_add(struct membership *membership, struct text address,
                                 uint32_t replaces, uint32_t *number);
enum paxos_change membership_rejoin(struct membership *membership, struct text address,
                                    uint32_t lost_number, uint64_t incarnation, uint32_t *number);
enum paxos_change membership_remove(struct membership *membership, uint32_t number);
/* In each turn: a master proposes the next step, if one is due. */
void membership_flush(struct membership *membership);
