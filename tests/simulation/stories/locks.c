#include "tests/simulation/stories/story.h"

#define LEASE_MS 4000

TestSuite(locks, .timeout = 120);

Test(locks, a_caller_learns_of_a_grant_whose_reply_was_lost)
{
    struct sim *cell = story_start((struct sim_options){.seed = 4});
    struct sim_session *session = story_connect(cell, 0);

    network_cut(&cell->network, &sim_master(cell)->host, &session->client->host);
    struct sim_handle *handle = story_ask_lock(session, "/lock", 0, 0);
    SIM_RUN_UNTIL(cell, PATIENCE, handle->acquiring->applied);
    story_kill_master(cell);

    cr_assert_eq(story_wait(handle->acquiring), PAWL_OK);
    cr_assert_eq(story_check(session, handle), PAWL_OK);
    sim_stop(cell);
}

Test(locks, when_a_deadline_races_the_grant_the_caller_holds_the_lock_or_it_passes_on)
{
    struct sim *cell = story_start((struct sim_options){.seed = 4});
    struct sim_session *first = story_connect(cell, 0);
    struct sim_session *hasty = story_connect(cell, 0);
    struct sim_session *patient = story_connect(cell, 0);
    unsigned won = 0;
    unsigned lost = 0;
    for (uint64_t wait = 44 * MILLISECOND; wait < 52 * MILLISECOND; wait += 100) {
        struct sim_handle *holder = story_lock(first, "/lock");
        struct sim_handle *racer = story_ask_lock(hasty, "/lock", 0, 50);
        sim_run(cell, 10 * MILLISECOND);
        struct sim_handle *next = story_ask_lock(patient, "/lock", 0, 0);
        sim_run(cell, wait - 10 * MILLISECOND);
        cr_assert_eq(story_release(holder), PAWL_OK);

        if (story_wait(racer->acquiring) == PAWL_OK) {
            won++;
            cr_assert_eq(story_check(first, racer), PAWL_OK);
            cr_assert_eq(story_release(racer), PAWL_OK);
        } else {
            lost++;
            cr_assert_eq(racer->acquiring->status, PAWL_TIMED_OUT);
        }
        cr_assert_eq(story_wait(next->acquiring), PAWL_OK);
        cr_assert_eq(story_release(next), PAWL_OK);
    }
    cr_assert(won > 0 && lost > 0);
    sim_stop(cell);
}

Test(locks, a_holder_that_is_cut_off_doubts_before_the_delay_and_the_next_grant)
{
    struct sim *cell = story_start((struct sim_options){.seed = 5});
    struct sim_session *session = story_connect(cell, LEASE_MS);
    struct request open = {
        .path = TEXT("/lock"), .flags = PAWL_WRITE | PAWL_CREATE, .open.lock_delay_ms = 3000};
    struct sim_handle *holder = sim_handle_open(session, open, 0);
    cr_assert_eq(story_wait(sim_submit(session, holder, (struct request){METHOD_ACQUIRE}, 0)),
                 PAWL_OK);
    struct sim_handle *waiter = story_ask_lock(story_connect(cell, 0), "/lock", 0, 0);

    network_isolate(&cell->network, &session->client->host);
    SIM_RUN_UNTIL(cell, PATIENCE, session->state == PAWL_EVENT_JEOPARDY);
    uint64_t doubted = cell->world.now;

    cr_assert_eq(story_wait(waiter->acquiring), PAWL_OK);
    cr_assert_geq(cell->world.now - doubted, 3 * SECOND);
    cr_assert_gt(waiter->token, holder->token);
    cr_assert_eq(story_check(waiter->session, holder), PAWL_STALE_SEQUENCER);
    sim_stop(cell);
}

/* Returns a holder that has lived through it. */
static struct sim_handle *cut_all_power(struct sim *cell, uint64_t length)
{
    struct sim_handle *holder = story_lock(story_connect(cell, LEASE_MS), "/lock");
    for (size_t i = 0; i < cell->servers.count; i++)
        server_crash(cell->servers.items[i], true, length);
    sim_run(cell, length + 3 * SECOND);
    return holder;
}

