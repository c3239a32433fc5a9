#include "tests/unit/client/rig.h"

TestSuite(admin, .init = rig_start_bare, .fini = rig_stop, .timeout = 120);

static struct told told;

Test(admin, a_verify_does_not_wait_for_a_replica_that_has_been_removed)
{
    rig.first_member = rig.master = 2;
    client_operate(rig.client, &ON_HANDLE(VERIFY), ticket(&told), rig.now_ms);
    answer(take(METHOD_VERIFY), DONE);
    for (int i = 0; i < REPLICAS; i++) answer(take(METHOD_CHECKSUM), DONE);
    assert_ended(told, PAWL_OK);
}

Test(admin, a_status_needs_no_master_and_does_not_wait_long_for_a_hung_replica)
{
    rig.master = 0;
    rig.replicas[2].state = SILENT;
    client_operate(rig.client, &ON_HANDLE(STATUS), ticket_within(&told, 10000), rig.now_ms);
    rig_wait(1000);
    assert_ended(told, PAWL_OK);
    cr_assert_eq(told.count, REPLICAS);
}

Test(admin, a_handover_whose_answer_is_lost_is_not_done_twice)
{
    client_operate(rig.client, &ON_HANDLE(HANDOVER), ticket(&told), rig.now_ms);
    take(METHOD_HANDOVER);
    rig_fail_over();
    assert_ended(told, PAWL_OK);
    cr_assert_eq(count_asked(METHOD_HANDOVER), 1);
}
