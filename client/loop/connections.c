#include "client/loop/connections.h"

#include "common/base/clock.h"
#include "common/net/crypto.h"
#include "common/net/dial.h"
#include "common/net/lookup.h"

#include <stdlib.h>
#include <sys/epoll.h>

/* A dial waits this long for the certificate files to be read again, and then uses the old ones. */
static const double reload_patience_s = 0.1;

struct loop_connection {
    STAILQ_ENTRY(loop_connection) entry;
    LIST_ENTRY(loop_connection) open_entry;
    struct loop_connections *connections;
    struct client *core;
    void *owner;
    struct client_link *link; /* NULL once the core has closed it. */
    char *address;            /* Until it is dialled. */
    struct dial *dial;        /* While it is being dialled. */
    struct stream *stream;    /* From then on, */
    int descriptor;           /* with its socket. */
};

static void wake(const struct loop_connections *connections)
{
    const struct connections_callbacks *callbacks = &connections->callbacks;
    if (callbacks->wake != NULL) callbacks->wake(callbacks->context);
}

static void enqueue(struct loop_connection *connection)
{
    STAILQ_INSERT_TAIL(&connection->connections->queued, connection, entry);
    wake(connection->connections);
}

void *connections_add(struct loop_connections *connections, struct client *core,
                      struct client_link *link, const char *address, void *owner)
{
    struct loop_connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct loop_connection){.connections = connections,
                                           .core = core,
                                           .owner = owner,
                                           .link = link,
                                           .address = text_copy(text_of(address))};
    enqueue(connection);
    return connection;
}

size_t connections_on_send(void *context, void *sending, struct bytes bytes)
{
    (void)context;
    struct loop_connection *connection = sending;
    size_t backlog = stream_send(connection->stream, bytes);
    /* The loop has to start watching for room, or to report the failure. */
    if (backlog > 0 || stream_has_failed(connection->stream)) wake(connection->connections);
    return backlog;
}

/* If the kernel has no room for it in the set, the loop goes on watching it. */
static void share(const struct loop_connection *connection)
{
    int epoll = connection->connections->epoll;
    struct epoll_event event = {EPOLLIN, {.fd = connection->descriptor}};
    if (epoll >= 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, connection->descriptor, &event) == 0)
        stream_leave_reading(connection->stream);
}

void connections_share_input(struct loop_connections *connections, int epoll)
{
    connections->epoll = epoll;
    struct loop_connection *connection;
    LIST_FOREACH (connection, &connections->open, open_entry) share(connection);
    wake(connections);
}

void connections_read(struct loop_connections *connections, int descriptor)
{
    struct loop_connection *connection;
    LIST_FOREACH (connection, &connections->open, open_entry)
        if (connection->descriptor == descriptor) break;
    if (connection == NULL) return;
    size_t backlog = stream_backlog(connection->stream);
    stream_receive(connection->stream);
    /* TLS may have an answer of its own to send. */
    if (stream_backlog(connection->stream) > backlog) wake(connections);
}

static void leave_open_list(struct loop_connection *connection)
{
    LIST_REMOVE(connection, open_entry);
    /* A close would not take it out of the set while a forked child has a copy. */
    int epoll = connection->connections->epoll;
    if (epoll >= 0) epoll_ctl(epoll, EPOLL_CTL_DEL, connection->descriptor, NULL);
}

void connections_on_close(void *context, void *closing)
{
    (void)context;
    struct loop_connection *connection = closing;
    connection->link = NULL;
    if (connection->stream != NULL) leave_open_list(connection);
    /* One that has not been dialled is still in a queue. */
    if (connection->address == NULL) enqueue(connection);
}

void connections_on_may_dial(void *context, const char *text)
{
    (void)context;
    struct address address;
    if (address_parse(text, &address) == NULL) lookup_ahead(&address);
}

static void free_connection(struct loop_connection *connection)
{
    dial_cancel(connection->dial);
    stream_close(connection->stream);
    free(connection->address);
    free(connection);
}

/* The core, for a call that tells it something. */
static struct client *core_to_tell(const struct loop_connection *connection)
{
    connection->connections->callbacks.on_core_changed(connection->owner);
    return connection->core;
}

static void report_end(struct loop_connection *connection, enum pawl_status status,
                       const char *reason)
{
    if (connection->link == NULL) return;
    client_on_closed(core_to_tell(connection), connection->link, status, reason, clock_now_ms());
    if (connection->stream != NULL)
        connections_on_close(NULL, connection);
    else
        free_connection(connection);
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    bool refused = failure->cause == NET_UNTRUSTED || failure->cause == NET_REJECTED;
    report_end(owner, refused ? PAWL_BAD_CERTIFICATE : PAWL_NOT_SENT, failure->message);
}

