#include "tests/unit/paxos/cluster.h"

TestSuite(replication, .timeout = 120);

static struct cluster *settled_cell(struct cluster_options options)
{
    options.link_ms = 1;
    options.sync_ms = 5;
    struct cluster *cell = cluster_create(options);
    cr_assert_eq(cluster_write(cell, 1)->number, 1);
    cluster_run(cell, 500);
    return cell;
}

static struct cluster *cell_with_a_short_log(uint32_t founders)
{
    return settled_cell((struct cluster_options){
        .founders = founders,
        .store_every = 5,
        .settings = {.keep_bytes = 2000, .retain_bytes = 40000, .flight_slots = 8},
    });
}

static struct paxos_status status_of(const struct node *node)
{
    struct paxos_status status;
    paxos_status(node->paxos, &status);
    return status;
}

Test(replication, a_serial_write_costs_one_sync_one_round_trip_and_one_message_each_way)
{
    struct cluster *cell = settled_cell((struct cluster_options){
        .founders = 5, .settings = {.suspect_ms = 40000, .stagger_ms = 20}});
    struct node before[] = {cell->nodes[1], cell->nodes[2]};
    uint64_t start_ms = cell->now_ms;
    for (int i = 0; i < 10; i++) cluster_write(cell, 1);
    /* One more for the turn in which it is proposed. */
    cr_assert_eq(cell->now_ms - start_ms, 10 * (1 + 1 + 5 + 1));
    cr_assert_eq(cell->nodes[1].syncs - before[0].syncs, 10);
    cr_assert_eq(cell->nodes[2].syncs - before[1].syncs, 10);
    cr_assert_eq(cell->nodes[1].messages - before[0].messages, 10 * 4);
    cr_assert_eq(cell->nodes[2].messages - before[1].messages, 10);
    cluster_destroy(cell);
}

Test(replication, a_follower_that_was_not_needed_stands_in_for_one_that_falters)
{
    struct cluster *cell = settled_cell((struct cluster_options){
        .founders = 3, .settings = {.suspect_ms = 40000, .stagger_ms = 20, .hedge_ms = 50}});
    cell->nodes[3].disk_stalled = true;
    cluster_write(cell, 1);
    cell->nodes[3].disk_stalled = false;
    cluster_run(cell, 100);
    uint64_t syncs = cell->nodes[3].syncs;
    for (int i = 0; i < 5; i++) cluster_write(cell, 1);
    cr_assert_eq(cell->nodes[3].syncs, syncs, "the spare synced for each write");

    cell->nodes[2].paused = true;
    uint64_t start_ms = cell->now_ms;
    cluster_write(cell, 1);
    cr_assert_leq(cell->now_ms - start_ms, 50 + 8);
    start_ms = cell->now_ms;
    cluster_write(cell, 1);
    cr_assert_eq(cell->now_ms - start_ms, 8, "the spare did not take the other's place");
    cluster_destroy(cell);
}

Test(replication, a_spare_waits_while_slots_are_chosen_promptly_and_still_gets_them_all)
{
    struct cluster *cell = settled_cell((struct cluster_options){
        .founders = 3, .settings = {.suspect_ms = 4000, .stagger_ms = 20, .hedge_ms = 10}});
    cell->nodes[3].disk_stalled = true;
    cluster_write(cell, 1);
    cell->nodes[3].disk_stalled = false;
    cluster_run(cell, 300);
    uint64_t syncs = cell->nodes[3].syncs;
    for (int i = 0; i < 20; i++) cluster_write(cell, 1);
    cr_assert_eq(cell->nodes[3].syncs, syncs);

    cluster_run(cell, 250);
    cr_assert_eq(cell->nodes[3].syncs, syncs + 1);
    cr_assert_eq(status_of(&cell->nodes[3]).chosen, status_of(&cell->nodes[1]).chosen);
    cluster_destroy(cell);
}

Test(replication, nothing_is_chosen_until_a_majority_has_synced_it)
{
    struct cluster *cell = settled_cell((struct cluster_options){.founders = 3});
    uint64_t values = cell->values;
    cell->nodes[1].disk_stalled = cell->nodes[2].disk_stalled = true;
    node_propose(&cell->nodes[1], 1, 100);
    cluster_run(cell, 1000);
    cr_assert_eq(cell->values, values);
    cell->nodes[2].disk_stalled = false;
    AWAIT(cell, 10, cell->values == values + 1);
    cluster_destroy(cell);
}

