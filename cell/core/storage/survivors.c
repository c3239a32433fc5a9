#include "cell/core/storage/survivors.h"

#include "cell/core/storage/state.h"
#include "common/api/cell_version.h"
#include "paxos/salvage.h"

#include <stdlib.h>

static const char later_release[] = "it was written by a later release of Pawl";

/* A machine saves only what has changed, so the records that it was loaded from are kept too. */
struct survivor {
    struct replica_state *state; /* NULL until it has a record. */
    struct buffer records;       /* A record list of state keys, in order. */
};

struct survivors {
    struct survivor loading;
    struct survivor newest; /* Where the salvaged log starts. */
    struct salvage *salvage;
    uint64_t cell;
    bool has_member; /* One of them had not been removed from the cell. */
};

static void survivor_free(struct survivor *survivor)
{
    if (survivor->state != NULL) replica_state_free(survivor->state);
    free(survivor->state);
    survivor->state = NULL;
    buffer_free(&survivor->records);
}

struct survivors *survivors_create(void)
{
    struct survivors *survivors = memory_zeroed(sizeof *survivors);
    survivors->salvage = salvage_create();
    return survivors;
}

void survivors_destroy(struct survivors *survivors)
{
    survivor_free(&survivors->loading);
    survivor_free(&survivors->newest);
    salvage_destroy(survivors->salvage);
    free(survivors);
}

static void ignore_line(void *context, const char *line)
{
    (void)context;
    (void)line;
}

const char *survivors_load(struct survivors *survivors, struct bytes key, struct bytes value)
{
    struct survivor *survivor = &survivors->loading;
    if (survivor->state == NULL) {
        struct paxos_options paxos = {
            .incarnation = 1, .settings.version = CELL_VERSION_LATEST, .effects.log = ignore_line};
        survivor->state = memory_allocate(sizeof *survivor->state);
        replica_state_init(survivor->state, &paxos,
                           &(struct machine_settings){DEFAULT_HISTORY_BYTES});
    }
    const char *problem = replica_state_load(survivor->state, key, value);
    struct state_prefix prefix = state_prefix(survivor->state->generation);
    if (problem != NULL || !bytes_start_with(key, state_prefix_bytes(&prefix))) return problem;
    struct bytes state_key = bytes_after(key, GENERATION_PREFIX_SIZE);
    if (state_key_is_shared(state_key)) record_list_put(&survivor->records, state_key, value);
    return NULL;
}

const char *survivors_add(struct survivors *survivors)
{
    struct replica_state *state = survivors->loading.state;
    if (state == NULL) return "it holds no records";
    const char *problem = replica_state_start(state, 0);
    if (problem != NULL) return problem;
    if (survivors->cell != 0 && state->cell != survivors->cell)
        return "it belongs to a different cell from the folder before it (a restore, too, makes a "
               "different cell)";
    enum paxos_stop stop = paxos_stopped(state->paxos);
    if (stop == PAXOS_STOP_VERSION) return later_release;
    survivors->cell = state->cell;
    if (stop == PAXOS_RUNNING && paxos_members(state->paxos)->count > 0)
        survivors->has_member = true;

    if (paxos_add_to_salvage(state->paxos, survivors->salvage)) {
        survivor_free(&survivors->newest);
        survivors->newest = survivors->loading;
        survivors->loading = (struct survivor){0};
    }
    survivor_free(&survivors->loading);
    return NULL;
}

static const char *replay(struct salvage *salvage, struct machine *machine)
{
    struct paxos_chosen chosen;
    while (salvage_next(salvage, &chosen)) {
        uint32_t version = salvage_version(salvage);
        if (version > CELL_VERSION_LATEST) return later_release;
        if (chosen.kind == PAXOS_VALUE && !bytes_equal(chosen.value, CHECKSUM_MARKER) &&
            !machine_apply(machine, version, chosen.value, NULL))
            return "the log holds an entry that this release cannot read";
    }
    return NULL;
}

/* By key, and for equal keys in the order of the list that they point into. */
static int compare_changes(const void *left, const void *right)
{
    const struct record *one = left, *other = right;
    int order = bytes_compare(one->key, other->key);
    return order != 0 ? order
                      : (one->key.data > other->key.data) - (one->key.data < other->key.data);
}

/* Writes the sorted list `stored` as it would be after the list `changes` was applied to it. */
static void write_changed(struct backup_writer *writer, struct bytes stored, struct bytes changes)
{
    struct buffer sorted = {0};
    struct record record;
    while (record_list_next(&changes, &record)) {
        if (state_key_is_shared(record.key)) buffer_append(&sorted, &record, sizeof record);
    }
    struct record *items = (struct record *)(void *)sorted.data;
    size_t count = sorted.size / sizeof record;
    if (count > 0) qsort(items, count, sizeof record, compare_changes);

    bool more = record_list_next(&stored, &record);
    for (size_t i = 0; i < count; i++) {
        const struct record *change = &items[i];
        if (i + 1 < count && bytes_equal(change->key, items[i + 1].key)) continue;
        for (; more && bytes_compare(record.key, change->key) <= 0;
             more = record_list_next(&stored, &record)) {
            if (!bytes_equal(record.key, change->key))
                backup_write_record(writer, record.key, record.value);
        }
        if (!change->erased) backup_write_record(writer, change->key, change->value);
    }
    for (; more; more = record_list_next(&stored, &record))
        backup_write_record(writer, record.key, record.value);
    buffer_free(&sorted);
}

const char *survivors_merge(struct survivors *survivors, struct buffer *backup)
{
    struct replica_state *state = survivors->newest.state;
    const char *problem = state != NULL ? replay(survivors->salvage, state->machine) : NULL;
    if (problem != NULL) return problem;
    if (salvage_slot(survivors->salvage) == 0) return "no replica there received the cell's state";
    if (!survivors->has_member) return "every replica there had left the cell";

    struct buffer changes = {0};
    const uint8_t prefix = STATE_MACHINE;
    struct record_writer saved = record_writer(&changes, bytes_of(&prefix, 1));
    machine_save(state->machine, &saved.sink);
    struct backup_header header = replica_state_describe(state, 0);
    header.cell_version = salvage_version(survivors->salvage);

    struct backup_writer writer =
        backup_write_header(backup, header, salvage_members(survivors->salvage));
    write_changed(&writer, buffer_bytes(&survivors->newest.records), buffer_bytes(&changes));
    backup_write_trailer(&writer);
    buffer_free(&changes);
    return NULL;
}
