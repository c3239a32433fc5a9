#include "cell/core/storage/layout.h"
#include "cell/core/storage/survivors.h"
#include "paxos/messages.h"
#include "tests/unit/cell/rig.h"

TestSuite(operations, .timeout = 120);

#define FLOOR ((uint64_t)1 << 50)

/* Writes go on between its parts. Returns the backup's revision. */
static uint64_t take_backup(struct rig *rig, struct client *writer, struct buffer *file)
{
    struct client client = client_greet(rig_master(rig), "admin");
    do {
        struct request request = {METHOD_BACKUP, .backup.part = client.result.position};
        cr_assert_eq(client_call(&client, request), PAWL_OK);
        buffer_append(file, client.result.contents.data, client.result.contents.size);
        client_fill(writer, 1, 1);
    } while (client.result.more);
    return client.result.revision;
}

static bool is_sound_backup(struct bytes file)
{
    struct restore *restore = restore_create(NULL);
    bool sound = restore_read_backup(restore, file) == NULL;
    restore_destroy(restore);
    return sound;
}

/* A running cell of three, from a backup. */
static struct rig *restore_cell(struct bytes source)
{
    struct rig *rig = rig_create(0);
    for (uint32_t number = 1; number <= 3; number++) {
        struct buffer records = {0};
        struct record_writer writer = record_writer(&records, (struct bytes){0});
        struct restore *restore = restore_create(&writer.sink);
        cr_assert_null(restore_read_backup(restore, source));
        struct format_plan plan = rig_plan(3, number);
        plan.cell = RIG_CELL + 1;
        plan.revision = FLOOR;
        cr_assert_null(restore_finish(restore, &plan, false));
        restore_destroy(restore);
        node_store(&rig->nodes[number], buffer_bytes(&records));
        buffer_free(&records);
        cr_assert_null(node_start(&rig->nodes[number]));
    }
    return rig;
}

Test(operations, only_administrators_operate_the_cell)
{
    struct rig *rig = rig_start(3);
    struct client client = client_greet(rig_master(rig), "alice");
    for (enum method method = METHOD_ADD_MEMBER; method <= METHOD_BACKUP; method++)
        cr_assert_eq(client_call(&client, (struct request){method}), PAWL_DENIED);
    cr_assert(node_logged(rig_master(rig), "alice"));
    rig_destroy(rig);
}

Test(operations, a_replacement_learns_by_snapshot_and_the_replaced_replica_stops)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    client_fill(&client, 5, 100);
    struct node *old = rig_follower(rig);
    struct request replace = {METHOD_ADD_MEMBER, .add_member.replaces = old->number,
                              .add_member.address = TEXT("d:1")};
    for (int run = 0; run < 2; run++) {
        cr_assert_eq(client_call(&client, replace), PAWL_OK);
        cr_assert_eq(client.result.replica, 4);
    }
    cr_assert(node_logged(rig_master(rig), "admin asked to replace replica"));
    struct format_plan plan = rig_plan(4, 4);
    plan.join = true;
    node_format(&rig->nodes[4], &plan);
    cr_assert_null(node_start(&rig->nodes[4]));

    RIG_UNTIL(rig, old->stopped != NULL);
    cr_assert_str_eq(old->stopped, paxos_stop_text(PAXOS_STOP_REMOVED));
    cr_assert(node_statistics(&rig->nodes[4]).ready);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(operations, a_removal_that_would_lose_the_majority_is_refused)
{
    struct rig *rig = rig_start(3);
    node_crash(rig_follower(rig));
    rig_run(rig, 1000);
    struct client client = client_greet(rig_master(rig), "admin");
    struct request removal = {METHOD_REMOVE_MEMBER,
                              .remove_member.replica = rig_follower(rig)->number};
    cr_assert_eq(client_call(&client, removal), PAWL_UNSAFE);
    removal.remove_member.replica += (uint64_t)1 << 32;
    cr_assert_neq(client_call(&client, removal), PAWL_OK);
    rig_destroy(rig);
}

