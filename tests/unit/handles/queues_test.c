/* A take claims the first free item, and a queue's line wakes one taker for each. */
#include "tests/unit/handles/fixture.h"

SUITE(queues);

#define ITEM(digit) "/q/items/0000000000000000000" #digit
#define TAKING DOING({PAWL_DO_TAKE, TEXT("/q/items")})

static void put_item(const char *value)
{
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/q/items/"), .contents = text_bytes(text_of(value)),
         .flags = PAWL_SEQUENTIAL | PAWL_DIRECTORY | PAWL_PARENTS);
}

static void expect_take(uint64_t session, const char *value, uint64_t attempt)
{
    MUST(session, TAKING);
    const struct node_entry *item = &cell->result.nodes.items[0];
    cr_assert(bytes_equal(item->contents, text_bytes(text_of(value))), "it was not %s", value);
    cr_assert_eq(item->stat.children_created, attempt);
    fixture_check(cell);
}

static uint64_t line_up(uint64_t session)
{
    uint64_t handle = open_node(session, "/q/takers", LOCKING | PAWL_PARENTS | PAWL_FOR_ITEMS);
    MUST(session, METHOD_ACQUIRE, .handle = handle, .acquire.mode = PAWL_SHARED);
    return handle;
}

/* Whom the entry that the last change asked for wakes. */
static const char *woken(void)
{
    if (handles_consequences(cell->handles).backlogs.count == 0) return "";
    handles_go_on(cell->handles, TEXT("/q/takers"), cell->time_ms);
    return notices_sent();
}

Test(queues, a_take_gets_the_oldest_item_that_is_free_even_after_a_restart)
{
    expect_take(BOB, "", 0);
    put_item("a");
    put_item("b");
    put_item("c");
    put(ALICE, "/q/items/-note", "not an item");
    expect_take(BOB, "a", 1);
    cr_assert_str_eq(contents_at(ITEM(0) "/claim", 0), "4");
    expect_take(BOB_AGAIN, "b", 1);
    fixture_restart(cell);
    expire(BOB);
    expect_take(ALICE, "a", 2);
    expect_take(ALICE, "c", 1);
    expect_take(ALICE, "", 0);
}

Test(queues, a_refused_transaction_leaves_the_items_as_they_were)
{
    put_item("a");
    put_item("b");
    EXPECT(PAWL_NOT_FOUND, BOB,
           DOING({PAWL_DO_TAKE, TEXT("/q/items")}, {PAWL_DO_DELETE, TEXT(ITEM(1))},
                 {PAWL_DO_CHECK, TEXT("/absent")}));
    expect_take(BOB, "a", 1);
    expect_take(BOB, "b", 1);
}

Test(queues, each_free_item_wakes_one_taker_in_the_order_of_the_line)
{
    uint64_t first = line_up(BOB);
    uint64_t second = line_up(BOB_AGAIN);
    line_up(ALICE_AGAIN);
    cr_assert_eq(handles_waiter_count(cell->handles), 3);
    put_item("a");
    cr_assert_str_eq(woken(), "granted:4 ");
    expect_take(BOB, "a", 1);
    MUST(BOB, METHOD_CLOSE, .handle = first);
    cr_assert_str_eq(notices_sent(), "");

    MUST(BOB, METHOD_DELETE, .path = TEXT(ITEM(0) "/claim"));
    fixture_restart(cell);
    handles_report_unfinished(cell->handles);
    cr_assert_str_eq(woken(), "granted:5 ");
    /* One that leaves without the item passes its turn on. */
    MUST(BOB_AGAIN, METHOD_CLOSE, .handle = second);
    cr_assert_str_eq(notices_sent(), "granted:3 ");
}

Test(queues, a_woken_taker_that_stalls_holds_up_no_item)
{
    line_up(BOB);
    line_up(BOB_AGAIN);
    put_item("a");
    cr_assert_str_eq(woken(), "granted:4 ");
    put_item("b");
    cr_assert_str_eq(woken(), "granted:5 ");
    expect_take(BOB_AGAIN, "a", 1);
    expect_take(ALICE, "b", 1);
}

Test(queues, nobody_takes_or_hears_of_an_item_that_it_may_not_read)
{
    put_item("secret");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT(ITEM(0)), .set_acl.names.read = TEXT("admin"));
    EXPECT(PAWL_DENIED, BOB, TAKING);
    cr_assert_null(strstr(cell->refusal.message, ITEM(0)));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT(ITEM(0)),
         .set_acl.names = {TEXT("everyone"), TEXT("admin")});
    EXPECT(PAWL_DENIED, BOB, TAKING);
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT(ITEM(0)), .set_acl.names.write = TEXT("everyone"));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/q/items"), .set_acl.names.read = TEXT("admin"));
    EXPECT(PAWL_DENIED, BOB, TAKING);
    uint64_t handle = open_node(BOB, "/q/takers", LOCKING | PAWL_FOR_ITEMS);
    EXPECT(PAWL_DENIED, BOB, METHOD_ACQUIRE, .handle = handle, .acquire.mode = PAWL_SHARED);
    expect_take(ADMIN, "secret", 1);
}

Test(queues, a_take_and_the_line_apply_only_to_the_nodes_of_a_queue)
{
    EXPECT(PAWL_INVALID, BOB, DOING({PAWL_DO_TAKE, TEXT("/q")}));
    EXPECT(PAWL_INVALID, BOB, METHOD_OPEN, .handle = 1, .path = TEXT("/"), .flags = PAWL_FOR_ITEMS);
    MUST(BOB, METHOD_CREATE, .path = TEXT("/q/items"), .flags = PAWL_PARENTS,
         .lifetime = PAWL_WITH_SESSION);
    expect_take(BOB, "", 0);
}

Test(queues, an_item_is_never_cached)
{
    put_item("a");
    uint64_t item = open_node(BOB, ITEM(0), PAWL_READ | PAWL_CACHE);
    cr_assert_eq(handles_caching_path(cell->handles, BOB, item).size, 0);
    uint64_t items = open_node(BOB, "/q/items", PAWL_READ | PAWL_CACHE);
    cr_assert_gt(handles_caching_path(cell->handles, BOB, items).size, 0);
}
