#include "common/api/lineage.h"
#include "tests/unit/handles/fixture.h"

#include "common/base/hash.h"

#include <stdio.h>

SUITE(nodes);

Test(nodes, a_write_shows_in_the_stat_and_the_parents)
{
    uint64_t created = put(ALICE, "/a/b", "one");
    uint64_t written = put(ALICE, "/a/b", "three");
    cr_assert_eq(written, created + 1);
    MUST(BOB, METHOD_STAT, .path = TEXT("/a/b"));
    struct pawl_stat stat = cell->result.stat;
    cr_assert(stat.instance == created && stat.revision == written && stat.length == 5);
    cr_assert(stat.content_generation == 2 && stat.checksum == hash_checksum(BYTES("three")));
    MUST(BOB, METHOD_STAT, .path = TEXT("/a"));
    stat = cell->result.stat;
    cr_assert(stat.kind == PAWL_KIND_DIRECTORY && stat.child_count == 1);
    cr_assert_eq(stat.children_revision, created);
}

Test(nodes, the_shape_of_the_tree_is_enforced)
{
    put(ALICE, "/a/file", "");
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = TEXT("/a/file"));
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = TEXT("/"));
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_CREATE, .path = TEXT("/b/c"));
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_SET, .path = TEXT("/b"));
    EXPECT(PAWL_NOT_DIRECTORY, ALICE, METHOD_LIST, .path = TEXT("/a/file"));
    EXPECT(PAWL_NOT_EMPTY, ALICE, METHOD_DELETE, .path = TEXT("/a"));
    EXPECT(PAWL_INVALID, ADMIN, METHOD_DELETE, .path = TEXT("/"));
    EXPECT(PAWL_INVALID, ADMIN, METHOD_DELETE, .path = TEXT("/pawl/acl"));
    open_node(ALICE, "/a/file", LOCKING | PAWL_DIRECTORY);
}

Test(nodes, compare_and_set_is_not_fooled_by_a_recreation)
{
    uint64_t first = put(ALICE, "/a", "x");
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/a"), .if_revision = first);
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_SET, .path = TEXT("/a"), .flags = PAWL_CREATE,
           .if_revision = first);
    uint64_t second = put(ALICE, "/a", "x");
    EXPECT(PAWL_WRONG_REVISION, ALICE, METHOD_SET, .path = TEXT("/a"), .if_revision = first);
    cr_assert_eq(cell->refusal.failure.detail, second);
}

Test(nodes, sequential_names_rise_and_pass_over_taken_ones)
{
    struct request next = {METHOD_CREATE, .path = TEXT("/q/"),
                           .flags = PAWL_SEQUENTIAL | PAWL_PARENTS};
    cr_assert_eq(ask(cell, ALICE, next), PAWL_OK);
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/q/00000000000000000000"));
    put(ALICE, "/q/00000000000000000002", "");
    cr_assert_eq(ask(cell, ALICE, next), PAWL_OK);
    cr_assert(text_equal(cell->result.path, TEXT("/q/00000000000000000003")));
}

Test(nodes, ephemeral_nodes_go_with_their_last_handle_and_child)
{
    struct request open = {METHOD_OPEN, .handle = 1, .path = TEXT("/jobs"),
                           .flags = LOCKING | PAWL_DIRECTORY | PAWL_PARENTS,
                           .lifetime = PAWL_EPHEMERAL};
    cr_assert_eq(ask(cell, ALICE, open), PAWL_OK);
    MUST(ALICE, METHOD_ACQUIRE, .handle = 1, .flags = PAWL_TRY);
    open.path = TEXT("/jobs/a/b");
    cr_assert_eq(ask(cell, BOB, open), PAWL_OK);
    MUST(BOB, METHOD_ACQUIRE, .handle = 1, .flags = PAWL_TRY);
    MUST(ALICE, METHOD_CLOSE, .handle = 1);
    MUST(ALICE, METHOD_STAT, .path = TEXT("/jobs"));
    MUST(BOB, METHOD_CLOSE, .handle = 1);
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_STAT, .path = TEXT("/jobs"));
}

