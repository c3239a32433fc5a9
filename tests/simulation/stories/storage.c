#include "tests/simulation/stories/story.h"

#define FILES 30

TestSuite(storage, .timeout = 120);

/* Its log is trimmed at once, and its snapshots come in many parts. */
static struct sim *start_forgetful_cell(uint64_t seed)
{
    struct sim_options options = {.seed = seed, .replicas = 3};
    options.replica = (struct replica_settings){.paxos = {.keep_bytes = 1, .trim_slots = 4},
                                                .storage.save_log_bytes = 1024,
                                                .storage.page_bytes = 512,
                                                .peers.snapshot_window = 1};
    return story_start(options);
}

static void write_files(struct sim_session *session, const char *contents)
{
    for (int i = 0; i < FILES; i++)
        cr_assert_eq(story_set(session, (char[]){'/', 'f', (char)('A' + i), '\0'}, contents),
                     PAWL_OK);
}

/* Returns a replica that is down, and can only come back by a snapshot. */
static struct server *leave_one_behind(struct sim *cell, struct sim_session *session)
{
    struct server *laggard = story_follower(cell);
    write_files(session, "old");
    server_crash(laggard, true, NEVER);
    sim_run(cell, SECOND);
    write_files(session, "new");
    return laggard;
}

Test(storage, nothing_is_acknowledged_while_most_disks_are_full)
{
    struct sim *cell = story_start((struct sim_options){.seed = 10});
    struct sim_session *session = story_connect(cell, 0);
    for (size_t i = 0; i < 4; i++) cell->servers.items[i]->disk.full_until = NEVER;

    struct sim_call *call = story_ask(session, METHOD_SET, "/value", PAWL_CREATE, "kept");
    sim_run(cell, 5 * SECOND);
    cr_assert_not(call->done);
    sim_heal(cell);

    cr_assert_eq(story_wait(call), PAWL_OK);
    cr_assert_str_eq(story_get(session, "/value"), "kept");
    cr_assert(story_replicas_agree(cell));
    sim_stop(cell);
}

Test(storage, a_replica_whose_disk_filled_during_a_snapshot_rejoins_unaided)
{
    struct sim *cell = start_forgetful_cell(10);
    struct server *laggard = leave_one_behind(cell, story_connect(cell, 0));

    server_start(laggard);
    uint64_t writes = laggard->writes;
    SIM_RUN_UNTIL(cell, PATIENCE, laggard->writes == writes + 4);
    cr_assert_eq(story_count(laggard, REPLICA_COUNT_SNAPSHOT_INSTALLED), 0);
    laggard->disk.full_until = cell->world.now + 3 * SECOND;
    SIM_RUN_UNTIL(cell, PATIENCE, laggard->replica == NULL);

    cr_assert(story_replicas_agree(cell));
    cr_assert_eq(story_count(laggard, REPLICA_COUNT_SNAPSHOT_INSTALLED), 1);
    sim_stop(cell);
}

/* Cuts its power as it begins that write from now, or just as that has been synced. False if it
 * comes to rest before. */
static bool crash_at_write(struct server *server, uint64_t count, bool synced)
{
    struct world *world = &server->sim->world;
    uint64_t target = server->writes + count;
    uint64_t limit = world->now + 2 * SECOND;
    while (server->writes < target ||
           (synced && server->disk.log.waiting.count + server->disk.state.waiting.count > 0))
        if (!world_step(world, limit)) return false;
    return server_crash(server, true, 10 * MILLISECOND);
}

Test(storage, a_crash_at_any_write_of_a_snapshot_install_loses_nothing)
{
    uint64_t step = 2;
    for (bool crashed = true; crashed; step++) {
        struct sim *cell = start_forgetful_cell(11);
        struct sim_session *session = story_connect(cell, 0);
        struct server *laggard = leave_one_behind(cell, session);

        server_start(laggard);
        crashed = crash_at_write(laggard, step / 2, step % 2 == 1);

        cr_assert(story_replicas_agree(cell));
        story_kill_master(cell);
        cr_assert_str_eq(story_get(session, "/fA"), "new");
        sim_stop(cell);
    }
    cr_assert_gt(step, 20, "the snapshot should take many writes");
}

Test(storage, a_crash_at_any_write_of_a_trim_loses_nothing)
{
    for (uint64_t step = 2; step < 2 * FILES; step++) {
        /* A replica by itself has nobody to repair it. */
        struct sim_options options = {.seed = 11, .replicas = 1};
        options.replica = (struct replica_settings){.paxos = {.keep_bytes = 1, .trim_slots = 1},
                                                    .master.batch_bytes = 1,
                                                    .storage.save_log_bytes = 1024};
        struct sim *cell = story_start(options);
        struct sim_session *session = story_connect(cell, 0);
        struct sim_call *last = NULL;
        for (int i = 0; i < 2 * FILES; i++)
            last = story_ask(session, METHOD_CREATE, "/q/", PAWL_SEQUENTIAL | PAWL_PARENTS, NULL);

        cr_assert(crash_at_write(cell->servers.items[0], step / 2, step % 2 == 1));

        cr_assert_eq(story_wait(last), PAWL_OK);
        cr_assert_str_eq(last->result.path.data, "/q/00000000000000000059");
        /* The last save may be a slow one. */
        sim_run(cell, SECOND / 4);
        struct paxos_status status;
        paxos_status(replica_paxos(cell->servers.items[0]->replica), &status);
        cr_assert_gt(status.first, FILES);
        sim_stop(cell);
    }
}

static void create_many(struct sim_session *session, size_t count)
{
    struct operation *operations = sim_allocate(session->client->sim, count * sizeof *operations);
    for (size_t i = 0; i < count; i++)
        operations[i] = (struct operation){PAWL_DO_CREATE, TEXT("/many/"),
                                           PAWL_SEQUENTIAL | PAWL_PARENTS, PAWL_WITH_SESSION};
    struct request request = {METHOD_TRANSACT, .transact.then = {operations, count}};
    cr_assert_eq(story_wait(sim_submit(session, NULL, request, 0)), PAWL_OK);
}

Test(storage, a_dead_session_with_50000_nodes_delays_nobody_and_is_cleared_across_restarts)
{
    struct sim_options options = {.seed = 8, .replicas = 3, .replica.machine.history_bytes = 65536};
    struct sim *cell = story_start(options);
    const struct model_totals *totals = &referee_model(cell->referee)->totals;
    struct sim_session *other = story_connect(cell, 0);
    struct sim_session *owner = story_connect(cell, 1000);
    for (int i = 0; i < 5; i++) create_many(owner, 10000);

    sim_client_kill(owner->client, true);
    SIM_RUN_UNTIL(cell, PATIENCE, totals->nodes < 50000);
    uint64_t asked = cell->world.now;
    cr_assert_eq(story_set(other, "/value", "prompt"), PAWL_OK);
    cr_assert_lt(cell->world.now - asked, 10 * MILLISECOND);
    SIM_RUN_UNTIL(cell, PATIENCE, totals->nodes < 30000);
    for (size_t i = 0; i < cell->servers.count; i++)
        server_crash(cell->servers.items[i], true, SECOND);
    cr_assert_gt(totals->nodes, 20000);

    SIM_RUN_UNTIL(cell, PATIENCE, totals->sessions == 1);
    struct sim_call *stat = story_ask(other, METHOD_STAT, "/many", 0, NULL);
    cr_assert_eq(story_wait(stat), PAWL_OK);
    cr_assert_eq(stat->result.stat.child_count, 0);
    cr_assert(story_replicas_agree(cell));
    sim_stop(cell);
}
