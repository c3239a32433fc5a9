/* A session is one record, under its id in eight big-endian bytes. */
#include "common/wire/methods.h"
#include "sessions/table.h"

#define KEY_SIZE sizeof(uint64_t)

struct record {
    enum session_state state;
    struct session_terms terms;
    uint64_t since_ms;
    uint64_t confirmed;
    struct bytes outcomes;
};

static const struct schema record_schema = SCHEMA(
    SCHEMA_OPEN, struct record, FIELD(struct record, state), FIELD(struct record, terms.nonce),
    STRUCT_FIELD(struct record, terms.origin, origin_schema), FIELD(struct record, terms.lease_ms),
    FIELD(struct record, since_ms), FIELD(struct record, terms.last_number),
    FIELD(struct record, confirmed), FIELD(struct record, outcomes));

static void put_session(const struct session *session, struct buffer *scratch,
                        struct record_sink *sink)
{
    struct record record = {
        .state = session->state,
        .terms = {session->nonce, session->origin, session->lease_ms, session->window.applied},
        .since_ms = session->since_ms,
        .confirmed = session->window.confirmed,
        .outcomes = window_kept(&session->window),
    };
    scratch->size = 0;
    buffer_append_u64(scratch, session->id);
    codec_encode(scratch, &record_schema, &record);
    sink->put(sink, bytes_of(scratch->data, KEY_SIZE),
              bytes_after(buffer_bytes(scratch), KEY_SIZE));
}

void sessions_save(struct sessions *sessions, struct record_sink *sink)
{
    for (size_t offset = 0; offset < sessions->removed.size; offset += KEY_SIZE)
        sink->erase(sink, bytes_of(sessions->removed.data + offset, KEY_SIZE));
    buffer_free(&sessions->removed);

    struct buffer scratch = {0};
    while (!TAILQ_EMPTY(&sessions->unsaved)) {
        struct session *session = TAILQ_FIRST(&sessions->unsaved);
        put_session(session, &scratch, sink);
        session->stored = true;
        table_mark_saved(sessions, session);
    }
    buffer_free(&scratch);
}

size_t sessions_unsaved_records(const struct sessions *sessions)
{
    return sessions->unsaved_count + sessions->removed.size / KEY_SIZE;
}

static bool is_sound(struct sessions *sessions, uint64_t id, const struct record *record)
{
    const struct session_terms *terms = &record->terms;
    return id != 0 && record->state <= SESSION_ENDED && session_terms_are_valid(terms) &&
           sessions_find(sessions, id) == NULL &&
           sessions_find_nonce(sessions, terms->origin.principal, terms->nonce) == NULL;
}

bool sessions_load(struct sessions *sessions, struct bytes key, struct bytes value)
{
    struct record record;
    struct window window = {0};
    decoder_clear(&sessions->decoder);
    if (key.size != KEY_SIZE || !decoder_read(&sessions->decoder, value, &record_schema, &record))
        return false;
    uint64_t id = buffer_read_u64(key.data);
    if (!is_sound(sessions, id, &record) ||
        !window_restore(&window, record.terms.last_number, record.confirmed, record.outcomes))
        return false;

    struct session *session = sessions_add(sessions, id, &record.terms, record.since_ms);
    session->state = record.state;
    session->stored = true;
    table_adopt_window(session, window);
    table_mark_saved(sessions, session);
    return true;
}