Test(nodes, a_stale_handle_stays_stale_until_it_is_closed)
{
    uint64_t handle = open_node(ALICE, "/a", LOCKING);
    MUST(BOB, METHOD_DELETE, .path = TEXT("/a"));
    cr_assert_str_eq(notices_sent(), "invalid:2 ");
    put(BOB, "/a", "again");
    fixture_restart(cell);
    EXPECT(PAWL_NODE_DELETED, ALICE, METHOD_GET, .handle = handle);
    EXPECT(PAWL_HANDLE_CLOSED, BOB, METHOD_GET, .handle = handle);
    MUST(ALICE, METHOD_CLOSE, .handle = handle);
    EXPECT(PAWL_HANDLE_CLOSED, ALICE, METHOD_GET, .handle = handle);
    EXPECT(PAWL_INVALID, ALICE, METHOD_OPEN, .handle = handle, .path = TEXT("/a"));
}

Test(nodes, a_handle_does_only_what_it_was_opened_for)
{
    uint64_t reader = open_node(ALICE, "/a", PAWL_READ | PAWL_CREATE);
    uint64_t writer = open_node(ALICE, "/a", PAWL_WRITE);
    EXPECT(PAWL_WRONG_MODE, ALICE, METHOD_SET, .handle = reader);
    EXPECT(PAWL_WRONG_MODE, ALICE, METHOD_ACQUIRE, .handle = reader);
    EXPECT(PAWL_WRONG_MODE, ALICE, METHOD_GET, .handle = writer);
    EXPECT(PAWL_WRONG_MODE, ALICE, METHOD_SET_ACL, .handle = writer);
}

Test(nodes, at_version_1_a_sweep_keeps_to_its_budget_and_resumes_after_a_restart)
{
    fixture_set_version(cell, CELL_VERSION_1);
    uint64_t before = handles_node_count(cell->handles);
    for (int i = 0; i < 25; i++)
        MUST(BOB, METHOD_CREATE, .path = TEXT("/n"), .flags = PAWL_SEQUENTIAL,
             .lifetime = PAWL_WITH_SESSION);
    handles_end_session(cell->handles, BOB, true);
    cr_assert_not(handles_sweep(cell->handles, BOB, 10, 0));
    cr_assert_eq(handles_node_count(cell->handles), before + 15);
    fixture_restart(cell);
    cr_assert(handles_sweep(cell->handles, BOB, 15, 0));
    cr_assert_eq(handles_node_count(cell->handles), before);
}

Test(nodes, a_recursive_listing_puts_each_child_before_its_descendants)
{
    put(ALICE, "/d/a-b", "");
    put(ALICE, "/d/a/z", "");
    put(ALICE, "/d/b", "");
    for (uint32_t limit = 0; limit < 4; limit++) {
        struct request list = {METHOD_LIST, .path = TEXT("/d"), .page_limit = limit};
        cr_assert_str_eq(paths_listed(BOB, list), "/d/a /d/a-b /d/b ");
        list.flags = PAWL_RECURSIVE;
        cr_assert_str_eq(paths_listed(BOB, list), "/d/a /d/a/z /d/a-b /d/b ");
    }
}

Test(nodes, a_transaction_takes_one_branch_at_one_revision)
{
    uint64_t revision = put(ALICE, "/a", "old");
    struct condition conditions[] = {{PAWL_IF_REVISION, TEXT("/a"), revision},
                                     {PAWL_IF_CONTENTS, TEXT("/a"), .contents = BYTES("old")},
                                     {PAWL_IF_ABSENT, TEXT("/b")}};
    struct request request = {
        METHOD_TRANSACT, .transact.conditions = {conditions, COUNT_OF(conditions)},
        .transact.then = OPERATIONS({PAWL_DO_GET, TEXT("/a")}, {PAWL_DO_DELETE, TEXT("/a")},
                                    {PAWL_DO_CREATE, TEXT("/b"), .contents = BYTES("new")}),
        .transact.otherwise = OPERATIONS({PAWL_DO_GET, TEXT("/a")})};
    cr_assert_eq(ask(cell, ALICE, request), PAWL_OK);
    cr_assert(cell->result.succeeded && cell->result.nodes.count == 3);
    cr_assert(bytes_equal(cell->result.nodes.items[0].contents, BYTES("old")));
    cr_assert_eq(handles_revision(cell->handles), revision + 1);
    cr_assert_eq(ask(cell, ALICE, request), PAWL_OK);
    cr_assert(!cell->result.succeeded && cell->result.position == 1);
    cr_assert_eq(cell->result.nodes.items[0].stat.instance, 0);
}

