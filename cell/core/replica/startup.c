/* Making a replica from its stored records, and freeing it. */
#include "cell/core/replica/parts.h"
#include "cell/core/sizing.h"

#include <stdlib.h>

#define SET_DEFAULT(setting, value) ((setting) = (setting) != 0 ? (setting) : (value))

static const char folder_missing[] = "the record that names its cell is missing";

static void set_defaults(struct replica_settings *settings)
{
    sizing_fit(settings);
    SET_DEFAULT(settings->paxos.version, CELL_VERSION_LATEST);
    SET_DEFAULT(settings->paxos.suspect_ms, 400);
    SET_DEFAULT(settings->churn_ms, 10000);
    SET_DEFAULT(settings->save_records, 50000);
    SET_DEFAULT(settings->save_idle_ms, 500);
    SET_DEFAULT(settings->page_bytes, (size_t)256 << 10);
    SET_DEFAULT(settings->snapshot_window, 8);
    SET_DEFAULT(settings->transfer_ms, 30000);
    SET_DEFAULT(settings->client_backlog, (size_t)4 << 20);
    SET_DEFAULT(settings->hello_ms, 10000);
    SET_DEFAULT(settings->link_silence_ms, 4000);
    SET_DEFAULT(settings->stall_ms, 200);
    SET_DEFAULT(settings->shutdown_ms, 2000);
}

struct replica *replica_create(const struct replica_options *options)
{
    struct replica *replica = memory_zeroed(sizeof *replica);
    replica->settings = options->settings;
    set_defaults(&replica->settings);
    replica->effects = options->effects;
    replica->settings.service.log = options->effects.log;
    replica->settings.service.log_context = options->effects.context;
    replica->seed = options->seed;
    replica->incarnation = options->incarnation;
    /* So that a reply about a transfer from before a restart matches none after it. */
    replica->last_transfer = options->seed >> 1;
    replica->loader = state_loader(&replica->settings.machine);
    decoder_init(&replica->decoder);
    TAILQ_INIT(&replica->endpoints);
    TAILQ_INIT(&replica->dirty);
    TAILQ_INIT(&replica->silent);
    TAILQ_INIT(&replica->paused);
    TAILQ_INIT(&replica->links);
    TAILQ_INIT(&replica->locates);
    TAILQ_INIT(&replica->operations);
    TAILQ_INIT(&replica->storage.scans);
    TAILQ_INIT(&replica->outgoing);
    TAILQ_INIT(&replica->backups);
    return replica;
}

static struct buffer *output_for_paxos(void *context, uint32_t peer, size_t *backlog)
{
    struct endpoint *link = mesh_find(context, peer);
    if (link == NULL) return NULL;
    *backlog = connection_unsent(&link->connection);
    return connection_output(&link->connection);
}

static void snapshot_for_paxos(void *context, uint32_t peer)
{
    outgoing_on_needed(context, peer);
}

static void log_for_paxos(void *context, const char *line)
{
    replica_log(context, "%s", line);
}

/* Once the folder's own records, which sort first, have been read. */
static struct paxos *made_paxos(struct replica *replica)
{
    if (replica->paxos != NULL) return replica->paxos;
    struct paxos_founder founders[PAXOS_MAX_MEMBERS];
    for (size_t i = 0; i < replica->first_members.count; i++) {
        const struct paxos_member *member = &replica->first_members.items[i];
        founders[i] = (struct paxos_founder){member->number, text_of(member->address)};
    }
    replica->paxos = paxos_create(&(struct paxos_options){
        .number = replica->number,
        .incarnation = replica->incarnation,
        .seed = replica->seed,
        .founders = founders,
        .founder_count = replica->joined ? 0 : replica->first_members.count,
        .founding_version = replica->founding_version,
        .settings = replica->settings.paxos,
        .effects = {output_for_paxos, snapshot_for_paxos, log_for_paxos, replica},
    });
    return replica->paxos;
}

