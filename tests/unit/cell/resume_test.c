/* A session that passes from one client to another by its secret. */
#include "tests/unit/cell/rig.h"

TestSuite(resume, .timeout = 120);

#define SECRET text_bytes(TEXT("0123456789abcdef"))
#define LONG_LEASE_MS 8000
#define SHORT_LEASE_MS 1000

static struct rig *rig;

static struct client create(void)
{
    rig = rig_start(3);
    struct client client = client_greet(rig_master(rig), "admin");
    struct request request = {METHOD_CREATE_SESSION,
                              .create_session = {SECRET, LONG_LEASE_MS, .secret = SECRET}};
    cr_assert_eq(client_call(&client, request), PAWL_OK);
    client.header.session = client.result.session;
    return client;
}

static struct client ask_to_resume(const struct client *former, uint64_t tenancy)
{
    struct client client = client_greet(rig_master(rig), "admin");
    client.header.session = former->header.session;
    client_send(&client, (struct request){METHOD_RESUME, client.header.session, client.header.epoch,
                                          .resume = {SECRET, tenancy, SHORT_LEASE_MS}});
    return client;
}

static void await_resume(struct client *client)
{
    cr_assert_eq(client_receive(client, METHOD_RESUME), PAWL_OK);
    client->header.number = client->result.position;
}

static struct client resume(const struct client *former, uint64_t tenancy)
{
    struct client client = ask_to_resume(former, tenancy);
    await_resume(&client);
    return client;
}

static enum pawl_status attach(struct client *client, uint64_t tenancy, uint64_t attempt)
{
    struct request header = client->header;
    *client = client_greet(rig_master(rig), "admin");
    header.epoch = client->header.epoch;
    client->header = header;
    return client_call(client,
                       (struct request){METHOD_ATTACH, .attach = {attempt, tenancy, SECRET}});
}

static void send_change(struct client *client, struct request request)
{
    request.session = client->header.session;
    request.epoch = client->header.epoch;
    request.number = ++client->header.number;
    client_send(client, request);
}

static void take_lock(struct client *client)
{
    struct request open = {METHOD_OPEN, .handle = 7, .path = TEXT("/lock"),
                           .flags = PAWL_WRITE | PAWL_CREATE};
    cr_assert_eq(client_call(client, open), PAWL_OK);
    cr_assert_eq(client_call(client, (struct request){METHOD_ACQUIRE, .handle = 7}), PAWL_OK);
}

/* How long it takes until the cell has no session. */
static uint64_t time_to_end_ms(void)
{
    uint64_t start_ms = rig->now_ms;
    RIG_UNTIL(rig, node_statistics(rig_master(rig)).sessions == 0);
    return rig->now_ms - start_ms;
}

Test(resume, changes_that_are_logged_behind_it_never_apply)
{
    struct client former = create();
    struct client next = ask_to_resume(&former, 1);
    rig_step(rig);
    cr_assert_eq(next.end->input.size, 0, "the resume must still be in flight");
    for (int i = 1; i < WINDOW_REQUESTS; i++)
        send_change(&former, (struct request){METHOD_SET, .path = TEXT("/late"), PAWL_CREATE});
    send_change(&former, (struct request){METHOD_CLOSE_SESSION});
    await_resume(&next);

    client_fill(&next, 2, 1);
    cr_assert_eq(client_call(&next, (struct request){METHOD_STAT, .path = TEXT("/late")}),
                 PAWL_NOT_FOUND);
    cr_assert_eq(client_call(&next, (struct request){METHOD_CLOSE_SESSION}), PAWL_OK);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(resume, a_repeat_changes_nothing)
{
    struct client former = create();
    struct client next = resume(&former, 1);
    cr_assert_eq(attach(&next, 1, 1), PAWL_OK);
    client_fill(&next, 1, 1);

    struct client late = resume(&former, 1);
    cr_assert(late.header.number == next.header.number && late.result.lease_ms == 0);
    client_fill(&next, 1, 1);
    rig_destroy(rig);
}

Test(resume, a_late_copy_does_not_bring_a_former_tenant_back)
{
    struct client creator = create();
    struct client first = resume(&creator, 1);
    resume(&creator, 2);
    resume(&creator, 1);
    cr_assert_eq(attach(&first, 1, 1), PAWL_SESSION_MOVED);

    struct request creation = {METHOD_CREATE_SESSION,
                               .create_session = {SECRET, LONG_LEASE_MS, .secret = SECRET}};
    cr_assert_eq(client_call(&first, creation), PAWL_SESSION_MOVED);
    rig_destroy(rig);
}

Test(resume, without_handles_the_new_lease_counts_at_once)
{
    struct client former = create();
    resume(&former, 1);
    uint64_t took_ms = time_to_end_ms();
    cr_assert(took_ms >= SHORT_LEASE_MS - 10 && took_ms < 2 * SHORT_LEASE_MS);
    rig_destroy(rig);
}

Test(resume, a_holder_keeps_the_lease_that_it_was_promised)
{
    struct client former = create();
    take_lock(&former);
    resume(&former, 1);
    cr_assert_eq(resume(&former, 2).result.last_handle, 7);
    cr_assert_gt(time_to_end_ms(), LONG_LEASE_MS - 100);
    rig_destroy(rig);
}

Test(resume, a_holder_keeps_that_lease_under_a_new_master)
{
    struct client former = create();
    take_lock(&former);
    resume(&former, 1);
    resume(&former, 2);
    node_crash(rig_master(rig));
    rig_master(rig);
    cr_assert_gt(time_to_end_ms(), LONG_LEASE_MS - 100);
    rig_destroy(rig);
}

static void expect_a_wait_for(struct request letting_go)
{
    struct client former = create();
    uint64_t promised_ms = rig->now_ms + LONG_LEASE_MS;
    take_lock(&former);
    struct client next = resume(&former, 1);
    client_fill(&next, 1, 1);
    cr_assert_lt(rig->now_ms, promised_ms - LONG_LEASE_MS / 2, "other changes do not wait");

    send_change(&next, letting_go);
    rig_run(rig, promised_ms - 100 - rig->now_ms);
    cr_assert_eq(next.end->input.size, 0);
    rig_run(rig, 50);
    client_send(&next, (struct request){METHOD_KEEPALIVE, next.header.session, next.header.epoch});
    cr_assert_eq(client_receive(&next, METHOD_KEEPALIVE), PAWL_OK);
    cr_assert_eq(client_receive(&next, letting_go.method), PAWL_OK);
    rig_destroy(rig);
}

Test(resume, a_former_lock_is_not_released_while_its_holder_may_count_on_it)
{
    expect_a_wait_for((struct request){METHOD_RELEASE, .handle = 7});
}

Test(resume, nor_is_its_session_closed)
{
    expect_a_wait_for((struct request){METHOD_CLOSE_SESSION});
}

Test(resume, a_session_with_a_secret_cannot_cache)
{
    struct client client = create();
    struct request open = {METHOD_OPEN, .handle = 1, .path = TEXT("/"), PAWL_READ | PAWL_CACHE};
    cr_assert_eq(client_call(&client, open), PAWL_INVALID);
    rig_destroy(rig);
}

Test(resume, an_evicted_session_cannot_be_resumed)
{
    struct client former = create();
    struct client admin = client_with_session(rig);
    struct request evict = {METHOD_EVICT, .evict.session = former.header.session};
    cr_assert_eq(client_call(&admin, evict), PAWL_OK);
    struct client next = ask_to_resume(&former, 1);
    cr_assert_eq(client_receive(&next, METHOD_RESUME), PAWL_SESSION_EVICTED);
    rig_destroy(rig);
}
