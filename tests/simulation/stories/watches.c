#include "tests/simulation/stories/story.h"

TestSuite(watches, .timeout = 120);

/* Returns what a watcher hears next, who was stopped through a delete, many writes and a kill. */
static struct sim_call *miss_a_delete(struct sim *cell)
{
    struct sim_session *writer = story_connect(cell, 0);
    struct sim_session *watcher = story_connect(cell, 0);
    cr_assert_eq(story_set(writer, "/group/member", ""), PAWL_OK);
    struct sim_watch *watch =
        sim_watch_open(watcher, (struct request){.path = TEXT("/group"), .flags = PAWL_CHILDREN});
    cr_assert_eq(story_wait(watch->opening), PAWL_OK);
    struct sim_call *next = sim_watch_next(watch);

    network_isolate(&cell->network, &watcher->client->host);
    socket_reset(watcher->client->host.sockets.items[0], 1);
    cr_assert_eq(story_wait(story_ask(writer, METHOD_DELETE, "/group/member", 0, NULL)), PAWL_OK);
    for (int i = 0; i < 100; i++) cr_assert_eq(story_set(writer, "/noise", "more"), PAWL_OK);
    story_kill_master(cell);
    sim_run(cell, 3 * SECOND);
    sim_heal(cell);
    story_wait(next);
    return next;
}

Test(watches, a_stalled_watcher_gets_the_delete_that_it_missed_across_a_failover)
{
    struct sim *cell = story_start((struct sim_options){.seed = 17});
    struct sim_call *next = miss_a_delete(cell);

    cr_assert_eq(next->status, PAWL_OK);
    cr_assert_eq(next->changes.items[0].type, PAWL_DELETED);
    cr_assert_str_eq(next->changes.items[0].path.data, "/group/member");
    sim_stop(cell);
}

Test(watches, a_stalled_watcher_is_told_when_the_history_has_left_it_behind)
{
    struct sim *cell =
        story_start((struct sim_options){.seed = 17, .replica.machine.history_bytes = 1024});

    cr_assert_eq(miss_a_delete(cell)->status, PAWL_HISTORY_GONE);
    sim_stop(cell);
}

Test(watches, an_idle_watch_outlives_the_history_and_the_master)
{
    struct sim *cell =
        story_start((struct sim_options){.seed = 17, .replica.machine.history_bytes = 1024});
    struct sim_session *writer = story_connect(cell, 0);
    struct sim_session *watcher = story_connect(cell, 0);
    cr_assert_eq(story_set(writer, "/group/member", ""), PAWL_OK);
    struct sim_watch *watch =
        sim_watch_open(watcher, (struct request){.path = TEXT("/group"), .flags = PAWL_RECURSIVE});
    cr_assert_eq(story_wait(watch->opening), PAWL_OK);
    struct sim_call *next = sim_watch_next(watch);

    network_isolate(&cell->network, &watcher->client->host);
    socket_reset(watcher->client->host.sockets.items[0], 1);
    for (int i = 0; i < 100; i++) cr_assert_eq(story_set(writer, "/noise", "more"), PAWL_OK);
    story_kill_master(cell);
    sim_run(cell, 3 * SECOND);
    sim_heal(cell);
    cr_assert_eq(story_set(writer, "/group/member", "new"), PAWL_OK);

    cr_assert_eq(story_wait(next), PAWL_OK);
    cr_assert_eq(next->changes.items[0].type, PAWL_CHANGED);
    sim_stop(cell);
}

static struct sim_call *read_cached(struct sim_handle *handle)
{
    return sim_submit(handle->session, handle, (struct request){METHOD_GET}, 0);
}

static struct sim_handle *cache(struct sim_session *session, const char *path)
{
    struct request open = {.path = text_of(path), .flags = PAWL_READ | PAWL_CACHE};
    struct sim_handle *handle = sim_handle_open(session, open, 0);
    cr_assert_eq(story_wait(handle->opening), PAWL_OK);
    cr_assert_eq(story_wait(read_cached(handle)), PAWL_OK);
    cr_assert(read_cached(handle)->done, "a cached read needs no time");
    return handle;
}

Test(watches, a_subscriber_that_is_cut_off_stops_trusting_its_cache_within_a_lease)
{
    struct sim *cell = story_start((struct sim_options){.seed = 18});
    struct sim_session *publisher = story_connect(cell, 0);
    struct sim_session *subscriber = story_connect(cell, 2000);
    cr_assert_eq(story_set(publisher, "/config", "one"), PAWL_OK);
    struct sim_handle *handle = cache(subscriber, "/config");

    network_isolate(&cell->network, &subscriber->client->host);
    struct sim_call *publish = story_ask(publisher, METHOD_SET, "/config", 0, "two");
    SIM_RUN_UNTIL(cell, 2 * SECOND, subscriber->state == PAWL_EVENT_JEOPARDY);
    cr_assert_not(publish->applied);
    struct sim_call *read = read_cached(handle);
    cr_assert_eq(story_wait(publish), PAWL_OK);
    cr_assert_not(read->done);
    sim_heal(cell);

    cr_assert_eq(story_wait(read), PAWL_SESSION_EXPIRED);
    struct sim_session *again = sim_session_open(subscriber->client, 2000, 0);
    cr_assert_str_eq((const char *)read_cached(cache(again, "/config"))->result.contents.data,
                     "two");
    sim_stop(cell);
}

Test(watches, a_dead_cache_delays_only_writes_to_what_it_cached)
{
    struct sim *cell = story_start((struct sim_options){.seed = 18});
    struct sim_session *blocked = story_connect(cell, 0);
    struct sim_session *other = story_connect(cell, 0);
    cr_assert_eq(story_set(blocked, "/cached", "one"), PAWL_OK);
    cr_assert_eq(story_set(other, "/free", "one"), PAWL_OK);
    sim_client_kill(cache(story_connect(cell, 2000), "/cached")->session->client, true);

    struct sim_call *write = story_ask(blocked, METHOD_SET, "/cached", 0, "two");
    sim_run(cell, SECOND);
    cr_assert_eq(story_set(other, "/free", "two"), PAWL_OK);
    cr_assert_not(write->done);
    SIM_RUN_UNTIL(cell, SECOND + 50 * MILLISECOND, write->done);
    cr_assert_eq(write->status, PAWL_OK);
    sim_stop(cell);
}
