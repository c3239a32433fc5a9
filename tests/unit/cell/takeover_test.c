/* When a master that has just begun, or has not run for a while, may expire a session. */
#include "tests/unit/cell/rig.h"

TestSuite(takeover, .timeout = 120);

#define LEASE_MS 3000
#define ARRIVAL_GAP_MS 500

static struct client come_back(struct rig *rig, uint64_t session)
{
    struct client client = client_greet(rig_master(rig), "admin");
    client.header.session = session;
    cr_assert_eq(client_call(&client, (struct request){METHOD_ATTACH, .attempt = 1}), PAWL_OK);
    return client;
}

/* sessions[0] has a short lease. The others have long ones. */
static struct rig *fail_over_with(uint64_t *sessions, size_t count)
{
    struct rig *rig = rig_start(3);
    for (size_t i = 1; i < count; i++) sessions[i] = client_with_session(rig).header.session;
    struct client client = client_greet(rig_master(rig), "admin");
    uint64_t nonce[] = {0, 1};
    struct request create = {METHOD_CREATE_SESSION, .nonce = bytes_of(nonce, sizeof nonce),
                             .lease_ms = LEASE_MS};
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

Test(takeover, a_session_that_keeps_attaching_delays_no_expiry)
{
    uint64_t sessions[2];
    struct rig *rig = fail_over_with(sessions, COUNT_OF(sessions));
    struct client client = come_back(rig, sessions[1]);
    for (uint64_t attempt = 2; attempt < 2 + 2 * LEASE_MS / ARRIVAL_GAP_MS; attempt++) {
        cr_assert_eq(client_call(&client, (struct request){METHOD_ATTACH, .attempt = attempt}),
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