Test(operations, a_removed_members_certificate_cannot_stop_a_replica)
{
    struct rig *rig = rig_start(3);
    struct node *master = rig_master(rig);
    struct node *gone = rig_follower(rig);
    node_crash(gone);
    struct client client = client_greet(master, "admin");
    struct request removal = {METHOD_REMOVE_MEMBER, .remove_member.replica = gone->number};
    cr_assert_eq(client_call(&client, removal), PAWL_OK);
    struct client peer =
        client_open(master, (struct identity){true, gone->number, RIG_CELL, "gone"});
    paxos_message_write(
        &peer.end->other->input,
        &(struct message){MESSAGE_REFUSE, .header.incarnation = 1, .removed = true});
    rig_run(rig, 100);
    cr_assert_null(master->stopped, "%s", master->stopped);
    rig_destroy(rig);
}

Test(operations, a_handover_is_answered_once_the_successor_is_master)
{
    struct rig *rig = rig_start(3);
    rig_run(rig, 100);
    struct client client = client_greet(rig_master(rig), "admin");
    uint32_t successor = rig_follower(rig)->number;
    cr_assert_eq(
        client_call(&client, (struct request){METHOD_HANDOVER, .handover.successor = successor}),
        PAWL_OK);
    cr_assert_eq(client.result.view.master, successor);
    cr_assert_eq(rig_master(rig)->number, successor);
    rig_destroy(rig);
}

Test(operations, a_master_has_a_successor_and_a_saved_state_when_its_shutdown_is_done)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    client_fill(&client, 2, 10);
    struct node *master = rig_master(rig);
    uint64_t applied = node_statistics(master).paxos.applied;
    replica_shut_down(master->replica, rig->now_ms);
    RIG_UNTIL(rig, replica_is_shut_down(master->replica));
    struct replica_statistics statistics = node_statistics(master);
    cr_assert(statistics.master != 0 && statistics.master != master->number);
    cr_assert_geq(statistics.saved_slot, applied);
    rig_destroy(rig);
}

Test(operations, the_cell_version_rises_after_the_last_upgrade_and_bars_the_old_release)
{
    struct rig *rig = rig_start(3);
    for (int number = 1; number <= 3; number++) {
        cr_assert_eq(node_statistics(rig_master(rig)).cell_version, CELL_VERSION_LATEST);
        node_crash(&rig->nodes[number]);
        rig->nodes[number].settings.paxos.version = CELL_VERSION_LATEST + 1;
        cr_assert_null(node_start(&rig->nodes[number]));
        rig_run(rig, 2000);
    }
    cr_assert_eq(node_statistics(rig_master(rig)).cell_version, CELL_VERSION_LATEST + 1);
    node_crash(&rig->nodes[1]);
    rig->nodes[1].settings.paxos.version = CELL_VERSION_LATEST;
    cr_assert_null(node_start(&rig->nodes[1]));
    cr_assert_str_eq(rig->nodes[1].stopped, paxos_stop_text(PAXOS_STOP_VERSION));
    rig_destroy(rig);
}

Test(operations, a_checksum_shows_a_replica_whose_state_differs)
{
    struct rig *rig = rig_create(3);
    struct format_plan plan = rig_plan(3, 3);
    plan.revision = 5;
    node_format(&rig->nodes[3], &plan);
    for (int number = 1; number <= 3; number++) cr_assert_null(node_start(&rig->nodes[number]));
    struct client master = client_greet(rig_master(rig), "admin");
    cr_assert_eq(client_call(&master, (struct request){METHOD_VERIFY}), PAWL_OK);
    uint64_t sums[4];
    for (int number = 1; number <= 3; number++) {
        struct client client = client_greet(&rig->nodes[number], "admin");
        struct request fetch = {METHOD_CHECKSUM, .checksum.slot = master.result.position,
                                .checksum.wait_ms = 5000};
        cr_assert_eq(client_call(&client, fetch), PAWL_OK);
        sums[number] = client.result.checksum;
    }
    cr_assert_eq(sums[1], sums[2]);
    cr_assert_neq(sums[1], sums[3]);
    rig_destroy(rig);
}

