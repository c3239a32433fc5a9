#include "tools/bench/swarm.h"

#include "client/loop/loop.h"
#include "common/base/memory.h"
#include "tools/bench/bench.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>

struct swarm_client {
    struct client_driver driver;
    size_t calls; /* Those that have not ended. */
};

static struct {
    struct client_config config;
    struct ev_loop *events;
    struct client_loop *loop;
} swarm;

static void on_complete(void *driver, void *context, const struct client_outcome *outcome)
{
    (void)driver;
    struct swarm_client *client = context;
    if (outcome->failure.status != PAWL_OK)
        bench_fail("a call failed: %s", pawl_status_name(outcome->failure.status));
    if (--client->calls == 0) ev_break(swarm.events, EVBREAK_ONE);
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
    swarm.events = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    if (swarm.events == NULL) bench_fail("cannot make an event loop");
    swarm.loop =
        client_loop_open(swarm.events, &swarm.config, &(struct client_loop_hooks){0}, &problem);
    if (swarm.loop == NULL) bench_fail("%s", problem != NULL ? problem : strerror(errno));
}

struct swarm_client *swarm_add(void)
{
    static const struct client_effects effects = {.complete = on_complete,
                                                  .overdue = on_unexpected,
                                                  .event = on_event,
                                                  .events_ready = on_unexpected};
    struct swarm_client *client = memory_zeroed(sizeof *client);
    int error = client_driver_start(&client->driver, swarm.loop, &swarm.config, effects);
    if (error != 0) bench_fail("cannot start a client: %s", strerror(error));
    return client;
}

struct client *swarm_core(struct swarm_client *client)
{
    return client->driver.core;
}

struct client_ticket swarm_ticket(struct swarm_client *client)
{
    client->calls++;
    client_driver_flush_after_turn(&client->driver);
    return (struct client_ticket){.context = client};
}

void swarm_finish(struct swarm_client *client)
{
    while (client->calls > 0) ev_run(swarm.events, 0);
}

static void on_awaited(int events, void *argument)
{
    (void)events;
    (void)argument;
    ev_break(swarm.events, EVBREAK_ONE);
}

void swarm_run(uint64_t duration_ms)
{
    ev_once(swarm.events, -1, 0, (double)duration_ms / 1000, on_awaited, NULL);
    ev_run(swarm.events, 0);
}

void swarm_await_input(int descriptor)
{
    ev_once(swarm.events, descriptor, EV_READ, -1, on_awaited, NULL);
    ev_run(swarm.events, 0);
}
