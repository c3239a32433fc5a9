#include "paxos/slots.h"

#include "common/base/invariant.h"

#include <stdlib.h>

enum {
    RECORD_HEADER_BYTES = 32
};

/* slots_put relies on the value being last. */
const struct schema paxos_entry_schema =
    SCHEMA(SCHEMA_OPEN, struct paxos_entry, FIELD(struct paxos_entry, ballot),
           FIELD(struct paxos_entry, kind), FIELD(struct paxos_entry, epoch),
           FIELD(struct paxos_entry, value));

static struct ring_item *find(const struct slots *log, uint64_t slot)
{
    INVARIANT(slot >= log->first && slot - log->first < log->count);
    return &log->ring[slot & (log->capacity - 1)];
}

const struct paxos_entry *slots_entry(const struct slots *log, uint64_t slot)
{
    return &find(log, slot)->entry;
}

struct bytes slots_record(const struct slots *log, uint64_t slot)
{
    return buffer_bytes(&find(log, slot)->record);
}

static uint64_t offset_after(const struct slots *log, uint64_t slot)
{
    const struct ring_item *held = find(log, slot);
    return held->offset + paxos_entry_cost(&held->entry);
}

size_t slots_cost(const struct slots *log, uint64_t after, uint64_t through)
{
    uint64_t from = after >= log->first ? after + 1 : log->first;
    return from <= through ? offset_after(log, through) - find(log, from)->offset : 0;
}

static void resize(struct slots *log, size_t capacity)
{
    struct ring_item *ring = memory_zeroed(capacity * sizeof *ring);
    for (uint64_t slot = log->first; slot <= slots_last(log); slot++)
        ring[slot & (capacity - 1)] = *find(log, slot);
    free(log->ring);
    log->ring = ring;
    log->capacity = capacity;
}

static void release(struct slots *log, struct ring_item *held)
{
    log->bytes -= paxos_entry_cost(&held->entry);
    buffer_free(&held->record);
}

void slots_put(struct slots *log, uint64_t slot, const struct paxos_entry *entry)
{
    struct ring_item copy = {.entry = *entry};
    buffer_grow(&copy.record, RECORD_HEADER_BYTES + entry->value.size);
    codec_encode(&copy.record, &paxos_entry_schema, entry);
    copy.entry.value.data = copy.record.data + copy.record.size - entry->value.size;

    if (slot == slots_last(log) + 1) {
        if (log->count == log->capacity) resize(log, log->count > 0 ? 2 * log->count : 16);
        if (log->count > 0) copy.offset = offset_after(log, slot - 1);
        log->count++;
    } else {
        copy.offset = find(log, slot)->offset;
        release(log, find(log, slot));
    }
    *find(log, slot) = copy;
    log->bytes += paxos_entry_cost(&copy.entry);
    for (; slot < slots_last(log) && find(log, slot + 1)->offset != offset_after(log, slot); slot++)
        find(log, slot + 1)->offset = offset_after(log, slot);
}

void slots_drop_through(struct slots *log, uint64_t slot)
{
    for (; log->count > 0 && log->first <= slot; log->first++, log->count--)
        release(log, find(log, log->first));
    if (log->first <= slot) log->first = slot + 1;
    if (log->capacity > 1024 && log->count < log->capacity / 4) resize(log, log->capacity / 2);
}

void slots_reset(struct slots *log, uint64_t first)
{
    if (log->count > 0) slots_drop_through(log, slots_last(log));
    free(log->ring);
    *log = (struct slots){.first = first};
}
