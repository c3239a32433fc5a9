/* The method read, which reads several paths at one revision. */
#include "tests/unit/handles/fixture.h"

SUITE(read);

static const struct node_entry *entry(size_t index)
{
    cr_assert_lt(index, cell->result.nodes.count);
    return &cell->result.nodes.items[index];
}

Test(read, each_operation_has_its_own_entry_and_status)
{
    put(ALICE, "/d/b", "bee");
    put(ALICE, "/d/a/deep", "");
    put(ALICE, "/d/hidden/inside", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/hidden"), .set_acl.names.read = TEXT("admin"));
    fixture_restart(cell);
    MUST(BOB, READING({PAWL_DO_LIST_NAMES, TEXT("/d")}, {PAWL_DO_GET, TEXT("/d/b")},
                      {PAWL_DO_LIST_NAMES, TEXT("/d/b")}, {PAWL_DO_LIST_NAMES, TEXT("/d/a")},
                      {PAWL_DO_STAT, TEXT("/d/b")}, {PAWL_DO_COUNT, TEXT("/d")},
                      {PAWL_DO_GET, TEXT("/d/none")}, {PAWL_DO_STAT, TEXT("/d/hidden")},
                      {PAWL_DO_STAT, TEXT("/d/hidden/none")}));
    cr_assert_eq(cell->result.revision, handles_revision(cell->handles));
    cr_assert(bytes_equal(entry(0)->contents, BYTES("a\nb\n")) && entry(0)->stat.child_count == 3);
    cr_assert(bytes_equal(entry(1)->contents, BYTES("bee")));
    cr_assert(entry(2)->status == PAWL_OK && entry(2)->contents.size == 0);
    cr_assert(bytes_equal(entry(3)->contents, BYTES("deep\n")));
    cr_assert(entry(4)->stat.length == 3 && entry(4)->contents.size == 0);
    cr_assert_eq(entry(5)->count, 5);
    cr_assert(entry(6)->status == PAWL_NOT_FOUND && entry(6)->stat.instance == 0);
    cr_assert(entry(7)->status == PAWL_DENIED && entry(7)->stat.instance == 0);
    cr_assert_eq(entry(8)->status, PAWL_DENIED);
    MUST(BOB, METHOD_READ);
}

Test(read, a_session_lists_only_its_own_nodes_at_or_beneath_the_path)
{
    const char *paths[] = {"/a/x", "/a-b", "/a/y/z", "/b"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        MUST(BOB, METHOD_CREATE, .path = text_of(paths[i]), .flags = PAWL_PARENTS,
             .lifetime = PAWL_WITH_SESSION);
    MUST(BOB_AGAIN, METHOD_CREATE, .path = TEXT("/a/other"), .lifetime = PAWL_WITH_SESSION);
    MUST(BOB, READING({PAWL_DO_LIST_OWNED, TEXT("/a")}, {PAWL_DO_LIST_OWNED, TEXT("/b")},
                      {PAWL_DO_LIST_OWNED, TEXT("/none")}, {PAWL_DO_LIST_OWNED, TEXT("/")}));
    cr_assert(bytes_equal(entry(0)->contents, BYTES("/a/x\n/a/y/z\n")));
    cr_assert(bytes_equal(entry(1)->contents, BYTES("/b\n")));
    cr_assert(entry(2)->status == PAWL_OK && entry(2)->contents.size == 0);
    cr_assert(bytes_equal(entry(3)->contents, BYTES("/a-b\n/a/x\n/a/y/z\n/b\n")));
}

static enum pawl_status read_often(uint64_t session, struct operation operation, size_t count)
{
    static struct operation operations[PAWL_MAX_TRANSACTION_OPERATIONS + 1];
    for (size_t i = 0; i < count; i++) operations[i] = operation;
    return ASK(session, METHOD_READ, .read.operations = {operations, count});
}

Test(read, its_size_and_its_work_are_bounded)
{
    static const uint8_t large[PAWL_MAX_CONTENTS];
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/a"), .contents = bytes_of(large, sizeof large));
    cr_assert_eq(read_often(BOB, (struct operation){PAWL_DO_GET, TEXT("/a")}, 4), PAWL_OK);
    cr_assert_eq(read_often(BOB, (struct operation){PAWL_DO_GET, TEXT("/a")}, 5), PAWL_OVER_LIMIT);
    cr_assert_eq(read_often(BOB, (struct operation){PAWL_DO_STAT, TEXT("/a")}, 10000), PAWL_OK);
    cr_assert_eq(read_often(BOB, (struct operation){PAWL_DO_STAT, TEXT("/a")}, 10001),
                 PAWL_OVER_LIMIT);

    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/a"), .set_acl.names.read = TEXT("admin"));
    for (int i = 0; i < 300; i++)
        MUST(ALICE, METHOD_CREATE, .path = TEXT("/a/"), .flags = PAWL_SEQUENTIAL);
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/a"), .set_acl.names.read = TEXT("everyone"));
    struct operation names = {PAWL_DO_LIST_NAMES, TEXT("/a")};
    cr_assert_eq(read_often(ADMIN, names, 700), PAWL_OVER_LIMIT);
    cr_assert_eq(read_often(BOB, names, 700), PAWL_OK);
    cr_assert(entry(0)->contents.size == 0 && cell->result.position == (uint64_t)700 * 300);
    cr_assert_eq(read_often(BOB, names, 10000), PAWL_OVER_LIMIT);
}