static const char *load_folder(struct replica *replica, struct bytes value)
{
    static const char malformed[] = "the record that names its cell is malformed";
    struct folder_record folder;
    if (!decoder_read(&replica->decoder, value, &folder_schema, &folder)) return malformed;
    if (folder.format != STORAGE_FORMAT)
        return "it was written by a later release of Pawl; run that release if you can";
    struct format_plan plan = {.cell = folder.cell,
                               .replica = folder.replica,
                               .members = folder.members.items,
                               .member_count = folder.members.count,
                               .join = folder.joined};
    if (format_plan_problem(&plan) != NULL) return malformed;

    replica->cell = folder.cell;
    replica->lineage = folder.lineage;
    replica->number = folder.replica;
    replica->founding_version = folder.founding_version;
    replica->joined = folder.joined;
    replica->first_members.count = folder.members.count;
    for (size_t i = 0; i < folder.members.count; i++) {
        const struct paxos_founder *founder = &folder.members.items[i];
        struct paxos_member *member = &replica->first_members.items[i];
        member->number = founder->number;
        member->voter = founder->number != folder.replica || !folder.joined;
        memcpy(member->address, founder->address.data, founder->address.size);
    }
    return NULL;
}

static const char *load_state(struct replica *replica, struct bytes key, struct bytes value)
{
    struct storage *storage = &replica->storage;
    uint64_t generation = key.size > GENERATION_PREFIX_SIZE ? buffer_read_u64(key.data + 1) : 0;
    if (generation == 0 || generation > INT64_MAX) return "a record has a malformed key";
    bool first_of_generation = generation > storage->last_generation;
    storage->last_generation = generation;
    if (generation != storage->generation) {
        if (first_of_generation) storage_discard(replica, generation);
        return NULL;
    }
    bool sound =
        state_loader_add(&replica->loader, bytes_after(key, GENERATION_PREFIX_SIZE), value);
    return sound ? NULL : "a record of the cell's state is malformed";
}

const char *replica_load(struct replica *replica, struct bytes key, struct bytes value)
{
    if (bytes_equal(key, KEY_OF(KEY_FOLDER))) return load_folder(replica, value);
    if (replica->number == 0) return folder_missing;
    if (bytes_equal(key, KEY_OF(KEY_GENERATION))) {
        bool sound = layout_read_number(value, &replica->storage.generation);
        return sound ? NULL : "the record of its state's generation is malformed";
    }
    if (bytes_equal(key, KEY_OF(KEY_INCARNATION))) {
        replica->incarnation_stored = layout_read_number(value, &replica->incarnation);
        return replica->incarnation_stored ? NULL : "the record of its incarnation is malformed";
    }
    if (bytes_start_with(key, KEY_OF(KEY_PAXOS))) {
        if (!replica->incarnation_stored) return "the record of its incarnation is missing";
        return paxos_load(made_paxos(replica), bytes_after(key, 1), value);
    }
    if (bytes_start_with(key, KEY_OF(KEY_STATE))) return load_state(replica, key, value);
    return "a record has an unknown key";
}

const char *replica_start(struct replica *replica, uint64_t now_ms)
{
    struct storage *storage = &replica->storage;
    if (replica->number == 0) return folder_missing;
    if (replica->loader.last_key.size == 0 || !machine_finish_load(replica->loader.machine))
        return "records of the cell's state are missing or do not fit together";
    const char *problem =
        paxos_start(made_paxos(replica), buffer_bytes(&replica->loader.consensus), now_ms);
    /* Nothing is wrong with the folder of a replica that was removed, or whose cell has moved on.
     */
    if (paxos_stopped(replica->paxos) != PAXOS_RUNNING) {
        replica_stop(replica, problem);
    } else if (problem != NULL) {
        return problem;
    }

    replica->machine = replica->loader.machine;
    replica->loader.machine = NULL;
    state_loader_free(&replica->loader);
    replica->service = service_create(&replica->settings.service, replica->machine);
    storage->saved_slot = storage->stored_slot = paxos_applied(replica->paxos);
    replica->now_ms = replica->turn_ms = replica->due_ms = now_ms;
    if (!replica->incarnation_stored) {
        struct record_writer writer = record_writer(&storage->pending, (struct bytes){0});
        layout_put_number(&writer.sink, KEY_OF(KEY_INCARNATION), replica->incarnation);
    }
    return NULL;
}

void replica_destroy(struct replica *replica)
{
    replica->stopped = true;
    backups_destroy(replica);
    outgoing_destroy(replica);
    incoming_destroy(replica);
    endpoints_destroy(replica);
    if (replica->service != NULL) service_destroy(replica->service);
    if (replica->machine != NULL) machine_destroy(replica->machine);
    if (replica->paxos != NULL) paxos_destroy(replica->paxos);
    state_loader_free(&replica->loader);
    buffer_free(&replica->storage.garbage);
    buffer_free(&replica->storage.pending);
    buffer_free(&replica->storage.in_flight);
    decoder_free(&replica->decoder);
    free(replica);
}
