#include "tests/simulation/stories/story.h"

TestSuite(lapses, .timeout = 120);

static void create(struct sim_session *session, const char *path, enum pawl_lifetime lifetime,
                   uint64_t ttl_ms)
{
    struct request request = {METHOD_CREATE, .path = text_of(path), .lifetime = lifetime,
                              .create.ttl_ms = ttl_ms};
    cr_assert_eq(story_wait(sim_submit(session, NULL, request, 0)), PAWL_OK);
}

Test(lapses, a_time_to_live_is_neither_cut_nor_restarted_by_a_failover)
{
    struct sim *cell = story_start((struct sim_options){.seed = 31});
    struct sim_session *session = story_connect(cell, 0);
    create(session, "/brief", PAWL_WITH_TTL, 20000);
    uint64_t due = cell->world.now + 20 * SECOND;
    sim_run(cell, 10 * SECOND);
    story_kill_master(cell);

    sim_run(cell, due - SECOND / 10 - cell->world.now);
    cr_assert_str_eq(story_get(session, "/brief"), "");
    sim_run(cell, SECOND / 5);
    cr_assert_str_eq(story_get(session, "/brief"), "not_found");
    sim_stop(cell);
}

Test(lapses, a_container_waits_for_a_first_child_and_for_its_lock_to_be_free)
{
    struct sim *cell = story_start((struct sim_options){.seed = 32});
    struct sim_session *session = story_connect(cell, 0);
    create(session, "/box", PAWL_CONTAINER, 0);
    sim_run(cell, 10 * SECOND);
    create(session, "/box/item", PAWL_WITH_TTL, 1000);
    struct sim_handle *holder = story_lock(session, "/box");
    sim_run(cell, 10 * SECOND);
    cr_assert_str_eq(story_get(session, "/box/item"), "not_found");

    cr_assert_eq(story_release(holder), PAWL_OK);
    sim_run(cell, SECOND);
    cr_assert_str_eq(story_get(session, "/box"), "not_found");
    sim_stop(cell);
}
