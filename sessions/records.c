/* How sessions are stored. A session is one record, whose key is its id in eight big-endian bytes.
 * Its cached results are in that record while they come to at most INLINE_RESULT_BYTES. Beyond that
 * they are stored apart, one record each, under the id and the change's number; otherwise every
 * small change would write megabytes again. Which records exist depends only on the state, not on
 * when it was saved, so replicas can compare them. */
#include "common/wire/methods.h"
#include "sessions/table.h"

#include <endian.h>

#define KEY_SIZE sizeof(uint64_t)
#define TYPICAL_SESSION_BYTES 256

struct session_record {
    enum session_state state;
    struct session_terms terms;
    uint64_t since_ms;
    uint64_t confirmed;
    struct bytes results;
    struct tenancy tenancy;
};

static const struct schema tenancy_schema =
    SCHEMA(SCHEMA_OPEN, struct tenancy, FIELD(struct tenancy, id), FIELD(struct tenancy, number),
           FIELD(struct tenancy, former_lease_ms), FIELD(struct tenancy, former_handle));

static const struct schema record_schema = SCHEMA(
    SCHEMA_OPEN, struct session_record, FIELD(struct session_record, state),
    FIELD(struct session_record, terms.nonce),
    STRUCT_FIELD(struct session_record, terms.origin, origin_schema),
    FIELD(struct session_record, terms.lease_ms), FIELD(struct session_record, since_ms),
    FIELD(struct session_record, terms.last_number), FIELD(struct session_record, confirmed),
    FIELD(struct session_record, results), OPTIONAL_FIELD(struct session_record, terms.secret),
    OPTIONAL_STRUCT_FIELD(struct session_record, tenancy, tenancy_schema),
    OPTIONAL_FIELD(struct session_record, terms.carried));

static bool contains(struct number_range range, uint64_t number)
{
    return number > range.after && number <= range.through;
}

static struct bytes result_key(uint64_t key[2], uint64_t id, uint64_t number)
{
    key[0] = htobe64(id);
    key[1] = htobe64(number);
    return bytes_of(key, 2 * KEY_SIZE);
}

static void erase_results(uint64_t id, struct number_range stored, struct number_range wanted,
                          struct record_sink *sink)
{
    uint64_t key[2];
    for (uint64_t number = stored.after + 1; contains(stored, number); number++) {
        if (!contains(wanted, number)) sink->erase(sink, result_key(key, id, number));
    }
}

/* Writes and erases the results that are stored apart. Returns those for the session's record. */
static struct bytes save_results(struct session *session, struct record_sink *sink)
{
    struct bytes kept = result_cache_kept(&session->results);
    struct number_range wanted = {0};
    if (kept.size > INLINE_RESULT_BYTES)
        wanted = (struct number_range){session->results.confirmed, session->results.applied};
    erase_results(session->id, session->stored_apart, wanted, sink);
    uint64_t key[2];
    for (uint64_t number = wanted.after + 1; contains(wanted, number); number++) {
        struct bytes result = result_cache_take_first(&kept);
        if (!contains(session->stored_apart, number))
            sink->put(sink, result_key(key, session->id, number), result);
    }
    session->stored_apart = wanted;
    return kept;
}

static void put_session(struct session *session, struct buffer *scratch, struct record_sink *sink)
{
    struct session_record record = {
        .state = session->state,
        .terms = {session->nonce, session->origin, session->lease_ms, session->results.applied,
                  session->secret, .carried = session->carried},
        .tenancy = session->tenancy,
        .since_ms = session->since_ms,
        .confirmed = session->results.confirmed,
        .results = save_results(session, sink),
    };
    scratch->size = 0;
    buffer_append_u64(scratch, session->id);
    codec_encode(scratch, &record_schema, &record);
    sink->put(sink, bytes_of(scratch->data, KEY_SIZE),
              bytes_after(buffer_bytes(scratch), KEY_SIZE));
}

void sessions_save(struct sessions *sessions, struct record_sink *sink)
{
    const struct removed_session *removed = (const void *)sessions->removed.data;
    for (size_t i = 0; i < sessions->removed.size / sizeof *removed; i++) {
        uint64_t key = htobe64(removed[i].id);
        sink->erase(sink, bytes_of(&key, sizeof key));
        erase_results(removed[i].id, removed[i].stored_apart, (struct number_range){0}, sink);
    }
    buffer_free(&sessions->removed);
    sessions->unsaved_result_bytes = 0;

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
    return sessions->unsaved_count + sessions->removed.size / sizeof(struct removed_session);
}

size_t sessions_unsaved_bytes(const struct sessions *sessions)
{
    return sessions_unsaved_records(sessions) * TYPICAL_SESSION_BYTES +
           sessions->unsaved_result_bytes;
}

static bool is_sound(struct sessions *sessions, uint64_t id, const struct session_record *record)
{
    const struct session_terms *terms = &record->terms;
    return id != 0 && record->state <= SESSION_ENDED && session_terms_are_valid(terms) &&
           record->tenancy.number <= record->confirmed &&
           record->tenancy.former_lease_ms <= PAWL_MAX_LEASE_MS &&
           sessions_find(sessions, id) == NULL &&
           sessions_find_nonce(sessions, terms->origin.principal, terms->nonce) == NULL;
}

static bool load_session(struct sessions *sessions, uint64_t id, struct bytes value)
{
    struct session_record record;
    struct result_cache results = {0};
    decoder_clear(&sessions->decoder);
    if (!decoder_read(&sessions->decoder, value, &record_schema, &record) ||
        !is_sound(sessions, id, &record))
        return false;
    bool apart = record.results.size == 0 && record.confirmed < record.terms.last_number;
    if (!result_cache_restore(&results, apart ? record.confirmed : record.terms.last_number,
                              record.confirmed, record.results))
        return false;

    struct session *session = sessions_add(sessions, id, &record.terms, record.since_ms);
    session->state = record.state;
    session->tenancy = record.tenancy;
    session->stored = true;
    table_adopt_results(sessions, session, results);
    table_mark_saved(sessions, session);
    if (!apart) return true;
    session->stored_apart = (struct number_range){record.confirmed, record.terms.last_number};
    sessions->loading = session;
    return true;
}

static bool load_result(struct sessions *sessions, struct bytes key, struct bytes value)
{
    struct session *session = sessions->loading;
    uint64_t expected[2];
    if (!bytes_equal(key, result_key(expected, session->id, session->results.applied + 1)))
        return false;
    sessions_record(sessions, session, value);
    table_mark_saved(sessions, session);
    sessions->unsaved_result_bytes = 0;
    if (session->results.applied == session->stored_apart.through) sessions->loading = NULL;
    return true;
}

bool sessions_load(struct sessions *sessions, struct bytes key, struct bytes value)
{
    if (sessions->loading != NULL) return load_result(sessions, key, value);
    return key.size == KEY_SIZE && load_session(sessions, buffer_read_u64(key.data), value);
}

bool sessions_finish_load(const struct sessions *sessions)
{
    return sessions->loading == NULL;
}
