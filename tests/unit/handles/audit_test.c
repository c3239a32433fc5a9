/* Writers, the audit trail, roles and the default quota. */
#include "tests/unit/handles/fixture.h"

#include <stdio.h>

SUITE(audit);

/* Every page from that revision on, as "principal:type:path " and the like. */
static const char *audited(uint64_t session, const char *path, uint64_t from, uint32_t page_limit)
{
    static const char *const names[] = {"created", "changed",  "deleted", "acl",
                                        "granted", "released", "expired", "evicted",
                                        "quota",   "revoked",  "added",   "removed"};
    struct request request = {METHOD_AUDIT, .path = text_of(path), .page_limit = page_limit,
                              .audit.from_revision = from};
    const struct result *result = &cell->result;
    char cursor[64];
    cell->words.size = 0;
    buffer_format(&cell->words, "%s", "");
    do {
        enum pawl_status status = ask(cell, session, request);
        if (status != PAWL_OK) return status_name(status);
        for (size_t i = 0; i < result->events.count; i++) {
            const struct audit_entry *event = &result->events.items[i];
            struct text name = event->subject.size > 0 ? event->subject : event->path;
            buffer_format(&cell->words, "%.*s:%s:%.*s ", TEXT_ARGUMENTS(event->principal),
                          names[event->type], TEXT_ARGUMENTS(name));
        }
        request.after =
            (struct text){memcpy(cursor, result->next.data, result->next.size), result->next.size};
    } while (result->more);
    return (const char *)cell->words.data;
}

static uint64_t next_revision(void)
{
    return handles_revision(cell->handles) + 1;
}

static bool was_written_by(const char *path, uint64_t revision, const char *principal)
{
    struct pawl_stat stat = stat_at(path, revision);
    return text_equal((struct text){stat.writer, stat.writer_size}, text_of(principal));
}

Test(audit, a_node_knows_its_last_writer_now_and_in_the_past_even_if_it_is_empty)
{
    uint64_t first = put(ALICE, "/a", ""), second = put(BOB, "/a", "x");
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/a", LOCKING));
    uint64_t locked = handles_revision(cell->handles);
    MUST(ALICE, METHOD_DELETE, .handle = cell->last_handle);
    put(ADMIN, "/a", "");
    for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell))
        cr_assert(was_written_by("/a", first, "alice") && was_written_by("/a", second, "bob") &&
                  was_written_by("/a", locked, "bob") && was_written_by("/a", 0, "admin"));
}

Test(audit, nothing_from_cell_version_1_has_a_writer_or_passes_for_audited)
{
    fixture_set_version(cell, CELL_VERSION_1);
    uint64_t old = put(ALICE, "/a", "x");
    fixture_restart(cell);
    fixture_set_version(cell, CELL_VERSION_2);
    cr_assert(was_written_by("/a", 0, ""));
    put(BOB, "/a", "y");
    fixture_restart(cell);
    cr_assert(was_written_by("/a", old, "") && was_written_by("/a", 0, "bob"));
    cr_assert_str_eq(audited(ADMIN, "/", old, 0), "history_gone");
    cr_assert_eq(cell->refusal.failure.detail, old + 1);
    cr_assert_str_eq(audited(ADMIN, "/", 0, 0), "bob:changed:/a ");
}

