#include "paxos/salvage.h"

#include "paxos/config_state.h"

#include <stdlib.h>
#include <sys/param.h>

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

bool salvage_add(struct salvage *salvage, const struct config_state *stored,
                 const struct slots *log, uint64_t chosen)
{
    bool is_newest = !salvage->has_state || stored->slot > salvage->state.slot;
    if (is_newest) {
        salvage->has_state = true;
        salvage->state = *stored;
        slots_drop_through(&salvage->log, stored->slot);
    }
    /* Each log reaches back to its own stored state, so together they have no hole. */
    uint64_t slot = MAX(salvage->state.slot, salvage->chosen) + 1;
    for (; slot <= slots_last(log); slot++) {
        const struct paxos_entry *entry = slots_entry(log, slot);
        if (slot <= chosen || slot > slots_last(&salvage->log) ||
            entry->ballot > slots_entry(&salvage->log, slot)->ballot)
            slots_put(&salvage->log, slot, entry);
    }
    salvage->chosen = MAX(salvage->chosen, chosen);
    return is_newest;
}

bool salvage_next(struct salvage *salvage, struct paxos_chosen *chosen)
{
    uint64_t slot = salvage->state.slot + 1;
    if (slot > slots_last(&salvage->log)) return false;
    *chosen = config_state_apply(&salvage->state, slots_entry(&salvage->log, slot));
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
