#include "paxos/applier.h"

void applier_reset(struct applier *applier, const struct config_state *state)
{
    INVARIANT(state->slot >= applier->applied.slot);
    applier->applied = *state;
    applier->stored = state->slot;
    applier->installing = false;
}

void applier_set_installing(struct applier *applier, bool installing)
{
    applier->installing = installing;
}

bool applier_next(struct applier *applier, struct paxos_chosen *chosen)
{
    applier->installing = false;
    if (!applier_has_work(applier)) return false;
    *chosen = config_state_apply(&applier->applied,
                                 slots_entry(&applier->acceptor->log, applier->applied.slot + 1));
    return true;
}

void applier_on_stored(struct applier *applier, uint64_t slot)
{
    INVARIANT(slot <= applier->applied.slot);
    applier->stored = MAX(applier->stored, slot);
}

bool applier_has_work(const struct applier *applier)
{
    return applier->applied.slot < applier->acceptor->chosen.slot && !applier->installing;
}

size_t applier_unstored_bytes(const struct applier *applier)
{
    return slots_cost(&applier->acceptor->log, applier->stored, applier->applied.slot);
}

void applier_check(const struct applier *applier)
{
    INVARIANT(applier->acceptor->log.first - 1 <= applier->stored);
    INVARIANT(applier->stored <= applier->applied.slot);
    INVARIANT(applier->applied.slot <= applier->acceptor->chosen.slot);
}
