#include "cell/core/storage/storage.h"

#include "common/base/invariant.h"

#include <sys/param.h>

#define BATCH_KEEP_BYTES ((size_t)256 << 10)
/* The rate of writes is sampled this many times in `flood_ms`, so that a flood is known well before
 * it has replaced the whole history. */
#define FLOOD_SAMPLES 4

void storage_init(struct storage *storage, struct runtime *runtime, struct replica_state *state,
                  const struct storage_settings *settings, size_t history_bytes)
{
    *storage = (struct storage){runtime, state, *settings, .history_bytes = history_bytes};
    scans_init(&storage->scans, runtime, settings->page_bytes);
    storage->saved_slot = storage->stored_slot = paxos_applied(state->paxos);
    if (state->incarnation_stored) return;
    struct record_writer writer = record_writer(&storage->pending, (struct bytes){0});
    layout_put_number(&writer.sink, KEY_OF(KEY_INCARNATION), state->incarnation);
}

void storage_free(struct storage *storage)
{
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

/* One page is erased in each batch, so that the log never waits long behind the garbage. */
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
 * moment later. After a flood it is caught up a little at a time, so that no batch is huge. */
static size_t history_save_limit(const struct storage *storage)
{
    if (storage->finishing) return SIZE_MAX;
    if (storage->runtime->now_ms < flood_end_ms(storage)) return 0;
    if (!storage->history_deferred) return SIZE_MAX;
    return machine_unsaved_bytes(storage->state->machine) + storage->settings.page_bytes;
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

static void save(struct storage *storage)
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

static void write_pending(struct storage *storage)
{
    struct runtime *runtime = storage->runtime;
    struct record_writer writer = record_writer(&storage->pending, KEY_OF(KEY_PAXOS));
    paxos_write(storage->state->paxos, &writer.sink, runtime->now_ms);

    struct buffer spare = storage->in_flight;
    storage->in_flight = storage->pending;
    storage->pending = spare;
    storage->writing = true;
    runtime->counters[REPLICA_COUNT_WRITE]++;
    runtime->effects.write(runtime->effects.context, buffer_bytes(&storage->in_flight));
}

bool storage_is_idle(const struct storage *storage)
{
    return !storage->writing && paxos_stopped(storage->state->paxos) == PAXOS_RUNNING;
}

void storage_write(struct storage *storage, bool may_save)
{
    INVARIANT(!storage->writing && storage->stored_slot == storage->saved_slot);
    if (may_save && save_is_due(storage)) save(storage);
    collect_garbage(storage);
    if (storage->pending.size > 0 || paxos_wants_write(storage->state->paxos))
        write_pending(storage);
    /* Nothing is pending now, so a view holds all of a generation, and the state as it stands. */
    scans_open(&storage->scans, storage->state->generation);
}

void storage_on_stored(struct storage *storage)
{
    struct replica_state *state = storage->state;
    INVARIANT(storage->writing);
    storage->writing = false;
    buffer_clear(&storage->in_flight, BATCH_KEEP_BYTES);
    state->incarnation_stored = true;
    storage->history_lacking = storage->history_deferred;
    paxos_written(state->paxos, storage->runtime->now_ms);
    if (storage->stored_slot < storage->saved_slot) {
        storage->stored_slot = storage->saved_slot;
        paxos_stored(state->paxos, storage->stored_slot);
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
