/* What goes into each synced batch, and scans of what earlier ones left. The log makes a change
 * durable; the records that it changes are saved much later, so that each is written once however
 * often it changed. */
#include "cell/core/replica/parts.h"

#define BATCH_KEEP_BYTES ((size_t)256 << 10)
/* A flood is known by its rate, well before it has replaced the whole history. */
#define FLOOD_SAMPLES 4

void scan_begin(struct replica *replica, struct scan *scan)
{
    scan->id = ++replica->storage.last_scan;
    scan->open = scan->reading = scan->finished = false;
    TAILQ_INSERT_TAIL(&replica->storage.scans, scan, link);
}

void scan_read(struct replica *replica, struct scan *scan)
{
    if (!scan->open || scan->reading || scan->finished) return;
    scan->reading = true;
    replica->effects.scan_read(replica->effects.context, scan->id, replica->settings.page_bytes);
}

void scan_end(struct replica *replica, struct scan *scan)
{
    if (scan->id == 0) return;
    if (scan->open) replica->effects.scan_close(replica->effects.context, scan->id);
    TAILQ_REMOVE(&replica->storage.scans, scan, link);
    scan->id = 0;
    scan->open = false;
}

void replica_on_page(struct replica *replica, uint64_t scan, struct bytes page, bool last,
                     uint64_t now_ms)
{
    if (replica->stopped) return;
    replica_set_time(replica, now_ms);
    struct scan *reader = NULL;
    TAILQ_FOREACH (reader, &replica->storage.scans, link) {
        if (reader->id == scan) break;
    }
    if (reader == NULL) return;
    reader->reading = false;
    reader->finished = last;
    reader->on_page(replica, reader, page);
}

static bool a_scan_waits_for_state(const struct storage *storage)
{
    const struct scan *scan = NULL;
    TAILQ_FOREACH (scan, &storage->scans, link) {
        if (!scan->open && scan->generation == 0) return true;
    }
    return false;
}

static void open_scans(struct replica *replica)
{
    struct storage *storage = &replica->storage;
    struct scan *scan = NULL;
    TAILQ_FOREACH (scan, &storage->scans, link) {
        if (scan->open) continue;
        struct state_prefix prefix =
            state_prefix(scan->generation != 0 ? scan->generation : storage->generation);
        replica->effects.scan_open(replica->effects.context, scan->id, state_prefix_bytes(&prefix));
        scan->open = true;
        scan->on_open(replica, scan);
    }
}

void storage_discard(struct replica *replica, uint64_t generation)
{
    buffer_append_u64(&replica->storage.garbage, generation);
}

static void erase_page(struct replica *replica, struct scan *scan, struct bytes page)
{
    struct record_writer writer = record_writer(&replica->storage.pending, (struct bytes){0});
    struct record record;
    while (record_list_next(&page, &record)) writer.sink.erase(&writer.sink, record.key);
    if (!scan->finished) return;
    replica->counters[REPLICA_COUNT_GARBAGE_ERASED]++;
    scan_end(replica, scan);
    buffer_consume(&replica->storage.garbage, sizeof(uint64_t));
}

/* One page for each batch, so that the log never waits long behind it. */
static void collect_garbage(struct replica *replica)
{
    struct storage *storage = &replica->storage;
    struct scan *scan = &storage->garbage_scan;
    if (scan->id == 0 && storage->garbage.size > 0) {
        *scan = (struct scan){buffer_read_u64(storage->garbage.data), scan_read, erase_page};
        scan_begin(replica, scan);
    }
    scan_read(replica, scan);
}

static uint64_t flood_end_ms(const struct replica *replica)
{
    const struct storage *storage = &replica->storage;
    uint64_t idle_ms = storage->applied_ms + replica->settings.save_idle_ms;
    return storage->churn_until_ms < idle_ms ? storage->churn_until_ms : idle_ms;
}

/* Under a flood of writes, saving the history would double what goes to the disk, for records that
 * are erased a moment later. A flood ends when its rate drops, or at once when writes pause. */
void storage_on_applied(struct replica *replica, size_t bytes)
{
    struct storage *storage = &replica->storage;
    if (replica->now_ms >= flood_end_ms(replica)) storage->churn_until_ms = 0;
    storage->applied_ms = replica->now_ms;
    storage->churn_bytes += bytes;
    uint64_t elapsed_ms = replica->now_ms - storage->churn_from_ms;
    if (elapsed_ms < replica->settings.churn_ms / FLOOD_SAMPLES) {
        if (storage->churn_bytes < replica->settings.machine.history_bytes / FLOOD_SAMPLES) return;
        storage->churn_until_ms = replica->now_ms + 2 * elapsed_ms + replica->settings.save_idle_ms;
    }
    storage->churn_bytes = 0;
    storage->churn_from_ms = replica->now_ms;
}

