#include "tests/unit/handles/fixture.h"

SUITE(locks);

static char kept_sequencer[PAWL_MAX_SEQUENCER];

static struct text keep_sequencer(void)
{
    memcpy(kept_sequencer, cell->result.sequencer.data, cell->result.sequencer.size);
    return (struct text){kept_sequencer, cell->result.sequencer.size};
}

static uint64_t want(uint64_t session, enum pawl_lock_mode mode, uint32_t limit)
{
    uint64_t handle = open_node(session, "/lock", LOCKING);
    MUST(session, METHOD_ACQUIRE, .handle = handle, .acquire.mode = mode, .acquire.limit = limit);
    return handle;
}

Test(locks, waiters_are_served_in_order_so_a_writer_does_not_starve)
{
    uint64_t reader = want(10, PAWL_SHARED, 0);
    uint64_t token = cell->result.token;
    uint64_t writer = want(11, PAWL_EXCLUSIVE, 0);
    uint64_t number = cell->number;
    want(12, PAWL_SHARED, 0);
    want(13, PAWL_SHARED, 0);
    cr_assert(cell->result.token == 0 && cell->result.position == 2);
    fixture_restart(cell);

    MUST(10, METHOD_RELEASE, .handle = reader);
    cr_assert_str_eq(notices_sent(), "granted:11 ");
    struct notice notice = handles_consequences(cell->handles).notices.items[0];
    cr_assert(notice.token > token && notice.number == number && notice.handle == writer);
    MUST(11, METHOD_CLOSE, .handle = writer);
    cr_assert_str_eq(notices_sent(), "granted:12 granted:13 ");
    const struct notice *both = handles_consequences(cell->handles).notices.items;
    cr_assert_eq(both[1].token, both[0].token + 1);
}

Test(locks, a_semaphore_admits_its_limit_and_refuses_another)
{
    uint64_t first = want(10, PAWL_SHARED, 2);
    want(11, PAWL_SHARED, 2);
    cr_assert_neq(cell->result.token, 0);
    want(12, PAWL_SHARED, 2);
    cr_assert_eq(cell->result.token, 0);
    uint64_t odd = open_node(13, "/lock", LOCKING);
    EXPECT(PAWL_LOCK_MISMATCH, 13, METHOD_ACQUIRE, .handle = odd, .acquire.mode = PAWL_SHARED,
           .acquire.limit = 3);
    EXPECT(PAWL_LOCK_MISMATCH, 13, METHOD_ACQUIRE, .handle = odd, .acquire.mode = PAWL_SHARED);
    MUST(10, METHOD_RELEASE, .handle = first);
    cr_assert_str_eq(notices_sent(), "granted:12 ");
}

Test(locks, a_handle_has_one_claim_at_a_time)
{
    uint64_t handle = want(ALICE, PAWL_EXCLUSIVE, 0);
    EXPECT(PAWL_INVALID, ALICE, METHOD_ACQUIRE, .handle = handle);
    MUST(ALICE, METHOD_RELEASE, .handle = handle);
    EXPECT(PAWL_NOT_HOLDER, ALICE, METHOD_RELEASE, .handle = handle);
    EXPECT(PAWL_NOT_HOLDER, ALICE, METHOD_SET, .handle = handle, .flags = PAWL_IF_HOLDING);
}

Test(locks, a_holder_hears_of_a_conflict_once_a_grant)
{
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/lock", LOCKING | PAWL_CONFLICTS));
    want(10, PAWL_EXCLUSIVE, 0);
    cr_assert_str_eq(notices_sent(), "conflict:2 ");
    fixture_restart(cell);
    want(11, PAWL_EXCLUSIVE, 0);
    cr_assert_str_eq(notices_sent(), "");
    handles_report_session(cell->handles, ALICE, 1);
    cr_assert_str_eq(notices_sent(), "granted:2 conflict:2 ");
}

