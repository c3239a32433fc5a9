#include "paxos/acceptor.h"

void acceptor_free(struct acceptor *acceptor)
{
    slots_reset(&acceptor->log, 1);
}

void acceptor_form(struct acceptor *acceptor)
{
    acceptor->formed = true;
    disk_request_batch(acceptor->disk);
}

void acceptor_promise(struct acceptor *acceptor, uint64_t ballot)
{
    INVARIANT(ballot > acceptor->promised);
    acceptor->promised = ballot;
    acceptor->match = acceptor->chosen.slot;
    disk_request_batch(acceptor->disk);
}

static void put(struct acceptor *acceptor, uint64_t slot, const struct paxos_entry *entry)
{
    INVARIANT(acceptor->formed && slot > acceptor->chosen.slot);
    slots_put(&acceptor->log, slot, entry);
    disk_mark_dirty(acceptor->disk, slot);
}

uint64_t acceptor_vote(struct acceptor *acceptor, struct paxos_entry entry)
{
    entry.ballot = acceptor->promised;
    put(acceptor, ++acceptor->match, &entry);
    return acceptor->match;
}

static bool has_entry(const struct slots *log, uint64_t slot, const struct paxos_entry *entry)
{
    if (slot > slots_last(log)) return false;
    const struct paxos_entry *own = slots_entry(log, slot);
    return own->kind == entry->kind && own->epoch == entry->epoch &&
           bytes_equal(own->value, entry->value);
}

void acceptor_learn(struct acceptor *acceptor, struct paxos_entry entry)
{
    uint64_t slot = acceptor->chosen.slot + 1;
    entry.ballot = 0;
    if (!has_entry(&acceptor->log, slot, &entry)) put(acceptor, slot, &entry);
    acceptor->match = MAX(acceptor->match, slot);
}

enum paxos_kind acceptor_choose_next(struct acceptor *acceptor)
{
    uint64_t slot = acceptor->chosen.slot + 1;
    /* A vote beyond `match` is from an older ballot, and another value may have been chosen. */
    INVARIANT(slot <= acceptor->match);
    enum paxos_kind kind =
        config_state_apply(&acceptor->chosen, slots_entry(&acceptor->log, slot)).kind;
    if (kind == PAXOS_MEMBERS || kind == PAXOS_VERSION) disk_request_batch(acceptor->disk);
    return kind;
}

void acceptor_drop_through(struct acceptor *acceptor, uint64_t slot)
{
    INVARIANT(slot <= acceptor->chosen.slot);
    struct slot_range dropped = {acceptor->log.first, MIN(slot, slots_last(&acceptor->log))};
    if (dropped.from <= dropped.through) disk_add_garbage(acceptor->disk, dropped);
    slots_drop_through(&acceptor->log, slot);
}

void acceptor_on_snapshot(struct acceptor *acceptor, const struct config_state *state)
{
    acceptor_form(acceptor);
    if (state->slot <= acceptor->chosen.slot) return;
    acceptor->chosen = *state;
    acceptor->match = MAX(acceptor->match, state->slot);
    acceptor_drop_through(acceptor, state->slot);
}

bool acceptor_promise_is_durable(const struct acceptor *acceptor)
{
    return acceptor->disk->durable_promise == acceptor->promised;
}

uint64_t acceptor_durable_match(const struct acceptor *acceptor)
{
    return disk_durable_through(acceptor->disk, acceptor->match);
}

bool acceptor_knows_voter(const struct acceptor *acceptor, uint32_t number)
{
    const struct paxos_member *member = members_find(&acceptor->chosen.members, number);
    return acceptor->formed && member != NULL && member->voter;
}

void acceptor_check(const struct acceptor *acceptor)
{
    const struct slots *log = &acceptor->log;
    const struct paxos_disk *disk = acceptor->disk;
    uint64_t chosen = acceptor->chosen.slot;
    INVARIANT(chosen <= acceptor->match);
    INVARIANT(acceptor->match <= slots_last(log));
    /* Votes are cast in slot order, so the two ends stand for all that lie between them. */
    if (chosen < acceptor->match) {
        INVARIANT(slots_entry(log, chosen + 1)->ballot == acceptor->promised);
        INVARIANT(slots_entry(log, acceptor->match)->ballot == acceptor->promised);
    }
    INVARIANT(log->count == 0 || slots_entry(log, slots_last(log))->ballot <= acceptor->promised);
    INVARIANT(disk->durable_promise <= acceptor->promised);
    INVARIANT(disk->dirty.through <= slots_last(log));
    /* A promise that is not durable is on its way to the disk. */
    INVARIANT(acceptor_promise_is_durable(acceptor) || disk->urgent ||
              (disk->writing && disk->writing_promise == acceptor->promised));
    INVARIANT(acceptor->formed ? members_voters(&acceptor->chosen.members) > 0 : log->count == 0);
}
