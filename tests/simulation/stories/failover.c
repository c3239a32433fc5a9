#include "tests/simulation/stories/story.h"

#define CROWD 20

TestSuite(failover, .timeout = 120);

Test(failover, a_lock_outlives_the_master_that_granted_it)
{
    struct sim *cell = story_start((struct sim_options){.seed = 7});
    struct sim_session *rival = story_connect(cell, 0);
    struct sim_handle *holder = story_lock(story_connect(cell, 0), "/primary");

    story_kill_master(cell);

    cr_assert_eq(story_try_lock(rival, "/primary"), PAWL_LOCK_HELD);
    cr_assert_eq(story_release(holder), PAWL_OK);
    cr_assert_eq(story_try_lock(rival, "/primary"), PAWL_OK);
    sim_stop(cell);
}

Test(failover, holders_and_waiters_notice_neither_a_kill_nor_a_rolling_restart)
{
    struct sim *cell = story_start((struct sim_options){.seed = 1});
    struct sim_handle *holders[CROWD];
    struct sim_handle *waiters[CROWD];
    for (int i = 0; i < CROWD; i++) {
        char path[] = {'/', (char)('a' + i), '\0'};
        holders[i] = story_lock(story_connect(cell, 2000), path);
        waiters[i] = story_ask_lock(story_connect(cell, 2000), "/a", 0, 0);
        SIM_RUN_UNTIL(cell, PATIENCE, waiters[i]->events == PAWL_EVENT_QUEUED);
    }

    server_start(story_kill_master(cell));
    for (size_t i = 0; i < cell->servers.count; i++) {
        sim_run(cell, SECOND);
        server_shut_down(cell->servers.items[i], SECOND / 2);
        sim_run(cell, SECOND);
    }

    for (int i = 0; i < CROWD; i++) {
        cr_assert_eq(holders[i]->session->events, PAWL_EVENT_FAILED_OVER);
        cr_assert_eq(waiters[i]->session->events, PAWL_EVENT_FAILED_OVER);
        cr_assert_eq(story_holding(holders[i]), PAWL_OK);
        cr_assert_eq(story_check(waiters[i]->session, holders[i]), PAWL_OK);
    }
    for (int i = 0; i < CROWD; i++) {
        cr_assert_not(waiters[i]->acquiring->done);
        cr_assert_eq(story_release(i == 0 ? holders[0] : waiters[i - 1]), PAWL_OK);
        cr_assert_eq(story_wait(waiters[i]->acquiring), PAWL_OK);
    }
    sim_stop(cell);
}

static void depose_and_read(bool paused)
{
    struct sim *cell = story_start((struct sim_options){.seed = 2});
    struct sim_session *writer = story_connect(cell, 0);
    struct sim_session *reader = story_connect(cell, 0);
    struct sim_handle *holder = story_lock(writer, "/lock");
    cr_assert_eq(story_set(writer, "/value", "old"), PAWL_OK);
    struct server *deposed = sim_master(cell);
    for (size_t i = 0; i < cell->servers.count; i++) {
        if (cell->servers.items[i] == deposed) continue;
        story_cut(&cell->servers.items[i]->host, &deposed->host);
        story_cut(&cell->servers.items[i]->host, &reader->client->host);
    }
    if (paused) host_pause(&deposed->host, PATIENCE);
    /* Clocks that crawl keep these two from seeing that they have been alone. */
    cell->clocks_broken = true;
    host_set_rate(&deposed->host, 1000);
    host_set_rate(&reader->client->host, 1000);
    story_await_new_master(cell);
    cr_assert_eq(story_set(writer, "/value", "new"), PAWL_OK);
    cr_assert_eq(story_release(holder), PAWL_OK);

    struct sim_call *get = story_ask(reader, METHOD_GET, "/value", 0, NULL);
    struct request stale = {METHOD_CHECK, .sequencer = holder->acquiring->result.sequencer};
    struct sim_call *check = sim_submit(reader, NULL, stale, 0);
    sim_run(cell, SECOND);
    host_resume(&deposed->host);
    sim_run(cell, SECOND);

    cr_assert_neq(deposed->mastership, 0);
    cr_assert_not(get->done || check->done);
    sim_heal(cell);
    cr_assert_eq(story_wait(get), PAWL_OK);
    cr_assert_str_eq((const char *)get->result.contents.data, "new");
    cr_assert_eq(story_wait(check), PAWL_STALE_SEQUENCER);
    sim_stop(cell);
}

Test(failover, an_isolated_master_never_answers_with_the_past)
{
    depose_and_read(false);
}

Test(failover, a_paused_master_never_answers_with_the_past)
{
    depose_and_read(true);
}

