#include "tests/unit/paxos/cluster.h"

#include <stdio.h>

TestSuite(membership, .timeout = 120);

static struct cluster *new_cell(uint32_t founders)
{
    return cluster_create((struct cluster_options){
        .founders = founders, .link_ms = 1, .sync_ms = 1, .store_every = 10});
}

static struct cluster *settled_cell(uint32_t founders)
{
    struct cluster *cell = new_cell(founders);
    cr_assert_eq(cluster_write(cell, 1)->number, 1);
    cluster_run(cell, 500);
    return cell;
}

static bool undecided(enum paxos_change change)
{
    return change == PAXOS_CHANGE_PENDING || change == PAXOS_CHANGE_NOT_MASTER;
}

/* With an address it adds, replacing `*number`; without, it removes. */
static enum paxos_change ask(struct cluster *cell, const char *address, uint32_t *number)
{
    struct node *master = cluster_master(cell);
    if (master == NULL) return PAXOS_CHANGE_NOT_MASTER;
    master->wake_ms = 0;
    return address != NULL ? paxos_add_member(master->paxos, text_of(address), *number, number)
                           : paxos_remove_member(master->paxos, *number);
}

static enum paxos_change change(struct cluster *cell, const char *address, uint32_t number)
{
    enum paxos_change result = PAXOS_CHANGE_PENDING;
    AWAIT(cell, 2000, !undecided(result = ask(cell, address, &number)));
    return result;
}

static struct node *add(struct cluster *cell, const char *address, uint32_t number)
{
    AWAIT(cell, 2000, ask(cell, address, &number) == PAXOS_CHANGE_DONE);
    return &cell->nodes[number];
}

static bool has_voters(struct cluster *cell, size_t count)
{
    if (cluster_master(cell) == NULL) return false;
    struct paxos_status status;
    paxos_status(cluster_master(cell)->paxos, &status);
    return !status.changing && status.member_count == count;
}

static void replace(struct cluster *cell, uint32_t number, size_t voters)
{
    char address[32];
    (void)snprintf(address, sizeof address, "new:%u", number);
    cr_assert_null(node_start(add(cell, address, number)));
    AWAIT(cell, 2000, has_voters(cell, voters));
}

Test(membership, a_cell_forms_only_once_every_founder_has_started)
{
    struct cluster *cell = new_cell(3);
    node_crash(&cell->nodes[3], true);
    cluster_run(cell, 3000);
    cr_assert_null(cluster_master(cell));
    cr_assert_null(node_start(&cell->nodes[3]));
    cluster_write(cell, 1);
    cluster_destroy(cell);
}

Test(membership, a_second_copy_of_a_founder_is_stopped_and_cannot_make_a_majority)
{
    struct cluster *cell = settled_cell(3);
    node_crash(&cell->nodes[2], true);
    node_crash(&cell->nodes[3], true);
    folder_free(&cell->nodes[3].folder);
    cr_assert_null(node_start(&cell->nodes[3]));
    AWAIT(cell, 100, cell->nodes[3].stopped == PAXOS_STOP_INCARNATION);
    AWAIT(cell, 1000, cluster_master(cell) == NULL);
    cluster_destroy(cell);
}

Test(membership, a_founder_that_kept_nothing_but_its_incarnation_is_stopped)
{
    struct cluster *cell = settled_cell(3);
    struct node *node = &cell->nodes[3];
    uint64_t incarnation = node->folder.incarnation;
    node_crash(node, true);
    folder_free(&node->folder);
    node->folder.incarnation = incarnation;
    cr_assert_null(node_start(node));
    AWAIT(cell, 100, node->stopped == PAXOS_STOP_INCARNATION);
    cluster_destroy(cell);
}

Test(membership, two_copies_of_a_founder_cannot_found_two_cells)
{
    struct cluster *cell = new_cell(3);
    struct node *copied = &cell->nodes[3];
    network_cut(copied, &cell->nodes[2], true);
    cluster_run(cell, 500);
    node_crash(copied, true);
    folder_free(&copied->folder);
    network_cut(copied, &cell->nodes[2], false);
    network_cut(copied, &cell->nodes[1], true);
    cr_assert_null(node_start(copied));
    cluster_run(cell, 3000);
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_ELECTION), 0);
    cluster_destroy(cell);
}

Test(membership, every_replica_can_be_replaced_and_each_old_one_is_told_to_stop)
{
    struct cluster *cell = settled_cell(5);
    for (uint32_t number = 1; number <= 5; number++) {
        node_propose(cluster_master(cell), 500, 100);
        replace(cell, number, 5);
        AWAIT(cell, 1000, cell->nodes[number].stopped == PAXOS_STOP_REMOVED);
    }
    cr_assert_geq(cluster_write(cell, 1)->number, 6);
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_MAJORITY_LOST), 0);
    cluster_destroy(cell);
}

