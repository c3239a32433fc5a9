/* tests/simulation/world/tally.h: how often each fault was dealt and each rare path taken. A
 * campaign that never takes one of them says nothing about it, and so fails. */
#pragma once

#include "tests/simulation/world/world.h"

#define TALLY_MAX_NAMES 256

struct tally_entry {
    const char *name;
    bool fault;
    uint64_t count;
};

/* Starts zeroed. Names must last for ever. */
struct tally {
    uint64_t seeds;
    uint64_t operations;
    uint64_t simulated_ms;
    struct tally_entry entries[TALLY_MAX_NAMES];
    size_t count;
};

/* A count of zero makes the name known, so that it is missed if it never happens. */
void tally_path(struct tally *tally, const char *name, uint64_t count);
void tally_fault(struct tally *tally, const char *name, uint64_t count);
void tally_add(struct tally *total, const struct tally *part);
void tally_print(const struct tally *tally, FILE *out);
/* Names in `out` each thing that never happened. */
bool tally_is_complete(const struct tally *tally, FILE *out);