Test(locks, a_sequencer_guards_writes_exactly_while_its_grant_stands)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    struct text sequencer = keep_sequencer();
    uint64_t guarded = open_node(BOB, "/data", LOCKING);
    MUST(BOB, METHOD_SET_SEQUENCER, .handle = guarded, .sequencer = sequencer);
    MUST(BOB, METHOD_SET, .handle = guarded);
    MUST(BOB, METHOD_CHECK, .sequencer = sequencer);

    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    MUST(ALICE, METHOD_ACQUIRE, .handle = holder);
    EXPECT(PAWL_STALE_SEQUENCER, BOB, METHOD_CHECK, .sequencer = sequencer);
    EXPECT(PAWL_STALE_SEQUENCER, BOB, METHOD_SET, .path = TEXT("/data"), .sequencer = sequencer);
    EXPECT(PAWL_STALE_SEQUENCER, BOB, METHOD_SET, .handle = guarded);
    MUST(BOB, METHOD_SET_SEQUENCER, .handle = guarded);
    MUST(BOB, METHOD_SET, .handle = guarded);
    MUST(BOB, METHOD_SET_SEQUENCER, .handle = guarded, .sequencer = sequencer);
    EXPECT(PAWL_STALE_SEQUENCER, BOB, METHOD_SET, .handle = guarded);
}

Test(locks, an_ended_session_is_no_leader_but_blocks_until_swept)
{
    uint64_t start = handles_revision(cell->handles);
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/lock", LOCKING), .flags = PAWL_PUBLISH,
         .contents = BYTES("a"));
    struct text sequencer = keep_sequencer();
    MUST(BOB, METHOD_ACQUIRE, .handle = open_node(BOB, "/lock", LOCKING), .flags = PAWL_PUBLISH,
         .contents = BYTES("b"));
    put(ADMIN, "/lock", "stranger");
    MUST(ADMIN, METHOD_LEADER, .path = TEXT("/lock"));
    cr_assert(bytes_equal(cell->result.contents, BYTES("a")));

    handles_end_session(cell->handles, ALICE, true);
    cr_assert_str_eq(notices_sent(), "");
    EXPECT(PAWL_STALE_SEQUENCER, BOB, METHOD_CHECK, .sequencer = sequencer);
    MUST(ADMIN, METHOD_LEADER, .path = TEXT("/lock"));
    cr_assert_eq(cell->result.token, 0);
    cr_assert(handles_sweep(cell->handles, ALICE, 1, 0));
    cr_assert_str_eq(notices_sent(), "granted:4 ");
    cr_assert_str_eq(contents_at("/lock", 0), "b");
    cr_assert_str_eq(changes_seen(BOB, "/lock", PAWL_LEADERS, start),
                     "elected:/lock=a vacated:/lock= elected:/lock=b ");
}

Test(locks, a_withdrawn_value_leaves_the_lock_held)
{
    uint64_t start = handles_revision(cell->handles);
    uint64_t leader = open_node(ALICE, "/lock", LOCKING);
    MUST(ALICE, METHOD_ACQUIRE, .handle = leader, .flags = PAWL_PUBLISH, .contents = BYTES("a"));
    struct text sequencer = keep_sequencer();
    EXPECT(PAWL_DENIED, BOB, METHOD_WITHDRAW, .sequencer = sequencer);
    EXPECT(PAWL_INVALID, ALICE, METHOD_WITHDRAW);
    MUST(ALICE_AGAIN, METHOD_WITHDRAW, .sequencer = sequencer);
    MUST(ALICE, METHOD_WITHDRAW, .sequencer = sequencer);
    fixture_restart(cell);
    MUST(ADMIN, METHOD_LEADER, .path = TEXT("/lock"));
    cr_assert_eq(cell->result.token, 0);
    MUST(BOB, METHOD_CHECK, .sequencer = sequencer);
    MUST(ALICE, METHOD_RELEASE, .handle = leader);
    EXPECT(PAWL_STALE_SEQUENCER, ALICE, METHOD_WITHDRAW, .sequencer = sequencer);
    cr_assert_str_eq(changes_seen(BOB, "/lock", PAWL_LEADERS, start),
                     "elected:/lock=a vacated:/lock= ");
}

Test(locks, a_barred_session_keeps_its_grants_and_loses_its_places)
{
    uint64_t holder = want(10, PAWL_EXCLUSIVE, 0);
    struct text sequencer = keep_sequencer();
    want(11, PAWL_EXCLUSIVE, 0);
    want(12, PAWL_EXCLUSIVE, 0);
    handles_bar_session(cell->handles, 10);
    handles_bar_session(cell->handles, 11);
    MUST(12, METHOD_CHECK, .sequencer = sequencer);
    MUST(10, METHOD_RELEASE, .handle = holder);
    cr_assert_str_eq(notices_sent(), "granted:12 ");
    cr_assert_eq(handles_waiter_count(cell->handles), 0);
}

