/* The core's connections. Any thread may flush the core, and so send; dialling and closing are left
 * as errands for the I/O thread. */
#include "client/library/reserve.h"
#include "client/library/shell.h"
#include "common/base/clock.h"
#include "common/net/crypto.h"
#include "common/net/dial.h"
#include "common/net/lookup.h"

#include <stdlib.h>

/* A dial waits this long for the certificate files to be read again, and then uses the old ones. */
static const double reload_patience_s = 0.1;

struct shell_connection {
    STAILQ_ENTRY(shell_connection) entry;
    struct pawl_client *client;
    struct client_link *link; /* NULL once the core has closed it. */
    char *address;            /* Until it is dialled. */
    struct dial *dial;
    struct stream *stream;
};

static void add_errand(struct shell_connection *connection)
{
    STAILQ_INSERT_TAIL(&connection->client->io.errands, connection, entry);
    shell_io_wake(connection->client);
}

void *shell_on_dial(void *context, struct client_link *link, const char *address)
{
    struct shell_connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct shell_connection){
        .client = context, .link = link, .address = text_copy(text_of(address))};
    add_errand(connection);
    return connection;
}

size_t shell_on_send(void *context, void *shell_connection, struct bytes bytes)
{
    struct shell_connection *connection = shell_connection;
    size_t backlog = stream_send(connection->stream, bytes);
    /* The loop has to start watching for room, or to report the failure. */
    if (backlog > 0 || stream_has_failed(connection->stream)) shell_io_wake(context);
    return backlog;
}

void shell_on_close(void *context, void *shell_connection)
{
    (void)context;
    struct shell_connection *connection = shell_connection;
    connection->link = NULL;
    if (connection->address == NULL) add_errand(connection);
}

void shell_on_may_dial(void *context, const char *text)
{
    (void)context;
    struct address address;
    if (address_parse(text, &address) == NULL) lookup_ahead(&address);
}

static void free_connection(struct shell_connection *connection)
{
    dial_cancel(connection->dial);
    stream_close(connection->stream);
    free(connection->address);
    free(connection);
}

static void report_end(struct shell_connection *connection, enum pawl_status status,
                       const char *reason)
{
    if (connection->link == NULL) return;
    client_on_closed(connection->client->core, connection->link, status, reason, clock_now_ms());
    free_connection(connection);
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    bool refused = failure->cause == NET_UNTRUSTED || failure->cause == NET_REJECTED;
    report_end(owner, refused ? PAWL_BAD_CERTIFICATE : PAWL_NOT_SENT, failure->message);
}

static size_t on_input(void *owner, struct bytes input)
{
    struct shell_connection *connection = owner;
    if (reserve_is_critical())
        report_end(connection, PAWL_SYSTEM_ERROR, OUT_OF_MEMORY_MESSAGE);
    else if (connection->link != NULL)
        client_on_input(connection->client->core, connection->link, input, clock_now_ms());
    return input.size;
}

static void on_drained(void *owner)
{
    struct shell_connection *connection = owner;
    if (connection->link != NULL) client_on_drained(connection->client->core, connection->link);
}

static void on_dialled(void *owner, struct stream *stream, const struct net_failure *failure)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    struct shell_connection *connection = owner;
    connection->dial = NULL;
    connection->stream = stream;
    if (stream == NULL) {
        on_closed(connection, failure);
    } else if (connection->link != NULL) {
        stream_start(stream, &callbacks, connection);
        client_on_connected(connection->client->core, connection->link,
                            stream_identity(stream)->replica, clock_now_ms());
    }
}

static void dial(struct shell_connection *connection)
{
    struct pawl_client *client = connection->client;
    struct address address;
    const char *problem = address_parse(connection->address, &address);
    if (problem != NULL) {
        report_end(connection, PAWL_NOT_SENT, problem);
    } else if (crypto_is_shut_down()) {
        report_end(connection, PAWL_SYSTEM_ERROR, CRYPTO_SHUT_DOWN_MESSAGE);
    } else {
        free(connection->address);
        connection->address = NULL;
        connection->dial = dial_start(client->io.loop, client->io.tls, &address, CLIENT_CONNECT_MS,
                                      true, on_dialled, connection);
    }
}

static void dial_those_waiting(struct pawl_client *client)
{
    ev_timer_stop(client->io.loop, &client->io.reload_patience);
    struct shell_connection *connection;
    while ((connection = STAILQ_FIRST(&client->io.awaiting_reload)) != NULL) {
        STAILQ_REMOVE_HEAD(&client->io.awaiting_reload, entry);
        if (connection->link != NULL)
            dial(connection);
        else
            free_connection(connection);
    }
}

/* Files that are half replaced leave the old credentials in use, until the next dial. */
static void on_reloaded(void *owner, const char *error)
{
    (void)error;
    dial_those_waiting(owner);
}

static void on_reload_slow(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)watcher;
    (void)events;
    dial_those_waiting(ev_userdata(loop));
}

static void reload_and_dial(struct shell_connection *connection)
{
    struct pawl_client *client = connection->client;
    ev_timer *patience = &client->io.reload_patience;
    if (!tls_is_reloading(client->io.tls) &&
        tls_start_reload(client->io.tls, client->io.loop, on_reloaded, client) == 0) {
        ev_timer_init(patience, on_reload_slow, reload_patience_s, 0);
        ev_set_priority(patience, EV_MINPRI);
        ev_timer_start(client->io.loop, patience);
    }
    if (ev_is_active(patience))
        STAILQ_INSERT_TAIL(&client->io.awaiting_reload, connection, entry);
    else
        dial(connection);
}

void shell_run_errands(struct pawl_client *client)
{
    struct shell_connection *connection;
    while ((connection = STAILQ_FIRST(&client->io.errands)) != NULL) {
        STAILQ_REMOVE_HEAD(&client->io.errands, entry);
        if (connection->link != NULL)
            reload_and_dial(connection);
        else
            free_connection(connection);
    }
}

void shell_free_connections(struct pawl_client *client)
{
    shell_run_errands(client);
    dial_those_waiting(client);
}
