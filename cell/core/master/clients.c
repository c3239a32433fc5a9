#include "cell/core/master/clients.h"

#include <stdlib.h>

/* With this many batches waiting to be proposed, the log is full. */
#define FULL_LOG_BATCHES 8

struct master_client *master_client_of(struct client_connection *connection)
{
    if (connection->master != NULL) return connection->master;
    struct principal_usage *usage = connection->usage;
    if (usage->master == NULL) usage->master = memory_zeroed(sizeof(struct master_principal));
    struct master_client *client = memory_zeroed(sizeof *client);
    client->connection = connection;
    client->principal = usage->master;
    client->principal->clients++;
    connection->master = client;
    return client;
}

void master_client_free(struct master_client *client)
{
    if (--client->principal->clients == 0) {
        free(client->principal);
        client->connection->usage->master = NULL;
    }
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

bool clients_must_wait_for_log(const struct clients *clients,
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

void clients_note_entry(const struct clients *clients, struct master_client *client)
{
    client->last_position = client->principal->last_position = clients->batches->entered;
    if (clients_must_wait_for_log(clients, client->connection))
        client->paused_ms = clients->context->runtime->now_ms;
}
