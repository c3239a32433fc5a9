#include "tests/unit/client/rig.h"

TestSuite(standby, .init = rig_start, .fini = rig_stop, .timeout = 120);

static struct told told;

static bool is_linked(uint32_t replica)
{
    for (size_t i = 0; i < rig.wire_count; i++)
        if (rig.wires[i]->link != NULL && rig.wires[i]->replica == replica) return true;
    return false;
}

Test(standby,
     it_is_made_to_the_heir_once_a_short_command_would_be_over_and_ends_with_the_last_session)
{
    rig_stop();
    rig_start_bare();
    rig.master = 2;
    rig.session = client_session_open(rig.client, &(struct session_settings){.lease_ms = LEASE_MS},
                                      ticket(&told), rig.now_ms);
    rig_wait(1500);
    cr_assert_not(is_linked(1));
    assert_within(1000, is_linked(1));
    cr_assert_not(is_linked(3));
    client_session_close(rig.session, ticket(&told), rig.now_ms);
    answer(take(METHOD_CLOSE_SESSION), DONE);
    rig_run();
    cr_assert_not(is_linked(1));
}

Test(standby, a_fail_over_to_it_needs_no_handshake_and_no_question)
{
    rig_wait(2500);
    unsigned dials = rig.replicas[2].dials + rig.replicas[3].dials;
    size_t locates = count_asked(METHOD_LOCATE);
    rig.replicas[1].state = DOWN;
    rig_fail_over();
    assert_events(PAWL_EVENT_FAILED_OVER);
    cr_assert_eq(rig.replicas[2].dials + rig.replicas[3].dials, dials);
    cr_assert_eq(count_asked(METHOD_LOCATE), locates);
}

Test(standby, an_idle_client_hears_at_once_of_the_successor_to_a_frozen_master)
{
    rig_wait(2500);
    rig.replicas[1].state = SILENT;
    rig.master = 3;
    rig.epoch++;
    rig_run();
    assert_events(PAWL_EVENT_FAILED_OVER);
}

Test(standby, one_that_died_with_the_master_holds_no_call_up_for_long)
{
    rig_wait(2500);
    rig.replicas[1].state = rig.replicas[2].state = SILENT;
    rig.master = 3;
    rig.epoch++;
    submit(NULL, SET, ticket(&told));
    cr_assert_eq(take(METHOD_SET)->wire->replica, 1);
    assert_within(400, untaken() > 0);
    cr_assert_eq(take(METHOD_SET)->wire->replica, 3);
}

Test(standby, lost_ones_are_made_again_over_a_minute)
{
    unsigned waits_s[8];
    rig_wait(2500);
    for (size_t i = 0; i < COUNT_OF(waits_s); i++) {
        rig_reset(2);
        for (waits_s[i] = 0; !is_linked(2); waits_s[i]++) rig_wait(1000);
        cr_assert(waits_s[i] >= 2 && waits_s[i] <= 62);
    }
    unsigned late = 0;
    for (size_t i = 0; i < COUNT_OF(waits_s); i++) late += waits_s[i] > 30;
    cr_assert(late > 0 && late < COUNT_OF(waits_s));
}

Test(standby, it_moves_when_a_replica_that_is_earlier_in_line_comes_back)
{
    rig.replicas[1].state = DOWN;
    rig_fail_over();
    rig_wait(70000);
    cr_assert(is_linked(3));
    rig.replicas[1].state = UP;
    rig_wait(70000);
    cr_assert(is_linked(1) && !is_linked(3));
}

Test(standby, an_idle_client_turns_to_the_next_in_line_when_the_heir_dies)
{
    rig_wait(2500);
    rig.replicas[2].state = DOWN;
    rig_reset(2);
    rig_wait(62000);
    cr_assert(is_linked(3));
}

Test(standby, an_idle_client_that_loses_it_with_the_master_stays_out_of_jeopardy)
{
    rig_wait(2500);
    rig.replicas[1].state = rig.replicas[2].state = SILENT;
    rig.master = 3;
    rig.epoch++;
    rig_wait(LEASE_MS);
    assert_events(PAWL_EVENT_FAILED_OVER);
}