Test(nodes, a_failed_transaction_leaves_nothing_behind)
{
    uint64_t handle = open_node(BOB, "/a", LOCKING);
    uint64_t revision = put(ALICE, "/a", "kept");
    fixture_save(cell);
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_TRANSACT,
           .transact.then = OPERATIONS({PAWL_DO_SET, TEXT("/a")}, {PAWL_DO_DELETE, TEXT("/a")},
                                       {PAWL_DO_CREATE, TEXT("/a/b/c"), PAWL_PARENTS},
                                       {PAWL_DO_DELETE, TEXT("/missing")}));
    cr_assert_eq(cell->refusal.failure.detail, 4);
    cr_assert_str_eq(notices_sent(), "");
    cr_assert_eq(handles_revision(cell->handles), revision);
    cr_assert_eq(handles_unsaved_records(cell->handles), 0);
    MUST(BOB, METHOD_GET, .handle = handle);
    cr_assert(bytes_equal(cell->result.contents, BYTES("kept")));
}

Test(nodes, a_transaction_is_refused_past_its_limits)
{
    static uint8_t large[PAWL_MAX_CONTENTS];
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/a"), .contents = bytes_of(large, sizeof large));
    struct operation get = {PAWL_DO_GET, TEXT("/a")};
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_TRANSACT,
           .transact.then = OPERATIONS(get, get, get, get, get));

    char paths[2][PAWL_MAX_PATH];
    struct operation deep[2];
    for (size_t i = 0; i < 2; i++) {
        for (size_t j = 0; j < PAWL_MAX_PATH; j++) paths[i][j] = "/x/y"[2 * i + j % 2];
        deep[i] = (struct operation){PAWL_DO_CREATE, {paths[i], PAWL_MAX_PATH}, PAWL_PARENTS};
    }
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_TRANSACT, .transact.then = {deep, 2});
    MUST(ALICE, METHOD_TRANSACT, .transact.then = {deep, 1});
}

Test(nodes, a_watch_reports_what_it_covers_and_no_lock_or_acl_change)
{
    uint64_t start = handles_revision(cell->handles);
    put(ALICE, "/d/a/x", "1");
    put(ALICE, "/d/a", "2");
    put(ALICE, "/dd", "3");
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/d/a", LOCKING));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/a"), .set_acl.names.change = TEXT("everyone"));
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/d/a/x"));
    fixture_restart(cell);
    cr_assert_str_eq(changes_seen(BOB, "/d", 0, start), "created:/d= ");
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_CHILDREN, start),
                     "created:/d= created:/d/a= changed:/d/a=2 ");
    cr_assert_str_eq(changes_seen(BOB, "/d/a", PAWL_RECURSIVE, start),
                     "created:/d/a= created:/d/a/x=1 changed:/d/a=2 deleted:/d/a/x= ");
    MUST(BOB, METHOD_WATCH, .path = TEXT("/d"), .watch.from_revision = start + 1000);
}

Test(nodes, the_past_is_readable_until_it_leaves_the_history)
{
    cell->history_bytes = (size_t)200 * 1024;
    fixture_restart(cell);
    char value[16];
    uint64_t first = handles_revision(cell->handles) + 1;
    for (int i = 0; i < 3000; i++) {
        snprintf(value, sizeof value, "%d", i);
        put(ALICE, "/a", value);
    }
    EXPECT(PAWL_HISTORY_GONE, BOB, METHOD_GET, .path = TEXT("/a"), .at_revision = first);
    uint64_t oldest = cell->refusal.failure.detail;
    cr_assert(oldest > first && oldest < first + 2500);
    for (uint64_t revision = oldest; revision < first + 3000; revision++) {
        snprintf(value, sizeof value, "%d", (int)(revision - first));
        cr_assert_str_eq(contents_at("/a", revision), value);
    }
    EXPECT(PAWL_INVALID, BOB, METHOD_GET, .path = TEXT("/a"), .at_revision = first + 3000);
    EXPECT(PAWL_HISTORY_GONE, BOB, METHOD_WATCH, .path = TEXT("/a"), .watch.from_revision = oldest);
    MUST(BOB, METHOD_WATCH, .path = TEXT("/a"), .watch.from_revision = oldest + 1);
    cr_assert_str_eq(changes_seen(BOB, "/a", 0, oldest - 1), status_name(PAWL_HISTORY_GONE));
}