Test(locks, an_outage_shorter_than_the_lease_goes_unnoticed)
{
    struct sim *cell = story_start((struct sim_options){.seed = 5});
    struct sim_handle *holder = cut_all_power(cell, 2 * SECOND);

    cr_assert_eq(holder->session->events, PAWL_EVENT_FAILED_OVER);
    cr_assert_eq(story_holding(holder), PAWL_OK);
    sim_stop(cell);
}

Test(locks, an_outage_longer_than_the_lease_brings_jeopardy_and_then_the_same_grant)
{
    struct sim *cell = story_start((struct sim_options){.seed = 5});
    struct sim_handle *holder = cut_all_power(cell, 20 * SECOND);

    cr_assert_eq(holder->session->events,
                 PAWL_EVENT_JEOPARDY | PAWL_EVENT_SAFE | PAWL_EVENT_FAILED_OVER);
    cr_assert_eq(story_holding(holder), PAWL_OK);
    cr_assert_eq(story_check(holder->session, holder), PAWL_OK);
    sim_stop(cell);
}

Test(locks, an_outage_longer_than_the_grace_leaves_old_handles_stale_for_good)
{
    struct sim *cell = story_start((struct sim_options){.seed = 5});
    struct sim_handle *holder = cut_all_power(cell, 55 * SECOND);
    struct sim_session *newcomer = story_connect(cell, 0);

    cr_assert_eq(holder->session->state, PAWL_EVENT_EXPIRED);
    story_lock(newcomer, "/lock");
    cr_assert_eq(story_holding(holder), PAWL_SESSION_EXPIRED);
    cr_assert_eq(story_release(holder), PAWL_SESSION_EXPIRED);
    cr_assert_eq(story_check(newcomer, holder), PAWL_STALE_SEQUENCER);
    sim_stop(cell);
}

Test(locks, numbers_and_revisions_keep_their_order_past_31_32_and_53_bits)
{
    const unsigned widths[] = {31, 32, 53};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        uint64_t start = ((uint64_t)1 << widths[i]) - 10;
        struct sim *cell =
            story_start((struct sim_options){.seed = 9, .revision = start, .number = start});
        struct sim_session *session = story_connect(cell, 0);
        struct sim_call *calls[20];
        for (size_t j = 0; j < COUNT_OF(calls); j++)
            calls[j] = story_ask(session, METHOD_CREATE, "/n", PAWL_SEQUENTIAL, NULL);
        SIM_RUN_UNTIL(cell, PATIENCE, calls[0]->applied);
        story_kill_master(cell);

        for (size_t j = 0; j < COUNT_OF(calls); j++) {
            cr_assert_eq(story_wait(calls[j]), PAWL_OK);
            cr_assert_eq(calls[j]->result.revision, start + 3 + j);
        }
        cr_assert_eq(session->model->number, start + COUNT_OF(calls));
        struct sim_handle *holder = story_lock(session, "/lock");
        cr_assert_eq(holder->token, start + 4 + COUNT_OF(calls));
        cr_assert_eq(story_check(session, holder), PAWL_OK);
        sim_stop(cell);
    }
}

Test(locks, a_holder_hears_of_a_conflict_even_if_the_only_notice_of_it_was_lost)
{
    struct sim *cell = story_start((struct sim_options){.seed = 12});
    struct sim_session *session = story_connect(cell, 0);
    struct sim_session *rival = story_connect(cell, 0);
    struct request open = {.path = TEXT("/lock"), .flags = PAWL_WRITE | PAWL_CREATE};
    struct sim_handle *holder = sim_handle_open(session, open, PAWL_EVENT_CONFLICT);
    cr_assert_eq(story_wait(sim_submit(session, holder, (struct request){METHOD_ACQUIRE}, 0)),
                 PAWL_OK);

    network_isolate(&cell->network, &session->client->host);
    socket_reset(session->client->host.sockets.items[0], 1);
    cr_assert_eq(story_wait(story_ask_lock(rival, "/lock", 0, 100)->acquiring), PAWL_TIMED_OUT);
    sim_run(cell, SECOND);
    sim_heal(cell);
    cr_assert_eq(story_check(session, holder), PAWL_OK);
    story_ask_lock(rival, "/lock", 0, 0);

    SIM_RUN_UNTIL(cell, SECOND, holder->events == PAWL_EVENT_CONFLICT);
    sim_stop(cell);
}
