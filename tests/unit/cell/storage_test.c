#include "cell/core/storage/layout.h"
#include "tests/unit/cell/rig.h"

TestSuite(storage, .timeout = 120);

static uint64_t count_of(const struct node *node, enum replica_counter counter)
{
    return node_statistics(node).counters[counter];
}

static bool has_caught_up(struct rig *rig, const struct node *node)
{
    return node_statistics(node).revision == node_statistics(rig_master(rig)).revision;
}

static bool has_one_generation(const struct node *node)
{
    for (uint64_t generation = 1; generation < 16; generation++) {
        struct state_prefix prefix = state_prefix(generation);
        size_t count = node_count_records(node, state_prefix_bytes(&prefix));
        if (count > 0) return count == node_count_records(node, KEY_OF(KEY_STATE));
    }
    return false;
}

/* Returns a follower that is down, and whose place in the log has been trimmed away. */
static struct node *leave_behind(struct rig *rig, size_t file_bytes)
{
    struct node *follower = rig_follower(rig);
    struct client client = client_with_session(rig);
    client_fill(&client, 2, 10);
    node_crash(follower);
    rig_run(rig, 1000);
    client_fill(&client, 16, file_bytes);
    rig_run(rig, 1000);
    return follower;
}

Test(storage, a_write_costs_one_batch_and_its_records_follow_when_idle)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    struct node *master = rig_master(rig);
    rig_run(rig, 1000);
    uint64_t writes = master->writes;
    size_t records = node_count_records(master, KEY_OF(KEY_STATE));
    client_fill(&client, 5, 10);
    cr_assert_eq(master->writes, writes + 5);
    cr_assert_eq(node_count_records(master, KEY_OF(KEY_STATE)), records);
    rig_run(rig, 5000);
    cr_assert_eq(master->writes, writes + 6);
    cr_assert_geq(node_count_records(master, KEY_OF(KEY_STATE)), records + 5);
    rig_destroy(rig);
}

Test(storage, acknowledged_writes_survive_a_crash_of_all_before_any_is_saved)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    client_fill(&client, 3, 10);
    for (int number = 1; number <= 3; number++) {
        cr_assert_eq(count_of(&rig->nodes[number], REPLICA_COUNT_SAVE), 0);
        node_crash(&rig->nodes[number]);
    }
    for (int number = 1; number <= 3; number++) cr_assert_null(node_start(&rig->nodes[number]));
    client = client_with_session(rig);
    cr_assert_eq(client_call(&client, (struct request){METHOD_GET, .path = TEXT("/2")}), PAWL_OK);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(storage, writes_overtake_a_save_and_survive_its_loss)
{
    struct rig *rig = rig_start(1);
    struct node *node = &rig->nodes[1];
    struct client client = client_with_session(rig);
    node->saves_stall = true;
    client_fill(&client, 40, 200);
    cr_assert_gt(node->save.size, 0);
    cr_assert_eq(count_of(node, REPLICA_COUNT_LOG_HELD), 0);
    node_crash(node);
    node->saves_stall = false;
    cr_assert_null(node_start(node));
    client = client_with_session(rig);
    cr_assert_eq(client_call(&client, (struct request){METHOD_GET, .path = TEXT("/39")}), PAWL_OK);
    rig_destroy(rig);
}

Test(storage, the_log_waits_for_a_save_that_has_fallen_far_behind)
{
    struct rig *rig = rig_create(3);
    for (int number = 1; number <= 3; number++) {
        rig->nodes[number].settings.storage.save_bytes = 2048;
        cr_assert_null(node_start(&rig->nodes[number]));
    }
    struct client client = client_with_session(rig);
    struct node *follower = rig_follower(rig);
    follower->saves_stall = true;
    client_fill(&client, 40, 200);
    uint64_t writes = follower->writes;
    client_fill(&client, 10, 200);
    cr_assert_eq(follower->writes, writes);
    follower->saves_stall = false;
    rig_verify(rig);
    rig_destroy(rig);
}

Test(storage, a_master_whose_saves_have_stalled_steps_down)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    struct node *master = rig_master(rig);
    master->saves_stall = true;
    rig_run(rig, 2000);
    client_fill(&client, 1, 10);
    RIG_UNTIL(rig, !node_statistics(master).serving);
    rig_destroy(rig);
}

Test(storage, the_disk_stays_bounded_under_endless_writes)
{
    struct rig *rig = rig_start(1);
    struct client client = client_with_session(rig);
    for (int i = 0; i < 100; i++) client_fill(&client, 4, 100);
    cr_assert_lt(rig->nodes[1].disk.size, 10000);
    rig_destroy(rig);
}

static enum pawl_status read_past(struct rig *rig, uint64_t revision)
{
    struct client client = client_with_session(rig);
    return client_call(&client,
                       (struct request){METHOD_GET, .path = TEXT("/0"), .at_revision = revision});
}

/* Returns a revision that is in the history, and whose successor has been saved without it. */
static uint64_t flood(struct rig *rig)
{
    struct node *node = &rig->nodes[1];
    node->settings.machine.history_bytes = 20000;
    cr_assert_null(node_start(node));
    struct client client = client_with_session(rig);
    for (int i = 0; i < 100; i++) client_fill(&client, 1, 500);
    uint64_t revision = client.result.revision;
    for (int i = 0; i < 10; i++) client_fill(&client, 1, 500);
    cr_assert_neq(count_of(node, REPLICA_COUNT_HISTORY_DEFERRED), 0);
    return revision;
}

