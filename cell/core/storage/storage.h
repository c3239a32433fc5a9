/* cell/core/storage/storage.h: decides what goes into each synced batch, for the log's queue and
 * for the state's. A change is durable once it is in the log, so the records that it alters are
 * saved much later, and each is then written once however often it changed.
 *
 * Two rules tie the queues together. A save follows a batch of the log, so the stored state is
 * never ahead of what the stored log calls chosen. And the log is trimmed only as far as a save
 * that has ended, so a batch of the log that overtakes a save erases nothing that a restart needs.
 */
#pragma once

#include "cell/core/storage/scans.h"
#include "cell/core/storage/state.h"

struct storage_settings {
    /* Changed records are saved once any of these four is reached. */
    size_t save_log_bytes; /* Of log that a restart would replay [4 MiB]. */
    size_t save_bytes;     /* Of changed records [4 MiB]. */
    size_t save_records;   /* [50,000] */
    uint64_t save_idle_ms; /* With nothing applied [500]. */

    uint64_t flood_ms; /* Writes that would replace the history within this are a flood [10,000]. */
    size_t page_bytes; /* Of a scan's page, and so of a snapshot's part [256 KiB]. */
};

struct storage {
    struct runtime *runtime;
    struct replica_state *state;
    struct storage_settings settings;
    struct scans scans;
    struct scan garbage_scan;

    struct buffer log_batch;
    bool writing; /* Paxos has yet to hear that the log's batch is durable. */
    bool held;    /* It is durable, but Paxos will hear so only when the save has ended. */

    struct buffer pending;   /* The state's records for the next save. */
    struct buffer in_flight; /* The save being written. */
    bool saving;
    uint64_t saving_since_ms;
    uint64_t saved_slot;  /* What the saved state reflects once the save in flight is stored. */
    uint64_t stored_slot; /* What it reflects on disk now. */
    uint64_t applied_ms;  /* When a slot was last applied. */

    bool history_deferred; /* The last save left some history out. */
    bool history_lacking;  /* The disk lacks some, even if the save in flight has it. */
    size_t history_bytes;  /* The most that the history holds. */
    size_t sample_bytes;   /* Of log applied since `sample_from_ms`, to tell a flood by. */
    uint64_t sample_from_ms;
    uint64_t flood_until_ms;

    bool finishing;      /* The process is about to end, and must first save: */
    uint64_t final_slot; /* the state up to this slot, with all its history. */
};

/* `state` has started. */
void storage_init(struct storage *storage, struct runtime *runtime, struct replica_state *state,
                  const struct storage_settings *settings, size_t history_bytes);
void storage_free(struct storage *storage);

/* A slot with this many bytes has been applied. */
void storage_on_applied(struct storage *storage, size_t bytes);
/* Whether both queues are free. */
bool storage_is_idle(const struct storage *storage);
/* Only when idle. Begins a save if there is anything to save, and opens the scans that wait.
 * Without `with_state` it takes only `pending`: the state must not join a batch that replaces it.
 */
void storage_save(struct storage *storage, bool with_state);
/* Begins a batch of the log, if one is wanted and that queue is free. */
void storage_write(struct storage *storage);
void storage_on_written(struct storage *storage);
void storage_on_saved(struct storage *storage);
/* A snapshot in that generation has become the state, on disk and in memory. */
void storage_on_installed(struct storage *storage, uint64_t generation);

/* Saves all that has been applied so far, so that the next start need replay nothing. */
void storage_finish(struct storage *storage);
bool storage_is_finished(const struct storage *storage);