Test(audit, each_event_is_put_down_to_whoever_caused_it)
{
    put(ALICE, "/l", "");
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/own"), .lifetime = PAWL_WITH_SESSION);
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/l", LOCKING));
    MUST(BOB, METHOD_ACQUIRE, .handle = open_node(BOB, "/l", LOCKING), .flags = PAWL_PUBLISH);
    EXPECT(PAWL_NOT_FOUND, BOB,
           DOING({PAWL_DO_CREATE, TEXT("/undone")}, {PAWL_DO_DELETE, TEXT("/x")}));
    expire(ALICE);
    MUST(BOB, METHOD_DELETE, .handle = cell->last_handle);
    MUST(BOB, METHOD_CREATE, .path = TEXT("/t"), .lifetime = PAWL_WITH_TTL, .create.ttl_ms = 1);
    handles_lapse(cell->handles, (struct lapse){TEXT("/t"), cell->result.revision}, 9);
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"));
    MUST(ADMIN, METHOD_REVOKE, .principal = TEXT("eve"));
    for (uint32_t page_limit = 0; page_limit < 3; page_limit++, fixture_restart(cell))
        cr_assert_str_eq(audited(ADMIN, "/", 0, page_limit),
                         "alice:created:/l alice:created:/own alice:granted:/l alice:expired:/l "
                         "bob:granted:/l bob:changed:/l alice:deleted:/own bob:deleted:/l "
                         "bob:released:/l bob:created:/t bob:deleted:/t admin:quota:bob "
                         "admin:revoked:eve ");
}

Test(audit, a_reader_sees_only_what_it_could_read_then_and_can_read_now)
{
    put(ALICE, "/d/open", "");
    put(ALICE, "/d/closed/x", "");
    put(ALICE, "/d/opened", "");
    uint64_t from = next_revision();
    put(ALICE, "/d/closed/x", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/closed"), .set_acl.names.read = TEXT("admin"));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/opened"), .set_acl.names.read = TEXT("admin"));
    put(ALICE, "/d/opened", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/opened"), .set_acl.names.read = TEXT("everyone"));
    MUST(ALICE, DOING({PAWL_DO_CREATE, TEXT("/d/listed"),
                       .acl_list = ENTRIES({31, TEXT("digest"), TEXT("a:b")})},
                      {PAWL_DO_DELETE, TEXT("/d/listed")}, {PAWL_DO_DELETE, TEXT("/d/open")}));
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"));
    for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell)) {
        cr_assert_str_eq(audited(BOB, "/", from, 1), "admin:acl:/d/opened alice:deleted:/d/open ");
        cr_assert_str_eq(audited(BOB, "/d/closed", from, 0), "denied");
    }
    put(ADMIN, "/pawl/acl/role.audit", "bob");
    cr_assert_str_eq(audited(BOB, "/d/closed", from, 0),
                     "alice:changed:/d/closed/x admin:acl:/d/closed ");
    EXPECT(PAWL_DENIED, BOB, METHOD_GET, .path = TEXT("/d/closed"));
}

Test(audit, deleting_a_node_that_was_closed_does_not_open_its_past_again)
{
    uint64_t from = next_revision();
    put(ALICE, "/d/closed/x", "");
    put(ALICE, "/d/open", "");
    put(ALICE, "/d/listed", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/closed"), .set_acl.names.read = TEXT("admin"));
    MUST(ALICE, DOING({PAWL_DO_SET_ACL_LIST, TEXT("/d/listed"),
                       .acl_list = ENTRIES({31, TEXT("digest"), TEXT("a:b")})}));
    MUST(ADMIN, DOING({PAWL_DO_DELETE, TEXT("/d/closed/x")}, {PAWL_DO_DELETE, TEXT("/d/closed")},
                      {PAWL_DO_DELETE, TEXT("/d/open")}, {PAWL_DO_DELETE, TEXT("/d/listed")}));
    put(BOB, "/d/closed", "");
    for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell))
        cr_assert_str_eq(audited(BOB, "/", from, 0),
                         "alice:created:/d alice:created:/d/open admin:deleted:/d/open "
                         "bob:created:/d/closed ");
}

Test(audit, a_deleted_directory_keeps_closed_what_shared_its_acl)
{
    uint64_t from = next_revision();
    put(ALICE, "/d/x", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d"), .set_acl.names.read = TEXT("admin"));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/x"), .set_acl.names.read = TEXT("admin"));
    MUST(ADMIN, DOING({PAWL_DO_DELETE, TEXT("/d/x")}, {PAWL_DO_DELETE, TEXT("/d")}));
    cr_assert_str_eq(audited(BOB, "/d/x", from, 0), "");
}

