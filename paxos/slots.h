/* paxos/slots.h: a run of consecutive slots in memory. To make an empty one, zero it and set
 * `first`. It owns copies of its entries; a value lasts until its slot is
 * overwritten or dropped. */
#pragma once

#include "common/wire/codec.h"

/* These numbers are stored and sent. */
enum entry_kind {
    ENTRY_NO_OP = 0,
    ENTRY_EPOCH = 1,
    ENTRY_VALUE = 2,
    ENTRY_MEMBERS = 3,
    ENTRY_VERSION = 4,
};

struct paxos_entry {
    uint64_t ballot; /* Of the vote; 0 if a peer passed the entry on as already chosen. */
    uint32_t kind;
    uint64_t epoch; /* In which it was proposed; it is void in any other. */
    struct bytes value;
};

extern const struct schema paxos_entry_schema;

struct ring_item {
    struct paxos_entry entry;
    struct buffer record; /* The entry as it is stored; the value points into it. */
    uint64_t offset;      /* A running total of the cost of earlier slots, for slots_cost. */
};

struct slots {
    struct ring_item *ring;
    size_t capacity; /* A power of two. */
    uint64_t first;
    size_t count;
    size_t bytes; /* The sum of paxos_entry_cost. */
};

static inline uint64_t slots_last(const struct slots *log)
{
    return log->first + log->count - 1;
}

/* Roughly the memory that an entry takes. */
static inline size_t paxos_entry_cost(const struct paxos_entry *entry)
{
    return entry->value.size + 128;
}

const struct paxos_entry *slots_entry(const struct slots *log, uint64_t slot);
struct bytes slots_record(const struct slots *log, uint64_t slot);
/* The cost of the slots after `after` up to `through`, as far as the log still holds them. */
size_t slots_cost(const struct slots *log, uint64_t after, uint64_t through);
/* Overwrites a slot, or appends the next one. */
void slots_put(struct slots *log, uint64_t slot, const struct paxos_entry *entry);
/* Afterwards the log starts after `slot`, which may lie beyond its end. */
void slots_drop_through(struct slots *log, uint64_t slot);
/* Empties it and frees its memory. */
void slots_reset(struct slots *log, uint64_t first);
