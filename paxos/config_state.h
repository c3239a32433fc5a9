/* paxos/config_state.h: what the chosen log says about Paxos itself. It is a pure function of the
 * entries up to `slot`, so it is equal on all replicas at equal slots. */
#pragma once

#include "paxos/paxos.h"
#include "paxos/slots.h"

/* No slot comes near this, so sums of numbers below it cannot overflow. */
#define SLOT_LIMIT ((uint64_t)1 << 62)

struct config_state {
    uint64_t slot;
    uint64_t epoch;
    bool unbroken; /* Every entry since the epoch began was its own. */
    uint32_t version;
    uint64_t members_slot; /* Of the last change. */
    struct paxos_members members;
};

/* Takes the entry of the next slot, and says what it amounted to. */
enum paxos_kind config_state_apply(struct config_state *state, const struct paxos_entry *entry);
void config_state_encode(struct buffer *out, const struct config_state *state);
bool config_state_decode(struct bytes input, struct config_state *state);

/* The value of an ENTRY_MEMBERS: the whole new set. */
void members_encode(struct buffer *out, const struct paxos_members *members);
bool members_address_valid(struct text address);
const struct paxos_member *members_find(const struct paxos_members *members, uint32_t number);
/* Keeps the order. There must be room, and the address must be valid. */
struct paxos_member *members_insert(struct paxos_members *members, uint32_t number,
                                    struct text address);
void members_remove(struct paxos_members *members, uint32_t number);
bool members_have_removed(const struct paxos_members *members, uint32_t number);
size_t members_voters(const struct paxos_members *members);

static inline struct paxos_member *members_edit(struct paxos_members *members, uint32_t number)
{
    return (struct paxos_member *)members_find(members, number);
}

static inline size_t members_majority(const struct paxos_members *members)
{
    return members_voters(members) / 2 + 1;
}
