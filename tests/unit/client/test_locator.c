#include "common/api/lineage.h"
#include "tests/unit/client/rig.h"

static void start_without_standby(void)
{
    rig_start();
    rig_reset(2);
}

TestSuite(search, .init = start_without_standby, .fini = rig_stop, .timeout = 120);
TestSuite(arrival, .init = rig_start_bare, .fini = rig_stop, .timeout = 120);

/* Static, since a call may end only when the rig stops. */
static struct told told;

static unsigned follower_dials(void)
{
    return rig.replicas[2].dials + rig.replicas[3].dials;
}

static void open_session(uint64_t timeout_ms)
{
    rig.session = client_session_open(rig.client, &(struct session_settings){.lease_ms = LEASE_MS},
                                      ticket_within(&told, timeout_ms), rig.now_ms);
    rig_run();
}

Test(search, a_new_master_is_found_with_no_time_passing)
{
    rig.replicas[1].state = DOWN;
    rig.master = 0;
    rig_reset(1);
    submit(NULL, SET, ticket(&told));
    cr_assert_eq(untaken(), 0);
    rig.master = 3;
    rig.epoch++;
    struct asked *set = take(METHOD_SET);
    cr_assert(set->wire->replica == 3 && set->request.epoch == 2);
    assert_events(PAWL_EVENT_FAILED_OVER);
}

Test(search, a_quiet_master_keeps_its_link_while_others_are_asked)
{
    unsigned dials = follower_dials();
    rig.replicas[1].state = SILENT;
    submit(NULL, SET, ticket(&told));
    struct asked *set = take(METHOD_SET);
    rig_wait(200);
    cr_assert_eq(follower_dials(), dials);
    assert_within(100, follower_dials() > dials);
    cr_assert_not_null(set->wire->link);
    rig.master = 2;
    rig.epoch++;
    cr_assert_eq(take(METHOD_SET)->wire->replica, 2);
    cr_assert_null(set->wire->link);
}

Test(search, a_late_keepalive_alone_is_waited_for_longer_and_then_costs_one_handshake)
{
    unsigned dials = follower_dials();
    rig.replicas[1].state = SILENT;
    while (count_asked(METHOD_KEEPALIVE) == 0) rig_wait(1);
    rig_wait(LEASE_MS / 15);
    cr_assert_eq(follower_dials(), dials);
    assert_within(LEASE_MS / 30, follower_dials() > dials);
    cr_assert_eq(follower_dials(), dials + 1);
}

Test(search, a_fail_over_to_the_likely_heir_costs_one_handshake)
{
    for (uint32_t heir = 2; heir <= REPLICAS; heir++) {
        uint32_t other = REPLICAS + 2 - heir;
        rig.replicas[1].state = rig.replicas[heir].state = UP;
        rig.replicas[other].state = DOWN;
        rig_reset(rig.master);
        rig.master = 1;
        rig.epoch++;
        rig_wait(10000);
        unsigned dials = rig.replicas[other].dials;
        rig.replicas[1].state = DOWN;
        rig.master = heir;
        rig.epoch++;
        rig_reset(1);
        rig_wait(1000);
        cr_assert_eq(rig.replicas[other].dials, dials);
    }
}

Test(search, a_master_that_is_slow_to_greet_is_given_ever_longer_and_others_are_left_alone)
{
    rig.replicas[1].state = SILENT;
    rig_reset(1);
    rig_run();
    unsigned dials = rig.replicas[1].dials;
    unsigned others = rig.replicas[3].dials;
    for (unsigned doublings = 0; doublings < 2; doublings++) {
        uint64_t dialled_ms = rig.now_ms;
        while (rig.replicas[1].dials == dials) rig_wait(1);
        cr_assert_geq(rig.now_ms - dialled_ms, (uint64_t)LEASE_MS / 2 << doublings);
        dials++;
    }
    cr_assert_eq(rig.replicas[3].dials, others);
}

/* Replica 2 is slow to greet when the master dies. Returns the client's dial to it. */
static struct wire *dial_swamped_heir(void)
{
    rig.replicas[1].state = DOWN;
    rig.replicas[2].state = SILENT;
    rig.master = 0;
    rig_reset(1);
    rig_run();
    for (size_t i = 0; i < rig.wire_count; i++)
        if (rig.wires[i]->link != NULL && rig.wires[i]->replica == 2) return rig.wires[i];
    cr_assert_fail("the heir was not dialled");
    return NULL;
}

