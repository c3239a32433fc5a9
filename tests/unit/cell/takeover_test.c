/* When a master that has just begun, or has not run for a while, may expire a session. */
#include "tests/unit/cell/rig.h"

TestSuite(takeover, .timeout = 120);

#define LEASE_MS 3000
#define ARRIVAL_GAP_MS 500

static struct client come_back(struct rig *rig, uint64_t session)
{
    struct client client = client_greet(rig_master(rig), "admin");
    client.header.session = session;
    cr_assert_eq(client_call(&client, (struct request){METHOD_ATTACH, .attach.attempt = 1}),
                 PAWL_OK);
    return client;
}

/* sessions[0] has a short lease. The others have long ones. */
static struct rig *fail_over_with(uint64_t *sessions, size_t count)
{
    struct rig *rig = rig_start(3);
    for (size_t i = 1; i < count; i++) sessions[i] = client_with_session(rig).header.session;
    struct client client = client_greet(rig_master(rig), "admin");
    uint64_t nonce[] = {0, 1};
    struct request create = {METHOD_CREATE_SESSION,
                             .create_session.nonce = bytes_of(nonce, sizeof nonce),
                             .create_session.lease_ms = LEASE_MS};
    cr_assert_eq(client_call(&client, create), PAWL_OK);
    sessions[0] = client.result.session;
    node_crash(rig_master(rig));
    return rig;
}

Test(takeover, nobody_expires_until_sessions_stop_arriving)
{
    uint64_t sessions[3 * LEASE_MS / ARRIVAL_GAP_MS];
    struct rig *rig = fail_over_with(sessions, COUNT_OF(sessions));
    for (size_t i = 1; i < COUNT_OF(sessions); i++) {
        come_back(rig, sessions[i]);
        rig_run(rig, ARRIVAL_GAP_MS);
    }
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, COUNT_OF(sessions));
    rig_run(rig, 2000);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, COUNT_OF(sessions) - 1);
    rig_destroy(rig);
}

Test(takeover, a_crowd_that_is_still_outside_may_leave_longer_gaps_between_arrivals)
{
    enum {
        CROWD = 1500
    };
    struct rig *rig = rig_start(3);
    struct client client = client_greet(rig_master(rig), "admin");
    for (uint64_t i = 1; i <= CROWD; i++) {
        uint64_t nonce[] = {0, i};
        struct request create = {METHOD_CREATE_SESSION,
                                 .create_session.nonce = bytes_of(nonce, sizeof nonce),
                                 .create_session.lease_ms = PAWL_DEFAULT_LEASE_MS};
        cr_assert_eq(client_call(&client, create), PAWL_OK);
    }
    uint64_t session = client.result.session;
    node_crash(rig_master(rig));
    rig_master(rig);
    rig_run(rig, PAWL_DEFAULT_LEASE_MS - 500);
    come_back(rig, session);
    rig_run(rig, 2000);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, CROWD);
    rig_run(rig, 2000);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 1);
    rig_destroy(rig);
}

Test(takeover, a_session_that_keeps_attaching_delays_no_expiry)
{
    uint64_t sessions[2];
    struct rig *rig = fail_over_with(sessions, COUNT_OF(sessions));
    struct client client = come_back(rig, sessions[1]);
    for (uint64_t attempt = 2; attempt < 2 + 2 * LEASE_MS / ARRIVAL_GAP_MS; attempt++) {
        cr_assert_eq(
            client_call(&client, (struct request){METHOD_ATTACH, .attach.attempt = attempt}),
            PAWL_OK);
        rig_run(rig, ARRIVAL_GAP_MS);
    }
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 1);
    rig_destroy(rig);
}

Test(takeover, a_renewal_read_just_after_a_stall_is_not_longer_by_that_stall)
{
    struct rig *rig = rig_start(1);
    struct client client = client_with_session(rig);
    rig->now_ms += 3600000;
    cr_assert_eq(client_call(&client, (struct request){METHOD_KEEPALIVE}), PAWL_OK);
    rig_run(rig, client.result.lease_ms + 1000);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 0);
    rig_destroy(rig);
}

