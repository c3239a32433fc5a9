/* A follower that reads more slowly than the others, beside a master that always has more to write.
 * Sizes are a sixty-fourth of the real ones. */
#include "tests/unit/paxos/cluster.h"

TestSuite(pacing, .timeout = 120);

enum {
    VALUE_BYTES = 1000,
    RETAIN_BYTES = 1 << 20,
    FLIGHT_BYTES = 128 << 10,
    FAST_BYTES_PER_MS = 300,
    CRAWL_BYTES_PER_MS = 2,
};

static struct cluster *saturated_cell(size_t retain_bytes, size_t snapshot_bytes)
{
    struct cluster *cell = cluster_create((struct cluster_options){
        .founders = 3,
        .link_ms = 1,
        .sync_ms = 5,
        .store_every = 20,
        .snapshot_bytes = snapshot_bytes,
        .settings = {.keep_bytes = 32 << 10,
                     .retain_bytes = retain_bytes,
                     .flight_bytes = FLIGHT_BYTES,
                     .flight_slots = 8,
                     .message_bytes = 4 << 10,
                     .pace_bytes = 32 << 10},
    });
    cr_assert_eq(cluster_write(cell, 1)->number, 1);
    node_propose(&cell->nodes[1], UINT32_MAX, VALUE_BYTES);
    cluster_run(cell, 100);
    return cell;
}

static struct paxos_status status_of(const struct node *node)
{
    struct paxos_status status;
    paxos_status(node->paxos, &status);
    return status;
}

/* By the master's account and by its own. */
static bool has_caught_up(struct cluster *cell, uint32_t number)
{
    struct paxos_status own = status_of(&cell->nodes[number]);
    return own.role == PAXOS_FOLLOWER && paxos_master(cell->nodes[number].paxos).number != 0 &&
           !own.behind && !status_of(&cell->nodes[1]).members[number - 1].behind;
}

static uint64_t values_in(struct cluster *cell, uint64_t duration_ms)
{
    uint64_t before = cell->values;
    cluster_run(cell, duration_ms);
    return cell->values - before;
}

static void return_after_the_log_has_gone(struct cluster *cell, size_t bytes_per_ms)
{
    node_crash(&cell->nodes[3], true);
    cluster_run(cell, 1000);
    cell->nodes[3].bytes_per_ms = bytes_per_ms;
    cr_assert_null(node_start(&cell->nodes[3]));
}

/* The cell must write in every half second meanwhile, and the follower stay caught up afterwards.
 */
static void expect_to_catch_up_by_one_snapshot(struct cluster *cell, uint32_t number)
{
    for (int i = 0; !has_caught_up(cell, number); i++) {
        cr_assert_lt(i, 120, "it did not catch up");
        cr_assert_gt(values_in(cell, 500), 0, "the cell stalled");
    }
    for (int i = 0; i < 10; i++) {
        cr_assert(has_caught_up(cell, number));
        cr_assert_lt(cell->slots - paxos_applied(cell->nodes[number].paxos), 500);
        cr_assert_gt(values_in(cell, 500) * VALUE_BYTES, 500 * FAST_BYTES_PER_MS / 2);
    }
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_SNAPSHOT_NEEDED), 1);
}

Test(pacing, a_slower_follower_returns_by_one_snapshot_however_little_log_is_retained)
{
    for (size_t retain_bytes = RETAIN_BYTES; retain_bytes >= RETAIN_BYTES / 16; retain_bytes /= 4) {
        struct cluster *cell = saturated_cell(retain_bytes, 2 << 20);
        return_after_the_log_has_gone(cell, FAST_BYTES_PER_MS);
        expect_to_catch_up_by_one_snapshot(cell, 3);
        cluster_destroy(cell);
    }
}

Test(pacing, a_slower_newcomer_becomes_a_voter_by_one_snapshot)
{
    struct cluster *cell = saturated_cell(RETAIN_BYTES, 2 << 20);
    uint32_t number = 0;
    AWAIT(cell, 1000,
          paxos_add_member(cell->nodes[1].paxos, TEXT("new:1"), 0, &number) == PAXOS_CHANGE_DONE);
    cell->nodes[number].bytes_per_ms = FAST_BYTES_PER_MS;
    cr_assert_null(node_start(&cell->nodes[number]));
    expect_to_catch_up_by_one_snapshot(cell, number);
    cluster_destroy(cell);
}

Test(pacing, a_follower_that_waits_for_its_snapshot_is_behind_by_both_accounts)
{
    struct cluster *cell = saturated_cell(RETAIN_BYTES, 2 << 20);
    return_after_the_log_has_gone(cell, FAST_BYTES_PER_MS);
    AWAIT(cell, 500, paxos_master(cell->nodes[3].paxos).number == 1);
    while (cluster_count(cell, PAXOS_COUNT_SNAPSHOT_INSTALLED) == 0) {
        cr_assert(status_of(&cell->nodes[3]).behind);
        cr_assert(status_of(&cell->nodes[1]).members[2].behind);
        cluster_run(cell, 10);
    }
    cluster_destroy(cell);
}

Test(pacing, a_dead_hung_or_crawling_follower_is_left_behind_and_the_cell_keeps_its_speed)
{
    for (int fault = 0; fault < 5; fault++) {
        struct cluster *cell = saturated_cell(RETAIN_BYTES, 2 << 20);
        uint64_t usual = values_in(cell, 1000);
        if (fault == 0) node_crash(&cell->nodes[3], false);
        cell->nodes[3].paused = fault == 1;
        cell->nodes[3].disk_stalled = fault == 2;
        if (fault == 3) cell->nodes[3].bytes_per_ms = CRAWL_BYTES_PER_MS;
        if (fault == 4) return_after_the_log_has_gone(cell, CRAWL_BYTES_PER_MS);
        for (int i = 0; i < 10; i++) cr_assert_gt(values_in(cell, 500), 0, "fault %d", fault);
        cr_assert_gt(values_in(cell, 3000), 3 * usual * 8 / 10, "fault %d", fault);
        cr_assert(status_of(&cell->nodes[1]).members[2].behind, "fault %d", fault);
        cr_assert_leq(status_of(&cell->nodes[1]).log_bytes, RETAIN_BYTES);
        cluster_destroy(cell);
    }
}

Test(pacing, followers_that_keep_up_slow_nothing)
{
    struct cluster *cell = saturated_cell(RETAIN_BYTES, 0);
    cluster_run(cell, 2000);
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_PACED), 0);
    cr_assert(has_caught_up(cell, 2) && has_caught_up(cell, 3));
    cluster_destroy(cell);
}

Test(pacing, a_follower_that_lags_at_a_fail_over_needs_no_snapshot_from_the_next_master)
{
    struct cluster *cell = saturated_cell(RETAIN_BYTES, 0);
    cell->nodes[3].paused = true;
    cluster_run(cell, 300);
    cr_assert_eq(paxos_hand_over(cell->nodes[1].paxos, 2), PAXOS_CHANGE_PENDING);
    AWAIT(cell, 500, cluster_master(cell) == &cell->nodes[2]);
    cluster_write(cell, 100);
    cell->nodes[3].paused = false;
    AWAIT(cell, 1000, node_is_current(&cell->nodes[3]));
    cr_assert_eq(cluster_count(cell, PAXOS_COUNT_SNAPSHOT_NEEDED), 0);
    cluster_destroy(cell);
}