Test(failover, a_change_whose_reply_was_lost_applies_once_and_keeps_its_answer)
{
    struct sim *cell = story_start((struct sim_options){.seed = 3});
    struct sim_session *session = story_connect(cell, 0);
    cr_assert_eq(story_set(session, "/doomed", ""), PAWL_OK);
    struct sim_call *first = story_ask(session, METHOD_SET, "/value", PAWL_CREATE, "first");
    cr_assert_eq(story_wait(first), PAWL_OK);

    network_cut(&cell->network, &sim_master(cell)->host, &session->client->host);
    struct sim_call *create =
        story_ask(session, METHOD_CREATE, "/jobs/", PAWL_SEQUENTIAL | PAWL_PARENTS, NULL);
    struct request request = {METHOD_SET, .path = TEXT("/value"),
                              .if_revision = first->result.revision};
    struct sim_call *swap = sim_submit(session, NULL, request, 0);
    struct sim_call *removal = story_ask(session, METHOD_DELETE, "/doomed", 0, NULL);
    SIM_RUN_UNTIL(cell, PATIENCE, removal->applied);
    sim_run(cell, 10 * MILLISECOND);
    cr_assert_not(create->done);
    story_kill_master(cell);

    cr_assert_eq(story_wait(create), PAWL_OK);
    cr_assert_str_eq(create->result.path.data, "/jobs/00000000000000000000");
    cr_assert_eq(story_wait(swap), PAWL_OK);
    cr_assert_eq(story_wait(removal), PAWL_OK);
    cr_assert_eq(removal->result.revision, first->result.revision + 3);
    cr_assert_str_eq(story_get(session, "/jobs/00000000000000000001"), "not_found");
    sim_stop(cell);
}

Test(failover, a_master_whose_disk_stalls_is_replaced_and_costs_nobody_a_session)
{
    struct sim *cell = story_start((struct sim_options){.seed = 6});
    struct sim_session *writer = story_connect(cell, 4000);
    writer->client->sheltered = true;
    for (int i = 1; i < 100; i++) sim_session_open(writer->client, 4000, 0);
    sim_run(cell, SECOND);
    struct server *stalled = sim_master(cell);

    stalled->disk.stalled_until = cell->world.now + 12 * SECOND;
    cr_assert_eq(story_set(writer, "/value", "during"), PAWL_OK);
    sim_run(cell, 11 * SECOND);

    cr_assert_neq(sim_master(cell), stalled);
    cr_assert_eq(story_set(writer, "/value", "after"), PAWL_OK);
    sim_run(cell, 5 * SECOND);
    cr_assert_eq(referee_model(cell->referee)->totals.sessions, 100);
    cr_assert_str_eq(story_get(writer, "/value"), "after");
    cr_assert(story_replicas_agree(cell));
    sim_stop(cell);
}

Test(failover, an_expiry_that_a_deposed_master_proposed_alone_never_counts)
{
    struct sim *cell = story_start((struct sim_options){.seed = 6});
    struct sim_handle *holder = story_lock(story_connect(cell, 1000), "/lock");
    struct server *deposed = sim_master(cell);
    story_cut(&deposed->host, &holder->session->client->host);
    SIM_RUN_UNTIL(cell, PATIENCE, holder->session->state == PAWL_EVENT_JEOPARDY);

    network_isolate(&cell->network, &deposed->host);
    story_await_new_master(cell);
    struct paxos_status status;
    paxos_status(replica_paxos(deposed->replica), &status);
    cr_assert_gt(status.last, status.chosen, "it should have proposed the expiry");
    sim_heal(cell);

    cr_assert(story_replicas_agree(cell));
    cr_assert_eq(story_check(holder->session, holder), PAWL_OK);
    sim_stop(cell);
}

Test(failover, thousands_of_dead_sessions_cost_neither_a_live_one_nor_an_election)
{
    struct sim *cell = story_start((struct sim_options){.seed = 7});
    const struct model *model = referee_model(cell->referee);
    struct sim_client *dead = sim_client_start(cell, "ann");
    struct sim_client *live = sim_client_start(cell, "bob");
    live->sheltered = true;
    for (int i = 0; i < 5000; i++) sim_session_open(dead, 3000, 0);
    for (int i = 0; i < 100; i++) sim_session_open(live, 2000, 0);
    SIM_RUN_UNTIL(cell, PATIENCE, model->totals.sessions == 5100);

    sim_client_kill(dead, true);
    story_kill_master(cell);
    uint64_t epoch = sim_master(cell)->mastership;
    /* After the last arrival, a new master waits a second, and a millisecond for each absent one.
     */
    SIM_RUN_UNTIL(cell, (1 + 5 + 1) * SECOND, model->totals.sessions == 100);

    cr_assert_eq(sim_master(cell)->mastership, epoch);
    for (size_t i = 0; i < live->sessions.count; i++)
        cr_assert_eq(live->sessions.items[i]->events & ~PAWL_EVENT_FAILED_OVER, 0);
    sim_stop(cell);
}

