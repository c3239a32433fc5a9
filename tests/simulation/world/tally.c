#include "tests/simulation/world/tally.h"

static void add(struct tally *tally, struct tally_entry entry)
{
    size_t index = 0;
    while (index < tally->count && strcmp(tally->entries[index].name, entry.name) != 0) index++;
    INVARIANT(index < TALLY_MAX_NAMES);
    if (index == tally->count) tally->count++;
    entry.count += tally->entries[index].count;
    tally->entries[index] = entry;
}

void tally_path(struct tally *tally, const char *name, uint64_t count)
{
    add(tally, (struct tally_entry){name, false, count});
}

void tally_fault(struct tally *tally, const char *name, uint64_t count)
{
    add(tally, (struct tally_entry){name, true, count});
}

void tally_add(struct tally *total, const struct tally *part)
{
    total->seeds += part->seeds;
    total->operations += part->operations;
    total->simulated_ms += part->simulated_ms;
    for (size_t i = 0; i < part->count; i++) add(total, part->entries[i]);
}

static void print_entries(const struct tally *tally, bool faults, FILE *out)
{
    (void)fprintf(out, faults ? "Faults:" : "Rare paths:");
    size_t printed = 0;
    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_entry *entry = &tally->entries[i];
        if (entry->fault != faults) continue;
        (void)fprintf(out, "%s%10" PRIu64 " %-22s", printed++ % 3 == 0 ? "\n" : "", entry->count,
                      entry->name);
    }
    (void)fputc('\n', out);
}

void tally_print(const struct tally *tally, FILE *out)
{
    uint64_t faults = 0;
    for (size_t i = 0; i < tally->count; i++)
        if (tally->entries[i].fault) faults += tally->entries[i].count;
    print_entries(tally, true, out);
    print_entries(tally, false, out);
    double seeds = (double)MAX(tally->seeds, 1);
    (void)fprintf(out,
                  "%" PRIu64 " passed: %.2f simulated hours, %.0f operations and %.1f faults a "
                  "seed\n",
                  tally->seeds, (double)tally->simulated_ms / 3600000,
                  (double)tally->operations / seeds, (double)faults / seeds);
}

bool tally_is_complete(const struct tally *tally, FILE *out)
{
    bool complete = true;
    for (size_t i = 0; i < tally->count; i++) {
        if (tally->entries[i].count > 0) continue;
        (void)fprintf(out, "the campaign fails, because it never reached: %s\n",
                      tally->entries[i].name);
        complete = false;
    }
    return complete;
}
