/* One client's requests must not take a replica's turns or memory from the others. */
#include "tests/unit/cell/rig.h"

TestSuite(fairness, .timeout = 120);

#define MEBIBYTE ((size_t)1 << 20)

static bool was_closed(const struct client *client)
{
    return client->end->other->closed;
}

static struct rig *start_with(struct replica_settings settings)
{
    struct rig *rig = rig_create(1);
    rig->nodes[1].settings = settings;
    cr_assert_null(node_start(&rig->nodes[1]));
    RIG_UNTIL(rig, node_statistics(&rig->nodes[1]).serving);
    return rig;
}

/* As client_call, without waiting, and confirming nothing. */
static void pipeline(struct client *client, struct request request)
{
    request.session = client->header.session;
    request.epoch = client->header.epoch;
    client->header.number += methods[request.method].class == CLASS_CHANGE;
    request.number = client->header.number;
    client_send(client, request);
}

struct received {
    size_t notices;
    size_t replies;
    size_t notices_before_reply;
};

static struct received *receive_all(struct client *client, struct received *received)
{
    struct bytes rest = buffer_bytes(&client->end->input);
    for (struct rpc_message message; rest.size > 0; rest = bytes_after(rest, message.frame.size)) {
        decoder_clear(&client->rig->decoder);
        cr_assert_eq(
            rpc_read(&client->rig->decoder, &(struct frame_scanner){0}, rest, rest.size, &message),
            FRAME_COMPLETE);
        if (message.type == RPC_NOTIFICATION)
            received->notices++;
        else if (received->replies++ == 0)
            received->notices_before_reply = received->notices;
    }
    client->end->input.size = 0;
    return received;
}

static void watch_root(struct client *client, size_t count, uint32_t flags)
{
    struct received received = {0};
    for (size_t id = 1; id <= count; id++) {
        pipeline(client,
                 (struct request){METHOD_WATCH, .watch.id = id, .path = TEXT("/"), .flags = flags});
        if (id % 500 != 0 && id != count) continue;
        RIG_UNTIL(client->rig, receive_all(client, &received)->replies == id);
    }
}

static struct request one_write(void)
{
    static struct operation write = {PAWL_DO_SET, {"/a", 2}, PAWL_CREATE};
    return (struct request){METHOD_TRANSACT, .transact.then = {&write, 1}};
}

Test(fairness, a_client_cannot_confirm_results_that_do_not_exist_yet)
{
    struct rig *rig = rig_start(1);
    struct client client = client_with_session(rig);
    struct request request = one_write();
    pipeline(&client, request);
    request.confirmed = 1;
    pipeline(&client, request);
    rig_run(rig, 100);
    cr_assert(was_closed(&client));
    rig_destroy(rig);
}

Test(fairness, a_transaction_is_answered_after_all_its_events_however_many_turns_they_take)
{
    enum {
        WATCHES = 20000
    };
    struct rig *rig = start_with((struct replica_settings){0});
    struct client client = client_with_session(rig);
    watch_root(&client, WATCHES, PAWL_RECURSIVE);
    pipeline(&client, one_write());
    pipeline(&client, (struct request){METHOD_CLOSE, .handle = 1});
    struct received received = {0};
    RIG_UNTIL(rig, receive_all(&client, &received)->replies == 2);
    cr_assert_eq(received.notices_before_reply, WATCHES);
    rig_destroy(rig);
}

/* Were each request to visit each watch, this would be billions of visits. */
Test(fairness, a_run_of_requests_visits_a_sessions_watches_only_once)
{
    struct rig *rig = start_with((struct replica_settings){0});
    struct client client = client_with_session(rig);
    watch_root(&client, 100000, PAWL_RECURSIVE | PAWL_LEADERS);
    for (int i = 0; i < 100000; i++) pipeline(&client, (struct request){METHOD_KEEPALIVE});
    for (int i = 0; i < 1000; i++) pipeline(&client, one_write());
    struct received received = {0};
    RIG_UNTIL(rig, receive_all(&client, &received)->replies == 101000);
    rig_destroy(rig);
}

Test(fairness, short_requests_that_make_many_nodes_are_applied_over_several_turns)
{
    enum {
        REQUESTS = 400
    };
    struct rig *rig =
        start_with((struct replica_settings){.master.batch_bytes = 8192, .apply_bytes = MEBIBYTE});
    char path[PAWL_MAX_PATH];
    for (size_t i = 0; i < sizeof path; i++) path[i] = "/a"[i % 2];
    struct request refused_at_last = {METHOD_CREATE, .path = {path, sizeof path},
                                      .flags = PAWL_PARENTS, .if_revision = 1};
    struct client clients[REQUESTS];
    for (size_t i = 0; i < REQUESTS; i++) clients[i] = client_with_session(rig);
    for (size_t i = 0; i < REQUESTS; i++) pipeline(&clients[i], refused_at_last);
    RIG_UNTIL(rig, node_statistics(rig_master(rig)).served.changes > 0);
    cr_assert_lt(node_statistics(rig_master(rig)).served.changes, REQUESTS / 4);
    RIG_UNTIL(rig, node_statistics(rig_master(rig)).served.changes == REQUESTS);
    rig_destroy(rig);
}