Test(operations, a_backup_under_writes_restores_one_revision_without_its_sessions)
{
    struct rig *rig = rig_start(3);
    struct client writer = client_with_session(rig);
    client_fill(&writer, 10, 200);
    uint64_t last_write = writer.result.revision;
    struct buffer file = {0};
    cr_assert_eq(take_backup(rig, &writer, &file), last_write);
    rig_destroy(rig);

    rig = restore_cell(buffer_bytes(&file));
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 0);
    cr_assert_eq(node_statistics(rig_master(rig)).lineage, RIG_CELL);
    struct client client = client_with_session(rig);
    cr_assert_eq(client_call(&client, (struct request){METHOD_GET, .path = TEXT("/0")}), PAWL_OK);
    cr_assert_eq(client.result.contents.size, 200);
    cr_assert_lt(FLOOR, client.result.revision);
    rig_verify(rig);
    buffer_free(&file);
    rig_destroy(rig);
}

Test(operations, a_backup_that_is_cut_altered_or_short_of_a_record_is_refused)
{
    struct rig *rig = rig_start(1);
    struct client writer = client_with_session(rig);
    client_fill(&writer, 2, 10);
    struct buffer file = {0};
    take_backup(rig, &writer, &file);
    cr_assert(is_sound_backup(buffer_bytes(&file)));
    for (size_t i = 0; i < file.size; i++) {
        if (is_sound_backup(bytes_of(file.data, i))) cr_assert_fail("cut at %zu", i);
        file.data[i] ^= 1;
        if (is_sound_backup(buffer_bytes(&file))) cr_assert_fail("altered at %zu", i);
        file.data[i] ^= 1;
    }
    struct bytes rest = bytes_after(buffer_bytes(&file), BACKUP_MAGIC.size);
    struct record record;
    for (size_t start = BACKUP_MAGIC.size; record_list_next(&rest, &record);
         start = file.size - rest.size) {
        struct buffer shorter = {0};
        buffer_append(&shorter, file.data, start);
        buffer_append(&shorter, rest.data, rest.size);
        cr_assert_not(is_sound_backup(buffer_bytes(&shorter)));
        buffer_free(&shorter);
    }
    buffer_free(&file);
    rig_destroy(rig);
}

Test(operations, a_master_that_is_cut_off_gives_no_backup)
{
    struct rig *rig = rig_start(3);
    struct client client = client_greet(rig_master(rig), "admin");
    node_crash(rig_follower(rig));
    node_crash(rig_follower(rig));
    cr_assert_eq(client_call(&client, (struct request){METHOD_BACKUP}), PAWL_NOT_MASTER);
    rig_destroy(rig);
}

Test(operations, a_restore_from_a_stopped_replica_includes_its_unsaved_log)
{
    struct rig *old = rig_start(3);
    struct client client = client_with_session(old);
    client_fill(&client, 4, 10);
    struct node *survivor = rig_master(old);
    cr_assert_eq(node_statistics(survivor).saved_slot, 0);

    struct survivors *survivors = survivors_create();
    struct record record;
    for (struct bytes rest = buffer_bytes(&survivor->disk); record_list_next(&rest, &record);)
        cr_assert_null(survivors_load(survivors, record.key, record.value));
    cr_assert_null(survivors_add(survivors));
    struct buffer file = {0};
    cr_assert_null(survivors_merge(survivors, &file));
    survivors_destroy(survivors);

    struct rig *rig = restore_cell(buffer_bytes(&file));
    buffer_free(&file);
    client = client_with_session(rig);
    cr_assert_eq(client_call(&client, (struct request){METHOD_GET, .path = TEXT("/3")}), PAWL_OK);
    rig_verify(rig);
    rig_destroy(rig);
    rig_destroy(old);
}
