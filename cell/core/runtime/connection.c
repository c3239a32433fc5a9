#include "cell/core/runtime/connection.h"

/* A replica that told thousands of clients about a new master in one turn, or closed their
 * connections, would be silent for so long that its peers would take it for dead. */
#define CLIENTS_SENT_PER_TURN 512
/* Output memory that an idle connection may keep. */
#define CLIENT_KEEP_BYTES 1024
#define PEER_KEEP_BYTES ((size_t)256 << 10)

void connections_init(struct connections *connections, struct runtime *runtime)
{
    *connections = (struct connections){runtime};
    TAILQ_INIT(&connections->all);
    TAILQ_INIT(&connections->dirty);
}

void connections_flush(struct connections *connections,
                       void (*send)(void *context, struct connection *connection), void *context)
{
    /* What is written to a connection after its send waits for the next turn. */
    struct connection *last = TAILQ_LAST(&connections->dirty, connection_list);
    size_t clients = 0;
    for (bool done = last == NULL; !done;) {
        struct connection *connection = TAILQ_FIRST(&connections->dirty);
        done = connection == last;
        TAILQ_REMOVE(&connections->dirty, connection, dirty_entry);
        if (!connection->is_peer && ++clients > CLIENTS_SENT_PER_TURN) {
            TAILQ_INSERT_TAIL(&connections->dirty, connection, dirty_entry);
            continue;
        }
        connection->dirty = false;
        send(context, connection);
    }
    if (!TAILQ_EMPTY(&connections->dirty))
        runtime_wake_by(connections->runtime, connections->runtime->now_ms);
}

void connection_init(struct connection *connection, struct connections *owner, void *stream,
                     const struct identity *identity, bool is_peer)
{
    uint64_t now_ms = owner->runtime->now_ms;
    *connection = (struct connection){
        owner, stream, *identity, is_peer, .opened_ms = now_ms, .sent_ms = now_ms};
    TAILQ_INSERT_TAIL(&owner->all, connection, all_entry);
    owner->count++;
}

bool connection_names(const struct connection *connection, const char *address)
{
    const struct replica_effects *effects = &connection->owner->runtime->effects;
    return connection->identity.is_external &&
           effects->names_address(effects->context, connection->stream, address);
}

void connection_free(struct connection *connection)
{
    struct connections *owner = connection->owner;
    if (connection->dirty) TAILQ_REMOVE(&owner->dirty, connection, dirty_entry);
    TAILQ_REMOVE(&owner->all, connection, all_entry);
    owner->count--;
    buffer_free(&connection->output);
}

size_t connection_receive(struct connection *connection, struct bytes input, size_t limit,
                          connection_handler *handle, void *context)
{
    struct runtime *runtime = connection->owner->runtime;
    struct rpc_message message;
    enum frame_state state =
        rpc_read(&runtime->decoder, &connection->scanner, input, limit, &message);
    if (state == FRAME_PARTIAL) return 0;
    bool sound = state == FRAME_COMPLETE && handle(context, connection, &message);
    decoder_clear(&runtime->decoder);
    if (sound) return message.frame.size;

    runtime->counters[REPLICA_COUNT_BAD_FRAME]++;
    const char *name = connection->identity.name;
    if (state == FRAME_TOO_LARGE)
        runtime_log_sparingly(runtime,
                              "closed a connection of %s: it sent an oversized message, past the "
                              "limit of %zu bytes or %zu elements",
                              name, limit, (size_t)FRAME_MAX_ELEMENTS);
    else
        runtime_log_sparingly(runtime, "closed a connection of %s: it sent a malformed message",
                              name);
    connection_close(connection);
    return 0;
}

bool connection_send(struct connection *connection)
{
    if (connection->output.size == 0) return false;
    const struct runtime *runtime = connection->owner->runtime;
    size_t unsent = connection_unsent(connection);
    connection->backlog = runtime->effects.send(runtime->effects.context, connection->stream,
                                                buffer_bytes(&connection->output));
    connection->sent_ms = runtime->now_ms;
    buffer_clear(&connection->output, connection->is_peer ? PEER_KEEP_BYTES : CLIENT_KEEP_BYTES);
    return unsent >= CONNECTION_CONGESTED_BYTES && connection->backlog < unsent;
}
