#include "tests/simulation/stories/story.h"

#define SECRET text_bytes(TEXT("sixteen bytes..."))

TestSuite(resumes, .timeout = 120);

static struct sim_session *connect_with(struct sim *cell, struct session_settings settings)
{
    settings.secret = SECRET;
    struct sim_session *session = sim_session_start(sim_client_start(cell, "admin"), settings);
    cr_assert_eq(story_wait(session->opening), PAWL_OK);
    return session;
}

Test(resumes, a_write_that_the_former_user_sends_after_a_failover_never_applies)
{
    struct sim *cell = story_start((struct sim_options){.seed = 41});
    struct sim_session *former = connect_with(cell, (struct session_settings){0});
    network_isolate(&cell->network, &former->client->host);
    struct sim_call *late = story_ask(former, METHOD_SET, "/late", PAWL_CREATE, "former");
    struct sim_session *heir =
        connect_with(cell, (struct session_settings){.resume = former->model->id});
    story_kill_master(cell);
    sim_heal(cell);

    cr_assert_neq(story_wait(late), PAWL_OK);
    cr_assert_eq(story_set(former, "/late", "again"), PAWL_SESSION_MOVED);
    cr_assert_str_eq(story_get(heir, "/late"), "not_found");
    sim_stop(cell);
}

Test(resumes, a_lock_is_not_freed_while_a_former_user_that_is_cut_off_counts_on_it)
{
    struct sim *cell = story_start((struct sim_options){.seed = 42});
    struct sim_session *rival = story_connect(cell, 0);
    struct sim_session *former = connect_with(cell, (struct session_settings){.lease_ms = 30000});
    struct sim_handle *holder = story_lock(former, "/primary");
    network_isolate(&cell->network, &former->client->host);
    sim_session_close(connect_with(
        cell, (struct session_settings){.lease_ms = 1000, .resume = former->model->id}));
    story_kill_master(cell);

    story_lock(rival, "/primary");
    cr_assert_neq(story_holding(holder), PAWL_OK);
    sim_stop(cell);
}

Test(resumes, a_session_that_is_renewed_on_request_lives_only_while_it_is_asked_to)
{
    struct sim *cell = story_start((struct sim_options){.seed = 43});
    struct sim_session *session =
        connect_with(cell, (struct session_settings){.lease_ms = 2000, .renews_on_request = true});
    for (int i = 0; i < 10; i++) {
        sim_run(cell, SECOND);
        sim_session_renew(session);
    }

    sim_run(cell, 1900 * MILLISECOND);
    cr_assert_eq(session->model->state, MODEL_LIVE);
    sim_run(cell, SECOND / 2);
    cr_assert(session->model->expired);
    sim_stop(cell);
}
