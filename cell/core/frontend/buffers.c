#include "cell/core/frontend/buffers.h"

#include <stdio.h>
#include <sys/param.h>

/* Reading stops above these two. Reads and watches wait for congestion to clear, so they alone
 * never reach the first; a slow network therefore does not keep renewals from being read. */
#define MAX_UNSENT_BYTES ((size_t)8 << 20)
#define MAX_WAITING_BYTES ((size_t)16 << 20)
/* More than one session may have unanswered, so that changes which are held back for a cache never
 * keep that session's renewals from being read. */
#define MIN_PRINCIPAL_WAITING_BYTES ((size_t)9 << 20)
/* Up to this, a connection's buffers are part of what any connection costs. */
#define UNCOUNTED_BYTES ((size_t)16 << 10)
#define CROWDED_PATIENCE_MS 5000

static bool is_crowded(const struct buffers *buffers, const struct principal_usage *usage)
{
    return usage->buffered_bytes > buffers->principal_limit;
}

static size_t principal_waiting_limit(const struct buffers *buffers)
{
    return MAX(buffers->principal_limit / 3 * 2, MIN_PRINCIPAL_WAITING_BYTES);
}

static void set_buffered(struct buffers *buffers, struct client_connection *client, size_t size)
{
    struct principal_usage *usage = client->usage;
    if (size == client->buffered_bytes) return;
    if (size == 0) TAILQ_REMOVE(&usage->buffering, client, buffering_entry);
    if (client->buffered_bytes == 0) {
        TAILQ_INSERT_TAIL(&usage->buffering, client, buffering_entry);
        client->buffering_ms = buffers->runtime->now_ms;
    }
    bool was_crowded = is_crowded(buffers, usage);
    usage->buffered_bytes += size - client->buffered_bytes;
    buffers->total_bytes += size - client->buffered_bytes;
    client->buffered_bytes = size;
    if (!was_crowded) usage->crowded_ms = buffers->runtime->now_ms;
    if (was_crowded && !is_crowded(buffers, usage)) buffers->on_room(buffers->context);
}

void buffers_forget(struct buffers *buffers, struct client_connection *client)
{
    set_buffered(buffers, client, 0);
}

static void close_oldest(struct buffers *buffers, struct principal_usage *usage, const char *reason)
{
    struct client_connection *oldest = TAILQ_FIRST(&usage->buffering);
    client_connection_dismiss(oldest, reason);
    set_buffered(buffers, oldest, 0);
}

/* Principals that are each within their limit can still be too much together. */
static void relieve_replica(struct buffers *buffers)
{
    while (buffers->total_bytes > buffers->total_limit) {
        struct principal_usage *largest = *buffers->principals;
        for (struct principal_usage *usage = largest; usage != NULL; usage = usage->hh.next)
            if (usage->buffered_bytes > largest->buffered_bytes) largest = usage;
        close_oldest(buffers, largest,
                     "the replica has no more room for unread replies and unfinished requests, "
                     "and this principal has the most");
    }
}

/* A crowded principal loses connections at once if it is at twice its limit. Otherwise it loses
 * those that have had buffered bytes for the whole of its patience. */
static void relieve_principal(struct buffers *buffers, struct principal_usage *usage)
{
    uint64_t now_ms = buffers->runtime->now_ms;
    bool stuck = now_ms - usage->crowded_ms >= CROWDED_PATIENCE_MS;
    const struct client_connection *oldest = NULL;
    while ((oldest = TAILQ_FIRST(&usage->buffering)) != NULL &&
           (usage->buffered_bytes > 2 * buffers->principal_limit ||
            (stuck && now_ms - oldest->buffering_ms >= CROWDED_PATIENCE_MS))) {
        char reason[128];
        (void)snprintf(reason, sizeof reason,
                       "its unread replies and unfinished requests are over the limit of %zu MiB",
                       buffers->principal_limit >> 20);
        close_oldest(buffers, usage, reason);
    }
}

void buffers_weigh(struct buffers *buffers, struct client_connection *client)
{
    const struct connection *connection = &client->connection;
    size_t size = connection_unsent(connection) + connection->unconsumed;
    set_buffered(buffers, client, size > UNCOUNTED_BYTES && !connection->closing ? size : 0);
    relieve_replica(buffers);
    /* A connection is paused only after a request, so very many can pass the limit together. */
    if (client->waiting_bytes > UNCOUNTED_BYTES &&
        client->usage->waiting_bytes > principal_waiting_limit(buffers) / 2 * 3)
        client_connection_dismiss(client, "too many of its principal's requests are waiting");
    if (is_crowded(buffers, client->usage)) relieve_principal(buffers, client->usage);
}

void buffers_charge(struct client_connection *client, size_t size)
{
    client->waiting_bytes += size;
    client->usage->waiting_bytes += size;
}

void buffers_refund(struct client_connection *client, size_t size)
{
    client->waiting_bytes -= size;
    client->usage->waiting_bytes -= size;
}

bool buffers_are_congested(const struct buffers *buffers, const struct client_connection *client)
{
    return client->connection.closing || is_crowded(buffers, client->usage) ||
           connection_unsent(&client->connection) >= CONNECTION_CONGESTED_BYTES;
}

bool buffers_have_room(const struct buffers *buffers, const struct client_connection *client)
{
    size_t unsent = connection_unsent(&client->connection);
    if (unsent > (is_crowded(buffers, client->usage) ? UNCOUNTED_BYTES : MAX_UNSENT_BYTES))
        return false;
    if (client->waiting_bytes > MAX_WAITING_BYTES) return false;
    return client->waiting_bytes == 0 ||
           client->usage->waiting_bytes <= principal_waiting_limit(buffers);
}
