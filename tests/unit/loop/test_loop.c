#include "client/loop/loop.h"
#include "tests/unit/net/fixture.h"

TestSuite(loop, .timeout = 120, .init = fixture_set_up, .fini = fixture_tear_down);

/* A client that makes one call. */
struct caller {
    struct client_driver driver;
    uint64_t deadline_ms;
    uint64_t ended_ms;
    enum pawl_status status;
};

static struct client_config config;

static void on_complete(void *driver, void *context, const struct client_outcome *outcome)
{
    struct caller *caller = context;
    cr_assert(driver == &caller->driver && caller->ended_ms == 0);
    caller->ended_ms = clock_now_ms();
    caller->status = outcome->failure.status;
    ev_break(fixture.loop, EVBREAK_ONE);
}

static struct client_loop *open_loop(struct client_loop_hooks hooks)
{
    static struct address_text address;
    static char *replicas[] = {address.text};
    address = address_format(&fixture.address);
    config = (struct client_config){
        .replicas = {replicas, 1}, .ca = "ca.crt", .certificate = "alice.crt", .key = "alice.key"};
    char *problem = NULL;
    struct client_loop *loop = client_loop_open(fixture.loop, &config, &hooks, &problem);
    expect_no_message(problem);
    return loop;
}

static void call(struct caller *caller, struct client_loop *loop, uint64_t timeout_ms)
{
    struct client_effects effects = {.complete = on_complete};
    cr_assert_eq(client_driver_start(&caller->driver, loop, &config, effects), 0);
    caller->deadline_ms = clock_now_ms() + timeout_ms;
    client_operate(caller->driver.core, &(struct request){.method = METHOD_HANDOVER},
                   (struct client_ticket){caller, caller->deadline_ms}, clock_now_ms());
}

Test(loop, drivers_that_share_a_loop_each_keep_their_own_deadline)
{
    struct client_loop *loop = open_loop((struct client_loop_hooks){0});
    listener_close(fixture.listener);
    fixture.listener = NULL;
    struct caller stopped = {0}, early = {0}, late = {0};
    call(&stopped, loop, 10);
    call(&late, loop, 150);
    call(&early, loop, 50);
    client_driver_flush(&stopped.driver);
    client_driver_flush_soon(&late.driver, true);
    client_driver_flush_after_turn(&early.driver);
    client_driver_stop(&stopped.driver);
    cr_assert_neq(stopped.ended_ms, 0);

    RUN_UNTIL(early.ended_ms != 0);
    client_driver_stop(&early.driver);
    RUN_UNTIL(late.ended_ms != 0);
    cr_assert(early.status == PAWL_NOT_SENT && early.ended_ms >= early.deadline_ms);
    cr_assert(late.status == PAWL_NOT_SENT && late.ended_ms >= late.deadline_ms);
    client_driver_stop(&late.driver);
    client_loop_close(loop);
}

static const char *refuse(void *asked)
{
    *(bool *)asked = true;
    ev_break(fixture.loop, EVBREAK_ONE);
    return "no room";
}

Test(loop, a_lingering_call_is_sent_and_the_owner_is_asked_about_the_input)
{
    bool asked = false;
    struct client_loop *loop =
        open_loop((struct client_loop_hooks){.context = &asked, .refuse_input = refuse});
    struct caller caller = {0};
    call(&caller, loop, 100000);
    client_driver_flush_soon(&caller.driver, true);
    cr_assert(caller.driver.lingering);
    RUN_UNTIL(fixture.server.received.size > 0);
    cr_assert_not(caller.driver.lingering);

    stream_send(fixture.server.stream, text_bytes(TEXT("x")));
    RUN_UNTIL(asked);
    client_driver_stop(&caller.driver);
    client_loop_close(loop);
    RUN_UNTIL(fixture.server.has_failed);
}