static void replace(struct sim_client *steward, struct server *leaver)
{
    struct sim *cell = steward->sim;
    struct server *newcomer = server_create(cell);
    leaver->leaving = true;
    struct request request = {METHOD_ADD_MEMBER, .add_member.address = text_of(newcomer->address),
                              .add_member.replaces = leaver->number};
    struct sim_call *call = sim_operate(steward, request, 0);
    cr_assert_eq(story_wait(call), PAWL_OK);
    server_join(newcomer, call->result.replica);
    SIM_RUN_UNTIL(cell, PATIENCE, leaver->retired);
    sim_run(cell, SECOND);
}

Test(failover, a_holder_follows_the_cell_while_every_replica_is_replaced)
{
    struct sim *cell = story_start((struct sim_options){.seed = 8});
    struct sim_handle *holder = story_lock(story_connect(cell, 2000), "/lock");
    struct sim_client *steward = sim_client_start(cell, "admin");

    for (size_t i = 0; i < 5; i++) replace(steward, cell->servers.items[i]);

    cr_assert_eq(story_check(holder->session, holder), PAWL_OK);
    cr_assert_eq(holder->session->events, PAWL_EVENT_FAILED_OVER);
    cr_assert(story_replicas_agree(cell));
    sim_stop(cell);
}

Test(failover, a_late_list_of_members_does_not_turn_a_client_against_a_newcomer)
{
    struct sim *cell = story_start((struct sim_options){.seed = 9, .replicas = 1});
    struct server *first = cell->aliased = sim_master(cell);
    struct sim_session *session = story_connect(cell, 0);
    struct host *host = &session->client->host;
    struct sim_client *steward = sim_client_start(cell, "admin");
    sim_run(cell, 10 * SECOND);

    /* A slow answer makes the client ask at the master's other address, whose answer is held up. */
    first->disk.stalled_until = cell->world.now + 300 * MILLISECOND;
    story_ask(session, METHOD_SET, "/value", PAWL_CREATE, "one");
    SIM_RUN_UNTIL(cell, SECOND, host->sockets.count == 2);
    socket_stall(host->sockets.items[1], 1800 * MILLISECOND);
    struct server *second = server_create(cell);
    struct request add = {METHOD_ADD_MEMBER, .add_member.address = text_of(second->address)};
    struct sim_call *added = sim_operate(steward, add, 0);
    cr_assert_eq(story_wait(added), PAWL_OK);
    server_join(second, added->result.replica);
    sim_run(cell, 1200 * MILLISECOND);
    cr_assert_eq(story_set(session, "/value", "two"), PAWL_OK);
    sim_run(cell, 700 * MILLISECOND);
    struct request handover = {METHOD_HANDOVER, .handover.successor = second->number};
    cr_assert_eq(story_wait(sim_operate(steward, handover, 0)), PAWL_OK);

    cr_assert_str_eq(story_get(session, "/value"), "two");
    sim_stop(cell);
}

Test(failover, a_master_that_is_slow_to_answer_a_renewal_does_not_expire_its_sender)
{
    struct sim *cell = story_start((struct sim_options){.seed = 13});
    struct sim_session *session = story_connect(cell, 1000);
    struct sim_session *writer = story_connect(cell, 0);
    struct sim_handle *holder = story_lock(session, "/lock");

    /* A verify holds the log back until the disk has caught up, and renewals wait for the log. */
    sim_master(cell)->disk.stalled_until = cell->world.now + 2500 * MILLISECOND;
    cr_assert_eq(story_set(writer, "/value", "one"), PAWL_OK);
    sim_operate(writer->client, (struct request){METHOD_VERIFY}, 0);
    sim_run(cell, 20 * MILLISECOND);
    story_ask(writer, METHOD_SET, "/value", 0, "two");
    sim_run(cell, 5 * SECOND);

    cr_assert_neq(session->events & PAWL_EVENT_JEOPARDY, 0, "the renewal should have been held up");
    cr_assert_eq(story_check(session, holder), PAWL_OK);
    sim_stop(cell);
}

Test(failover, a_renewal_that_the_master_leaves_unread_behind_a_full_log_costs_no_session)
{
    struct sim *cell = story_start((struct sim_options){
        .seed = 14,
        .sync_time = 20 * MILLISECOND,
        .replica = {.paxos.flight_slots = 1, .master.batch_bytes = 1},
    });
    struct sim_session *session = story_connect(cell, 1000);
    struct sim_handle *holder = story_lock(session, "/lock");

    /* The master reads on through one session's window, so several must share the connection. */
    static char value[10000];
    memset(value, 'x', sizeof value - 1);
    struct sim_call *last = NULL;
    for (int i = 0; i < 6; i++) {
        struct sim_session *writer = sim_session_open(session->client, 0, 0);
        for (int j = 0; j < 100; j++)
            last = story_ask(writer, METHOD_SET, "/value", PAWL_CREATE, value);
    }

    cr_assert_eq(story_wait(last), PAWL_OK);
    cr_assert_neq(session->events & PAWL_EVENT_JEOPARDY, 0, "the renewal should have been held up");
    cr_assert_eq(story_check(session, holder), PAWL_OK);
    sim_stop(cell);
}