Test(fairness, deep_changes_wake_every_watch_above_them)
{
    struct rig *rig = start_with((struct replica_settings){0});
    struct client client = client_with_session(rig);
    struct client writer = client_with_session(rig);
    struct text paths[] = {TEXT("/a/b/c/d"), TEXT("/a/bb/c/d"), TEXT("/a/b/cc/d")};
    struct text watched[] = {TEXT("/"), TEXT("/a/b"), TEXT("/a/bb"), TEXT("/a/b/cc")};
    struct operation writes[COUNT_OF(paths)];
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        writes[i] = (struct operation){PAWL_DO_SET, paths[i], PAWL_CREATE | PAWL_PARENTS};
    struct request write_all = {METHOD_TRANSACT, .transact.then = {writes, COUNT_OF(writes)}};
    cr_assert_eq(client_call(&writer, write_all), PAWL_OK);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        struct request watch = {METHOD_WATCH, .watch.id = i, .path = watched[i],
                                .flags = PAWL_RECURSIVE};
        cr_assert_eq(client_call(&client, watch), PAWL_OK);
    }
    cr_assert_eq(client_call(&writer, write_all), PAWL_OK);
    struct received received = {0};
    RIG_UNTIL(rig, receive_all(&client, &received)->notices == COUNT_OF(watched));
    rig_destroy(rig);
}

Test(fairness, a_principals_unfinished_requests_are_bounded_over_all_its_connections)
{
    struct rig *rig = start_with((struct replica_settings){.frontend.buffer_bytes = MEBIBYTE});
    struct buffer start = {0};
    buffer_append(&start, "\xc6\x00\x50\x00\x00", 5);
    memset(buffer_reserve(&start, MEBIBYTE / 2), 0, MEBIBYTE / 2);
    start.size = MEBIBYTE / 2;
    struct client clients[20];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = client_greet(rig_master(rig), i == 0 ? "bob" : "alice");
        client_send_bytes(&clients[i], buffer_bytes(&start));
    }
    rig_run(rig, 10);
    size_t open = 0;
    for (size_t i = 1; i < COUNT_OF(clients); i++) open += !was_closed(&clients[i]);
    cr_assert_eq(open, 4);
    cr_assert_not(was_closed(&clients[0]));
    cr_assert(node_logged(rig_master(rig), "limit of 1 MiB"));
    buffer_free(&start);
    rig_destroy(rig);
}

Test(fairness, a_principals_unread_replies_are_bounded_and_its_readers_still_served)
{
    struct rig *rig = start_with((struct replica_settings){.frontend.buffer_bytes = MEBIBYTE});
    struct client reader = client_with_session(rig);
    client_fill(&reader, 1, MEBIBYTE / 2);
    struct request get = {METHOD_GET, .path = TEXT("/0")};
    struct client deaf[10];
    for (size_t i = 0; i < COUNT_OF(deaf); i++) {
        deaf[i] = client_with_session(rig);
        deaf[i].end->deaf = true;
        pipeline(&deaf[i], get);
    }
    rig_run(rig, 100);
    size_t unread = 0;
    for (size_t i = 0; i < COUNT_OF(deaf); i++) unread += deaf[i].end->input.size;
    cr_assert_lt(unread, 2 * MEBIBYTE);

    pipeline(&reader, get);
    for (int second = 0; second < 40; second++) {
        pipeline(&reader, (struct request){METHOD_KEEPALIVE});
        rig_run(rig, 1000);
    }
    cr_assert_gt(reader.end->input.size, MEBIBYTE / 2);
    cr_assert(was_closed(&deaf[0]) && !was_closed(&reader));
    rig_destroy(rig);
}

