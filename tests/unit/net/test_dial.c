#include "tests/unit/net/fixture.h"

#include <dlfcn.h>
#include <netdb.h>
#include <semaphore.h>
#include <sys/resource.h>

TestSuite(dial, .timeout = 120, .init = fixture_set_up, .fini = fixture_tear_down);

static struct end *const client = &fixture.client;
static struct end *const server = &fixture.server;

/* What any name stands for: up to two numeric addresses. */
static const char *name_addresses[2];
static sem_t hang_began, hang_ends;

/* Stands in for the resolver, so that no test asks a real one. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (strstr(name, ".test") == NULL || (req->ai_flags & AI_NUMERICHOST) != 0)
        return real(name, service, req, pai);
    if (strcmp(name, "hangs.test") == 0) {
        sem_post(&hang_began);
        sem_wait(&hang_ends);
    }
    if (name_addresses[0] == NULL) return EAI_NONAME;
    int error = real(name_addresses[0], service, req, pai);
    if (error != 0 || name_addresses[1] == NULL) return error;
    return real(name_addresses[1], service, req, &(*pai)->ai_next);
}

static void use_host(const char *host)
{
    snprintf(fixture.address.host, sizeof fixture.address.host, "%s", host);
}

static int listen_silently(void)
{
    struct sockets sockets;
    cr_assert_eq(open_sockets(&sockets), 0);
    return sockets.descriptors[0];
}

static void expect_dial_failure(uint64_t timeout_ms, enum net_cause cause, const char *words)
{
    start_dial(fixture.client_tls, timeout_ms);
    cr_assert_not(client->has_failed, "the call made the callback");
    RUN_UNTIL(client->has_failed);
    cr_assert_eq(client->failure.cause, cause, "%s", client->failure.message);
    cr_assert_not_null(strstr(client->failure.message, words), "%s", client->failure.message);
}

Test(dial, a_closed_port_is_a_refusal_and_a_silent_one_is_not)
{
    use_host("127.0.0.2");
    expect_dial_failure(60000, NET_REFUSED, "connection refused");

    int silent = listen_silently();
    expect_dial_failure(20, NET_UNREACHABLE, "no answer within 20ms");
    close(silent);
}

Test(dial, a_name_is_looked_up_at_each_dial_and_each_address_is_tried)
{
    use_host("moves.test");
    expect_dial_failure(60000, NET_UNREACHABLE, "cannot look up its name");
    name_addresses[0] = "127.0.0.2";
    expect_dial_failure(60000, NET_REFUSED, "connection refused");
    name_addresses[1] = "127.0.0.1";
    connect_ends();
}

Test(dial, a_hung_look_up_holds_up_neither_other_dials_nor_a_shutdown)
{
    sem_init(&hang_began, 0, 0);
    sem_init(&hang_ends, 0, 0);
    name_addresses[0] = "127.0.0.1";
    use_host("hangs.test");
    struct dial *hung = start_dial(fixture.client_tls, 60000);
    sem_wait(&hang_began);

    use_host("works.test");
    connect_ends();
    dial_cancel(hung);
    sem_post(&hang_ends);
    connect_ends();
}

Test(dial, a_silent_address_does_not_hold_up_the_next)
{
    use_host("127.0.0.2");
    int silent = listen_silently();
    name_addresses[0] = "127.0.0.2";
    name_addresses[1] = "127.0.0.1";
    use_host("two.test");
    start_dial(fixture.client_tls, 3600 * UINT64_C(1000));
    RUN_UNTIL(client->stream != NULL);
    close(silent);
}

Test(dial, the_last_good_address_serves_while_the_resolver_fails_or_hangs)
{
    sem_init(&hang_began, 0, 0);
    sem_init(&hang_ends, 0, 1);
    name_addresses[0] = "127.0.0.1";
    use_host("hangs.test");
    connect_ends();
    name_addresses[0] = NULL;
    sem_post(&hang_ends);
    connect_ends();
    for (int i = 0; i < 10; i++) connect_ends();
    int queries;
    sem_getvalue(&hang_began, &queries);
    cr_assert_lt(queries, 7, "hung look-ups pile up");
}

Test(dial, a_name_whose_port_is_taken_at_one_address_is_not_shared)
{
    struct sockets sockets;
    name_addresses[0] = "127.0.0.2";
    name_addresses[1] = "127.0.0.1";
    use_host("two.test");
    cr_assert_eq(open_sockets(&sockets), EADDRINUSE);
    use_host("127.0.0.2");
    cr_assert_eq(open_sockets(&sockets), 0);
}

Test(dial, a_name_is_listened_on_at_each_of_its_addresses_once)
{
    struct sockets sockets;
    const char *pairs[][2] = {
        {"127.0.0.2", "127.0.0.3"}, {"127.0.0.4", "127.0.0.4"}, {"192.0.2.1", "127.0.0.5"}};
    use_host("two.test");
    for (size_t i = 0; i < 3; i++) {
        memcpy((void *)name_addresses, (void *)pairs[i], sizeof name_addresses);
        cr_assert_eq(open_sockets(&sockets), 0);
        cr_assert_eq(sockets.count, i == 1 ? 1 : 2);
    }
}

Test(dial, silent_strangers_give_up_their_places_to_a_real_client)
{
    listen_with(2, 3000);
    int strangers[] = {connect_silently(), connect_silently()};
    connect_ends();
    cr_assert(server->has_failed, "the cap let a third handshake in");
    cr_assert_not_null(strstr(server->failure.message, "did not finish"));
    close(strangers[0]);
    close(strangers[1]);
}

Test(dial, an_unfinished_handshake_is_timed_out)
{
    listen_with(16, 20);
    int stranger = connect_silently();
    RUN_UNTIL(server->has_failed);
    char byte;
    cr_assert_eq(read(stranger, &byte, 1), 0);
    close(stranger);
}

Test(dial, plain_text_is_refused_and_harms_nobody)
{
    int stranger = connect_silently();
    cr_assert_eq(file_write_descriptor(stranger, text_bytes(TEXT("GET / HTTP/1.0\r\n\r\n"))), 0);
    RUN_UNTIL(server->has_failed);
    cr_assert_not_null(strstr(server->failure.message, "does not speak TLS"));
    close(stranger);
    connect_ends();
}

Test(dial, with_no_descriptor_left_the_listener_waits_and_then_recovers)
{
    int stranger = connect_silently();
    struct rlimit before;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &before), 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    RUN_UNTIL(fixture.accept_failures == 1);
    uint64_t start_ms = clock_now_ms();
    RUN_UNTIL(fixture.accept_failures == 3);
    setrlimit(RLIMIT_NOFILE, &before);
    cr_assert_lt(10, clock_now_ms() - start_ms, "the listener spins");
    close(stranger);
    connect_ends();
}