Test(search, an_idle_client_keeps_its_place_at_a_swamped_replica_for_most_of_a_lease)
{
    struct wire *dial = dial_swamped_heir();
    rig_wait(LEASE_MS * 3 / 4 - 100);
    cr_assert_not_null(dial->link);
    assert_within(200, dial->link == NULL);
}

Test(search, an_idle_clients_dial_gets_its_time_afresh_when_that_replica_becomes_master)
{
    struct wire *dial = dial_swamped_heir();
    rig_wait(LEASE_MS / 2);
    rig.master = 2;
    rig.epoch++;
    rig_wait(LEASE_MS * 3 / 4 - 100);
    cr_assert_not_null(dial->link);
    assert_within(200, dial->link == NULL);
}

Test(search, a_dial_is_dropped_once_another_replica_has_named_the_master)
{
    rig.replicas[1].state = rig.replicas[2].state = SILENT;
    rig_reset(1);
    rig_wait(LEASE_MS / 4);
    for (size_t i = 0; i < rig.wire_count; i++)
        cr_assert(rig.wires[i]->link == NULL || rig.wires[i]->replica != 2);
    cr_assert_gt(rig.replicas[2].dials, 0);
}

Test(search, the_word_of_a_replica_that_has_since_gone_silent_holds_no_call_up)
{
    rig.replicas[1].state = SILENT;
    submit(NULL, SET, ticket(&told));
    take(METHOD_SET);
    rig_wait(300);
    rig.replicas[1].state = DOWN;
    rig.replicas[2].state = SILENT;
    rig.master = 3;
    rig.epoch++;
    rig_reset(1);
    rig_wait(100);
    cr_assert_eq(count_asked(METHOD_SET), 2);
}

Test(search, a_silent_link_with_much_to_carry_is_replaced_within_the_lease_but_only_once)
{
    static const uint8_t large[PAWL_MAX_CONTENTS];
    struct request request = SET;
    request.contents = bytes_of(large, sizeof large);
    submit(NULL, request, ticket(&told));
    struct wire *dead = take(METHOD_SET)->wire;
    rig.replicas[1].state = SILENT;
    rig_wait(LEASE_MS * 2 / 3);
    cr_assert_null(dead->link);

    rig.replicas[1].state = UP;
    struct wire *slow = take(METHOD_SET)->wire;
    rig.replicas[1].state = SILENT;
    rig_wait(LEASE_MS * 2 / 3);
    cr_assert_not_null(slow->link);
    cr_assert_eq(rig.event_count, 0);
}

Test(search, a_lower_epoch_is_never_gone_back_to)
{
    rig_fail_over();
    rig.master = 1;
    rig.epoch = 1;
    rig_reset(2);
    submit(NULL, SET, ticket(&told));
    rig_wait(1000);
    cr_assert_eq(count_asked(METHOD_SET), 0);
}

Test(search, a_cell_that_is_down_is_not_hammered)
{
    for (uint32_t i = 1; i <= REPLICAS; i++) rig.replicas[i].state = DOWN;
    rig_reset(1);
    rig_wait(10000);
    cr_assert(rig.replicas[2].dials > 10 && rig.replicas[2].dials < 35);
}

Test(search, members_are_followed_and_a_removed_one_is_refused)
{
    rig_fail_over();
    rig.first_member = 2;
    rig_wait(2000);
    rig.replicas[2].state = rig.replicas[3].state = rig.replicas[4].state = DOWN;
    rig.master = 1;
    rig.epoch++;
    rig_reset(2);
    submit(NULL, SET, ticket(&told));
    rig_wait(1000);
    cr_assert_eq(count_asked(METHOD_SET), 0);
    rig.replicas[4].state = UP;
    rig.master = 4;
    rig_wait(1000);
    cr_assert_eq(take(METHOD_SET)->wire->replica, 4);
}

