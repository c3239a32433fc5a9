/* The one file that knows all the gateway's parts. It passes the shell's calls and the client
 * core's effects on to them. */
#include "gateways/zookeeper/core/gateway.h"

#include "gateways/zookeeper/core/connection.h"
#include "gateways/zookeeper/core/root.h"

#include <stdlib.h>

struct zk_gateway {
    struct zk_context context;
    struct zk_root root;
    struct zk_connections connections;
};

static void on_complete(void *context, void *call_context, const struct client_outcome *outcome)
{
    (void)context;
    struct zk_call *call = call_context;
    call->complete(call, outcome);
}

/* No call of the gateway's has a deadline. */
static void on_overdue(void *context, void *call_context)
{
    (void)context;
    (void)call_context;
}

static void on_event(void *context, const struct client_event *event)
{
    (void)context;
    task_wake(event->session_context);
}

static void on_changes(void *context, void *watch_context, const struct notice *notice)
{
    (void)context;
    zk_subscription_on_changes(watch_context, notice);
}

static void on_watched(void *context, void *session_context)
{
    (void)context;
    task_wake(session_context);
}

struct client_effects zk_client_effects(void)
{
    return (struct client_effects){.complete = on_complete,
                                   .overdue = on_overdue,
                                   .event = on_event,
                                   .changes = on_changes,
                                   .watched = on_watched};
}

struct zk_gateway *zk_gateway_create(const struct zk_settings *settings, uint64_t now_ms)
{
    struct zk_gateway *gateway = memory_allocate(sizeof *gateway);
    zk_context_init(&gateway->context, settings);
    gateway->context.now_ms = now_ms;
    zk_root_init(&gateway->root, &gateway->context);
    zk_connections_init(&gateway->connections, &gateway->context);
    return gateway;
}

void zk_gateway_destroy(struct zk_gateway *gateway, uint64_t now_ms)
{
    gateway->context.now_ms = now_ms;
    zk_connections_close(&gateway->connections);
    zk_root_free(&gateway->root);
    zk_context_free(&gateway->context);
    free(gateway);
}

struct zk_connection *zk_gateway_accept(struct zk_gateway *gateway, void *socket,
                                        const struct zk_peer *peer, uint64_t now_ms)
{
    gateway->context.now_ms = now_ms;
    return zk_connections_add(&gateway->connections, socket, peer);
}

size_t zk_on_input(struct zk_connection *connection, struct bytes input, uint64_t now_ms)
{
    connection->connections->context->now_ms = now_ms;
    return zk_connection_take_input(connection, input);
}

void zk_on_drained(struct zk_connection *connection, uint64_t now_ms)
{
    connection->connections->context->now_ms = now_ms;
    zk_outlet_recharge(&connection->outlet, &connection->outlet.backlog, 0);
    task_wake(&connection->outlet.task);
}

void zk_on_closed(struct zk_connection *connection, uint64_t now_ms)
{
    connection->connections->context->now_ms = now_ms;
    connection->outlet.socket = NULL;
    zk_outlet_end(&connection->outlet, ZK_DROPPED);
}

void zk_gateway_flush(struct zk_gateway *gateway, uint64_t now_ms)
{
    struct zk_context *context = &gateway->context;
    context->now_ms = now_ms;
    bool was_starting = context->service == ZK_STARTING;
    tasks_run(&context->tasks, now_ms);
    if (was_starting && context->service != ZK_STARTING) zk_connections_wake(&gateway->connections);
    zk_connections_shed(&gateway->connections);
}

bool zk_gateway_needs_flush(const struct zk_gateway *gateway)
{
    return gateway->context.tasks.awake_count > 0;
}

uint64_t zk_gateway_deadline_ms(const struct zk_gateway *gateway)
{
    return deadlines_next_ms(&gateway->context.tasks.deadlines);
}

enum pawl_status zk_gateway_state(const struct zk_gateway *gateway, const char **why)
{
    return zk_root_state(&gateway->root, why);
}

const struct zk_statistics *zk_gateway_statistics(const struct zk_gateway *gateway)
{
    return &gateway->context.statistics;
}
