#include "cell/core/storage/format.h"

#include "cell/core/storage/layout.h"
#include "common/api/cell_version.h"
#include "common/api/lineage.h"
#include "common/api/validate.h"
#include "common/base/invariant.h"

#include <stdlib.h>

/* A new cell has no history to keep, so any bound will do; but it must be the same everywhere. */
static const struct machine_settings machine_settings = {.history_bytes = DEFAULT_HISTORY_BYTES};

struct restore {
    struct record_sink *sink;
    struct backup_header source;
    struct decoder decoder; /* Holds the source's members. */
    struct state_loader loader;
    struct machine *machine; /* The loader's, once it is whole. */
};

/* Puts a machine's records under the first generation. */
struct state_sink {
    struct record_sink sink;
    struct record_sink *target;
    struct buffer key;
};

static struct bytes full_key(struct state_sink *state, struct bytes key)
{
    struct state_prefix prefix = state_prefix(FIRST_GENERATION);
    state->key.size = 0;
    buffer_append(&state->key, prefix.data, sizeof prefix.data);
    buffer_append(&state->key, key.data, key.size);
    return buffer_bytes(&state->key);
}

static void state_put(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct state_sink *state = CONTAINER_OF(sink, struct state_sink, sink);
    state->target->put(state->target, full_key(state, key), value);
}

static void state_erase(struct record_sink *sink, struct bytes key)
{
    struct state_sink *state = CONTAINER_OF(sink, struct state_sink, sink);
    state->target->erase(state->target, full_key(state, key));
}

/* A joiner learns the version from its cell, which may still run the first. */
static uint32_t founding_version(const struct format_plan *plan)
{
    if (plan->join) return CELL_VERSION_1;
    return plan->cell_version != 0 ? plan->cell_version : CELL_VERSION_LATEST;
}

static void write_folder(const struct format_plan *plan, struct machine *machine,
                         struct record_sink *sink)
{
    struct state_sink state = {{state_put, state_erase}, sink};
    machine_save(machine, &state.sink);
    buffer_free(&state.key);

    struct folder_record folder = {
        .format = founding_version(plan) >= CELL_VERSION_2 ? FOLDER_FORMAT_2 : STORAGE_FORMAT,
        .cell = plan->cell,
        .lineage = plan->lineage != 0 ? plan->lineage : plan->cell,
        .replica = plan->replica,
        .founding_version = founding_version(plan),
        .joined = plan->join,
        .members = {(struct paxos_founder *)plan->members, plan->member_count},
    };
    struct buffer value = {0};
    codec_encode(&value, &folder_schema, &folder);
    sink->put(sink, KEY_OF(KEY_FOLDER), buffer_bytes(&value));
    buffer_free(&value);
    layout_put_number(sink, KEY_OF(KEY_GENERATION), FIRST_GENERATION);
    if (plan->incarnation != 0) layout_put_number(sink, KEY_OF(KEY_INCARNATION), plan->incarnation);
}

const char *format_plan_problem(const struct format_plan *plan)
{
    if (plan->cell == 0) return "the cell's id is zero";
    if (plan->replica == 0) return "replicas are numbered from 1";
    if (plan->member_count == 0) return "no member is named";
    if (plan->member_count > (plan->join ? PAXOS_MAX_MEMBERS : PAXOS_MAX_VOTERS))
        return "a cell has at most 7 replicas";
    if (plan->revision > INT64_MAX) return "the revision is above 2^63";
    if (plan->admin != NULL && plan->join) return "a joiner's administrators are its cell's";
    if (plan->admin != NULL && !name_is_valid(text_of(plan->admin)))
        return "the administrator's name is not 1 to 64 letters, digits and \"._@-\"";
    bool listed = plan->join;
    for (size_t i = 0; i < plan->member_count; i++) {
        const struct paxos_founder *member = &plan->members[i];
        if (member->number == 0 || member->number > INT32_MAX)
            return "a member's number is not between 1 and 2^31";
        if (member->address.size == 0 || member->address.size > PAXOS_MAX_ADDRESS_BYTES ||
            !text_is_printable(member->address))
            return "a member's address is empty, too long or not printable";
        for (size_t j = 0; j < i; j++) {
            if (plan->members[j].number == member->number) return "two members have one number";
            if (!plan->join && text_equal(plan->members[j].address, member->address))
                return "two members have one address";
        }
        listed |= member->number == plan->replica;
    }
    return listed ? NULL : "this replica is not among the members";
}

