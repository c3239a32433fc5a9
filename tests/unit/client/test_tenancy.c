/* Sessions that pass between clients, and that are renewed only when their caller asks. */
#include "tests/unit/client/rig.h"

TestSuite(tenancy, .init = rig_start_bare, .fini = rig_stop, .timeout = 120);

#define SECRET text_bytes(TEXT("0123456789abcdef"))
#define RESUMED                                                                                    \
    ((struct result){.session = 1, .lease_ms = LEASE_MS, .position = 50, .last_handle = 9})

static struct told opened;

static struct client_session *start(uint64_t resume, struct bytes secret)
{
    struct session_settings settings = {.lease_ms = LEASE_MS,
                                        .grace_ms = GRACE_MS,
                                        .secret = secret,
                                        .resume = resume,
                                        .renews_on_request = true};
    /* Only one call at a time can report to `opened`. */
    struct client_ticket given = opened.call == NULL ? ticket(&opened) : (struct client_ticket){0};
    return client_session_open(rig.client, &settings, given, rig.now_ms);
}

static void open_session(void)
{
    rig.session = start(0, SECRET);
    rig_run();
    assert_ended(opened, PAWL_OK);
    rig.holds_renewals = true;
}

static enum pawl_status state_of(struct client_session *session)
{
    return client_session_state(session, NULL, rig.now_ms);
}

Test(tenancy, a_resumed_session_goes_on_from_the_numbers_that_it_is_given)
{
    rig.holds_renewals = true;
    rig.session = start(1, SECRET);
    submit(NULL, SET, (struct client_ticket){0});
    struct asked *resume = take(METHOD_RESUME);
    answer(resume, RESUMED);
    struct asked *set = take(METHOD_SET);
    cr_assert(set->request.number == 51 && set->request.confirmed == 50);
    answer(set, DONE);
    open_handle(0, 0);
    cr_assert_eq(rig.asked[rig.asked_count - 1]->request.handle, 10);

    rig_fail_over();
    struct asked *attach = take(METHOD_ATTACH);
    cr_assert_eq(attach->request.attach.tenancy, resume->request.resume.tenancy);
    cr_assert(bytes_equal(attach->request.attach.secret, SECRET));
}

Test(tenancy, a_resume_of_an_expired_session_fails_and_makes_no_other)
{
    rig.holds_renewals = true;
    start(1, SECRET);
    fail_with(take(METHOD_RESUME), (struct failure){PAWL_SESSION_EXPIRED});
    assert_ended(opened, PAWL_SESSION_EXPIRED);
    cr_assert_eq(untaken(), 0);
}

Test(tenancy, a_session_that_has_moved_is_never_attached_again)
{
    open_session();
    rig_fail_over();
    fail_with(take(METHOD_ATTACH), (struct failure){PAWL_SESSION_MOVED});
    rig_fail_over();
    cr_assert(state_of(rig.session) == PAWL_SESSION_MOVED && untaken() == 0);
    assert_events(PAWL_EVENT_EXPIRED);
}

Test(tenancy, a_resume_ends_the_same_clients_tenant_only_with_the_secret)
{
    open_session();
    struct client_session *guess = start(1, text_bytes(TEXT("fedcba9876543210")));
    cr_assert_eq(state_of(rig.session), PAWL_OK);
    struct client_session *first = start(1, SECRET);
    cr_assert_eq(state_of(rig.session), PAWL_SESSION_MOVED);
    start(1, SECRET);
    cr_assert(state_of(first) == PAWL_SESSION_MOVED && state_of(guess) == PAWL_PENDING);
}

Test(tenancy, it_is_renewed_only_on_request_even_out_of_jeopardy)
{
    open_session();
    rig_wait(LEASE_MS);
    cr_assert(untaken() == 0 && state_of(rig.session) == PAWL_IN_DOUBT);
    client_session_renew(rig.session, rig.now_ms);
    answer(take(METHOD_KEEPALIVE), (struct result){.lease_ms = LEASE_MS});
    cr_assert(state_of(rig.session) == PAWL_OK && rig.renewals == 1);
}

Test(tenancy, requests_during_a_renewal_share_the_next_and_each_is_announced)
{
    open_session();
    client_session_renew(rig.session, rig.now_ms);
    struct asked *first = take(METHOD_KEEPALIVE);
    client_session_renew(rig.session, rig.now_ms);
    client_session_renew(rig.session, rig.now_ms);
    cr_assert_eq(untaken(), 0);
    answer(first, (struct result){.lease_ms = LEASE_MS});
    answer(take(METHOD_KEEPALIVE), (struct result){.lease_ms = LEASE_MS});
    cr_assert(untaken() == 0 && rig.renewals == 2);
}

Test(tenancy, a_requested_renewal_looks_for_a_new_master_as_soon_as_a_call_would)
{
    open_session();
    rig.holds_renewals = false;
    rig.replicas[1].state = SILENT;
    rig.master = 2;
    rig.epoch++;
    client_session_renew(rig.session, rig.now_ms);
    assert_within(400, rig.renewals == 1);
}

Test(tenancy, an_abandoned_session_sends_its_last_renewal_and_no_close)
{
    open_session();
    struct told told;
    submit(NULL, SET, ticket(&told));
    take(METHOD_SET);
    client_session_renew(rig.session, rig.now_ms);
    client_session_abandon(rig.session, rig.now_ms);
    assert_ended(told, PAWL_OUTCOME_UNKNOWN);
    answer(take(METHOD_KEEPALIVE), (struct result){.lease_ms = LEASE_MS});
    rig_fail_over();
    cr_assert(untaken() == 0 && rig.event_count == 0);
}

Test(tenancy, a_close_waits_for_its_own_answer_though_a_renewal_is_refused_first)
{
    open_session();
    struct failure expired = {PAWL_SESSION_EXPIRED};
    struct told told;
    client_session_renew(rig.session, rig.now_ms);
    client_session_close(rig.session, ticket(&told), rig.now_ms);
    fail_with(take(METHOD_KEEPALIVE), expired);
    take(METHOD_CLOSE_SESSION);
    rig_fail_over();
    fail_with(take(METHOD_ATTACH), expired);
    cr_assert_eq(told.turn, 0);
    fail_with(take(METHOD_CLOSE_SESSION), expired);
    assert_ended(told, PAWL_OK);
}

Test(tenancy, a_close_that_a_congested_link_holds_back_still_waits_for_its_own_answer)
{
    open_session();
    struct failure expired = {PAWL_SESSION_EXPIRED};
    struct told told;
    client_session_close(rig.session, ticket(&told), rig.now_ms);
    take(METHOD_CLOSE_SESSION);
    rig.backlog = (size_t)1024 * 1024;
    rig_reset(rig.master);
    assert_within(LEASE_MS, untaken() > 0);
    struct asked *attach = take(METHOD_ATTACH);
    fail_with(attach, expired);
    cr_assert_eq(untaken(), 0);
    cr_assert_eq(told.turn, 0);
    rig.backlog = 0;
    client_on_drained(rig.client, attach->wire->link);
    fail_with(take(METHOD_CLOSE_SESSION), expired);
    assert_ended(told, PAWL_OK);
}