Test(storage, a_crash_in_a_flood_loses_history_and_nothing_else)
{
    struct rig *rig = rig_create(1);
    uint64_t revision = flood(rig);
    node_crash(&rig->nodes[1]);
    cr_assert_null(node_start(&rig->nodes[1]));
    cr_assert_eq(read_past(rig, revision), PAWL_HISTORY_GONE);
    cr_assert_eq(read_past(rig, revision + 10), PAWL_OK);
    rig_destroy(rig);
}

Test(storage, history_that_was_saved_outlasts_a_crash_in_a_burst)
{
    struct rig *rig = rig_create(1);
    struct node *node = &rig->nodes[1];
    /* The flood before shows that the protection is renewed. */
    uint64_t revision = flood(rig) + 10;
    uint64_t calm_ms = rig->now_ms + 1000;
    RIG_UNTIL(rig, rig->now_ms == calm_ms);
    struct client client = client_with_session(rig);
    uint64_t saves = count_of(node, REPLICA_COUNT_SAVE);
    for (int i = 0; i < 25; i++) client_fill(&client, 1, 500);
    cr_assert_lt(saves + 1, count_of(node, REPLICA_COUNT_SAVE));
    node_crash(node);
    cr_assert_null(node_start(node));
    cr_assert_eq(read_past(rig, revision), PAWL_OK);
    rig_destroy(rig);
}

Test(storage, history_is_saved_once_a_flood_ends_or_at_a_shutdown)
{
    for (int shut_down = 0; shut_down < 2; shut_down++) {
        struct rig *rig = rig_create(1);
        struct node *node = &rig->nodes[1];
        uint64_t revision = flood(rig);
        if (shut_down) replica_shut_down(node->replica, rig->now_ms);
        uint64_t calm_ms = rig->now_ms + 3000;
        RIG_UNTIL(rig, replica_is_shut_down(node->replica) || rig->now_ms == calm_ms);
        node_crash(node);
        cr_assert_null(node_start(node));
        cr_assert_eq(read_past(rig, revision), PAWL_OK);
        rig_destroy(rig);
    }
}

Test(storage, a_snapshot_carries_records_larger_than_its_parts)
{
    struct rig *rig = rig_start(3);
    struct node *follower = leave_behind(rig, 5000);
    cr_assert_null(node_start(follower));
    RIG_UNTIL(rig, has_caught_up(rig, follower));
    cr_assert_eq(count_of(follower, REPLICA_COUNT_SNAPSHOT_INSTALLED), 1);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(storage, a_crash_at_any_write_of_a_snapshot_leaves_a_whole_state_and_no_garbage)
{
    bool finished = false;
    for (uint64_t halves = 2; !finished; halves++) {
        struct rig *rig = rig_start(3);
        struct node *follower = leave_behind(rig, 200);
        cr_assert_null(node_start(follower));
        uint64_t crash_at = follower->writes + halves / 2;
        RIG_UNTIL(rig, follower->writes == crash_at);
        finished = count_of(follower, REPLICA_COUNT_GARBAGE_ERASED) > 0;
        if (halves % 2 == 1 && follower->writing) node_store(follower, follower->batch);
        node_crash(follower);

        cr_assert_null(node_start(follower));
        RIG_UNTIL(rig, has_caught_up(rig, follower) && has_one_generation(follower));
        rig_verify(rig);
        rig_destroy(rig);
    }
}

Test(storage, a_snapshot_starts_again_when_its_sender_dies)
{
    struct rig *rig = rig_start(3);
    struct node *follower = leave_behind(rig, 200);
    struct node *sender = rig_master(rig);
    cr_assert_null(node_start(follower));
    RIG_UNTIL(rig, node_logged(follower, "receiving a snapshot"));
    node_crash(sender);
    RIG_UNTIL(rig, has_caught_up(rig, follower) && has_one_generation(follower));
    cr_assert_eq(count_of(follower, REPLICA_COUNT_SNAPSHOT_ABANDONED), 1);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(storage, a_folder_that_lacks_one_of_its_own_records_is_refused)
{
    const uint8_t keys[] = {KEY_FOLDER, KEY_GENERATION, KEY_INCARNATION};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct rig *rig = rig_start(1);
        node_crash(&rig->nodes[1]);
        struct buffer batch = {0};
        struct record_writer writer = record_writer(&batch, (struct bytes){0});
        writer.sink.erase(&writer.sink, bytes_of(&keys[i], 1));
        node_store(&rig->nodes[1], buffer_bytes(&batch));
        cr_assert_not_null(node_start(&rig->nodes[1]), "it started without %c", keys[i]);
        buffer_free(&batch);
        rig_destroy(rig);
    }
}

Test(storage, a_folder_that_was_formatted_again_cannot_vote)
{
    struct rig *rig = rig_start(3);
    struct node *follower = rig_follower(rig);
    node_crash(follower);
    struct format_plan plan = rig_plan(3, follower->number);
    node_format(follower, &plan);
    cr_assert_null(node_start(follower));
    RIG_UNTIL(rig, follower->stopped != NULL);
    cr_assert_str_eq(follower->stopped, paxos_stop_text(PAXOS_STOP_INCARNATION));
    rig_destroy(rig);
}
