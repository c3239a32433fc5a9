#include "tests/unit/net/fixture.h"

#include <arpa/inet.h>

struct fixture fixture;

static size_t on_input(void *owner, struct bytes input)
{
    struct end *end = owner;
    size_t size = end->unit > 0 ? input.size - input.size % end->unit : input.size;
    if (end->closes_on_input) {
        stream_close(end->stream);
        end->stream = NULL;
    }
    buffer_append(&end->received, input.data, size);
    if (input.size > end->largest_input) end->largest_input = input.size;
    return size;
}

static void on_drained(void *owner)
{
    ((struct end *)owner)->drained++;
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    struct end *end = owner;
    end->has_failed = true;
    end->failure = *failure;
    stream_close(end->stream);
    end->stream = NULL;
}

static void on_stream(void *owner, struct stream *stream)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    struct end *end = owner;
    end->stream = stream;
    stream_start(stream, &callbacks, end);
}

static void on_failure(void *owner, const char *remote, const struct net_failure *failure)
{
    struct end *end = owner;
    fixture.accept_failures += remote == NULL;
    end->has_failed = true;
    end->failure = *failure;
}

static void on_dialed(void *owner, struct stream *stream, const struct net_failure *failure)
{
    if (stream != NULL)
        on_stream(owner, stream);
    else
        on_closed(owner, failure);
}

static void reset(struct end *end)
{
    stream_close(end->stream);
    buffer_free(&end->received);
    *end = (struct end){0};
}

uint64_t in_days(int days)
{
    return clock_wall_ms() / 1000 + (uint64_t)days * SECONDS_PER_DAY;
}

void issue_client(const struct certificate_files *authority, const struct certificate_files *files,
                  uint64_t expires_s)
{
    struct identity alice = {.name = "alice", .expires_s = expires_s};
    expect_no_message(certificate_issue(authority, &alice, files));
}

struct tls *open_tls(const char *ca, const struct certificate_files *files)
{
    char *error = NULL;
    struct tls *tls = tls_open(&(struct tls_options){ca, files->certificate, files->key}, &error);
    expect_no_message(error);
    return tls;
}

void concatenate(const char *target, const char *first, const char *second)
{
    struct buffer both = {0};
    cr_assert(file_read(first, 9999, &both) == 0 && file_read(second, 9999, &both) == 0);
    scratch_write(target, (char *)both.data);
    buffer_free(&both);
}

int open_sockets(struct sockets *sockets)
{
    struct endpoints found;
    struct net_failure failure;
    cr_assert(lookup_now(&fixture.address, &found, &failure), "%s", failure.message);
    return sockets_listen(&fixture.address, &found, LISTEN_AS_RESOLVED, sockets);
}

void listen_with(size_t max_handshakes, uint64_t timeout_ms)
{
    listener_close(fixture.listener);
    fixture.address = (struct address){"127.0.0.1", 0};
    struct sockets sockets;
    cr_assert_eq(open_sockets(&sockets), 0);
    struct sockaddr_in bound = {0};
    socklen_t size = sizeof bound;
    cr_assert_eq(getsockname(sockets.descriptors[0], (struct sockaddr *)&bound, &size), 0);
    fixture.address.port = ntohs(bound.sin_port);
    struct listener_options options = {fixture.replica_tls, max_handshakes, timeout_ms,
                                       on_stream,           on_failure,     &fixture.server};
    fixture.listener = listener_start(fixture.loop, &sockets, &options);
}

struct dial *start_dial(const struct tls *tls, uint64_t timeout_ms)
{
    reset(&fixture.client);
    reset(&fixture.server);
    return dial_start(fixture.loop, tls, &fixture.address, timeout_ms, false, on_dialed,
                      &fixture.client);
}

void connect_ends(void)
{
    start_dial(fixture.client_tls, 60000);
    RUN_UNTIL(fixture.client.has_failed || (fixture.client.stream && fixture.server.stream));
    cr_assert_not(fixture.client.has_failed, "%s", fixture.client.failure.message);
}

int connect_silently(void)
{
    struct sockaddr_in target = {AF_INET, htons(fixture.address.port), {htonl(INADDR_LOOPBACK)}};
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(descriptor >= 0 &&
              connect(descriptor, (struct sockaddr *)&target, sizeof target) == 0);
    return descriptor;
}

void fixture_set_up(void)
{
    scratch_enter();
    struct identity replica = {true, 3, CELL, .expires_s = in_days(10)};
    expect_no_message(certificate_make_authority(FILES("ca"), in_days(20)));
    expect_no_message(certificate_issue(FILES("ca"), &replica, FILES("replica")));
    issue_client(FILES("ca"), FILES("alice"), in_days(10));

    char *error = NULL;
    fixture.replica_tls =
        tls_open(&(struct tls_options){"ca.crt", "replica.crt", "replica.key", true}, &error);
    expect_no_message(error);
    fixture.client_tls = open_tls("ca.crt", FILES("alice"));
    fixture.loop = ev_loop_new(0);
    listen_with(16, 60000);
}

void fixture_tear_down(void)
{
    reset(&fixture.client);
    reset(&fixture.server);
    listener_close(fixture.listener);
    tls_close(fixture.replica_tls);
    tls_close(fixture.client_tls);
    ev_loop_destroy(fixture.loop);
    scratch_leave();
}
