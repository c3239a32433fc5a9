#include "tests/unit/client/rig.h"

static struct client_handle *handle;
static struct told told, other;

static void start(void)
{
    rig_start();
    handle = open_handle(PAWL_WRITE, PAWL_EVENT_ACQUIRED | PAWL_EVENT_CONFLICT);
}

TestSuite(locks, .init = start, .fini = rig_stop, .timeout = 120);

static struct asked *acquire(struct client_ticket given)
{
    submit(handle, ON_HANDLE(ACQUIRE), given);
    return take(METHOD_ACQUIRE);
}

static void tell(enum notice_type type, const struct asked *about, uint64_t token)
{
    notify((struct notice){.type = type,
                           .handle = about->request.handle,
                           .number = about->request.number,
                           .token = token});
}

static enum pawl_status holding(void)
{
    return client_handle_holding(handle, NULL, NULL, rig.now_ms);
}

#define QUEUED ((struct result){0})

Test(locks, a_waiter_holds_up_no_other_call)
{
    struct asked *asked = acquire(ticket(&told));
    answer(asked, QUEUED);
    submit(NULL, GET, ticket(&other));
    answer(take(METHOD_GET), DONE);
    assert_ended(other, PAWL_OK);
    cr_assert_eq(holding(), PAWL_NOT_HOLDER);
    tell(NOTICE_GRANTED, asked, 42);
    cr_assert(told.token == 42 && holding() == PAWL_OK);
}

Test(locks, a_wait_that_is_denied_fails_whether_that_comes_before_its_answer_or_after)
{
    struct asked *asked = acquire(ticket(&told));
    answer(asked, QUEUED);
    tell(NOTICE_DENIED, asked, 0);
    assert_ended(told, PAWL_DENIED);

    asked = acquire(ticket(&other));
    tell(NOTICE_DENIED, asked, 0);
    answer(asked, QUEUED);
    assert_ended(other, PAWL_DENIED);
    cr_assert_eq(holding(), PAWL_NOT_HOLDER);
}

Test(locks, a_grant_may_precede_its_answer_and_repeat)
{
    struct asked *asked = acquire(ticket(&told));
    tell(NOTICE_GRANTED, asked, 42);
    tell(NOTICE_CONFLICT, asked, 0);
    answer(asked, QUEUED);
    tell(NOTICE_GRANTED, asked, 42);
    cr_assert_eq(told.token, 42);
    assert_events(PAWL_EVENT_ACQUIRED, PAWL_EVENT_CONFLICT);
}

Test(locks, an_acquire_that_was_given_up_is_released_and_its_grant_is_not_the_next_ones)
{
    struct asked *first = acquire(ticket_within(&told, 100));
    rig_wait(100);
    assert_ended(told, PAWL_TIMED_OUT);
    answer(first, (struct result){.token = 41});
    answer(take(METHOD_RELEASE), DONE);
    answer(acquire(ticket(&other)), QUEUED);
    tell(NOTICE_GRANTED, first, 41);
    cr_assert(other.turn == 0 && holding() == PAWL_NOT_HOLDER);
}

Test(locks, a_grant_waits_out_a_lapsed_lease)
{
    struct asked *asked = acquire(ticket(&told));
    rig.holds_renewals = true;
    rig.now_ms += LEASE_MS;
    answer(asked, (struct result){.token = 42});
    cr_assert_eq(told.turn, 0);
    answer(take(METHOD_KEEPALIVE), (struct result){.lease_ms = LEASE_MS});
    cr_assert_eq(told.token, 42);
    assert_events(PAWL_EVENT_JEOPARDY, PAWL_EVENT_SAFE, PAWL_EVENT_ACQUIRED);
}

Test(locks, a_grant_to_a_session_that_then_expires_is_never_delivered)
{
    struct asked *asked = acquire(ticket(&told));
    answer(asked, QUEUED);
    rig.holds_renewals = true;
    rig.now_ms += LEASE_MS;
    tell(NOTICE_GRANTED, asked, 42);
    fail_with(take(METHOD_KEEPALIVE), (struct failure){PAWL_SESSION_EXPIRED});
    assert_ended(told, PAWL_SESSION_EXPIRED);
}

Test(locks, a_lock_is_let_go_of_as_soon_as_its_release_is_asked_for)
{
    answer(acquire(ticket(&told)), (struct result){.token = 42});
    submit(handle, ON_HANDLE(RELEASE), ticket(&other));
    cr_assert_eq(holding(), PAWL_NOT_HOLDER);
}

Test(locks, an_evicted_holder_is_told_and_holds_until_its_lease_ends)
{
    answer(acquire(ticket(&told)), (struct result){.token = 42});
    rig.holds_renewals = true;
    notify((struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EVICTED});
    cr_assert(holding() == PAWL_OK && untaken() == 0);
    rig.now_ms += LEASE_MS;
    cr_assert_eq(holding(), PAWL_IN_DOUBT);
    assert_events(PAWL_EVENT_ACQUIRED, PAWL_EVENT_EVICTED, PAWL_EVENT_JEOPARDY);
}

Test(locks, deleting_the_node_fails_its_waiter_for_good)
{
    struct asked *asked = acquire(ticket(&told));
    answer(asked, QUEUED);
    tell(NOTICE_INVALID, asked, 0);
    assert_ended(told, PAWL_NODE_DELETED);
    submit(handle, ON_HANDLE(GET), ticket(&other));
    assert_ended(other, PAWL_NODE_DELETED);
}

Test(locks, poison_ends_a_wait_and_leaves_the_queue)
{
    answer(acquire(ticket(&told)), QUEUED);
    client_handle_poison(handle, rig.now_ms);
    assert_ended(told, PAWL_POISONED);
    take(METHOD_RELEASE);
}

Test(locks, an_acquire_behind_a_failed_open_fails_for_the_same_cause)
{
    struct request open = {.method = METHOD_OPEN, .path = TEXT("/b"), .flags = PAWL_WRITE};
    handle = client_handle_open(rig.session, &open, &(struct handle_settings){0},
                                (struct client_ticket){0}, rig.now_ms);
    submit(handle, ON_HANDLE(ACQUIRE), ticket(&told));
    cr_assert_eq(untaken(), 2);
    fail_with(take(METHOD_OPEN), (struct failure){PAWL_DENIED});
    fail_with(take(METHOD_ACQUIRE), (struct failure){PAWL_HANDLE_CLOSED});
    assert_ended(told, PAWL_DENIED);
}

Test(locks, a_lock_is_in_doubt_while_a_delete_through_its_handle_is_out)
{
    answer(acquire(ticket(&told)), (struct result){.token = 42});
    submit(handle, ON_HANDLE(DELETE), ticket(&other));
    struct asked *deletion = take(METHOD_DELETE);
    cr_assert_eq(holding(), PAWL_IN_DOUBT);
    fail_with(deletion, (struct failure){PAWL_NOT_EMPTY});
    cr_assert_eq(holding(), PAWL_OK);
}

Test(locks, a_delete_ends_the_lock_though_its_caller_has_stopped_waiting)
{
    answer(acquire(ticket(&told)), (struct result){.token = 42});
    submit(handle, ON_HANDLE(DELETE), ticket(&other));
    struct asked *deletion = take(METHOD_DELETE);
    client_handle_poison(handle, rig.now_ms);
    answer(deletion, DONE);
    cr_assert_eq(holding(), PAWL_NODE_DELETED);
}
