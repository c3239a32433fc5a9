/* A revocation is the one entry that a follower acts on as well as the master. */
#include "tests/unit/cell/rig.h"

TestSuite(revocation, .timeout = 120);

Test(revocation, it_is_logged_and_closes_that_principals_connections_on_every_replica)
{
    struct rig *rig = rig_start(3);
    struct client at_master = client_greet(rig_master(rig), "carol");
    struct client at_follower = client_greet(rig_follower(rig), "carol");
    struct client bystander = client_greet(rig_follower(rig), "dave");
    struct client admin = client_with_session(rig);

    struct request revoke = {METHOD_REVOKE, .principal = TEXT("carol"),
                             .revoke.issued_before_us = 2};
    cr_assert_eq(client_call(&admin, revoke), PAWL_OK);

    RIG_UNTIL(rig, at_master.end->other->closed && at_follower.end->other->closed);
    cr_assert_not(bystander.end->other->closed);
    cr_assert(node_logged(rig_master(rig), "admin revoked the certificates of carol"));
    rig_destroy(rig);
}