Test(takeover, the_more_clients_have_come_the_longer_the_gap_that_is_waited_out)
{
    uint64_t sessions[2];
    struct rig *rig = fail_over_with(sessions, COUNT_OF(sessions));
    struct node *master = rig_master(rig);
    uint64_t lease_end_ms = rig->now_ms + LEASE_MS;
    for (int i = 0; i < 500; i++) client_greet(master, "admin");
    RIG_UNTIL(rig, rig->now_ms >= lease_end_ms - 100);
    come_back(rig, sessions[1]);
    rig_run(rig, 1400);
    cr_assert_eq(node_statistics(master).sessions, 2);
    rig_run(rig, 200);
    cr_assert_eq(node_statistics(master).sessions, 1);
    rig_destroy(rig);
}

Test(takeover, input_that_waits_unread_counts_against_no_lease)
{
    uint64_t sessions[1];
    struct rig *rig = fail_over_with(sessions, COUNT_OF(sessions));
    struct node *master = rig_master(rig);
    replica_set_input_delay(master->replica, 1000);
    rig_run(rig, LEASE_MS + 900);
    cr_assert_eq(node_statistics(master).sessions, 1);
    rig_run(rig, 200);
    cr_assert_eq(node_statistics(master).sessions, 0);
    rig_destroy(rig);
}

#define MANY 200

static bool is_taking_over(const struct node *node)
{
    return node->replica != NULL && node_statistics(node).paxos.role == PAXOS_MASTER &&
           !node_statistics(node).serving;
}

/* Replica 2 is left part of the way through. */
static struct rig *begin_slow_takeover(uint64_t sessions[MANY])
{
    struct rig *rig = rig_create(3);
    for (uint32_t number = 1; number <= 3; number++) {
        rig->nodes[number].settings.master.sweep_budget = 1;
        cr_assert_null(node_start(&rig->nodes[number]));
    }
    for (size_t i = 0; i < MANY; i++) sessions[i] = client_with_session(rig).header.session;
    node_crash(rig_master(rig));
    RIG_UNTIL(rig, is_taking_over(&rig->nodes[2]));
    rig_run(rig, 10);
    cr_assert(is_taking_over(&rig->nodes[2]));
    return rig;
}

Test(takeover, many_sessions_are_taken_over_in_many_turns)
{
    uint64_t sessions[MANY];
    struct rig *rig = begin_slow_takeover(sessions);
    for (size_t i = 0; i < MANY; i++) come_back(rig, sessions[i]);
    cr_assert_eq(rig_master(rig)->number, 2);
    rig_destroy(rig);
}

Test(takeover, one_that_is_cut_short_can_be_begun_again)
{
    uint64_t sessions[MANY];
    struct rig *rig = begin_slow_takeover(sessions);
    node_crash(&rig->nodes[3]);
    for (; is_taking_over(&rig->nodes[2]); rig_step(rig)) rig->now_ms += 100;
    cr_assert_not(node_statistics(&rig->nodes[2]).serving);
    cr_assert_null(node_start(&rig->nodes[3]));
    for (size_t i = 0; i < MANY; i++) come_back(rig, sessions[i]);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(takeover, a_close_that_is_sent_again_is_answered_only_after_the_last_sweep)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    for (uint64_t handle = 1; handle <= 1000; handle++) {
        struct request open = {METHOD_OPEN, .handle = handle, TEXT("/a"), PAWL_READ | PAWL_CREATE};
        cr_assert_eq(client_call(&client, open), PAWL_OK);
    }
    struct client again = client_greet(rig_master(rig), "admin");
    struct request close = {METHOD_CLOSE_SESSION, client.header.session, client.header.epoch,
                            client.header.number + 1, client.header.number};
    client_send(&client, close);
    RIG_UNTIL(rig, node_statistics(rig_master(rig)).served.sweep_steps > 0);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 1);

    client_send(&again, close);
    cr_assert_eq(client_receive(&again, METHOD_CLOSE_SESSION), PAWL_SESSION_EXPIRED);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 0);
    rig_destroy(rig);
}
