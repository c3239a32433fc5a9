#include "tests/unit/cell/rig.h"

TestSuite(connections, .timeout = 120);

static const struct identity alice = {.name = "alice"};

static bool was_closed(const struct client *client)
{
    return client->end->other->closed;
}

static bool is_linked(const struct node *node, uint32_t peer)
{
    struct replica_peer peers[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(node->replica, peers);
    for (size_t i = 0; i < count; i++) {
        if (peers[i].number == peer) return peers[i].linked;
    }
    return false;
}

Test(connections, a_bad_frame_closes_that_connection_and_no_other)
{
    const struct text frames[] = {
        TEXT("\xc1"),                 /* Never valid. */
        TEXT("\x01"),                 /* Not an array. */
        TEXT("\xc6\x7f\xff\xff\xff"), /* Two gigabytes. */
        TEXT("\xdd\x7f\xff\xff\xff"), /* Two billion elements. */
        TEXT("\x93\x02\xa4px.x\x90"), /* What a peer would say. */
    };
    struct rig *rig = rig_start(1);
    struct client bystander = client_with_session(rig);
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        struct client client = client_greet(rig_master(rig), "alice");
        client_send_bytes(&client, text_bytes(frames[i]));
        rig_step(rig);
        cr_assert(was_closed(&client), "frame %zu was tolerated", i);
    }
    client_fill(&bystander, 1, 1);
    rig_destroy(rig);
}

Test(connections, a_request_may_arrive_a_byte_at_a_time)
{
    struct rig *rig = rig_start(1);
    struct client client = client_open(rig_master(rig), alice);
    struct buffer hello = {0};
    request_write(&hello, 1,
                  &(struct request){METHOD_HELLO, .hello.version = 9, .hello.lineage = RIG_CELL});
    for (size_t i = 0; i < hello.size; i++) {
        client_send_bytes(&client, bytes_of(hello.data + i, 1));
        rig_step(rig);
    }
    cr_assert_eq(client_receive(&client, METHOD_HELLO), PAWL_OK);
    cr_assert_eq(client.result.view.version, PROTOCOL_VERSION);
    buffer_free(&hello);
    rig_destroy(rig);
}

Test(connections, hello_must_come_first_soon_and_for_this_cell)
{
    struct rig *rig = rig_start(1);
    struct client rude = client_open(rig_master(rig), alice);
    struct client lost = client_open(rig_master(rig), alice);
    struct client mute = client_open(rig_master(rig), alice);
    struct client polite = client_greet(rig_master(rig), "alice");
    cr_assert_eq(client_call(&rude, (struct request){METHOD_STATUS}), PAWL_INVALID);
    cr_assert_eq(
        client_call(&lost, (struct request){METHOD_HELLO, .hello.version = 1, .hello.lineage = 7}),
        PAWL_WRONG_CELL);
    cr_assert(was_closed(&rude) && was_closed(&lost) && !was_closed(&mute));
    rig_run(rig, 10000);
    cr_assert(was_closed(&mute) && !was_closed(&polite));
    rig_destroy(rig);
}

Test(connections, a_client_that_does_not_read_is_paused_and_later_loses_nothing)
{
    struct rig *rig = rig_start(1);
    struct client client = client_greet(rig_master(rig), "alice");
    client.end->deaf = true;
    for (int i = 0; i < 500; i++) client_send(&client, (struct request){METHOD_STATUS});
    rig_run(rig, 100);
    cr_assert(client.end->other->paused);
    cr_assert_lt(client.end->input.size, 2 * rig_master(rig)->settings.frontend.client_backlog);

    client.end->deaf = false;
    replica_on_drained(rig_master(rig)->replica, client.end->other->connection, 0);
    for (int i = 0; i < 500; i++) cr_assert_eq(client_receive(&client, METHOD_STATUS), PAWL_OK);
    rig_destroy(rig);
}

Test(connections, a_follower_names_the_master_and_the_members)
{
    struct rig *rig = rig_start(3);
    struct client client = client_greet(rig_follower(rig), "alice");
    cr_assert_eq(client_call(&client, (struct request){METHOD_KEEPALIVE}), PAWL_NOT_MASTER);
    cr_assert_eq(client.failure.master, rig_master(rig)->number);
    cr_assert_eq(client.failure.detail, node_statistics(rig_master(rig)).epoch);
    cr_assert_eq(client.failure.members.count, 3);
    rig_destroy(rig);
}

Test(connections, locate_waits_for_a_newer_master_and_no_longer)
{
    struct rig *rig = rig_start(3);
    struct client client = client_greet(rig_follower(rig), "alice");
    struct request locate = {METHOD_LOCATE, .epoch = client.header.epoch, .locate.wait_ms = 3000};
    uint64_t asked_ms = rig->now_ms;
    cr_assert_eq(client_call(&client, locate), PAWL_OK);
    cr_assert_geq(rig->now_ms, asked_ms + 3000);
    cr_assert_eq(client.result.view.epoch, locate.epoch);

    client_send(&client, locate);
    node_crash(rig_master(rig));
    RIG_UNTIL(rig, node_statistics(client.end->other->node).epoch > locate.epoch);
    cr_assert_neq(client.end->input.size, 0);
    cr_assert_eq(client_receive(&client, METHOD_LOCATE), PAWL_OK);
    cr_assert_eq(client.result.view.master, rig_master(rig)->number);
    rig_destroy(rig);
}

