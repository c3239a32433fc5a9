#include "tests/simulation/stories/story.h"

TestSuite(upgrades, .timeout = 120);

Test(upgrades, a_change_that_came_too_early_says_so_even_if_the_answer_waits_for_the_upgrade)
{
    struct sim *cell =
        story_start((struct sim_options){.seed = 51, .cell_version = CELL_VERSION_1});
    struct sim_session *session = story_connect(cell, PAWL_MAX_LEASE_MS);
    struct sim_call *early = story_ask(session, METHOD_CREATE, "/early", PAWL_WITH_STAT, "");
    SIM_RUN_UNTIL(cell, PATIENCE, session->model->number == 1);
    network_isolate(&cell->network, &session->client->host);
    for (size_t i = 0; i < cell->servers.count; i++) {
        cell->servers.items[i]->supported_version = CELL_VERSION_LATEST;
        server_crash(cell->servers.items[i], true, SECOND);
    }
    SIM_RUN_UNTIL(cell, PATIENCE,
                  referee_model(cell->referee)->cell_version == CELL_VERSION_LATEST);
    cr_assert_not(early->done);
    sim_heal(cell);

    cr_assert_eq(story_wait(early), PAWL_UNSUPPORTED);
    cr_assert_eq(story_wait(story_ask(session, METHOD_CREATE, "/early", PAWL_WITH_STAT, "")),
                 PAWL_OK);
    sim_stop(cell);
}
