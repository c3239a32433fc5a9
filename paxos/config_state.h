/* paxos/config_state.h: the state machine of Paxos itself: the epoch, the members and the cell
 * version that result from the chosen entries up to some slot. It depends on nothing else, so it is
 * equal on all replicas at equal slots. */
#pragma once

#include "paxos/paxos.h"
#include "paxos/slots.h"

/* No slot comes near this, so sums of numbers below it cannot overflow. */
#define SLOT_LIMIT ((uint64_t)1 << 62)

struct config_state {
    uint64_t slot;         /* The last that it reflects. */
    uint64_t epoch;        /* The number of epoch entries so far. */
    bool unbroken;         /* Every entry since the last epoch entry was proposed in that epoch. */
    uint32_t version;      /* The cell version. */
    uint64_t members_slot; /* Of the last change of members. */
    struct paxos_members members;
};

/* Applies the entry of the next slot, and says what it amounted to. The value is the entry's. */
struct paxos_chosen config_state_apply(struct config_state *state, const struct paxos_entry *entry);
void config_state_encode(struct buffer *out, const struct config_state *state);
/* False if `input` is damaged. */
bool config_state_decode(struct bytes input, struct config_state *state);

/* Whether a majority of the members durably know of the last change of members. They do once a
 * later slot is chosen, because a vote is stored together with what its voter knows as chosen. */
static inline bool config_state_is_settled(const struct config_state *state)
{
    return state->slot > state->members_slot;
}

/* The value of an ENTRY_MEMBERS: the whole new set. */
void members_encode(struct buffer *out, const struct paxos_members *members);
bool members_address_valid(struct text address);
const struct paxos_member *members_find(const struct paxos_members *members, uint32_t number);
/* Keeps the order. There must be room, and the address must be valid. */
struct paxos_member *members_insert(struct paxos_members *members, uint32_t number,
                                    struct text address);
void members_remove(struct paxos_members *members, uint32_t number);
/* Whether that number was once a member's, and is no longer. */
bool members_have_removed(const struct paxos_members *members, uint32_t number);
/* Whether a learner has yet to become a voter, or a member has yet to leave. */
bool members_are_changing(const struct paxos_members *members);
size_t members_voters(const struct paxos_members *members);

static inline struct paxos_member *members_edit(struct paxos_members *members, uint32_t number)
{
    return (struct paxos_member *)members_find(members, number);
}

static inline size_t members_majority(const struct paxos_members *members)
{
    return members_voters(members) / 2 + 1;
}
