#include "tests/simulation/campaign/wipes.h"
#include "tests/simulation/stories/story.h"

static void await_healing(struct sim *cell)
{
    SIM_RUN_UNTIL(cell, PATIENCE, wipes_are_healed(cell) && sim_is_level(cell));
}

static size_t count_members(const struct sim *cell)
{
    return paxos_members(replica_paxos(sim_master(cell)->replica))->count;
}

Test(volumes, a_lock_outlives_the_loss_of_every_volume_two_at_a_time)
{
    struct sim *cell = story_start((struct sim_options){.seed = 1, .pods = true});
    struct sim_session *rival = story_connect(cell, 0);
    struct sim_handle *holder = story_lock(story_connect(cell, 0), "/primary");

    for (size_t i = 0; i < 6; i += 2) {
        pod_wipe(cell->servers.items[i], true);
        pod_wipe(cell->servers.items[i + 1], false);
        await_healing(cell);
    }

    cr_assert_eq(count_members(cell), 5);
    cr_assert_eq(story_try_lock(rival, "/primary"), PAWL_LOCK_HELD);
    cr_assert_eq(story_release(holder), PAWL_OK);
    sim_stop(cell);
}

Test(volumes, three_replicas_survive_a_volume_that_is_lost_again_at_any_moment_of_its_rejoining)
{
    for (uint64_t delay = 0; delay < 60 * MILLISECOND; delay += MILLISECOND) {
        struct sim *cell =
            story_start((struct sim_options){.seed = 2, .replicas = 3, .pods = true});
        struct pod *pod = pod_wipe(story_follower(cell), false);
        SIM_RUN_UNTIL(cell, PATIENCE, !pod_is_blank(pod));
        server_start(pod->server);
        sim_run(cell, delay);
        pod_wipe(pod->server, false);
        await_healing(cell);
        cr_assert_eq(count_members(cell), 3);
        sim_stop(cell);
    }
}

Test(volumes, a_blank_replica_finishes_a_replacement_that_an_operator_began_at_its_address)
{
    struct sim *cell = story_start((struct sim_options){.seed = 3, .replicas = 3, .pods = true});
    struct server *lost = story_follower(cell);
    server_crash(lost, false, NEVER);
    struct request replace = {METHOD_ADD_MEMBER,
                              .add_member = {text_of(lost->address), lost->number}};
    cr_assert_eq(story_wait(sim_operate(sim_client_start(cell, "admin"), replace, 0)), PAWL_OK);

    struct pod *pod = pod_wipe(lost, false);
    await_healing(cell);

    cr_assert_eq(pod->server->number, 5);
    cr_assert_eq(count_members(cell), 3);
    sim_stop(cell);
}

Test(volumes, a_cell_of_two_never_shrinks_to_let_a_blank_replica_in)
{
    struct sim *cell = story_start((struct sim_options){.seed = 4, .replicas = 3, .pods = true});
    struct server *first = story_follower(cell);
    struct pod *pod = pod_wipe(first, false);
    SIM_RUN_UNTIL(cell, PATIENCE, !pod_is_blank(pod));
    server_retire(pod->server);

    struct server *master = sim_master(cell);
    for (size_t i = 0; i < 3; i++)
        if (cell->servers.items[i] != first && cell->servers.items[i] != master)
            pod = pod_wipe(cell->servers.items[i], false);
    sim_run(cell, 10 * SECOND);

    cr_assert(pod_is_blank(pod));
    cr_assert_null(sim_master(cell));
    sim_stop(cell);
}