Test(replication, a_read_barrier_asks_a_bare_majority_and_waits_for_no_disk)
{
    struct cluster *cell = settled_cell((struct cluster_options){
        .founders = 5, .settings = {.suspect_ms = 40000, .stagger_ms = 20}});
    struct node *master = &cell->nodes[1];
    for (uint32_t number = 1; number <= 5; number++) cell->nodes[number].disk_stalled = true;
    node_propose(master, 1, 100);
    cluster_run(cell, 10);
    uint64_t messages = master->messages;
    node_read(master);
    AWAIT(cell, 3, cell->read_barriers == 1);
    cr_assert_eq(master->messages - messages, 2);
    cluster_destroy(cell);
}

Test(replication, a_paused_follower_delays_one_read_barrier_only)
{
    struct cluster *cell = settled_cell((struct cluster_options){.founders = 5});
    cell->nodes[2].paused = true;
    for (uint64_t reads = 1; reads <= 20; reads++) {
        node_read(&cell->nodes[1]);
        AWAIT(cell, 6, cell->read_barriers == reads);
    }
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_READ_BARRIER_HEDGED), 1);
    cluster_destroy(cell);
}

Test(replication, the_largest_values_survive_a_fail_over_in_pages_that_fit_a_frame)
{
    struct cluster *cell =
        settled_cell((struct cluster_options){.founders = 3, .settings.flight_bytes = 32 << 20});
    uint64_t values = cell->values;
    node_propose(&cell->nodes[1], 3, PAXOS_MAX_VALUE_BYTES);
    cluster_run(cell, 3);
    node_crash(&cell->nodes[1], true);
    AWAIT(cell, 100, cell->values == values + 3);
    cr_assert_geq(cluster_count(cell, PAXOS_COUNT_PROMISE_PAGED), 2);
    cluster_destroy(cell);
}

Test(replication, a_restart_replays_what_was_known_chosen_without_a_master)
{
    struct cluster *cell = settled_cell((struct cluster_options){.founders = 3});
    for (int i = 0; i < 10; i++) cluster_write(cell, 1);
    for (uint32_t number = 1; number <= 3; number++) node_crash(&cell->nodes[number], true);
    cr_assert_null(node_start(&cell->nodes[2]));
    cluster_run(cell, 1);
    cr_assert_eq(paxos_applied(cell->nodes[2].paxos), cell->slots - 1);
    cluster_destroy(cell);
}

Test(replication, memory_disk_and_backlog_stay_bounded_with_a_follower_that_reads_nothing)
{
    struct cluster *cell = cell_with_a_short_log(3);
    cell->nodes[3].paused = true;
    cluster_write(cell, 2000);
    for (uint32_t number = 1; number <= 2; number++) {
        cr_assert_lt(status_of(&cell->nodes[number]).log_bytes, 8000);
        cr_assert_lt(cell->nodes[number].folder.records.count, 50);
    }
    cr_assert_lt(cell->nodes[1].to[3].backlog, 8000);
    cluster_destroy(cell);
}

Test(replication, the_log_is_kept_for_a_live_follower_that_lags)
{
    struct cluster *cell = cell_with_a_short_log(3);
    cell->nodes[3].disk_stalled = true;
    cluster_write(cell, 100);
    cell->nodes[3].disk_stalled = false;
    AWAIT(cell, 500, node_is_current(&cell->nodes[3]));
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_SNAPSHOT_NEEDED), 0);
    cluster_destroy(cell);
}

Test(replication, a_replica_behind_the_trim_point_needs_just_one_snapshot_under_load)
{
    struct cluster *cell = cell_with_a_short_log(3);
    node_crash(&cell->nodes[3], true);
    cluster_write(cell, 300);
    cr_assert_null(node_start(&cell->nodes[3]));
    cluster_write(cell, 1000);
    AWAIT(cell, 500, node_is_current(&cell->nodes[3]));
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_SNAPSHOT_NEEDED), 1);
    cluster_destroy(cell);
}

Test(replication, the_only_connected_replica_becomes_master_though_behind_the_trim_point)
{
    struct cluster *cell = cell_with_a_short_log(5);
    struct node *hub = &cell->nodes[5];
    node_crash(hub, true);
    cluster_write(cell, 300);
    node_crash(&cell->nodes[1], true);
    for (uint32_t one = 2; one <= 4; one++)
        for (uint32_t other = 2; other < one; other++)
            network_cut(&cell->nodes[one], &cell->nodes[other], true);
    cr_assert_null(node_start(hub));
    AWAIT(cell, 2000, cluster_master(cell) == hub);
    cluster_write(cell, 1);
    cluster_destroy(cell);
}
