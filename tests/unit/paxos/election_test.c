#include "tests/unit/paxos/cluster.h"

TestSuite(election, .timeout = 120);

static struct cluster *settled_cell(uint32_t founders, uint64_t seed)
{
    struct cluster *cell = cluster_create((struct cluster_options){
        .seed = seed, .founders = founders, .link_ms = 1, .sync_ms = 2, .jitter_ms = 2});
    cluster_write(cell, 3);
    cluster_run(cell, 1000);
    return cell;
}

static struct node *follower_of(struct node *master, uint32_t index)
{
    struct cluster *cell = master->cluster;
    return &cell->nodes[(master->number + index) % cell->options.founders + 1];
}

static bool has_other_master(struct cluster *cell, const struct node *old)
{
    return cluster_master(cell) != NULL && cluster_master(cell) != old;
}

Test(election, cells_of_every_size_elect_a_master_and_choose_values)
{
    for (uint32_t founders = 1; founders <= PAXOS_MAX_VOTERS; founders++) {
        struct cluster *cell = settled_cell(founders, founders);
        struct node *master = cluster_master(cell);
        for (uint32_t number = 1; number <= founders; number++) {
            cr_assert(node_is_current(&cell->nodes[number]));
            cr_assert_eq(paxos_master(cell->nodes[number].paxos).number, master->number);
            cr_assert_eq(paxos_master(cell->nodes[number].paxos).epoch, master->epoch);
        }
        cluster_destroy(cell);
    }
}

Test(election, a_killed_master_is_replaced_in_a_few_round_trips_and_with_one_election)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct cluster *cell = settled_cell(5, seed);
        struct node *old = cluster_master(cell);
        uint64_t elections = cluster_count(cell, PAXOS_COUNT_ELECTION);
        node_propose(old, 20, 100);
        cluster_run(cell, seed % 8);
        node_crash(old, true);
        AWAIT(cell, 30, has_other_master(cell, old));
        cr_assert_eq(cluster_count(cell, PAXOS_COUNT_ELECTION), elections + 1);
        cluster_destroy(cell);
    }
}

Test(election, a_silent_master_is_replaced_and_never_confirms_another_read_barrier)
{
    struct cluster *cell = settled_cell(5, 1);
    struct node *old = cluster_master(cell);
    old->paused = true;
    AWAIT(cell, 450, has_other_master(cell, old));
    cluster_write(cell, 1);

    network_isolate(old, true);
    old->paused = false;
    node_read(old);
    AWAIT(cell, 1000, paxos_mastership(old->paxos) == 0);
    cr_assert_eq(cell->read_barriers, 0);
    cluster_destroy(cell);
}

Test(election, a_replica_that_cannot_hear_the_master_does_not_disturb_it)
{
    struct cluster *cell = settled_cell(5, 2);
    struct node *master = cluster_master(cell);
    uint64_t epoch = master->epoch;
    for (int flap = 0; flap < 4; flap++) {
        network_cut(master, follower_of(master, 0), flap % 2 == 0);
        network_reset(master, follower_of(master, 0));
        cluster_run(cell, 1500);
    }
    cr_assert_eq(master->epoch, epoch);
    cr_assert_gt(cluster_count(cell, PAXOS_COUNT_PREVOTE_WITHHELD), 0);
    cluster_destroy(cell);
}

Test(election, a_master_that_can_speak_but_not_hear_makes_way)
{
    struct cluster *cell = settled_cell(3, 3);
    struct node *old = cluster_master(cell);
    for (uint32_t i = 0; i < 2; i++) follower_of(old, i)->to[old->number].cut = true;
    AWAIT(cell, 600, has_other_master(cell, old));
    cr_assert_eq(paxos_mastership(old->paxos), 0);
    cluster_destroy(cell);
}

Test(election, a_master_whose_disk_stalls_steps_down_and_does_not_win_again)
{
    struct cluster *cell = settled_cell(3, 4);
    struct node *old = cluster_master(cell);
    old->disk_stalled = true;
    cluster_write(cell, 1);
    AWAIT(cell, 3100, has_other_master(cell, old));

    uint64_t elections = paxos_count(old->paxos, PAXOS_COUNT_ELECTION);
    node_crash(cluster_master(cell), true);
    cluster_run(cell, 3000);
    cr_assert_eq(paxos_count(old->paxos, PAXOS_COUNT_ELECTION), elections);
    cluster_destroy(cell);
}

Test(election, a_pause_of_the_whole_machine_causes_no_election)
{
    struct cluster *cell = settled_cell(5, 5);
    uint64_t elections = cluster_count(cell, PAXOS_COUNT_ELECTION);
    cell->now_ms += 10000;
    cluster_run(cell, 2000);
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_ELECTION), elections);
    cr_assert_not_null(cluster_master(cell));
    cluster_destroy(cell);
}

Test(election, a_message_that_is_slow_to_arrive_keeps_its_sender_in_office)
{
    struct cluster *cell = settled_cell(3, 6);
    struct node *master = cluster_master(cell);
    uint64_t epoch = master->epoch;
    for (uint32_t i = 0; i < 2; i++) master->to[follower_of(master, i)->number].cut = true;
    for (int step = 0; step < 100; step++) {
        for (uint32_t i = 0; i < 2; i++)
            paxos_link_busy(follower_of(master, i)->paxos, master->number, cell->now_ms);
        cluster_run(cell, 20);
    }
    cr_assert_eq(master->epoch, epoch);
    cluster_destroy(cell);
}

Test(election, a_handover_reaches_the_named_follower_at_once_and_loses_nothing)
{
    struct cluster *cell = settled_cell(5, 7);
    struct node *old = cluster_master(cell);
    struct node *successor = follower_of(old, 2);
    uint64_t values = cell->values;
    node_propose(old, 10, 100);
    cluster_run(cell, 1);
    cr_assert_eq(paxos_hand_over(old->paxos, old->number), PAXOS_CHANGE_DONE);
    cr_assert_eq(paxos_hand_over(old->paxos, 9), PAXOS_CHANGE_NO_SUCH_MEMBER);
    cr_assert_eq(paxos_hand_over(old->paxos, successor->number), PAXOS_CHANGE_PENDING);
    AWAIT(cell, 30, cluster_master(cell) == successor);
    cr_assert_eq(cell->values, values + 10);
    cluster_destroy(cell);
}

Test(election, a_failed_handover_leaves_the_master_at_work)
{
    struct cluster *cell = settled_cell(3, 8);
    struct node *master = cluster_master(cell);
    struct node *successor = follower_of(master, 0);
    successor->paused = true;
    cr_assert_eq(paxos_hand_over(master->paxos, successor->number), PAXOS_CHANGE_PENDING);
    cr_assert_eq(cluster_write(cell, 1), master);
    cr_assert_eq(paxos_hand_over(master->paxos, successor->number), PAXOS_CHANGE_NO_SUCCESSOR);

    paxos_retire(follower_of(master, 1)->paxos);
    cluster_run(cell, 100);
    cr_assert_eq(paxos_hand_over(master->paxos, 0), PAXOS_CHANGE_NO_SUCCESSOR);
    cluster_destroy(cell);
}