Test(nodes, a_sweep_closes_handles_in_steps_and_then_deletes_nodes_at_one_revision)
{
    for (int i = 0; i < 3; i++) open_node(BOB, "/held", LOCKING);
    put(BOB, "/d/keep", "");
    for (int i = 0; i < PAWL_MAX_TRANSACTION_OPERATIONS + 5; i++)
        MUST(BOB, METHOD_CREATE, .path = TEXT("/d/n"), .flags = PAWL_SEQUENTIAL,
             .lifetime = PAWL_WITH_SESSION);
    uint64_t nodes = handles_node_count(cell->handles);
    handles_end_session(cell->handles, BOB, true);
    uint64_t ended = handles_revision(cell->handles);
    cr_assert_not(handles_sweep(cell->handles, BOB, 2, 0));
    cr_assert_eq(handles_node_count(cell->handles), nodes);
    cr_assert_not(handles_sweep(cell->handles, BOB, 1, 0));
    cr_assert_eq(handles_revision(cell->handles), ended + 3 + 1);
    cr_assert_eq(stat_at("/d", ended + 3).child_count, PAWL_MAX_TRANSACTION_OPERATIONS + 6);
    cr_assert_eq(stat_at("/d", 0).child_count, 6);
    fixture_restart(cell);
    cr_assert(handles_sweep(cell->handles, BOB, 1, 0));
    cr_assert_eq(stat_at("/d", 0).child_count, 1);
    cr_assert_eq(handles_revision(cell->handles), ended + 5);
}

Test(nodes, a_sweep_deletes_at_most_4_mib_of_paths_at_once)
{
    char prefix[PAWL_MAX_PATH - 20];
    memset(prefix, 'n', sizeof prefix);
    prefix[0] = '/';
    uint64_t before = handles_node_count(cell->handles);
    for (int i = 0; i < 4100; i++)
        MUST(BOB, METHOD_CREATE, .path = {prefix, sizeof prefix}, .flags = PAWL_SEQUENTIAL,
             .lifetime = PAWL_WITH_SESSION);
    handles_end_session(cell->handles, BOB, true);
    cr_assert_not(handles_sweep(cell->handles, BOB, UINT32_MAX, 0));
    cr_assert_eq(handles_node_count(cell->handles), before + 4);
}

Test(nodes, a_file_takes_children_unless_it_could_go_by_itself_or_is_an_acl_file)
{
    put(ALICE, "/f", "1");
    put(ALICE, "/f/g", "2");
    uint64_t whole = put(ALICE, "/f/g/h", "3");
    EXPECT(PAWL_NOT_EMPTY, ALICE, METHOD_DELETE, .path = TEXT("/f/g"));
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/f/g/h"));
    fixture_restart(cell);
    struct request list = {METHOD_LIST, .path = TEXT("/f"), .flags = PAWL_RECURSIVE,
                           .page_limit = 1};
    cr_assert_str_eq(paths_listed(BOB, list), "/f/g ");
    list.at_revision = whole;
    cr_assert_str_eq(paths_listed(BOB, list), "/f/g /f/g/h ");
    cr_assert_str_eq(changes_seen(BOB, "/f/g", PAWL_CHILDREN, whole - 1),
                     "created:/f/g/h=3 deleted:/f/g/h= ");
    EXPECT(PAWL_NOT_DIRECTORY, BOB, METHOD_LIST, .path = TEXT("/f/g"));
    MUST(BOB, METHOD_LIST, .path = TEXT("/f/g"), .after = TEXT("/f/g/a"));
    MUST(BOB, METHOD_LIST, .path = TEXT("/f/g"), .flags = PAWL_WITH_STAT);
    cr_assert(cell->result.nodes.count == 0 && cell->result.stat.children_created == 1);

    MUST(ALICE, METHOD_CREATE, .path = TEXT("/owned"), .lifetime = PAWL_WITH_SESSION);
    MUST(ALICE, METHOD_OPEN, .handle = 1, .path = TEXT("/open"), .flags = LOCKING,
         .lifetime = PAWL_EPHEMERAL);
    EXPECT(PAWL_NOT_DIRECTORY, ALICE, METHOD_CREATE, .path = TEXT("/owned/c"));
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_CREATE, .path = TEXT("/owned/c/d"));
    EXPECT(PAWL_NOT_DIRECTORY, ALICE, METHOD_CREATE, .path = TEXT("/open/c/d"),
           .flags = PAWL_PARENTS);
    EXPECT(PAWL_NOT_DIRECTORY, ADMIN, METHOD_CREATE, .path = TEXT("/pawl/acl/admin/c"));
}

