#include "cell/core/storage/state.h"

static const char folder_missing[] = "the record that names its cell is missing";

void replica_state_init(struct replica_state *state, const struct paxos_options *paxos,
                        const struct machine_settings *machine)
{
    *state = (struct replica_state){.incarnation = paxos->incarnation,
                                    .paxos_options = *paxos,
                                    .loader = state_loader(machine)};
}

void replica_state_free(struct replica_state *state)
{
    if (state->machine != NULL) machine_destroy(state->machine);
    if (state->paxos != NULL) paxos_destroy(state->paxos);
    state_loader_free(&state->loader);
    buffer_free(&state->garbage);
    buffer_free(&state->raised_folder);
}

/* Paxos is made on first use, since it needs the folder's own records. Those sort before its. */
static struct paxos *paxos_of(struct replica_state *state)
{
    if (state->paxos != NULL) return state->paxos;
    struct paxos_founder founders[PAXOS_MAX_MEMBERS];
    for (size_t i = 0; i < state->first_members.count; i++) {
        const struct paxos_member *member = &state->first_members.items[i];
        founders[i] = (struct paxos_founder){member->number, text_of(member->address)};
    }
    struct paxos_options options = state->paxos_options;
    options.number = state->number;
    options.incarnation = state->incarnation;
    options.founders = founders;
    options.founder_count = state->joined ? 0 : state->first_members.count;
    state->paxos = paxos_create(&options);
    return state->paxos;
}

static const char *load_folder(struct replica_state *state, struct decoder *decoder,
                               struct bytes value)
{
    static const char malformed[] = "the record that names its cell is malformed";
    struct folder_record folder;
    if (!decoder_read(decoder, value, &folder_schema, &folder)) return malformed;
    if (folder.format != STORAGE_FORMAT && folder.format != FOLDER_FORMAT_2)
        return "it was written by a later release of Pawl; run that release if you can";
    struct format_plan plan = {.cell = folder.cell,
                               .replica = folder.replica,
                               .members = folder.members.items,
                               .member_count = folder.members.count,
                               .join = folder.joined};
    if (format_plan_problem(&plan) != NULL) return malformed;

    state->cell = folder.cell;
    state->lineage = folder.lineage;
    state->number = folder.replica;
    state->paxos_options.founding_version = folder.founding_version;
    state->joined = folder.joined;
    state->first_members.count = folder.members.count;
    for (size_t i = 0; i < folder.members.count; i++) {
        const struct paxos_founder *founder = &folder.members.items[i];
        struct paxos_member *member = &state->first_members.items[i];
        member->number = founder->number;
        member->voter = founder->number != folder.replica || !folder.joined;
        memcpy(member->address, founder->address.data, founder->address.size);
    }
    if (folder.format == STORAGE_FORMAT) {
        folder.format = FOLDER_FORMAT_2;
        codec_encode(&state->raised_folder, &folder_schema, &folder);
    }
    return NULL;
}

/* Records of any other generation are left from a snapshot, or from the state before one. */
static const char *load_generation(struct replica_state *state, struct bytes key,
                                   struct bytes value)
{
    uint64_t generation = key.size > GENERATION_PREFIX_SIZE ? buffer_read_u64(key.data + 1) : 0;
    if (generation == 0 || generation > INT64_MAX) return "a record has a malformed key";
    bool first_of_generation = generation > state->last_generation;
    state->last_generation = generation;
    if (generation != state->generation) {
        if (first_of_generation) replica_state_discard(state, generation);
        return NULL;
    }
    bool sound = state_loader_add(&state->loader, bytes_after(key, GENERATION_PREFIX_SIZE), value);
    return sound ? NULL : "a record of the cell's state is malformed";
}

const char *replica_state_load(struct replica_state *state, struct bytes key, struct bytes value)
{
    if (bytes_equal(key, KEY_OF(KEY_FOLDER))) {
        struct decoder decoder;
        decoder_init(&decoder);
        const char *problem = load_folder(state, &decoder, value);
        decoder_free(&decoder);
        return problem;
    }
    if (state->number == 0) return folder_missing;
    if (bytes_equal(key, KEY_OF(KEY_GENERATION))) {
        bool sound = layout_read_number(value, &state->generation);
        return sound ? NULL : "the record of its state's generation is malformed";
    }
    if (bytes_equal(key, KEY_OF(KEY_INCARNATION))) {
        state->incarnation_stored = layout_read_number(value, &state->incarnation);
        return state->incarnation_stored ? NULL : "the record of its incarnation is malformed";
    }
    if (bytes_start_with(key, KEY_OF(KEY_PAXOS))) {
        if (!state->incarnation_stored) return "the record of its incarnation is missing";
        return paxos_load(paxos_of(state), bytes_after(key, 1), value);
    }
    if (bytes_start_with(key, KEY_OF(KEY_STATE))) return load_generation(state, key, value);
    return "a record has an unknown key";
}

const char *replica_state_start(struct replica_state *state, uint64_t now_ms)
{
    if (state->number == 0) return folder_missing;
    if (state->loader.last_key.size == 0 || !machine_finish_load(state->loader.machine))
        return "records of the cell's state are missing or do not fit together";
    const char *problem =
        paxos_start(paxos_of(state), buffer_bytes(&state->loader.consensus), now_ms);
    /* Paxos stops in a replica that was removed, or is too old. Its folder is sound. */
    if (problem != NULL && paxos_stopped(state->paxos) == PAXOS_RUNNING) return problem;
    state->machine = state->loader.machine;
    state->loader.machine = NULL;
    state_loader_free(&state->loader);
    return NULL;
}

const struct paxos_members *replica_state_members(const struct replica_state *state)
{
    const struct paxos_members *members = paxos_members(state->paxos);
    return members->count > 0 ? members : &state->first_members;
}

struct handles *replica_state_handles(const struct replica_state *state)
{
    return machine_handles(state->machine);
}

struct backup_header replica_state_describe(const struct replica_state *state, uint64_t taken_ms)
{
    const struct handles *handles = replica_state_handles(state);
    return (struct backup_header){.format = STORAGE_FORMAT,
                                  .cell_version = paxos_version(state->paxos),
                                  .cell = state->cell,
                                  .lineage = state->lineage,
                                  .revision = handles_revision(handles),
                                  .nodes = handles_node_count(handles),
                                  .taken_ms = taken_ms};
}

void replica_state_discard(struct replica_state *state, uint64_t generation)
{
    buffer_append_u64(&state->garbage, generation);
}
