#include "paxos/salvage.h"

#include "paxos/internal.h"

#include <stdlib.h>

struct salvage {
    bool has_state;
    struct config_state state;
    struct slots log; /* Starts just after the stored state. */
    uint64_t chosen;  /* Some survivor knew the entries up to here to be chosen. */
};

struct salvage *salvage_create(void)
{
    struct salvage *salvage = memory_zeroed(sizeof *salvage);
    salvage->log.first = 1;
    return salvage;
}

void salvage_destroy(struct salvage *salvage)
{
    slots_reset(&salvage->log, 1);
    free(salvage);
}

bool salvage_add(struct salvage *salvage, const struct paxos *survivor)
{
    if (!survivor->founding.formed) return false;
    bool is_newest = !salvage->has_state || survivor->applied.slot > salvage->state.slot;
    if (is_newest) {
        salvage->has_state = true;
        salvage->state = survivor->applied;
        slots_drop_through(&salvage->log, salvage->state.slot);
    }
    /* Each log reaches back to its own stored state, so together they have no hole. The stored
     * mark is used because a survivor stops choosing at its own removal. */
    uint64_t chosen = survivor->disk.loaded_chosen;
    uint64_t slot = MAX(salvage->state.slot, salvage->chosen) + 1;
    for (; slot <= slots_last(&survivor->log); slot++) {
        const struct paxos_entry *entry = slots_entry(&survivor->log, slot);
        if (slot <= chosen || slot > slots_last(&salvage->log) ||
            entry->ballot > slots_entry(&salvage->log, slot)->ballot)
            slots_put(&salvage->log, slot, entry);
    }
    salvage->chosen = MAX(salvage->chosen, chosen);
    return is_newest;
}

bool salvage_next(struct salvage *salvage, struct paxos_chosen *chosen)
{
    if (salvage->state.slot >= slots_last(&salvage->log)) return false;
    const struct paxos_entry *entry = slots_entry(&salvage->log, salvage->state.slot + 1);
    enum paxos_kind kind = config_state_apply(&salvage->state, entry);
    *chosen = (struct paxos_chosen){
        .slot = salvage->state.slot,
        .kind = kind,
        .epoch = salvage->state.epoch,
        .value = kind == PAXOS_VALUE ? entry->value : (struct bytes){0},
    };
    return true;
}

uint64_t salvage_slot(const struct salvage *salvage)
{
    return salvage->state.slot;
}

uint32_t salvage_version(const struct salvage *salvage)
{
    return salvage->state.version;
}

const struct paxos_members *salvage_members(const struct salvage *salvage)
{
    return &salvage->state.members;
}