Test(nodes, ten_digit_names_fit_the_longest_path_and_run_out)
{
    const uint32_t flags = PAWL_SEQUENTIAL | PAWL_TEN_DIGITS;
    char prefix[PAWL_MAX_PATH];
    memset(prefix, 'n', sizeof prefix);
    prefix[0] = '/';
    MUST(ALICE, METHOD_CREATE, .path = {prefix, PAWL_MAX_PATH - 10}, .flags = flags);
    EXPECT(PAWL_INVALID, ALICE, METHOD_CREATE, .path = {prefix, PAWL_MAX_PATH - 9}, .flags = flags);
    put(ALICE, "/q/first", "");
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/q/"), .flags = flags);
    cr_assert(text_equal(cell->result.path, TEXT("/q/0000000001")));
    MUST(ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/q"),
         .set_counters.counters.children_created = 9999999999);
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/q/n-"), .flags = flags);
    cr_assert(text_equal(cell->result.path, TEXT("/q/n-9999999999")));
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_CREATE, .path = TEXT("/q/n-"), .flags = flags);
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/q/n-"), .flags = PAWL_SEQUENTIAL);
}

Test(nodes, a_generation_guard_compares_32_bits_and_never_creates)
{
    const uint32_t guard = PAWL_IF_GENERATION;
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_SET, .path = TEXT("/a"), .flags = guard | PAWL_CREATE);
    uint64_t handle = open_node(ALICE, "/a", LOCKING);
    EXPECT(PAWL_WRONG_REVISION, ALICE, METHOD_SET, .handle = handle, .flags = guard);
    MUST(ALICE, METHOD_SET, .handle = handle, .flags = guard, .generation = 1);
    EXPECT(PAWL_WRONG_REVISION, ALICE, METHOD_DELETE, .handle = handle, .flags = guard,
           .generation = 1);
    MUST(ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/a"),
         .set_counters.counters.content_generation = UINT32_MAX);
    MUST(ALICE, METHOD_SET, .path = TEXT("/a"), .flags = guard, .generation = UINT64_MAX);
    put(ALICE, "/a/child", "");
    EXPECT(PAWL_WRONG_REVISION, ALICE, METHOD_DELETE, .path = TEXT("/a"), .flags = guard,
           .generation = 1);
    EXPECT(PAWL_NOT_EMPTY, ALICE, METHOD_DELETE, .path = TEXT("/a"), .flags = guard);
}

Test(nodes, a_check_and_a_stat_see_the_operations_before_them_and_none_after)
{
    struct text path = TEXT("/a");
    EXPECT(PAWL_NOT_FOUND, ALICE, DOING({PAWL_DO_CHECK, path}, {PAWL_DO_CREATE, path}));
    EXPECT(PAWL_WRONG_REVISION, ALICE,
           DOING({PAWL_DO_CREATE, path}, {PAWL_DO_SET, path},
                 {PAWL_DO_CHECK, path, PAWL_IF_GENERATION, .generation = 1}));
    cr_assert_eq(cell->refusal.failure.detail, 3);
    MUST(ALICE,
         DOING({PAWL_DO_CREATE, path, PAWL_WITH_STAT | PAWL_NULL_CONTENTS},
               {PAWL_DO_SET, path, PAWL_WITH_STAT, .contents = BYTES("xy")},
               {PAWL_DO_CHECK, path, PAWL_IF_GENERATION, .generation = 2}, {PAWL_DO_SET, path}));
    const struct node_entry *entries = cell->result.nodes.items;
    cr_assert(entries[0].stat.content_generation == 1 && entries[0].stat.marks == PAWL_IS_NULL);
    cr_assert(entries[1].stat.content_generation == 2 && entries[1].stat.length == 2);
    cr_assert(entries[1].stat.marks == 0 && entries[3].stat.instance == 0);
}

Test(nodes, null_contents_are_remembered_and_any_other_write_clears_them)
{
    uint64_t handle = open_node(ALICE, "/a", LOCKING);
    MUST(ALICE, METHOD_SET, .handle = handle, .flags = PAWL_NULL_CONTENTS | PAWL_WITH_STAT);
    struct pawl_stat stat = cell->result.stat;
    cr_assert_eq(stat.marks, PAWL_IS_NULL);
    fixture_restart(cell);
    cr_assert_eq(stat_at("/a", 0).marks, PAWL_IS_NULL);
    MUST(ALICE, METHOD_ACQUIRE, .handle = handle, .flags = PAWL_PUBLISH);
    fixture_restart(cell);
    cr_assert_eq(stat_at("/a", 0).marks, 0);
    cr_assert_eq(stat_at("/a", stat.revision).marks, PAWL_IS_NULL);
}