Test(membership, a_replica_that_was_down_while_all_others_were_replaced_finds_its_way)
{
    struct cluster *cell = settled_cell(5);
    node_crash(&cell->nodes[5], true);
    for (uint32_t number = 1; number <= 4; number++) replace(cell, number, 5);
    cr_assert_null(node_start(&cell->nodes[5]));
    AWAIT(cell, 500, node_is_current(&cell->nodes[5]));
    cluster_destroy(cell);
}

Test(membership, an_addition_can_be_rerun_or_undone_and_its_number_is_not_used_again)
{
    struct cluster *cell = settled_cell(3);
    cr_assert_eq(add(cell, "b:1", 2)->number, 4);
    cr_assert_eq(add(cell, "b:1", 2)->number, 4);
    cr_assert_eq(change(cell, "other:1", 0), PAXOS_CHANGE_UNFINISHED);
    cr_assert_eq(change(cell, NULL, 4), PAXOS_CHANGE_DONE);
    cr_assert_eq(change(cell, NULL, 4), PAXOS_CHANGE_DONE);
    cr_assert(has_voters(cell, 3));
    cr_assert_eq(add(cell, "b:1", 2)->number, 5);
    cluster_destroy(cell);
}

Test(membership, a_learner_does_not_count_towards_a_majority)
{
    struct cluster *cell = settled_cell(1);
    struct node *learner = add(cell, "new:1", 0);
    cluster_write(cell, 5);
    cr_assert_null(node_start(learner));
    AWAIT(cell, 1000, has_voters(cell, 2));
    node_crash(learner, true);
    AWAIT(cell, 1000, cluster_master(cell) == NULL);
    cluster_destroy(cell);
}

Test(membership, unsafe_and_senseless_changes_are_refused_by_name)
{
    struct cluster *cell = settled_cell(7);
    cr_assert_eq(change(cell, "new:1", 0), PAXOS_CHANGE_TOO_MANY);
    cr_assert_eq(change(cell, "new:1", 9), PAXOS_CHANGE_NO_SUCH_MEMBER);
    cr_assert_eq(change(cell, NULL, 9), PAXOS_CHANGE_NO_SUCH_MEMBER);
    cr_assert_eq(change(cell, "a:1", 2), PAXOS_CHANGE_ADDRESS_IN_USE);
    cr_assert_eq(change(cell, "new\n:1", 2), PAXOS_CHANGE_BAD_ADDRESS);
    cr_assert_eq(paxos_remove_member(cell->nodes[2].paxos, 3), PAXOS_CHANGE_NOT_MASTER);
    for (uint32_t number = 5; number <= 7; number++) node_crash(&cell->nodes[number], true);
    cr_assert_eq(change(cell, NULL, 2), PAXOS_CHANGE_NO_MAJORITY);
    cr_assert_eq(change(cell, NULL, 7), PAXOS_CHANGE_DONE);
    cluster_destroy(cell);
}

Test(membership, a_master_hands_over_to_be_removed_but_the_last_voter_stays)
{
    struct cluster *cell = settled_cell(2);
    cr_assert_eq(change(cell, NULL, 1), PAXOS_CHANGE_DONE);
    cr_assert_eq(cluster_write(cell, 1)->number, 2);
    cr_assert_eq(change(cell, NULL, 2), PAXOS_CHANGE_NO_MAJORITY);
    cluster_destroy(cell);
}

Test(membership, the_version_rises_after_the_last_upgrade_and_an_old_release_then_stops)
{
    struct cluster *cell = settled_cell(3);
    for (uint32_t number = 1; number <= 3; number++) {
        cr_assert_eq(paxos_version(cluster_write(cell, 1)->paxos), 1);
        node_crash(&cell->nodes[number], true);
        cell->nodes[number].version = 2;
        cr_assert_null(node_start(&cell->nodes[number]));
        cluster_run(cell, 200);
    }
    cr_assert_eq(paxos_version(cluster_master(cell)->paxos), 2);

    node_crash(&cell->nodes[3], true);
    cell->nodes[3].version = 1;
    cr_assert_str_eq(node_start(&cell->nodes[3]), paxos_stop_text(PAXOS_STOP_VERSION));
    struct node *newcomer = add(cell, "new:1", 3);
    cr_assert_null(node_start(newcomer));
    AWAIT(cell, 1000, newcomer->stopped == PAXOS_STOP_VERSION);
    cluster_destroy(cell);
}
