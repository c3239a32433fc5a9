/* cell/core/machine/machine.h: the replicated state machine: sessions and handles together, changed
 * only by chosen batches. Every replica runs one, and equal logs give equal states and equal
 * records. The master also watches it apply, to answer clients. No I/O; one thread only. */
#pragma once

#include "common/base/records.h"
#include "handles/handles.h"

struct machine;
struct machine_observer; /* See observer.h. */

struct machine_settings {
    size_t history_bytes;
    uint32_t batch_steps; /* See handles_settings for this and the next. */
    size_t audit_bytes;
};

/* A new one is empty: found it, or load it. */
struct machine *machine_create(const struct machine_settings *settings);
void machine_destroy(struct machine *machine);
/* The state of a new cell of that version, all of it unsaved. Revisions start above `revision`. */
void machine_found(struct machine *machine, uint32_t cell_version, uint64_t cell,
                   uint64_t revision);
/* Takes a stored record; they come in key order. Either returns false if the records are damaged,
 * after which only machine_destroy may be called. */
bool machine_load(struct machine *machine, struct bytes key, struct bytes value);
bool machine_finish_load(struct machine *machine);
/* Turns a loaded backup into a new cell's state: ends every session, lifts the revision to at least
 * `revision`, and unless the wait is waived, grants no lock until the old cell's must have lapsed.
 */
void machine_restore(struct machine *machine, uint64_t cell, uint64_t revision, bool wait);

/* Applies a batch that master_take_batch made, on any replica, by the rules of the cell version
 * that the log holds at its slot. `observer` may be NULL. False if the batch cannot be read at that
 * version, after which the replica must stop. */
bool machine_apply(struct machine *machine, uint32_t cell_version, struct bytes batch,
                   const struct machine_observer *observer);
/* The same for entries that go on from the last batch as if they were part of it, for checkers. */
bool machine_apply_more(struct machine *machine, uint32_t cell_version, struct bytes batch,
                        const struct machine_observer *observer);

/* How many more bytes of unconfirmed results the principal's sessions may have, together. */
size_t machine_result_room(const struct machine *machine, struct text principal);

/* Writes the records that have changed since the last save, each once. */
void machine_save(struct machine *machine, struct record_sink *sink);
size_t machine_unsaved_bytes(const struct machine *machine);
size_t machine_unsaved_records(const struct machine *machine);
/* Whether all replicas store the same under this key at the same slot. */
bool machine_record_is_replicated(struct bytes key);

struct handles *machine_handles(const struct machine *machine);
struct sessions *machine_sessions(const struct machine *machine);
uint64_t machine_session_count(const struct machine *machine);
/* When a backup of this cell was last stored, since 1970; zero if none has been. */
uint64_t machine_last_backup_ms(const struct machine *machine);