Test(locks, a_lock_delay_outlives_the_node_and_a_restart)
{
    MUST(ALICE, METHOD_OPEN, .handle = 1, .path = TEXT("/lock"), .flags = LOCKING,
         .lifetime = PAWL_EPHEMERAL, .open.lock_delay_ms = 500);
    MUST(ALICE, METHOD_ACQUIRE, .handle = 1);
    uint64_t token = cell->result.token;
    expire(ALICE);
    cr_assert_eq(handles_consequences(cell->handles).delays.count, 1);
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_STAT, .path = TEXT("/lock"));
    fixture_restart(cell);
    handles_report_unfinished(cell->handles);
    struct delay delay = handles_consequences(cell->handles).delays.items[0];
    cr_assert(delay.token == token && delay.length_ms == 500);

    uint64_t rival = open_node(BOB, "/lock", LOCKING);
    EXPECT(PAWL_LOCK_HELD, BOB, METHOD_ACQUIRE, .handle = rival, .flags = PAWL_TRY);
    MUST(BOB, METHOD_ACQUIRE, .handle = rival);
    struct request locks = {METHOD_LOCKS, .path = TEXT("/"), .flags = PAWL_RECURSIVE,
                            .page_limit = 1};
    cr_assert_str_eq(paths_listed(BOB, locks), "waits:/lock delay:/lock ");
    handles_end_delay(cell->handles, TEXT("/lock"), token - 1, 0);
    cr_assert_str_eq(notices_sent(), "");
    handles_end_delay(cell->handles, TEXT("/lock"), token, 0);
    cr_assert_str_eq(notices_sent(), "granted:4 ");
}

Test(locks, a_clean_end_has_no_lock_delay)
{
    MUST(ALICE, METHOD_OPEN, .handle = 1, .path = TEXT("/lock"), .flags = LOCKING,
         .open.lock_delay_ms = 500);
    MUST(ALICE, METHOD_ACQUIRE, .handle = 1);
    want(BOB, PAWL_EXCLUSIVE, 0);
    handles_end_session(cell->handles, ALICE, false);
    cr_assert(handles_sweep(cell->handles, ALICE, 1, 0));
    cr_assert_str_eq(notices_sent(), "granted:4 ");
}

Test(locks, only_the_holder_can_delete_a_locked_node)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    uint64_t waiter = want(BOB, PAWL_EXCLUSIVE, 0);
    EXPECT(PAWL_LOCK_HELD, ADMIN, METHOD_DELETE, .path = TEXT("/lock"));
    EXPECT(PAWL_LOCK_HELD, BOB, METHOD_DELETE, .handle = waiter);
    MUST(ALICE, METHOD_DELETE, .handle = holder, .flags = PAWL_IF_HOLDING);
    cr_assert_str_eq(notices_sent(), "invalid:2 invalid:4 ");
    cr_assert_eq(handles_waiter_count(cell->handles), 0);
}

Test(locks, only_its_session_can_lock_a_session_node)
{
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/lock"), .lifetime = PAWL_WITH_SESSION);
    uint64_t other = open_node(ALICE_AGAIN, "/lock", LOCKING);
    EXPECT(PAWL_DENIED, ALICE_AGAIN, METHOD_ACQUIRE, .handle = other);
    want(ALICE, PAWL_EXCLUSIVE, 0);
    expire(ALICE);
    cr_assert_str_eq(notices_sent(), "invalid:3 ");
}

Test(locks, a_restored_cell_pauses_and_then_grants_larger_tokens)
{
    uint64_t old = put(ALICE, "/lock", "kept");
    handles_restore(cell->handles, 0xbeef, 1000000, 60000);
    fixture_restart(cell);
    EXPECT(PAWL_HISTORY_GONE, BOB, METHOD_GET, .path = TEXT("/lock"), .at_revision = old);
    want(BOB, PAWL_EXCLUSIVE, 0);
    cr_assert_eq(cell->result.token, 0);
    handles_report_unfinished(cell->handles);
    struct delay pause = handles_consequences(cell->handles).delays.items[0];
    handles_end_delay(cell->handles, pause.path, pause.token, 0);
    cr_assert_str_eq(notices_sent(), "granted:4 ");
    cr_assert_lt(1000000, handles_consequences(cell->handles).notices.items[0].token);
}

Test(locks, a_handoff_writes_the_same_however_long_the_queue)
{
    uint64_t holder = want(ALICE, PAWL_EXCLUSIVE, 0);
    for (int i = 0; i < 1000; i++) want(BOB, PAWL_EXCLUSIVE, 0);
    cr_assert_eq(cell->result.position, 999);
    fixture_save(cell);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    fixture_save(cell);
    cr_assert_eq(cell->writes, 4, "the revision, the node and two handles");
}