/* A joiner's state only stands in until its first snapshot. */
void format_new(const struct format_plan *plan, struct record_sink *sink)
{
    struct machine *machine = machine_create(&machine_settings);
    machine_found(machine, founding_version(plan), plan->cell, plan->revision);
    if (plan->admin != NULL) handles_appoint(machine_handles(machine), plan->admin);
    write_folder(plan, machine, sink);
    machine_destroy(machine);
}

struct restore *restore_create(struct record_sink *sink)
{
    struct restore *restore = memory_zeroed(sizeof *restore);
    restore->sink = sink;
    decoder_init(&restore->decoder);
    return restore;
}

void restore_destroy(struct restore *restore)
{
    decoder_free(&restore->decoder);
    state_loader_free(&restore->loader);
    free(restore);
}

/* A machine saves only what has changed, so the source's records are copied as they pass. */
static void copy_record(struct restore *restore, struct bytes state_key, struct bytes value)
{
    if (restore->sink == NULL || !state_key_is_shared(state_key)) return;
    struct state_sink state = {.target = restore->sink};
    state_put(&state.sink, bytes_after(state_key, 1), value);
    buffer_free(&state.key);
}

static const char *read_header(struct restore *restore, struct bytes *body, uint64_t *digest)
{
    struct record record;
    bool sound =
        record_list_next(body, &record) && bytes_equal(record.key, KEY_OF(STATE_BACKUP_HEADER)) &&
        decoder_read(&restore->decoder, record.value, &backup_header_schema, &restore->source);
    if (!sound) return "its header is cut short or damaged";
    if (restore->source.format != STORAGE_FORMAT ||
        restore->source.cell_version > CELL_VERSION_LATEST)
        return "it was made by a later release of Pawl";
    *digest = digest_add(0, record.key, record.value);
    return NULL;
}

const char *restore_read_backup(struct restore *restore, struct bytes file)
{
    if (!bytes_start_with(file, BACKUP_MAGIC)) return "it is not a Pawl backup";
    struct bytes body = bytes_after(file, BACKUP_MAGIC.size);
    uint64_t digest = 0;
    const char *problem = read_header(restore, &body, &digest);
    if (problem != NULL) return problem;

    restore->loader = state_loader(&machine_settings);
    struct record record;
    for (;;) {
        if (!record_list_next(&body, &record) || record.erased)
            return "it is cut short, or a record fails its checksum";
        if (bytes_equal(record.key, KEY_OF(STATE_BACKUP_TRAILER))) break;
        if (!state_loader_add(&restore->loader, record.key, record.value))
            return "a record is malformed or out of place";
        digest = digest_add(digest, record.key, record.value);
        copy_record(restore, record.key, record.value);
    }
    if (record.value.size != sizeof digest || buffer_read_u64(record.value.data) != digest)
        return "it fails its checksum";
    if (body.size > 0) return "something follows its end";
    if (!machine_finish_load(restore->loader.machine)) return "its records do not fit together";
    restore->machine = restore->loader.machine;
    return NULL;
}

struct backup_header restore_source(const struct restore *restore)
{
    return restore->source;
}

struct machine *restore_machine(const struct restore *restore)
{
    return restore->machine;
}

uint64_t restore_base_revision(const struct restore *restore)
{
    return handles_base_revision(machine_handles(restore->machine));
}

void restore_revoke(struct restore *restore, struct text principal, uint64_t before_us)
{
    handles_revoke(machine_handles(restore->machine), principal, before_us);
}

const char *restore_finish(struct restore *restore, const struct format_plan *plan, bool wait)
{
    INVARIANT(restore->machine != NULL && restore->sink != NULL);
    struct format_plan restored = *plan;
    restored.cell_version = restore->source.cell_version;
    if (restored.lineage == 0) restored.lineage = restore->source.lineage;
    uint64_t revision =
        lineage_next_revision(restore_base_revision(restore),
                              handles_revision(machine_handles(restore->machine)), plan->revision);
    if (revision == 0) return "the restored cell's revisions would come too near 2^63";
    handles_set_cell_version(machine_handles(restore->machine), restored.cell_version);
    if (plan->admin != NULL) handles_appoint(machine_handles(restore->machine), plan->admin);
    machine_restore(restore->machine, plan->cell, revision, wait);
    write_folder(&restored, restore->machine, restore->sink);
    return NULL;
}