Test(fairness, a_principal_whose_new_sessions_outrun_the_log_is_paused_on_all_its_connections)
{
    struct rig *rig = rig_create(3);
    for (size_t number = 1; number <= 3; number++) {
        rig->nodes[number].settings =
            (struct replica_settings){.paxos.flight_slots = 1, .frontend.buffer_bytes = 4096};
        cr_assert_null(node_start(&rig->nodes[number]));
    }
    rig_run(rig, 1000);
    struct node *master = rig_master(rig);
    struct client writers[] = {client_with_session(rig), client_with_session(rig)};
    struct client bystander = client_greet(master, "bob");
    for (size_t number = 1; number <= 3; number++)
        if (number != master->number) node_crash(&rig->nodes[number]);
    for (uint64_t i = 0; i < 200; i++) {
        uint64_t nonce[] = {i, 1};
        client_send(&writers[0],
                    (struct request){METHOD_CREATE_SESSION, .epoch = writers[0].header.epoch,
                                     .create_session.nonce = bytes_of(nonce, sizeof nonce)});
        if (i % 100 == 0) rig_run(rig, 10);
    }
    rig_run(rig, 10);
    cr_assert_eq(client_call(&writers[1], (struct request){METHOD_STATUS}), PAWL_OK);
    cr_assert_eq(client_call(&bystander, (struct request){METHOD_STATUS}), PAWL_OK);
    cr_assert(writers[1].end->other->paused);
    cr_assert_not(bystander.end->other->paused);
    rig_destroy(rig);
}

Test(fairness, nothing_is_cached_through_a_handle_with_a_sequencer)
{
    struct rig *rig = rig_start(1);
    struct client client = client_greet(rig_master(rig), "admin");
    uint64_t nonce[] = {1, 2};
    struct request create = {METHOD_CREATE_SESSION,
                             .create_session.nonce = bytes_of(nonce, sizeof nonce)};
    cr_assert_eq(client_call(&client, create), PAWL_OK);
    client.header.session = client.result.session;
    struct request open = {METHOD_OPEN, .handle = 1, .path = TEXT("/lock"),
                           .flags = PAWL_WRITE | PAWL_CREATE};
    cr_assert_eq(client_call(&client, open), PAWL_OK);
    open = (struct request){METHOD_OPEN, .handle = 2, .path = TEXT("/pawl"),
                            .flags = PAWL_READ | PAWL_CACHE};
    cr_assert_eq(client_call(&client, open), PAWL_OK);
    struct request get = {METHOD_GET, .handle = 2, .flags = PAWL_CACHE};
    cr_assert_eq(client_call(&client, get), PAWL_OK);
    cr_assert(client.result.cacheable);

    cr_assert_eq(client_call(&client, (struct request){METHOD_ACQUIRE, .handle = 1}), PAWL_OK);
    struct request fence = {METHOD_SET_SEQUENCER, .handle = 2,
                            .sequencer = client.result.sequencer};
    cr_assert_eq(client_call(&client, fence), PAWL_OK);
    cr_assert_eq(client_call(&client, get), PAWL_OK);
    cr_assert_not(client.result.cacheable);
    rig_destroy(rig);
}

/* Each of these sequencers takes 3 KiB. Enough of them at once would get the connection closed. */
Test(fairness, an_attach_repeats_grants_only_as_fast_as_they_are_read)
{
    enum {
        LOCKS = 1000
    };
    struct rig *rig = start_with((struct replica_settings){0});
    struct client client = client_with_session(rig);
    struct received received = {0};
    for (size_t id = 1; id <= LOCKS; id++) {
        char path[PAWL_MAX_PATH];
        memset(path, '!', sizeof path);
        path[snprintf(path, sizeof path, "/%zu", id)] = '!';
        uint64_t confirmed = received.replies;
        pipeline(&client,
                 (struct request){METHOD_OPEN, .confirmed = confirmed, .handle = id,
                                  .path = {path, sizeof path}, .flags = PAWL_WRITE | PAWL_CREATE});
        pipeline(&client, (struct request){METHOD_ACQUIRE, .confirmed = confirmed, .handle = id});
        if (id % 250 == 0) RIG_UNTIL(rig, receive_all(&client, &received)->replies == 2 * id);
    }

    received = (struct received){0};
    client.end->deaf = true;
    pipeline(&client, (struct request){METHOD_ATTACH, .attach.attempt = 1});
    rig_run(rig, 100);
    cr_assert_lt(receive_all(&client, &received)->notices, LOCKS / 2);

    client.end->deaf = false;
    replica_on_drained(rig->nodes[1].replica, client.end->other->connection, 0);
    RIG_UNTIL(rig, receive_all(&client, &received)->notices == LOCKS);
    rig_destroy(rig);
}

Test(fairness, a_turn_sends_to_a_bounded_number_of_clients)
{
    struct rig *rig = rig_start(1);
    static struct client clients[600];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = client_greet(rig_master(rig), "admin");
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        client_send(&clients[i], (struct request){METHOD_LOCATE});
    rig_step(rig);
    size_t answered = 0;
    for (size_t i = 0; i < COUNT_OF(clients); i++) answered += clients[i].end->input.size > 0;
    cr_assert_eq(answered, 512);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        cr_assert_eq(client_receive(&clients[i], METHOD_LOCATE), PAWL_OK);
    rig_destroy(rig);
}