Test(nodes, a_writer_that_may_not_read_gets_no_stat)
{
    put(ALICE, "/drop", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/drop"), .set_acl.names.read = TEXT("admin"));
    MUST(ALICE, METHOD_SET, .path = TEXT("/drop"), .flags = PAWL_WITH_STAT);
    cr_assert_eq(cell->result.stat.instance, 0);
}

Test(nodes, imported_counters_reach_no_watch_and_leave_the_past_exact)
{
    put(ALICE, "/a/b", "");
    uint64_t before = put(ALICE, "/a/c", "");
    struct pawl_stat old = stat_at("/a", 0);
    struct request request = {METHOD_SET_COUNTERS, .path = TEXT("/a"),
                              .set_counters = {{7, 8, 1, 9000, 0}, 1000}};
    cr_assert_eq(ask(cell, ALICE, request), PAWL_DENIED);
    cr_assert_eq(ask(cell, ADMIN, request), PAWL_OK);
    cr_assert_eq(cell->result.revision, 1000);
    for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell)) {
        struct pawl_stat now = stat_at("/a", 0), then = stat_at("/a", before);
        cr_assert(now.content_generation == 7 && now.acl_generation == 8 && now.created_ms == 9000);
        cr_assert(now.children_created == 2 && now.modified_ms == old.modified_ms &&
                  now.revision == old.revision);
        cr_assert_arr_eq(&then, &old, offsetof(struct pawl_stat, writer));
        cr_assert_str_eq(changes_seen(BOB, "/", PAWL_RECURSIVE, before), "");
    }
    cr_assert_eq(ask(cell, ADMIN, request), PAWL_OK);
    cr_assert_eq(cell->result.revision, 1001);
    EXPECT(PAWL_NOT_FOUND, ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/none"),
           .set_counters.least_revision = 5000);
    cr_assert_eq(handles_revision(cell->handles), 1001);
}

Test(nodes, whoever_may_make_a_child_may_skip_numbers_but_not_repeat_or_use_up_any)
{
#define SKIP_TO(next)                                                                              \
    METHOD_SET_COUNTERS, .path = TEXT("/q"), .set_counters.counters.children_created = (next)
    put(ALICE, "/q/first", "");
    MUST(ALICE, SKIP_TO(50));
    MUST(ALICE, SKIP_TO(7));
    MUST(ADMIN, SKIP_TO(7));
    EXPECT(PAWL_DENIED, ALICE, SKIP_TO(1000000001));
    EXPECT(PAWL_DENIED, ALICE, SKIP_TO(60), .set_counters.counters.modified_ms = 1);
    EXPECT(PAWL_DENIED, ALICE, SKIP_TO(60), .set_counters.least_revision = 1000);
    EXPECT(PAWL_DENIED, ALICE, METHOD_SET_COUNTERS, .path = TEXT("/pawl"),
           .set_counters.counters.children_created = 60);
    MUST(ADMIN, DOING({PAWL_DO_SET_ACL_LIST, TEXT("/q"),
                       .acl_list = ENTRIES(
                           {PAWL_MAY_READ | PAWL_MAY_WRITE, TEXT("world"), TEXT("anyone")})}));
    EXPECT(PAWL_DENIED, ALICE, SKIP_TO(60));
    cr_assert_eq(stat_at("/q", 0).children_created, 50);
}

Test(nodes, the_revision_cannot_be_raised_to_where_a_restore_would_start)
{
    struct request request = {METHOD_SET_COUNTERS, .path = TEXT("/")};
    cell->time_ms = 1000000;
    uint64_t before = handles_revision(cell->handles);
    request.set_counters.least_revision = lineage_next_revision(0, before, cell->time_ms * 1000);
    cr_assert_eq(ask(cell, ADMIN, request), PAWL_OVER_LIMIT);
    cr_assert_eq(handles_revision(cell->handles), before);
    request.set_counters.least_revision /= 2;
    cr_assert_eq(ask(cell, ADMIN, request), PAWL_OK);

    /* A restored cell is past the limit from its start, and can still take an import. */
    cell->time_ms = 1;
    cr_assert_eq(ask(cell, ADMIN, request), PAWL_OK);
}

Test(nodes, a_ten_digit_name_that_is_taken_is_refused_and_not_skipped)
{
    put(ALICE, "/q/0000000001", "");
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = TEXT("/q/"),
           .flags = PAWL_SEQUENTIAL | PAWL_TEN_DIGITS);
}
