#include "cell/core/storage/storage.h"

#include "common/api/cell_version.h"
#include "common/base/invariant.h"

#include <sys/param.h>

#define BATCH_KEEP_BYTES ((size_t)256 << 10)
/* The rate of writes is sampled this many times in `flood_ms`, so that a flood is known well before
 * it has replaced the whole history. */
#define FLOOD_SAMPLES 4
/* A save that takes longer than this holds up the log. */
#define SAVE_PATIENCE_MS 1000

void storage_init(struct storage *storage, struct runtime *runtime, struct replica_state *state,
                  const struct storage_settings *settings, size_t history_bytes)
{
    *storage = (struct storage){runtime, state, *settings, .history_bytes = history_bytes};
    scans_init(&storage->scans, runtime, settings->page_bytes);
    storage->saved_slot = storage->stored_slot = paxos_applied(state->paxos);
}

void storage_free(struct storage *storage)
{
    buffer_free(&storage->log_batch);
    buffer_free(&storage->pending);
    buffer_free(&storage->in_flight);
}

static void erase_page(struct scan *scan, struct bytes page)
{
    struct storage *storage = CONTAINER_OF(scan, struct storage, garbage_scan);
    struct record_writer writer = record_writer(&storage->pending, (struct bytes){0});
    struct record record;
    while (record_list_next(&page, &record)) writer.sink.erase(&writer.sink, record.key);
    if (!scan->finished) return;
    storage->runtime->counters[REPLICA_COUNT_GARBAGE_ERASED]++;
    scan_end(scan);
    buffer_consume(&storage->state->garbage, sizeof(uint64_t));
}

/* One page is erased in each batch, so that the state never waits long behind the garbage. */
static void collect_garbage(struct storage *storage)
{
    const struct buffer *garbage = &storage->state->garbage;
    struct scan *scan = &storage->garbage_scan;
    if (scan->owner == NULL && garbage->size > 0) {
        *scan = (struct scan){buffer_read_u64(garbage->data), scan_read, erase_page};
        INVARIANT(scan->generation != storage->state->generation);
        scan_begin(scan, &storage->scans);
    }
    scan_read(scan);
}

/* A flood ends when its rate drops, or as soon as writes pause. */
static uint64_t flood_end_ms(const struct storage *storage)
{
    return MIN(storage->flood_until_ms, storage->applied_ms + storage->settings.save_idle_ms);
}

void storage_on_applied(struct storage *storage, size_t bytes)
{
    uint64_t now_ms = storage->runtime->now_ms;
    if (now_ms >= flood_end_ms(storage)) storage->flood_until_ms = 0;
    storage->applied_ms = now_ms;
    storage->sample_bytes += bytes;
    uint64_t elapsed_ms = now_ms - storage->sample_from_ms;
    if (elapsed_ms < storage->settings.flood_ms / FLOOD_SAMPLES) {
        if (storage->sample_bytes < storage->history_bytes / FLOOD_SAMPLES) return;
        storage->flood_until_ms = now_ms + 2 * elapsed_ms + storage->settings.save_idle_ms;
    }
    storage->sample_bytes = 0;
    storage->sample_from_ms = now_ms;
}

/* Saving the history in a flood would double what goes to the disk, for records that are erased a
 * moment later. After a flood it is caught up in saves of the usual size: a larger one would hold
 * up the turn, and many small ones would each delay a write. */
static size_t history_save_limit(const struct storage *storage)
{
    if (storage->finishing) return SIZE_MAX;
    if (storage->runtime->now_ms < flood_end_ms(storage)) return 0;
    if (!storage->history_deferred) return SIZE_MAX;
    return machine_unsaved_bytes(storage->state->machine) + storage->settings.save_bytes;
}

static bool save_is_due(struct storage *storage)
{
    const struct storage_settings *settings = &storage->settings;
    const struct replica_state *state = storage->state;
    if (storage->history_deferred &&
        (storage->finishing || runtime_overdue(storage->runtime, flood_end_ms(storage))))
        return true;
    if (paxos_applied(state->paxos) == storage->saved_slot) return false;
    return scans_want_save(&storage->scans) || storage->saved_slot < storage->final_slot ||
           paxos_unstored_bytes(state->paxos) >= settings->save_log_bytes ||
           machine_unsaved_bytes(state->machine) >= settings->save_bytes ||
           machine_unsaved_records(state->machine) >= settings->save_records ||
           runtime_overdue(storage->runtime, storage->applied_ms + settings->save_idle_ms);
}

static void add_state(struct storage *storage)
{
    const struct replica_state *state = storage->state;
    uint64_t *counters = storage->runtime->counters;
    struct state_prefix prefix = state_prefix(state->generation);
    struct record_writer writer = record_writer(&storage->pending, state_prefix_machine(&prefix));
    struct handles *handles = replica_state_handles(state);
    handles_set_history_save_limit(handles, history_save_limit(storage));
    machine_save(state->machine, &writer.sink);
    storage->history_deferred = !handles_history_is_saved(handles);
    storage->history_lacking |= storage->history_deferred;
    counters[REPLICA_COUNT_HISTORY_DEFERRED] += storage->history_deferred;

    struct buffer consensus = {0};
    paxos_encode_state(state->paxos, &consensus);
    writer.prefix = state_prefix_bytes(&prefix);
    writer.sink.put(&writer.sink, KEY_OF(STATE_CONSENSUS), buffer_bytes(&consensus));
    buffer_free(&consensus);
    storage->saved_slot = paxos_applied(state->paxos);
    counters[REPLICA_COUNT_SAVE]++;
}