static size_t history_ration(const struct replica *replica)
{
    const struct storage *storage = &replica->storage;
    if (replica->shutdown == SHUTDOWN_SAVING) return SIZE_MAX;
    if (replica->now_ms < flood_end_ms(replica)) return 0;
    if (!storage->history_deferred) return SIZE_MAX;
    return machine_unsaved_bytes(replica->machine) + replica->settings.page_bytes;
}

static bool save_is_due(struct replica *replica, bool wanted)
{
    const struct replica_settings *settings = &replica->settings;
    const struct storage *storage = &replica->storage;
    if (storage->history_deferred &&
        (replica->shutdown == SHUTDOWN_SAVING || replica_overdue(replica, flood_end_ms(replica))))
        return true;
    if (paxos_applied(replica->paxos) == storage->saved_slot) return false;
    return wanted || storage->saved_slot < replica->shutdown_slot ||
           paxos_unstored_bytes(replica->paxos) >= settings->save_log_bytes ||
           machine_unsaved_bytes(replica->machine) >= settings->save_bytes ||
           machine_unsaved_records(replica->machine) >= settings->save_records ||
           replica_overdue(replica, storage->applied_ms + settings->save_idle_ms);
}

static void save(struct replica *replica)
{
    struct storage *storage = &replica->storage;
    struct state_prefix prefix = state_prefix(storage->generation);
    struct record_writer writer = record_writer(&storage->pending, state_prefix_machine(&prefix));
    struct handles *handles = machine_handles(replica->machine);
    handles_set_history_save_limit(handles, history_ration(replica));
    machine_save(replica->machine, &writer.sink);
    storage->history_deferred = !handles_history_is_saved(handles);
    storage->history_lacking |= storage->history_deferred;
    replica->counters[REPLICA_COUNT_HISTORY_DEFERRED] += storage->history_deferred;

    struct buffer consensus = {0};
    paxos_encode_state(replica->paxos, &consensus);
    writer.prefix = state_prefix_bytes(&prefix);
    writer.sink.put(&writer.sink, KEY_OF(STATE_CONSENSUS), buffer_bytes(&consensus));
    buffer_free(&consensus);
    storage->saved_slot = paxos_applied(replica->paxos);
    replica->counters[REPLICA_COUNT_SAVE]++;
}

static void write_pending(struct replica *replica)
{
    struct storage *storage = &replica->storage;
    struct record_writer writer = record_writer(&storage->pending, KEY_OF(KEY_PAXOS));
    paxos_write(replica->paxos, &writer.sink, replica->now_ms);

    struct buffer spare = storage->in_flight;
    storage->in_flight = storage->pending;
    storage->pending = spare;
    storage->writing = true;
    replica->counters[REPLICA_COUNT_WRITE]++;
    replica->effects.write(replica->effects.context, buffer_bytes(&storage->in_flight));
}

void storage_on_turn(struct replica *replica)
{
    struct storage *storage = &replica->storage;
    if (storage->writing || paxos_stopped(replica->paxos) != PAXOS_RUNNING) return;
    bool wanted = a_scan_waits_for_state(storage);
    incoming_on_batch(replica, !wanted);
    if (!incoming_is_installing(replica) && save_is_due(replica, wanted)) save(replica);
    collect_garbage(replica);
    if (storage->pending.size > 0 || paxos_wants_write(replica->paxos)) write_pending(replica);
    /* Nothing is pending now, so a view holds all of a generation, and the state as it stands. */
    open_scans(replica);
}

void replica_on_stored(struct replica *replica, uint64_t now_ms)
{
    struct storage *storage = &replica->storage;
    if (replica->stopped) return;
    replica_set_time(replica, now_ms);
    storage->writing = false;
    buffer_clear(&storage->in_flight, BATCH_KEEP_BYTES);
    replica->incarnation_stored = true;
    storage->history_lacking = storage->history_deferred;
    paxos_written(replica->paxos, now_ms);
    if (storage->stored_slot < storage->saved_slot) {
        storage->stored_slot = storage->saved_slot;
        paxos_stored(replica->paxos, storage->stored_slot);
    }
    incoming_on_stored(replica);
}