Test(audit, a_page_ends_sooner_where_long_acl_lists_must_be_tried)
{
    static char ids[PAWL_MAX_ACL_ENTRIES][16];
    static struct acl_entry list[COUNT_OF(ids)];
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        snprintf(ids[i], sizeof ids[i], "user%zu:x", i);
        list[i] = (struct acl_entry){PAWL_MAY_READ, TEXT("digest"), text_of(ids[i])};
    }
    MUST(ADMIN, DOING({PAWL_DO_CREATE, TEXT("/a"), .acl_list = {list, COUNT_OF(list)}}));
    for (int i = 0; i < 4000; i++) put(ADMIN, "/a", "");
    MUST(BOB, METHOD_AUDIT, .path = TEXT("/"));
    cr_assert(cell->result.more && cell->result.events.count == 0);
}

Test(audit, a_change_of_an_acl_file_says_who_left_it_and_who_joined)
{
    uint64_t from = next_revision();
    put(ADMIN, "/pawl/acl/team", "bob\r\na.b # odd\n bob\nalice");
    put(ADMIN, "/pawl/acl/team", "# only a comment is new\nalice\nbob\na.b\n");
    EXPECT(PAWL_NOT_FOUND, ADMIN,
           DOING({PAWL_DO_DELETE, TEXT("/pawl/acl/team")}, {PAWL_DO_DELETE, TEXT("/x")}));
    MUST(ADMIN, DOING({PAWL_DO_SET, TEXT("/pawl/acl/team"), .contents = text_bytes(TEXT("bob\n*"))},
                      {PAWL_DO_DELETE, TEXT("/pawl/acl/team")}));
    for (uint32_t page_limit = 0; page_limit < 2; page_limit++, fixture_restart(cell))
        cr_assert_str_eq(audited(BOB, "/pawl/acl/team", from, page_limit),
                         "admin:created:/pawl/acl/team admin:added:a.b admin:added:alice "
                         "admin:added:bob admin:changed:/pawl/acl/team "
                         "admin:changed:/pawl/acl/team admin:removed:a.b admin:removed:alice "
                         "admin:added:* admin:deleted:/pawl/acl/team admin:removed:* "
                         "admin:removed:bob ");
    cr_assert_str_eq(audited(ADMIN, "/pawl/acl/team/bob", from, 0), "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/pawl/acl"), .set_acl.names.read = TEXT("admin"));
    put(ADMIN, "/pawl/acl/hidden", "bob");
    cr_assert_str_eq(audited(BOB, "/", from, 0), "");
}

Test(audit, paths_come_back_whole_wherever_they_differ_from_the_one_before)
{
    struct buffer expected = {0};
    uint64_t from = next_revision();
    for (int size = 2; size < 28; size++)
        for (int place = 1; place <= size; place++) {
            char path[] = "/aaaaaaaaaaaaaaaaaaaaaaaaaaaa";
            path[place] = 'b';
            path[size] = '\0';
            put(ALICE, path, "");
            buffer_format(&expected, "alice:created:%s ", path);
        }
    cr_assert_str_eq(audited(BOB, "/", from, 0), (const char *)expected.data);
    buffer_free(&expected);
}

Test(audit, the_trail_levels_off_and_says_exactly_what_it_has_lost)
{
    cell->audit_bytes = 8192;
    fixture_restart(cell);
    uint64_t first = next_revision();
    for (int i = 0; i < 5000; i++) {
        put(i % 2 == 0 ? ALICE : BOB, "/a", "");
        if (i < 1000 && i % 10 == 0) {
            MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/a"), .set_acl.names.read = TEXT("admin"));
            MUST(ADMIN, METHOD_DELETE, .path = TEXT("/a"));
        }
        if (i % 700 == 0) fixture_restart(cell);
    }
    fixture_restart(cell);
    size_t stored = 0;
    for (size_t i = 0; i < cell->record_count; i++)
        if (cell->records[i].key.data[0] == 'x') stored += cell->records[i].value.size;
    cr_assert_lt(stored, 2 * cell->audit_bytes);
    cr_assert_str_eq(audited(BOB, "/", first, 0), "history_gone");
    uint64_t oldest = cell->refusal.failure.detail;
    cr_assert_str_eq(audited(BOB, "/", oldest - 1, 0), "history_gone");
    MUST(BOB, METHOD_AUDIT, .path = TEXT("/"), .audit.from_revision = oldest);
    cr_assert_eq(cell->result.events.count, next_revision() - oldest);
    cr_assert_gt(cell->result.events.count, 500);
}