static void write_log(struct storage *storage)
{
    struct runtime *runtime = storage->runtime;
    const struct replica_state *state = storage->state;
    struct record_writer writer = record_writer(&storage->log_batch, (struct bytes){0});
    if (!state->incarnation_stored)
        layout_put_number(&writer.sink, KEY_OF(KEY_INCARNATION), state->incarnation);
    writer.prefix = KEY_OF(KEY_PAXOS);
    paxos_write(state->paxos, &writer.sink, runtime->now_ms);
    storage->writing = true;
    runtime->counters[REPLICA_COUNT_WRITE]++;
    runtime->effects.write(runtime->effects.context, buffer_bytes(&storage->log_batch));
}

/* It joins the first save at version 2, so no newer record of the state is stored ahead of it. */
static void raise_folder_format(struct storage *storage)
{
    struct replica_state *state = storage->state;
    if (state->raised_folder.size == 0 || paxos_version(state->paxos) < CELL_VERSION_2) return;
    struct record_writer writer = record_writer(&storage->pending, (struct bytes){0});
    writer.sink.put(&writer.sink, KEY_OF(KEY_FOLDER), buffer_bytes(&state->raised_folder));
    buffer_free(&state->raised_folder);
}

static void save_pending(struct storage *storage, bool may_spool)
{
    struct runtime *runtime = storage->runtime;
    struct buffer spare = storage->in_flight;
    storage->in_flight = storage->pending;
    storage->pending = spare;
    storage->saving = true;
    storage->saving_since_ms = runtime->now_ms;
    runtime->effects.save(runtime->effects.context, buffer_bytes(&storage->in_flight), may_spool);
}

static bool may_write(const struct storage *storage)
{
    return !storage->writing && paxos_stopped(storage->state->paxos) == PAXOS_RUNNING;
}

bool storage_is_idle(const struct storage *storage)
{
    return !storage->saving && may_write(storage);
}

void storage_save(struct storage *storage, bool with_state)
{
    INVARIANT(storage_is_idle(storage) && storage->stored_slot == storage->saved_slot);
    /* The first release reads no spool, so an earlier save must have told it to keep out. */
    bool may_spool = storage->state->raised_folder.size == 0;
    raise_folder_format(storage);
    if (with_state && save_is_due(storage)) add_state(storage);
    collect_garbage(storage);
    if (storage->pending.size > 0) {
        write_log(storage);
        save_pending(storage, may_spool);
    } else if (storage->pending.capacity > BATCH_KEEP_BYTES &&
               runtime_overdue(storage->runtime,
                               storage->applied_ms + storage->settings.save_idle_ms)) {
        buffer_free(&storage->pending);
    }
    /* Nothing is pending now, so a view holds all of a generation, and the state as it stands. */
    scans_open(&storage->scans, storage->state->generation);
}

void storage_write(struct storage *storage)
{
    const struct replica_state *state = storage->state;
    if (may_write(storage) && (!state->incarnation_stored || paxos_wants_write(state->paxos)))
        write_log(storage);
}

/* The log in memory would grow without bound if saves could not keep up. And a replica whose saves
 * have stopped must not stay master, which Paxos sees to once the log seems to have stalled. */
static bool save_is_behind(const struct storage *storage)
{
    const struct storage_settings *settings = &storage->settings;
    return storage->saving &&
           (storage->runtime->now_ms >= storage->saving_since_ms + SAVE_PATIENCE_MS ||
            paxos_unstored_bytes(storage->state->paxos) >=
                settings->save_log_bytes + 2 * settings->save_bytes);
}

static void end_write(struct storage *storage)
{
    storage->writing = storage->held = false;
    storage->state->incarnation_stored = true;
    paxos_written(storage->state->paxos, storage->runtime->now_ms);
}

void storage_on_written(struct storage *storage)
{
    INVARIANT(storage->writing && !storage->held);
    buffer_clear(&storage->log_batch, BATCH_KEEP_BYTES);
    storage->held = save_is_behind(storage);
    storage->runtime->counters[REPLICA_COUNT_LOG_HELD] += storage->held;
    if (!storage->held) end_write(storage);
}

/* A full save is likely to be followed by another, and a fresh buffer costs a fault for each page.
 */
static void recycle_save(struct storage *storage)
{
    bool is_reused = storage->in_flight.size >= storage->settings.save_bytes / 4 &&
                     storage->in_flight.size <= 2 * storage->settings.save_bytes &&
                     storage->pending.size == 0;
    if (is_reused) {
        buffer_free(&storage->pending);
        storage->pending = storage->in_flight;
        storage->pending.size = 0;
        storage->in_flight = (struct buffer){0};
    }
    buffer_clear(&storage->in_flight, BATCH_KEEP_BYTES);
}

void storage_on_saved(struct storage *storage)
{
    INVARIANT(storage->saving);
    storage->saving = false;
    recycle_save(storage);
    storage->history_lacking = storage->history_deferred;
    if (storage->held) end_write(storage);
    if (storage->stored_slot < storage->saved_slot) {
        storage->stored_slot = storage->saved_slot;
        paxos_stored(storage->state->paxos, storage->stored_slot);
    }
}

void storage_on_installed(struct storage *storage, uint64_t generation)
{
    struct replica_state *state = storage->state;
    replica_state_discard(state, state->generation);
    state->generation = generation;
    storage->history_deferred = storage->history_lacking = false;
    storage->saved_slot = storage->stored_slot = paxos_applied(state->paxos);
}

void storage_finish(struct storage *storage)
{
    storage->finishing = true;
    storage->final_slot = paxos_applied(storage->state->paxos);
}

bool storage_is_finished(const struct storage *storage)
{
    return storage->finishing && !storage->history_lacking &&
           storage->stored_slot >= storage->final_slot;
}