static size_t on_input(void *owner, struct bytes input)
{
    struct loop_connection *connection = owner;
    const struct connections_callbacks *callbacks = &connection->connections->callbacks;
    const char *refusal =
        callbacks->refuse_input != NULL ? callbacks->refuse_input(callbacks->context) : NULL;
    if (refusal != NULL)
        report_end(connection, PAWL_SYSTEM_ERROR, refusal);
    else if (connection->link != NULL)
        client_on_input(core_to_tell(connection), connection->link, input, clock_now_ms());
    return input.size;
}

static void on_drained(void *owner)
{
    struct loop_connection *connection = owner;
    if (connection->link != NULL) client_on_drained(core_to_tell(connection), connection->link);
}

static void on_dialled(void *owner, struct stream *stream, const struct net_failure *failure)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    struct loop_connection *connection = owner;
    connection->dial = NULL;
    connection->stream = stream;
    if (stream == NULL) {
        on_closed(connection, failure);
    } else if (connection->link != NULL) {
        stream_start(stream, &callbacks, connection);
        connection->descriptor = stream_descriptor(stream);
        LIST_INSERT_HEAD(&connection->connections->open, connection, open_entry);
        share(connection);
        client_on_connected(core_to_tell(connection), connection->link,
                            stream_identity(stream)->replica, clock_now_ms());
    }
}

static void dial(struct loop_connection *connection)
{
    struct loop_connections *connections = connection->connections;
    struct address address;
    const char *problem = address_parse(connection->address, &address);
    if (problem != NULL) {
        report_end(connection, PAWL_NOT_SENT, problem);
    } else if (crypto_is_shut_down()) {
        report_end(connection, PAWL_SYSTEM_ERROR, CRYPTO_SHUT_DOWN_MESSAGE);
    } else {
        free(connection->address);
        connection->address = NULL;
        connection->dial = dial_start(connections->events, connections->tls, &address,
                                      CLIENT_CONNECT_MS, true, on_dialled, connection);
    }
}

static void dial_those_waiting(struct loop_connections *connections)
{
    ev_timer_stop(connections->events, &connections->reload_patience);
    struct loop_connection *connection;
    while ((connection = STAILQ_FIRST(&connections->awaiting_reload)) != NULL) {
        STAILQ_REMOVE_HEAD(&connections->awaiting_reload, entry);
        if (connection->link != NULL)
            dial(connection);
        else
            free_connection(connection);
    }
}

/* If the files are unusable, perhaps half replaced, the old credentials serve for these dials. */
static void on_reloaded(void *owner, const char *error)
{
    (void)error;
    dial_those_waiting(owner);
}

static void on_reload_slow(struct ev_loop *events, ev_timer *watcher, int revents)
{
    (void)events;
    (void)revents;
    dial_those_waiting(CONTAINER_OF(watcher, struct loop_connections, reload_patience));
}

static void reload_and_dial(struct loop_connection *connection)
{
    struct loop_connections *connections = connection->connections;
    ev_timer *patience = &connections->reload_patience;
    /* Timers count from the loop's time, which is old if the loop has not run lately. */
    ev_now_update(connections->events);
    if (!tls_is_reloading(connections->tls) &&
        tls_start_reload(connections->tls, connections->events, on_reloaded, connections) == 0) {
        ev_timer_init(patience, on_reload_slow, reload_patience_s, 0);
        ev_set_priority(patience, EV_MINPRI);
        ev_timer_start(connections->events, patience);
    }
    if (ev_is_active(patience))
        STAILQ_INSERT_TAIL(&connections->awaiting_reload, connection, entry);
    else
        dial(connection);
}

void connections_init(struct loop_connections *connections, struct ev_loop *events, struct tls *tls,
                      struct connections_callbacks callbacks)
{
    *connections = (struct loop_connections){events, tls, callbacks, .epoll = -1};
    STAILQ_INIT(&connections->queued);
    STAILQ_INIT(&connections->awaiting_reload);
}

void connections_dial_and_close(struct loop_connections *connections)
{
    struct loop_connection *connection;
    while ((connection = STAILQ_FIRST(&connections->queued)) != NULL) {
        STAILQ_REMOVE_HEAD(&connections->queued, entry);
        if (connection->link != NULL)
            reload_and_dial(connection);
        else
            free_connection(connection);
    }
}

void connections_finish(struct loop_connections *connections)
{
    connections_dial_and_close(connections);
    dial_those_waiting(connections);
}
