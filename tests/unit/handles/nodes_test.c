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
    EXPECT(PAWL_NOT_DIRECTORY, ALICE, METHOD_CREATE, .path = TEXT("/a/file/c"));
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

Test(nodes, a_sweep_keeps_to_its_budget_and_resumes_after_a_restart)
{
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
