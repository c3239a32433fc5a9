#include "tools/bench/swarm.h"

#include "client/loop/config.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/net/dial.h"
#include "tools/bench/bench.h"

#include <ev.h>
#include <stdlib.h>
#include <unistd.h>

struct swarm_client {
    struct client *core;
    ev_timer alarm;
    size_t calls;
};

struct connection {
    struct swarm_client *client;
    struct client_link *link;
    struct dial *dial;
    struct stream *stream;
};

static struct {
    struct client_config config;
    struct tls *tls;
    struct ev_loop *loop;
} swarm;

static void flush(struct swarm_client *client)
{
    uint64_t now_ms = clock_now_ms();
    client_flush(client->core, now_ms);
    uint64_t deadline_ms = client_deadline_ms(client->core);
    ev_timer_stop(swarm.loop, &client->alarm);
    if (deadline_ms == CLIENT_NEVER) return;
    ev_now_update(swarm.loop);
    ev_timer_set(&client->alarm, ((double)deadline_ms - (double)now_ms) / 1000, 0);
    ev_timer_start(swarm.loop, &client->alarm);
}

static void on_alarm(struct ev_loop *loop, ev_timer *alarm, int events)
{
    (void)loop;
    (void)events;
    flush(alarm->data);
}

static void on_core_close(void *context, void *closing)
{
    (void)context;
    struct connection *connection = closing;
    dial_cancel(connection->dial);
    stream_close(connection->stream);
    free(connection);
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    struct connection *connection = owner;
    struct swarm_client *client = connection->client;
    client_on_closed(client->core, connection->link, PAWL_NOT_SENT, failure->message,
                     clock_now_ms());
    on_core_close(client, connection);
    flush(client);
}

static size_t on_input(void *owner, struct bytes input)
{
    struct connection *connection = owner;
    struct swarm_client *client = connection->client;
    client_on_input(client->core, connection->link, input, clock_now_ms());
    flush(client);
    return input.size;
}

static void on_drained(void *owner)
{
    struct connection *connection = owner;
    struct swarm_client *client = connection->client;
    client_on_drained(client->core, connection->link);
    flush(client);
}

static void on_dialled(void *owner, struct stream *stream, const struct net_failure *failure)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    struct connection *connection = owner;
    struct swarm_client *client = connection->client;
    connection->dial = NULL;
    connection->stream = stream;
    if (stream == NULL) {
        on_closed(connection, failure);
        return;
    }
    stream_start(stream, &callbacks, connection);
    client_on_connected(client->core, connection->link, stream_identity(stream)->replica,
                        clock_now_ms());
    flush(client);
}

static void *on_core_dial(void *client, struct client_link *link, const char *text)
{
    struct address address;
    const char *problem = address_parse(text, &address);
    if (problem != NULL) bench_fail("%s: %s", text, problem);
    struct connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct connection){.client = client, .link = link};
    connection->dial = dial_start(swarm.loop, swarm.tls, &address, CLIENT_CONNECT_MS, true,
                                  on_dialled, connection);
    return connection;
}

static size_t on_core_send(void *context, void *connection, struct bytes bytes)
{
    (void)context;
    return stream_send(((struct connection *)connection)->stream, bytes);
}

static void on_complete(void *client, void *call, const struct client_outcome *outcome)
{
    (void)call;
    if (outcome->failure.status != PAWL_OK)
        bench_fail("a call failed: %s", pawl_status_name(outcome->failure.status));
    ((struct swarm_client *)client)->calls--;
}

/* No call has a deadline, and no handle asks for events. */
static void on_unexpected(void *context, void *subject)
{
    (void)context;
    (void)subject;
    abort();
}

static void on_event(void *context, const struct client_event *event)
{
    (void)context;
    if (event->type == PAWL_EVENT_EXPIRED) bench_fail("a session expired");
}

void swarm_start(const char *config)
{
    char *problem = client_config_read(config, &swarm.config);
    if (problem != NULL) bench_fail("%s", problem);
    struct tls_options files = {swarm.config.ca, swarm.config.certificate, swarm.config.key, false};
    swarm.tls = tls_open(&files, &problem);
    if (swarm.tls == NULL) bench_fail("%s", problem);
    swarm.loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    if (swarm.loop == NULL) bench_fail("cannot make an event loop");
}

struct swarm_client *swarm_add(void)
{
    struct swarm_client *client = memory_zeroed(sizeof *client);
    struct client_settings settings = {
        .effects = {client, on_core_dial, on_core_send, on_core_close, on_complete, on_unexpected,
                    on_event, on_unexpected},
        .lineage = swarm.config.lineage,
        .addresses = (const char *const *)swarm.config.replicas.items,
        .address_count = swarm.config.replicas.count,
        .host = TEXT("swarm"),
        .pid = (uint32_t)getpid(),
    };
    random_fill(settings.seed, sizeof settings.seed);
    client->core = client_create(&settings);
    ev_init(&client->alarm, on_alarm);
    /* Input comes first, or a long turn would pass for the master's silence. */
    ev_set_priority(&client->alarm, EV_MINPRI);
    client->alarm.data = client;
    return client;
}

struct client *swarm_core(struct swarm_client *client)
{
    return client->core;
}

struct client_ticket swarm_ticket(struct swarm_client *client)
{
    client->calls++;
    return (struct client_ticket){.context = client};
}

void swarm_finish(struct swarm_client *client)
{
    flush(client);
    while (client->calls > 0) ev_run(swarm.loop, EVRUN_ONCE);
}

static void on_awaited(int events, void *argument)
{
    (void)events;
    (void)argument;
    ev_break(swarm.loop, EVBREAK_ONE);
}

void swarm_run(uint64_t duration_ms)
{
    ev_once(swarm.loop, -1, 0, (double)duration_ms / 1000, on_awaited, NULL);
    ev_run(swarm.loop, 0);
}

void swarm_await_input(int descriptor)
{
    ev_once(swarm.loop, descriptor, EV_READ, -1, on_awaited, NULL);
    ev_run(swarm.loop, 0);
}
