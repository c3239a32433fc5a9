#include "tests/unit/net/fixture.h"

static void set_up(void)
{
    fixture_set_up();
    connect_ends();
}

TestSuite(stream, .timeout = 120, .init = set_up, .fini = fixture_tear_down);

static struct end *const client = &fixture.client;
static struct end *const server = &fixture.server;

static void send_text(struct end *end, const char *text)
{
    stream_send(end->stream, text_bytes(text_of(text)));
}

/* Sends counting numbers until the kernel is full, and returns them. */
static struct buffer send_until_backlog(struct end *end)
{
    struct buffer sent = {0};
    for (size_t backlog = 0; backlog < 100000;) {
        size_t start = sent.size;
        for (int i = 0; i < 12345; i++) buffer_append_u64(&sent, sent.size);
        backlog = stream_send(end->stream, bytes_after(buffer_bytes(&sent), start));
    }
    return sent;
}

Test(stream, each_end_learns_who_the_other_is)
{
    const struct identity *replica = stream_identity(client->stream);
    cr_assert(replica->is_replica && replica->replica == 3 && replica->cell == CELL);
    cr_assert_not(stream_identity(server->stream)->is_replica);
    cr_assert_str_eq(stream_identity(server->stream)->name, "alice");
    cr_assert_eq(strncmp(stream_remote(server->stream), "127.0.0.1:", 10), 0);
}

Test(stream, a_message_that_comes_with_the_handshake_is_delivered)
{
    start_dial(fixture.client_tls, 60000);
    RUN_UNTIL(client->stream != NULL);
    send_text(client, "hello");
    RUN_UNTIL(server->received.size == 5);
    cr_assert_arr_eq(server->received.data, "hello", 5);
}

Test(stream, unconsumed_input_comes_again_with_what_follows)
{
    server->unit = 4;
    send_text(client, "abcdef");
    RUN_UNTIL(server->received.size == 4);
    send_text(client, "gh");
    RUN_UNTIL(server->received.size == 8);
    cr_assert_arr_eq(server->received.data, "abcdefgh", 8);
}

Test(stream, resuming_offers_unconsumed_input_although_nothing_new_came)
{
    server->unit = 100;
    send_text(client, "abc");
    RUN_UNTIL(server->largest_input == 3);
    stream_pause(server->stream);
    server->unit = 0;
    stream_resume(server->stream);
    cr_assert_eq(server->received.size, 0, "a call made a callback");
    RUN_UNTIL(server->received.size == 3);
}

Test(stream, a_paused_reader_holds_the_writer_back_and_then_gets_everything_in_fair_shares)
{
    stream_pause(server->stream);
    struct buffer sent = send_until_backlog(client);
    ev_run(fixture.loop, EVRUN_NOWAIT);
    cr_assert_eq(server->received.size, 0);

    stream_resume(server->stream);
    RUN_UNTIL(server->received.size >= sent.size);
    cr_assert(bytes_equal(buffer_bytes(&server->received), buffer_bytes(&sent)));
    cr_assert(client->drained == 1 && stream_backlog(client->stream) == 0);
    cr_assert_lt(server->largest_input, 400000);
    buffer_free(&sent);
}

Test(stream, the_owner_may_close_it_in_the_middle_of_input)
{
    server->closes_on_input = true;
    send_text(client, "bye");
    RUN_UNTIL(client->has_failed);
    cr_assert_arr_eq(server->received.data, "bye", 3);
    cr_assert_not(server->has_failed, "a callback followed the close");
}

Test(stream, writing_to_a_closed_peer_is_a_failure_and_no_signal)
{
    signal(SIGPIPE, SIG_DFL);
    stream_pause(client->stream);
    stream_close(server->stream);
    server->stream = NULL;
    while (!client->has_failed) {
        send_text(client, "anyone there?");
        ev_run(fixture.loop, EVRUN_NOWAIT);
    }
    cr_assert_eq(client->failure.cause, NET_CLOSED);
}