Test(connections, status_is_answered_without_a_quorum)
{
    struct rig *rig = rig_start(3);
    node_crash(&rig->nodes[2]);
    node_crash(&rig->nodes[3]);
    rig_run(rig, 2000);
    replica_set_expiry(rig->nodes[1].replica, &(struct identity){.expires_s = 11}, 22);
    struct client client = client_greet(&rig->nodes[1], "alice");
    cr_assert_eq(client_call(&client, (struct request){METHOD_STATUS}), PAWL_OK);
    cr_assert_eq(client.result.view.master, 0);
    cr_assert(client.result.view.members.items[0].linked);
    cr_assert_not(client.result.view.members.items[1].linked);
    cr_assert_eq(client.result.report.authority_expires_s, 22);
    rig_destroy(rig);
}

Test(connections, no_peer_is_accepted_from_another_cell_or_under_our_own_number)
{
    struct rig *rig = rig_start(3);
    struct node *node = &rig->nodes[1];
    RIG_UNTIL(rig, is_linked(node, 2));
    struct client foreign = client_open(node, (struct identity){true, 2, RIG_CELL + 1, "two"});
    struct client twin = client_open(node, (struct identity){true, 1, RIG_CELL, "one"});
    rig_step(rig);
    cr_assert(was_closed(&foreign) && was_closed(&twin));
    cr_assert(is_linked(node, 2));
    cr_assert(node_logged(node, "from another cell"));
    rig_destroy(rig);
}

Test(connections, no_peer_hears_of_an_incarnation_before_it_is_stored)
{
    struct rig *rig = rig_create(3);
    cr_assert_null(node_start(&rig->nodes[1]));
    struct client peer = client_open(&rig->nodes[1], (struct identity){true, 2, RIG_CELL, "two"});
    rig_step(rig);
    cr_assert(was_closed(&peer));
    cr_assert_eq(peer.end->input.size, 0);
    rig_destroy(rig);
}

Test(connections, a_silent_link_is_closed_but_an_idle_one_is_kept)
{
    struct rig *rig = rig_start(3);
    rig_run(rig, 10000);
    struct node *follower = rig_follower(rig);
    cr_assert_eq(node_statistics(follower).counters[REPLICA_COUNT_LINK_SILENT], 0);

    struct client peer = client_open(follower, (struct identity){true, 9, RIG_CELL, "nine"});
    RIG_UNTIL(rig, was_closed(&peer));
    cr_assert_eq(node_statistics(follower).counters[REPLICA_COUNT_LINK_SILENT], 1);
    rig_destroy(rig);
}

Test(connections, a_hello_names_the_replica_that_goes_on_to_be_the_next_master)
{
    struct rig *rig = rig_start(3);
    cr_assert_eq(client_greet(rig_master(rig), "admin").result.view.heir, 2);
    node_crash(&rig->nodes[2]);
    rig_run(rig, 10);
    cr_assert_eq(client_greet(rig_master(rig), "admin").result.view.heir, 3);
    cr_assert_null(node_start(&rig->nodes[2]));
    rig_run(rig, 2000);
    cr_assert_eq(client_greet(&rig->nodes[3], "admin").result.view.heir, 2);
    node_crash(rig_master(rig));
    cr_assert_eq(rig_master(rig)->number, 2);
    rig_destroy(rig);
}

static enum pawl_status hello_from(struct node *node, struct identity identity)
{
    struct client client = client_open(node, identity);
    return client_call(&client, (struct request){METHOD_HELLO, .hello.version = PROTOCOL_VERSION});
}

Test(connections, a_full_replica_keeps_room_for_other_principals_and_for_admin)
{
    struct rig *rig = rig_start(1);
    struct node *node = rig_master(rig);
    replica_limit_clients(node->replica, 16, "its limit");
    struct client silent = client_open(node, alice);
    for (int i = 1; i < 15; i++) cr_assert_eq(hello_from(node, alice), PAWL_OK);

    cr_assert_eq(hello_from(node, alice), PAWL_OVER_LIMIT);
    cr_assert_eq(hello_from(node, (struct identity){.name = "bob"}), PAWL_OK);
    cr_assert_eq(hello_from(node, (struct identity){.name = "carol"}), PAWL_OVER_LIMIT);
    cr_assert_eq(hello_from(node, (struct identity){.name = "admin"}), PAWL_OK);
    cr_assert_eq(node_statistics(node).admission.turned_away, 2);

    RIG_UNTIL(rig, was_closed(&silent));
    cr_assert_eq(node_statistics(node).admission.open, 16);
    rig_destroy(rig);
}

Test(connections, only_a_few_are_kept_to_be_told_that_there_is_no_room)
{
    struct rig *rig = rig_start(1);
    struct node *node = rig_master(rig);
    replica_limit_clients(node->replica, 0, "its limit");
    struct client last = {0};
    for (int i = 0; i < FRONTEND_MAX_TURNED_AWAY; i++) last = client_open(node, alice);
    cr_assert_null(replica_on_opened(node->replica, NULL, &alice, false, rig->now_ms));

    RIG_UNTIL(rig, was_closed(&last));
    cr_assert_eq(hello_from(node, alice), PAWL_OVER_LIMIT);
    rig_destroy(rig);
}
