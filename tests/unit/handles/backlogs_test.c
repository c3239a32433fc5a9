/* A batch serves, warns or notifies a bounded number of handles, and later entries do the rest. */
#include "tests/unit/handles/fixture.h"

SUITE(backlogs);

enum {
    STEPS = 1024,
    MANY = 2 * STEPS + 100
};

static uint64_t want(uint64_t session, enum pawl_lock_mode mode, uint32_t flags)
{
    uint64_t handle = open_node(session, "/lock", LOCKING | flags);
    MUST(session, METHOD_ACQUIRE, .handle = handle, .acquire.mode = mode);
    return handle;
}

/* Returns the first handle. */
static uint64_t many_share(uint64_t session, uint32_t flags)
{
    for (size_t i = 0; i < MANY; i++) want(session, PAWL_SHARED, flags);
    return cell->last_handle - MANY + 1;
}

static struct consequences last(void)
{
    return handles_consequences(cell->handles);
}

static void go_on(void)
{
    handles_begin_batch(cell->handles);
    handles_go_on(cell->handles, TEXT("/lock"), cell->time_ms);
}

/* As a new master would, with a restart before each entry. The notices must be for the handles from
 * `next` up to `end`, in order. */
static void finish(enum notice_type type, uint64_t next, uint64_t end)
{
    for (;; go_on()) {
        cr_assert_leq(last().notices.count, STEPS);
        for (size_t i = 0; i < last().notices.count; i++) {
            const struct notice *notice = &last().notices.items[i];
            cr_assert(notice->type == type && notice->handle == next++);
        }
        size_t backlogs = last().backlogs.count;
        fixture_restart(cell);
        handles_report_unfinished(cell->handles);
        cr_assert_eq(last().backlogs.count, backlogs);
        if (backlogs == 0) break;
    }
    cr_assert_eq(next, end);
}

Test(backlogs, shared_waiters_are_granted_in_order_over_several_entries)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    uint64_t first = many_share(BOB, 0);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    finish(NOTICE_GRANTED, first, first + MANY);
}

Test(backlogs, nobody_passes_waiters_that_are_yet_to_be_served)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    many_share(BOB, 0);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    EXPECT(PAWL_LOCK_HELD, ALICE, METHOD_ACQUIRE, .handle = holder, .flags = PAWL_TRY,
           .acquire.mode = PAWL_SHARED);
    MUST(ALICE, METHOD_ACQUIRE, .handle = holder, .acquire.mode = PAWL_SHARED);
    cr_assert(cell->result.token == 0 && cell->result.position == MANY - 2 * STEPS);
}

Test(backlogs, barred_waiters_are_passed_over_in_several_entries)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    many_share(BOB, 0);
    uint64_t live = want(BOB_AGAIN, PAWL_EXCLUSIVE, 0);
    handles_bar_session(cell->handles, BOB);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    cr_assert_eq(handles_waiter_count(cell->handles), MANY + 1 - STEPS);
    finish(NOTICE_GRANTED, live, live + 1);
}

Test(backlogs, each_holder_is_warned_once_over_several_entries)
{
    uint64_t first = many_share(BOB, PAWL_CONFLICTS);
    want(ALICE, PAWL_EXCLUSIVE, 0);
    finish(NOTICE_CONFLICT, first, first + MANY);
}

Test(backlogs, a_deleted_nodes_handles_are_stale_at_once_and_told_over_several_entries)
{
    uint64_t unused = use_of(BOB).bytes;
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    uint64_t first = many_share(BOB, 0);
    MUST(ALICE, METHOD_DELETE, .handle = holder);
    cr_assert(last().notices.count == STEPS && last().backlogs.count == 1);
    cr_assert_eq(handles_waiter_count(cell->handles), 0);

    want(ALICE, PAWL_EXCLUSIVE, 0);
    cr_assert_neq(cell->result.token, 0);
    uint64_t newest = first + MANY - 1;
    EXPECT(PAWL_NODE_DELETED, BOB, METHOD_GET, .handle = newest);
    fixture_restart(cell);
    EXPECT(PAWL_NODE_DELETED, BOB, METHOD_RELEASE, .handle = newest);
    MUST(BOB, METHOD_CLOSE, .handle = newest);
    go_on();
    finish(NOTICE_INVALID, holder + STEPS, newest);
    cr_assert_eq(use_of(BOB).bytes, unused);
}

Test(backlogs, the_entries_of_one_batch_share_its_steps_and_each_has_a_few)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    many_share(BOB, 0);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    handles_go_on(cell->handles, TEXT("/lock"), cell->time_ms);
    cr_assert_eq(last().notices.count, 5);
}

Test(backlogs, cell_version_1_does_it_all_in_one_entry)
{
    fixture_set_version(cell, CELL_VERSION_1);
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    many_share(BOB, 0);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    cr_assert(last().notices.count == MANY && last().backlogs.count == 0);
}
