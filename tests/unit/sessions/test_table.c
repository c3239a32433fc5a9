#include "sessions/sessions.h"

#include <criterion/criterion.h>

TestSuite(table, .timeout = 120);

/* Keeps the last record put, and counts. */
struct tray {
    struct record_sink sink;
    struct buffer key;
    struct buffer value;
    int puts;
    int erases;
};

static void put(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct tray *tray = (struct tray *)sink;
    tray->key.size = tray->value.size = 0;
    buffer_append(&tray->key, key.data, key.size);
    buffer_append(&tray->value, value.data, value.size);
    tray->puts++;
}

static void erase(struct record_sink *sink, struct bytes key)
{
    (void)key;
    ((struct tray *)sink)->erases++;
}

static struct sessions *table;
static struct tray tray = {{put, erase}};

static struct session *add(uint64_t id, const char *principal, uint64_t last_number)
{
    if (table == NULL) table = sessions_create();
    struct session_terms terms = {text_bytes(TEXT("0123456789abcdef")),
                                  {text_of(principal), TEXT("host"), 7, TEXT("label")},
                                  12000,
                                  last_number};
    return sessions_add(table, id, &terms, 99);
}

static bool result_is(const struct session *session, uint64_t number, const char *expected)
{
    return bytes_equal(result_cache_find(&session->results, number), text_bytes(text_of(expected)));
}

Test(table, a_result_is_kept_until_it_is_confirmed)
{
    struct session *session = add(1, "alice", 0);
    sessions_record(table, session, text_bytes(TEXT("one")));
    sessions_record(table, session, text_bytes(TEXT("second")));
    sessions_confirm(table, session, 1);

    cr_assert(result_is(session, 1, ""));
    cr_assert(result_is(session, 2, "second"));
    cr_assert(result_is(session, 3, ""));

    sessions_confirm(table, session, UINT64_MAX);
    cr_assert_eq(session->results.confirmed, 2);
    cr_assert_eq(sessions_use(table, TEXT("alice")).result_bytes, 0);
}

Test(table, a_nonce_finds_only_its_own_principals_session)
{
    struct session *alices = add(1, "alice", 0);
    struct session *bobs = add(2, "bob", 0);

    cr_assert_eq(sessions_find_nonce(table, TEXT("alice"), bobs->nonce), alices);
    cr_assert_null(sessions_find_nonce(table, TEXT("carol"), bobs->nonce));
}

Test(table, a_loaded_session_replays_what_the_saved_one_would)
{
    struct session *session = add(5, "alice", UINT32_MAX);
    sessions_record(table, session, text_bytes(TEXT("kept")));
    sessions_set_state(table, session, SESSION_EVICTED);
    sessions_save(table, &tray.sink);

    struct sessions *loaded = sessions_create();
    cr_assert(sessions_load(loaded, buffer_bytes(&tray.key), buffer_bytes(&tray.value)));
    struct session *copy = sessions_find(loaded, 5);
    cr_assert(result_is(copy, (uint64_t)UINT32_MAX + 1, "kept"));
    cr_assert_eq(copy->state, SESSION_EVICTED);
    cr_assert(text_equal(copy->origin.label, TEXT("label")));
    cr_assert_eq(sessions_unsaved_records(loaded), 0);
    cr_assert_eq(sessions_use(loaded, TEXT("alice")).result_bytes,
                 sessions_use(table, TEXT("alice")).result_bytes);
    sessions_destroy(loaded);
}

Test(table, a_cut_record_is_refused)
{
    struct session *session = add(5, "alice", 0);
    sessions_record(table, session, text_bytes(TEXT("kept")));
    sessions_save(table, &tray.sink);

    struct sessions *loaded = sessions_create();
    for (size_t size = 0; size < tray.value.size; size++)
        cr_assert_not(
            sessions_load(loaded, buffer_bytes(&tray.key), bytes_of(tray.value.data, size)));
    sessions_destroy(loaded);
}

Test(table, a_session_that_comes_and_goes_between_saves_writes_nothing)
{
    struct session *stored = add(1, "alice", 0);
    sessions_save(table, &tray.sink);
    sessions_remove(table, add(2, "bob", 0));
    sessions_remove(table, stored);
    sessions_save(table, &tray.sink);

    cr_assert_eq(tray.puts, 1);
    cr_assert_eq(tray.erases, 1);
}

static void record_large(struct session *session, char letter)
{
    char result[5000];
    memset(result, letter, sizeof result);
    sessions_record(table, session, bytes_of(result, sizeof result));
}

Test(table, a_large_result_is_written_once_and_erased_once)
{
    struct session *session = add(1, "alice", 0);
    record_large(session, 'a');
    record_large(session, 'b');
    sessions_save(table, &tray.sink);
    cr_assert_eq(tray.puts, 3);

    sessions_record(table, session, text_bytes(TEXT("small")));
    sessions_confirm(table, session, 1);
    sessions_save(table, &tray.sink);
    cr_assert_eq(tray.puts, 5);
    cr_assert_eq(tray.erases, 1);
    cr_assert_lt(tray.value.size, 100);

    sessions_remove(table, session);
    sessions_save(table, &tray.sink);
    cr_assert_eq(tray.erases, 4);
}

Test(table, results_that_are_stored_apart_must_all_come_back)
{
    struct session *session = add(1, "alice", 0);
    record_large(session, 'a');
    sessions_record(table, session, text_bytes(TEXT("small")));
    sessions_save(table, &tray.sink);
    const uint8_t first[16] = {[7] = 1, [15] = 1};
    const uint8_t second[16] = {[7] = 1, [15] = 2};

    struct sessions *loaded = sessions_create();
    cr_assert(sessions_load(loaded, buffer_bytes(&tray.key), buffer_bytes(&tray.value)));
    cr_assert_not(sessions_load(loaded, bytes_of(second, 16), text_bytes(TEXT("small"))));
    cr_assert(sessions_load(loaded, bytes_of(first, 16), result_cache_find(&session->results, 1)));
    cr_assert_not(sessions_finish_load(loaded));
    cr_assert(sessions_load(loaded, bytes_of(second, 16), text_bytes(TEXT("small"))));
    cr_assert(sessions_finish_load(loaded));

    cr_assert(bytes_equal(result_cache_kept(&sessions_find(loaded, 1)->results),
                          result_cache_kept(&session->results)));
    cr_assert_eq(sessions_unsaved_bytes(loaded), 0);
    sessions_destroy(loaded);
}
