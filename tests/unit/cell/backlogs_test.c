/* A new master goes on with the backlogs that the last one left. */
#include "tests/unit/cell/rig.h"

TestSuite(backlogs, .timeout = 120);

#define WAITERS 100

static uint64_t waiters(struct rig *rig)
{
    return node_statistics(rig_master(rig)).waiters;
}

/* An entry serves one waiter, so most of them are still queued for a lock that they could have. */
static struct rig *leave_backlog(void)
{
    struct rig *rig = rig_create(3);
    for (size_t number = 1; number <= 3; number++) {
        rig->nodes[number].settings.machine.batch_steps = 1;
        cr_assert_null(node_start(&rig->nodes[number]));
    }
    struct client client = client_with_session(rig);
    for (uint64_t handle = 1; handle <= 1 + WAITERS; handle++) {
        struct request open = {METHOD_OPEN, .handle = handle, TEXT("/lock"),
                               PAWL_WRITE | PAWL_CREATE};
        cr_assert_eq(client_call(&client, open), PAWL_OK);
        struct request acquire = {METHOD_ACQUIRE, .handle = handle,
                                  .acquire.mode = handle == 1 ? PAWL_EXCLUSIVE : PAWL_SHARED};
        cr_assert_eq(client_call(&client, acquire), PAWL_OK);
    }
    cr_assert_eq(waiters(rig), WAITERS);
    client_send(&client,
                (struct request){METHOD_RELEASE, client.header.session, client.header.epoch,
                                 client.header.number + 1, .handle = 1});
    RIG_UNTIL(rig, waiters(rig) < WAITERS - 10);
    return rig;
}

/* No client comes back, so only the new master can serve the rest. */
static void expect_the_rest_to_be_served(struct rig *rig)
{
    cr_assert_gt(waiters(rig), WAITERS / 2);
    rig_run(rig, 20 * WAITERS);
    cr_assert_eq(waiters(rig), 0);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 1);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(backlogs, waiters_are_served_after_a_fail_over)
{
    struct rig *rig = leave_backlog();
    node_crash(rig_master(rig));
    expect_the_rest_to_be_served(rig);
}

Test(backlogs, waiters_are_served_after_every_replica_restarts)
{
    struct rig *rig = leave_backlog();
    for (size_t number = 1; number <= 3; number++) node_crash(&rig->nodes[number]);
    for (size_t number = 1; number <= 3; number++) cr_assert_null(node_start(&rig->nodes[number]));
    expect_the_rest_to_be_served(rig);
}
