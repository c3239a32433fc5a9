/* The machine's life and its records. Applying entries is in apply.c. */
#include "cell/core/machine/state.h"
#include "sessions/sessions.h"

#include <stdlib.h>

#define LAST_BACKUP_KEY text_bytes(TEXT("b"))
#define HANDLES_PREFIX 'h'
#define SESSIONS_PREFIX 's'

/* Puts one module's records under its prefix. */
struct prefixed_sink {
    struct record_sink sink;
    struct record_sink *next;
    struct buffer key;
};

struct machine *machine_create(const struct machine_settings *settings)
{
    struct machine *machine = memory_zeroed(sizeof *machine);
    machine->handles = handles_create(&(struct handles_settings){
        settings->history_bytes, settings->batch_steps, settings->audit_bytes});
    machine->sessions = sessions_create();
    decoder_init(&machine->decoder);
    return machine;
}

void machine_destroy(struct machine *machine)
{
    if (machine == NULL) return;
    handles_destroy(machine->handles);
    sessions_destroy(machine->sessions);
    decoder_free(&machine->decoder);
    buffer_free(&machine->outcome);
    free(machine);
}

void machine_found(struct machine *machine, uint32_t cell_version, uint64_t cell, uint64_t revision)
{
    handles_set_cell_version(machine->handles, cell_version);
    handles_found(machine->handles, cell, revision);
}

bool machine_load(struct machine *machine, struct bytes key, struct bytes value)
{
    if (key.size == 0) return false;
    if (bytes_equal(key, LAST_BACKUP_KEY)) {
        if (value.size != sizeof(uint64_t)) return false;
        machine->last_backup_ms = buffer_read_u64(value.data);
        return true;
    }
    if (key.data[0] == HANDLES_PREFIX)
        return handles_load(machine->handles, bytes_after(key, 1), value);
    return key.data[0] == SESSIONS_PREFIX &&
           sessions_load(machine->sessions, bytes_after(key, 1), value);
}

bool machine_finish_load(struct machine *machine)
{
    const struct session *session = sessions_after(machine->sessions, 0);
    for (; session != NULL; session = sessions_after(machine->sessions, session->id))
        budget_add_session(machine->handles, session->origin.principal);
    /* A session's id is a revision. One above the state's revision would be given out again. */
    return handles_finish_load(machine->handles) && sessions_finish_load(machine->sessions) &&
           sessions_after(machine->sessions, handles_revision(machine->handles)) == NULL;
}

void machine_restore(struct machine *machine, uint64_t cell, uint64_t revision, bool wait)
{
    machine->last_backup_is_unsaved = machine->last_backup_ms != 0;
    machine->last_backup_ms = 0;
    /* End every session before sweeping any, or one could be granted a lock that another frees. */
    struct session *session = sessions_after(machine->sessions, 0);
    for (; session != NULL; session = sessions_after(machine->sessions, session->id))
        handles_end_session(machine->handles, session->id, false);
    while ((session = sessions_after(machine->sessions, 0)) != NULL) {
        while (!handles_sweep(machine->handles, session->id, UINT16_MAX, session->since_ms))
            continue;
        budget_remove_session(machine->handles, session->origin.principal);
        sessions_remove(machine->sessions, session);
    }
    /* The old cell may have made sessions after the backup, with the longest terms allowed. */
    handles_restore(machine->handles, cell, revision,
                    wait ? PAWL_MAX_LEASE_MS + PAWL_MAX_LOCK_DELAY_MS : 0);
}

static struct bytes prefixed(struct prefixed_sink *self, struct bytes key)
{
    self->key.size = 1;
    buffer_append(&self->key, key.data, key.size);
    return buffer_bytes(&self->key);
}

static void put_prefixed(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct prefixed_sink *self = CONTAINER_OF(sink, struct prefixed_sink, sink);
    self->next->put(self->next, prefixed(self, key), value);
}

static void erase_prefixed(struct record_sink *sink, struct bytes key)
{
    struct prefixed_sink *self = CONTAINER_OF(sink, struct prefixed_sink, sink);
    self->next->erase(self->next, prefixed(self, key));
}

static void save_last_backup(struct machine *machine, struct record_sink *sink)
{
    struct buffer value = {0};
    buffer_append_u64(&value, machine->last_backup_ms);
    sink->put(sink, LAST_BACKUP_KEY, buffer_bytes(&value));
    buffer_free(&value);
    machine->last_backup_is_unsaved = false;
}

void machine_save(struct machine *machine, struct record_sink *sink)
{
    if (machine->last_backup_is_unsaved) save_last_backup(machine, sink);
    struct prefixed_sink module = {{put_prefixed, erase_prefixed}, sink};
    *buffer_reserve(&module.key, 1) = HANDLES_PREFIX;
    handles_save(machine->handles, &module.sink);
    module.key.data[0] = SESSIONS_PREFIX;
    sessions_save(machine->sessions, &module.sink);
    buffer_free(&module.key);
}

size_t machine_unsaved_bytes(const struct machine *machine)
{
    return handles_unsaved_bytes(machine->handles) + sessions_unsaved_bytes(machine->sessions) +
           machine->last_backup_is_unsaved * sizeof(uint64_t);
}

size_t machine_unsaved_records(const struct machine *machine)
{
    return handles_unsaved_records(machine->handles) + sessions_unsaved_records(machine->sessions) +
           machine->last_backup_is_unsaved;
}

bool machine_record_is_replicated(struct bytes key)
{
    return key.size == 0 || key.data[0] != HANDLES_PREFIX ||
           handles_record_is_replicated(bytes_after(key, 1));
}

struct handles *machine_handles(const struct machine *machine)
{
    return machine->handles;
}

struct sessions *machine_sessions(const struct machine *machine)
{
    return machine->sessions;
}

uint64_t machine_session_count(const struct machine *machine)
{
    return sessions_count(machine->sessions);
}

uint64_t machine_last_backup_ms(const struct machine *machine)
{
    return machine->last_backup_ms;
}