Test(audit, a_flood_that_leaves_the_history_unsaved_loses_no_event)
{
    cell->history_bytes = 1000;
    fixture_restart(cell);
    handles_set_history_save_limit(cell->handles, 0);
    uint64_t first = next_revision();
    for (int i = 0; i < 100; i++) put(ALICE, "/a", "contents");
    fixture_restart(cell);
    EXPECT(PAWL_HISTORY_GONE, BOB, METHOD_STAT, .path = TEXT("/a"),
           .at_revision = next_revision() - 2);
    MUST(BOB, METHOD_AUDIT, .path = TEXT("/"), .audit.from_revision = first);
    cr_assert_eq(cell->result.events.count, 100);
}

Test(audit, the_largest_revision_comes_whole_in_pages_that_fit_a_frame)
{
    static char paths[4000][PAWL_MAX_PATH + 1];
    static struct operation operations[COUNT_OF(paths)];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        snprintf(paths[i], sizeof paths[i], "/%04zu%01019d", i, 0);
        operations[i] = (struct operation){PAWL_DO_CREATE, text_of(paths[i])};
    }
    MUST(ALICE, METHOD_TRANSACT, .transact.then = {operations, COUNT_OF(operations)});
    MUST(BOB, METHOD_AUDIT, .path = TEXT("/"));
    cr_assert(cell->result.more && cell->result.events.count < 600);
    cr_assert_eq(strlen(audited(BOB, "/", 0, 0)),
                 COUNT_OF(paths) * (strlen("alice:created: ") + PAWL_MAX_PATH));
    EXPECT(PAWL_INVALID, BOB, METHOD_AUDIT, .path = TEXT("/"), .after = TEXT("12"));
}

Test(audit, the_default_quota_binds_all_but_administrators_and_those_with_their_own)
{
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("alice"), .set_quota.quota.nodes = 2);
    EXPECT(PAWL_DENIED, BOB, METHOD_SET_QUOTA, .principal = TEXT(PAWL_DEFAULT_QUOTA));
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT(PAWL_DEFAULT_QUOTA),
         .set_quota.quota.nodes = 1);
    fixture_restart(cell);
    put(ADMIN, "/admin/a/b", "");
    put(ALICE, "/alice/a", "");
    put(BOB, "/bob", "");
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_CREATE, .path = TEXT("/more"));
    EXPECT(PAWL_OVER_LIMIT, BOB, METHOD_CREATE, .path = TEXT("/more"));
    cr_assert_eq(handles_quota(cell->handles, TEXT("newcomer")).nodes, 1);
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("alice"), .flags = PAWL_RESET,
         .set_quota.quota.watches = 7);
    fixture_restart(cell);
    cr_assert_eq(handles_quota(cell->handles, TEXT("alice")).nodes, 1);
    cr_assert_eq(handles_quota(cell->handles, TEXT("alice")).watches, 7);
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT(PAWL_DEFAULT_QUOTA), .flags = PAWL_RESET);
    put(BOB, "/more", "");
    fixture_set_version(cell, CELL_VERSION_1);
    EXPECT(PAWL_INVALID, ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"), .flags = PAWL_RESET);
    EXPECT(PAWL_INVALID, ADMIN, METHOD_SET_QUOTA, .principal = TEXT(PAWL_DEFAULT_QUOTA));
}