Test(search, a_new_member_is_found_though_its_mastership_is_first_told_by_one_that_lags)
{
    rig.replicas[1].state = DOWN;
    rig.replicas[2].lags = true;
    rig.first_member = 2;
    rig.master = 4;
    rig.epoch++;
    rig_reset(1);
    submit(NULL, SET, ticket(&told));
    rig_wait(500);
    cr_assert_eq(take(METHOD_SET)->wire->replica, 4);
}

Test(search, a_restored_cell_ends_every_session_and_serves_new_ones)
{
    rig_fail_over();
    for (uint32_t i = 1; i <= REPLICAS; i++) rig.replicas[i].cell = 8;
    rig.epoch = 0;
    rig_fail_over();
    cr_assert_eq(client_session_state(rig.session, NULL, rig.now_ms), PAWL_SESSION_EXPIRED);
    open_session(1000);
    assert_ended(told, PAWL_OK);
}

Test(search, a_client_of_a_restored_cell_never_goes_back_to_an_earlier_one)
{
    uint64_t first = rig.replicas[1].cell;
    uint64_t second = lineage_next_cell(first, 0, 0);
    uint64_t third = lineage_next_cell(first, lineage_rank(first, second), 0);
    for (uint32_t i = 1; i <= REPLICAS; i++) rig.replicas[i].cell = third;
    rig_fail_over();
    open_session(1000);
    assert_ended(told, PAWL_OK);

    for (uint32_t i = 1; i <= REPLICAS; i++) {
        rig.replicas[i].cell = second;
        rig_reset(i);
    }
    rig_fail_over();
    open_session(1000);
    rig_wait(1000);
    assert_ended(told, PAWL_NOT_SENT);
}

Test(search, a_malformed_message_costs_only_the_link)
{
    submit(NULL, SET, ticket(&told));
    struct wire *wire = take(METHOD_SET)->wire;
    client_on_input(rig.client, wire->link, bytes_of("\xc1", 1), rig.now_ms);
    cr_assert_null(wire->link);
    answer(take(METHOD_SET), DONE);
    assert_ended(told, PAWL_OK);
}

Test(arrival, a_refused_certificate_is_reported_as_such_without_a_wait)
{
    for (uint32_t i = 1; i <= REPLICAS; i++) rig.replicas[i].state = REFUSING;
    open_session(10000);
    assert_ended(told, PAWL_BAD_CERTIFICATE);
}

Test(arrival, one_replica_that_refuses_and_one_that_hangs_keep_nobody_out)
{
    rig.replicas[2].state = REFUSING;
    rig.replicas[3].state = SILENT;
    open_session(10000);
    rig_wait(200);
    assert_ended(told, PAWL_OK);
}

Test(arrival, a_master_whose_own_address_leads_nowhere_is_found_at_the_configured_one)
{
    for (uint32_t master = 1; master <= REPLICAS; master++) {
        rig_stop();
        rig_start_bare();
        rig.behind_nat = true;
        rig.replicas[REPLICAS + 1].state = SILENT;
        rig.master = master;
        open_session(10000);
        rig_wait(1500);
        assert_ended(told, PAWL_OK);
    }
}

Test(arrival, with_no_master_nothing_is_sent)
{
    rig.master = 0;
    open_session(500);
    rig_wait(500);
    assert_ended(told, PAWL_NOT_SENT);
}

Test(arrival, a_retried_creation_carries_the_same_nonce)
{
    rig.holds_renewals = true;
    open_session(10000);
    struct asked *first = take(METHOD_CREATE_SESSION);
    rig_fail_over();
    cr_assert(bytes_equal(take(METHOD_CREATE_SESSION)->request.create_session.nonce,
                          first->request.create_session.nonce));
}

Test(arrival, a_creation_whose_session_expired_before_it_was_heard_of_begins_again)
{
    rig.holds_renewals = true;
    open_session(10000);
    struct asked *first = take(METHOD_CREATE_SESSION);
    rig_fail_over();
    fail_with(take(METHOD_CREATE_SESSION), (struct failure){PAWL_SESSION_EXPIRED});
    cr_assert_not(bytes_equal(take(METHOD_CREATE_SESSION)->request.create_session.nonce,
                              first->request.create_session.nonce));
    cr_assert_eq(told.turn, 0);
}
