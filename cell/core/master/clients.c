#include "cell/core/master/clients.h"

#include <stdlib.h>
#include <sys/param.h>

/* With this many batches waiting to be proposed, the log is full. */
#define FULL_LOG_BATCHES 8
/* For renewals, and for what the master adds to each request that it keeps. */
#define WINDOW_SLACK_BYTES ((size_t)128 * 1024)

struct master_principal *master_principal_hold(struct admission *admission, struct text name)
{
    struct principal_usage *usage = admission_hold(admission, name);
    if (usage->master == NULL) usage->master = memory_zeroed(sizeof(struct master_principal));
    struct master_principal *principal = usage->master;
    principal->admission = admission;
    principal->usage = usage;
    principal->holds++;
    return principal;
}

void master_principal_let_go(struct master_principal *principal)
{
    if (--principal->holds > 0) return;
    principal->usage->master = NULL;
    admission_let_go(principal->admission, principal->usage);
    free(principal);
}

struct master_client *master_client_of(struct admission *admission,
                                       struct client_connection *connection)
{
    if (connection->master != NULL) return connection->master;
    struct master_client *client = memory_zeroed(sizeof *client);
    client->connection = connection;
    client->principal = master_principal_hold(admission, client_connection_principal(connection));
    connection->master = client;
    return client;
}

void master_client_free(struct master_client *client)
{
    master_principal_let_go(client->principal);
    client->connection->master = NULL;
    free(client);
}

void clients_close_all(const struct clients *clients)
{
    struct client_connection *connection = NULL;
    TAILQ_FOREACH (connection, &clients->context->frontend->admission.admitted, admitted_entry) {
        if (connection->master == NULL) continue;
        connection_close(&connection->connection);
        master_client_free(connection->master);
    }
}

/* A principal's item is that of its first session. */
static void requeue_principal(struct clients *clients, struct master_principal *principal)
{
    const struct fair_place *first = fair_queue_first(&principal->sessions);
    if (first != NULL)
        fair_queue_join(&clients->principals, &principal->place, first->bytes);
    else if (fair_place_is_queued(&principal->place))
        fair_queue_leave(&clients->principals, &principal->place);
}

void clients_queue(struct clients *clients, struct master_client *client,
                   struct fair_place *session, size_t bytes)
{
    fair_queue_join(&client->principal->sessions, session, bytes);
    requeue_principal(clients, client->principal);
    client->queued_sessions++;
    client->largest_queued = MAX(client->largest_queued, bytes);
}

void clients_note_turn(struct master_client *client)
{
    if (--client->queued_sessions == 0) client->largest_queued = 0;
}

void clients_dequeue(struct clients *clients, struct master_client *client,
                     struct fair_place *session)
{
    if (fair_place_is_queued(session)) {
        fair_queue_leave(&client->principal->sessions, session);
        requeue_principal(clients, client->principal);
        clients_note_turn(client);
    }
    /* Its next queue may have another clock. */
    *session = (struct fair_place){0};
}

struct fair_place *clients_take_turn(struct clients *clients)
{
    struct master_principal *principal =
        CONTAINER_OF(fair_queue_serve(&clients->principals), struct master_principal, place);
    struct fair_place *session = fair_queue_serve(&principal->sessions);
    requeue_principal(clients, principal);
    return session;
}

/* A session that keeps to the least window is always read, and so are its renewals. */
static bool has_sent_too_much(const struct master_client *client)
{
    const struct client_connection *connection = client->connection;
    return client->queued_sessions > 0 &&
           connection->waiting_bytes + connection->connection.unconsumed >
               MAX(client->largest_queued, LEAST_WINDOW_BYTES) + WINDOW_SLACK_BYTES;
}

static bool asks_for_too_many_sessions(const struct clients *clients,
                                       const struct client_connection *connection)
{
    const struct batches *batches = clients->batches;
    const struct master_client *client = connection->master;
    if (batches->gathered_bytes >= FULL_LOG_BATCHES * batches->full_bytes && client != NULL &&
        client->last_position > batches->taken)
        return true;
    /* That rule still lets in one request from each connection. A principal with very many could
     * go on filling the log, so past a second limit all its connections wait together. */
    const struct master_principal *principal = connection->usage->master;
    return batches->gathered_bytes > clients->context->frontend->settings.buffer_bytes &&
           principal != NULL && principal->last_position > batches->taken;
}

bool clients_must_wait_for_log(const struct clients *clients,
                               const struct client_connection *connection)
{
    struct master_client *client = connection->master;
    bool waits = asks_for_too_many_sessions(clients, connection) ||
                 (client != NULL && has_sent_too_much(client));
    if (client == NULL) return waits;
    /* The frontend also stops reading it if its principal has too much waiting. */
    const struct buffers *buffers = &clients->context->frontend->buffers;
    if (waits || (client->queued_sessions > 0 && !buffers_have_room(buffers, connection)))
        client->paused_ms = clients->context->runtime->now_ms;
    return waits;
}

void clients_note_entry(const struct clients *clients, struct master_client *client)
{
    client->last_position = client->principal->last_position = clients->batches->entered;
}
