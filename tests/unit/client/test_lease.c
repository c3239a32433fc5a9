#include "tests/unit/client/rig.h"

TestSuite(lease, .init = rig_start, .fini = rig_stop, .timeout = 120);

static struct told told, other;

static enum pawl_status state(void)
{
    return client_session_state(rig.session, NULL, rig.now_ms);
}

static struct asked *hold_a_renewal(void)
{
    rig.holds_renewals = true;
    rig_wait(LEASE_MS / 6);
    return take(METHOD_KEEPALIVE);
}

Test(lease, is_renewed_about_six_times_in_its_length)
{
    rig_wait(10 * LEASE_MS);
    cr_assert(rig.renewals >= 60 && rig.renewals <= 65, "%u", rig.renewals);
    cr_assert_eq(rig.event_count, 0);
}

Test(lease, counts_from_the_send_less_drift)
{
    rig.holds_renewals = true;
    uint64_t sent_ms = rig.now_ms += 2000;
    struct asked *keepalive = take(METHOD_KEEPALIVE);
    rig_wait(1500);
    answer(keepalive, (struct result){.lease_ms = LEASE_MS});
    cr_assert_eq(client_session_lease_end_ms(rig.session), sent_ms + USABLE_LEASE_MS);
}

Test(lease, is_judged_by_the_clock_even_if_no_timer_has_run)
{
    rig.now_ms += USABLE_LEASE_MS - 1;
    cr_assert_eq(state(), PAWL_OK);
    rig.now_ms++;
    cr_assert_eq(state(), PAWL_IN_DOUBT);
    rig.now_ms += GRACE_MS;
    cr_assert_eq(state(), PAWL_SESSION_EXPIRED);
    assert_events(PAWL_EVENT_JEOPARDY, PAWL_EVENT_EXPIRED);
}

Test(lease, jeopardy_is_reported_before_a_late_renewal_ends_it)
{
    struct asked *keepalive = hold_a_renewal();
    rig.now_ms = client_session_lease_end_ms(rig.session) + 1;
    answer(keepalive, (struct result){.lease_ms = LEASE_MS});
    assert_events(PAWL_EVENT_JEOPARDY, PAWL_EVENT_SAFE);
}

Test(lease, a_renewal_that_is_itself_too_old_makes_nothing_safe)
{
    struct asked *keepalive = hold_a_renewal();
    rig.now_ms += LEASE_MS;
    answer(keepalive, (struct result){.lease_ms = LEASE_MS});
    assert_events(PAWL_EVENT_JEOPARDY);
}

Test(lease, calls_wait_in_jeopardy)
{
    rig.holds_renewals = true;
    rig.now_ms += LEASE_MS;
    submit(NULL, SET, ticket(&told));
    struct asked *keepalive = take(METHOD_KEEPALIVE);
    cr_assert_eq(untaken(), 0);
    answer(keepalive, (struct result){.lease_ms = LEASE_MS});
    take(METHOD_SET);
}

Test(lease, only_a_change_that_had_left_is_unknown_at_expiry)
{
    submit(NULL, SET, ticket(&told));
    rig_run();
    rig.holds_renewals = true;
    rig_wait(LEASE_MS);
    submit(NULL, SET, ticket(&other));
    rig_wait(GRACE_MS);
    assert_ended(told, PAWL_OUTCOME_UNKNOWN);
    assert_ended(other, PAWL_SESSION_EXPIRED);
}

static struct request carried(enum method method)
{
    return (struct request){method, .path = method == METHOD_UNLOCK ? TEXT("/a") : TEXT(""),
                            .carried = {7, text_bytes(TEXT("0123456789abcdef"))}};
}

Test(lease, what_a_carried_session_gave_up_is_unknown_at_its_carriers_expiry)
{
    submit(NULL, carried(METHOD_UNLOCK), ticket(&told));
    submit(NULL, carried(METHOD_END), ticket(&other));
    take(METHOD_UNLOCK);
    take(METHOD_END);
    notify((struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EXPIRED});
    assert_ended(told, PAWL_OUTCOME_UNKNOWN);
    assert_ended(other, PAWL_OUTCOME_UNKNOWN);
}

Test(lease, a_carried_release_that_has_not_left_by_its_deadline_never_does)
{
    rig.holds_renewals = true;
    rig.now_ms += LEASE_MS;
    submit(NULL, carried(METHOD_UNLOCK), ticket_within(&told, 100));
    struct asked *keepalive = take(METHOD_KEEPALIVE);
    rig_wait(200);
    assert_ended(told, PAWL_NOT_SENT);
    answer(keepalive, (struct result){.lease_ms = LEASE_MS});
    cr_assert_eq(count_asked(METHOD_UNLOCK), 0);
}

Test(lease, renewals_pass_work_that_the_socket_has_no_room_for)
{
    rig.backlog = (size_t)1024 * 1024;
    submit(NULL, SET, ticket(&told));
    struct asked *first = take(METHOD_SET);
    submit(NULL, SET, ticket(&other));
    rig_wait(2 * LEASE_MS);
    cr_assert(untaken() == 0 && state() == PAWL_OK);
    rig.backlog = 0;
    client_on_drained(rig.client, first->wire->link);
    take(METHOD_SET);
}

Test(lease, a_close_waits_for_earlier_results_and_survives_a_lost_answer)
{
    submit(NULL, SET, ticket(&told));
    client_session_close(rig.session, ticket(&other), rig.now_ms);
    struct asked *set = take(METHOD_SET);
    cr_assert_eq(untaken(), 0);
    answer(set, DONE);
    take(METHOD_CLOSE_SESSION);
    rig.holds_renewals = true;
    rig_fail_over();
    fail_with(take(METHOD_ATTACH), (struct failure){PAWL_SESSION_EXPIRED});
    fail_with(take(METHOD_CLOSE_SESSION), (struct failure){PAWL_SESSION_EXPIRED});
    assert_ended(told, PAWL_OK);
    assert_ended(other, PAWL_OK);
}
