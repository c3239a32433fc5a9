/* Containers, and nodes with a time to live. */
#include "tests/unit/handles/fixture.h"

SUITE(lapses);

#define NEVER UINT64_MAX

static uint64_t next_ms(void)
{
    fixture_check(cell);
    return handles_next_lapse_ms(cell->handles);
}

/* As the master would log it. Its path outlives the node. */
static struct lapse lapse_of(const char *path)
{
    struct lapse due[2];
    cr_assert_eq(handles_due_lapses(cell->handles, next_ms() - 1, due, 2), 0);
    cr_assert_eq(handles_due_lapses(cell->handles, next_ms(), due, 2), 1);
    cr_assert(text_equal(due[0].path, text_of(path)));
    return (struct lapse){text_of(path), due[0].stamp};
}

static bool lapses(struct lapse lapse)
{
    uint64_t before = handles_revision(cell->handles);
    handles_lapse(cell->handles, lapse, cell->time_ms);
    fixture_check(cell);
    bool is_gone = ASK(ADMIN, METHOD_STAT, .path = lapse.path) == PAWL_NOT_FOUND;
    cr_assert_eq(handles_revision(cell->handles), before + is_gone);
    return is_gone;
}

static void make_with_ttl(const char *path, uint64_t ttl_ms)
{
    MUST(ALICE, METHOD_CREATE, .path = text_of(path), .flags = PAWL_PARENTS,
         .lifetime = PAWL_WITH_TTL, .create.ttl_ms = ttl_ms);
}

static void pass_a_child_through(uint64_t time_ms)
{
    cell->time_ms = time_ms;
    MUST(ALICE, DOING({PAWL_DO_CREATE, TEXT("/c/child")}, {PAWL_DO_DELETE, TEXT("/c/child")}));
}

Test(lapses, a_container_is_due_three_seconds_after_its_last_child_went)
{
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/c"), .lifetime = PAWL_CONTAINER);
    cr_assert_eq(next_ms(), NEVER);
    cr_assert_not(lapses((struct lapse){TEXT("/c"), stat_at("/c", 0).revision}));
    pass_a_child_through(1000);
    struct lapse early = lapse_of("/c");
    pass_a_child_through(2000);
    cr_assert_eq(next_ms(), 5000);
    cr_assert_not(lapses(early));
    cell->time_ms = 2500;
    put(ALICE, "/c", "a write does not put it off");
    cr_assert_eq(next_ms(), 5000);

    MUST(BOB, METHOD_CREATE, .path = TEXT("/c/member"), .lifetime = PAWL_WITH_SESSION);
    cr_assert_eq(next_ms(), NEVER);
    cell->time_ms = 9000;
    expire(BOB);
    cr_assert_eq(next_ms(), 12000);
    fixture_restart(cell);
    cr_assert_leq(next_ms(), 12000);
    uint64_t before = handles_revision(cell->handles);
    cr_assert(lapses(lapse_of("/c")));
    cr_assert_str_eq(changes_seen(ALICE, "/c", 0, before), "deleted:/c= ");
    cr_assert_eq(next_ms(), NEVER);
}

Test(lapses, a_time_to_live_counts_from_the_last_write_across_a_restart)
{
    cell->time_ms = 1000;
    make_with_ttl("/made/t", 500);
    cr_assert_eq(stat_at("/made", 0).lifetime, PAWL_PERMANENT);
    struct lapse early = lapse_of("/made/t");
    cell->time_ms = 1400;
    uint64_t written = put(ALICE, "/made/t", "again");
    cr_assert_not(lapses(early));
    put(ALICE, "/made/t/child", "");
    cr_assert_eq(next_ms(), NEVER);
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/made/t/child"));
    fixture_restart(cell);
    cr_assert_eq(next_ms(), 1900);
    cr_assert(lapses(lapse_of("/made/t")));
    fixture_restart(cell);
    cr_assert_eq(stat_at("/made/t", written).ttl_ms, 500);
}

Test(lapses, a_late_lapse_spares_the_node_that_took_the_path)
{
    make_with_ttl("/t", 1);
    struct lapse late = lapse_of("/t");
    MUST(ALICE, DOING({PAWL_DO_DELETE, TEXT("/t")},
                      {PAWL_DO_CREATE, TEXT("/t"), 0, PAWL_WITH_TTL, .ttl_ms = 1}));
    cr_assert_not(lapses(late));
    cr_assert_not(lapses((struct lapse){TEXT("/p"), put(ALICE, "/p", "permanent")}));
}

Test(lapses, a_claim_on_its_lock_keeps_a_node_but_a_handle_does_not)
{
    make_with_ttl("/t", 10);
    struct lapse lapse = lapse_of("/t");
    uint64_t handle = open_node(BOB, "/t", LOCKING);
    MUST(BOB, METHOD_ACQUIRE, .handle = handle);
    fixture_restart(cell);
    cr_assert_eq(next_ms(), NEVER);
    cr_assert_not(lapses(lapse));
    MUST(BOB, METHOD_RELEASE, .handle = handle);
    cr_assert_eq(next_ms(), 10);
    cr_assert(lapses(lapse));
    cr_assert_str_eq(notices_sent(), "invalid:4 ");
}

Test(lapses, nothing_makes_them_permanent_and_a_refused_change_leaves_them_due)
{
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/c"), .flags = PAWL_DIRECTORY,
         .lifetime = PAWL_CONTAINER);
    put(ALICE, "/c", "contents");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/c"));
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = TEXT("/c"), .flags = PAWL_DIRECTORY);
    pass_a_child_through(1000);
    EXPECT(PAWL_NOT_FOUND, ALICE, DOING({PAWL_DO_DELETE, TEXT("/c")}, {PAWL_DO_CHECK, TEXT("/c")}));
    cr_assert_eq(next_ms(), 4000);
    cr_assert(lapses(lapse_of("/c")));
}

Test(lapses, imported_counters_decide_when_a_node_is_due)
{
    make_with_ttl("/t", 100);
    MUST(ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/t"),
         .set_counters.counters.modified_ms = 50000);
    cr_assert_eq(next_ms(), 50100);
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/c"), .lifetime = PAWL_CONTAINER);
    cell->time_ms = 1000;
    MUST(ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/c"),
         .set_counters.counters.children_created = 4);
    cr_assert_eq(next_ms(), 4000);
    struct lapse due[2];
    cr_assert_eq(handles_due_lapses(cell->handles, NEVER, due, 1), 1);
    cr_assert_eq(handles_due_lapses(cell->handles, NEVER, due, 2), 2);
    cr_assert(text_equal(due[0].path, TEXT("/c")) && text_equal(due[1].path, TEXT("/t")));
}
