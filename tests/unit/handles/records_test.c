#include "tests/unit/handles/fixture.h"

SUITE(records);

static const uint8_t large[100000];

Test(records, a_grant_does_not_rewrite_large_contents)
{
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/a"), .contents = bytes_of(large, sizeof large));
    fixture_restart(cell);
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/a", LOCKING));
    cr_assert_lt(handles_unsaved_bytes(cell->handles), 1000);
    fixture_restart(cell);
    cr_assert_lt(cell->written_bytes, 1000);
    MUST(ALICE, METHOD_STAT, .path = TEXT("/a"));
    cr_assert_eq(cell->result.stat.length, sizeof large);
}

Test(records, what_comes_and_goes_between_saves_is_never_written)
{
    fixture_save(cell);
    MUST(ALICE, METHOD_OPEN, .handle = 1, .path = TEXT("/a/b"), .flags = LOCKING | PAWL_PARENTS,
         .lifetime = PAWL_EPHEMERAL);
    MUST(ALICE, METHOD_ACQUIRE, .handle = 1);
    expire(ALICE);
    fixture_save(cell);
    cr_assert_eq(cell->writes, 2, "the revision and the root");
    fixture_save(cell);
    cr_assert_eq(cell->writes + handles_unsaved_bytes(cell->handles), 0);
}

Test(records, the_stored_history_levels_off)
{
    cell->history_bytes = 10 * sizeof large;
    fixture_restart(cell);
    for (int i = 0; i < 100; i++) {
        MUST(ALICE, METHOD_SET, .path = TEXT("/a"), .flags = PAWL_CREATE,
             .contents = bytes_of(large, sizeof large));
        if (i % 3 == 0) fixture_save(cell);
    }
    size_t stored = 0;
    for (size_t i = 0; i < cell->record_count; i++) stored += cell->records[i].value.size;
    cr_assert_lt(stored, 14 * sizeof large);
}

Test(records, a_state_loads_without_its_history)
{
    uint64_t old = put(ALICE, "/a", "1");
    put(ALICE, "/a", "2");
    fixture_save(cell);
    size_t count = cell->record_count;
    while (!handles_record_is_replicated(buffer_bytes(&cell->records[cell->record_count - 1].key)))
        cell->record_count--;
    cr_assert(fixture_load(cell));
    cell->record_count = count;
    cr_assert_str_eq(contents_at("/a", 0), "2");
    EXPECT(PAWL_HISTORY_GONE, ALICE, METHOD_GET, .path = TEXT("/a"), .at_revision = old);
}

Test(records, damaged_records_are_refused_or_load_without_harm)
{
    put(ALICE, "/d/gone", "x");
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/d/gone"));
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/d/own"), .lifetime = PAWL_WITH_SESSION);
    MUST(ALICE, METHOD_IDENTIFY,
         .identify.credentials =
             CREDENTIALS({TEXT("digest"), TEXT("a:b")}, {TEXT("ip"), TEXT("::1")}));
    struct operation listed = {
        PAWL_DO_CREATE,     TEXT("/t"),
        PAWL_NULL_CONTENTS, PAWL_WITH_TTL,
        .ttl_ms = 1,        .acl_list = ENTRIES({31, TEXT("auth")}, {1, TEXT("ip"), TEXT("::/8")})};
    MUST(ALICE, DOING(listed, {PAWL_DO_CREATE, TEXT("/t/c"), 0, PAWL_CONTAINER},
                      {PAWL_DO_SET_ACL_LIST, TEXT("/t"), .acl_list = ENTRIES({31, TEXT("auth")})}));
    MUST(ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/t"), .set_counters.counters.created_ms = 5);
    for (uint64_t session = ALICE; session <= BOB; session++) {
        MUST(session, METHOD_OPEN, .handle = 1, .path = TEXT("/l"), .flags = LOCKING,
             .open.lock_delay_ms = 9);
        MUST(session, METHOD_ACQUIRE, .handle = 1, .flags = PAWL_PUBLISH, .contents = BYTES("v"));
    }
    fixture_save(cell);
    for (size_t i = 0; i < cell->record_count; i++) {
        struct buffer *value = &cell->records[i].value;
        value->size--;
        cr_assert_not(fixture_load(cell), "record %zu was cut short, and loaded", i);
        value->size++;
        for (size_t j = 0; j < value->size; j++) {
            value->data[j] ^= 1;
            if (fixture_load(cell))
                ASK(ADMIN, METHOD_LIST, .path = TEXT("/"), .flags = PAWL_RECURSIVE,
                    .at_revision = 3);
            value->data[j] ^= 1;
        }
    }
    cr_assert(fixture_load(cell));
}
