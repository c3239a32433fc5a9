/* Connections of either kind: framing their input, pausing it, and handing over their output. */
#include "cell/core/replica/parts.h"

#include <stdlib.h>

/* Until a client has been admitted, it cannot make the shell hold more than this. */
#define HELLO_MAX_FRAME 4096
/* A replica that told thousands of a new master in one turn, or closed their connections, would
 * seem dead to its peers. */
#define CLIENTS_SENT_PER_TURN 512
/* Output memory that an idle connection may keep. */
#define CLIENT_KEEP_BYTES 1024
#define PEER_KEEP_BYTES ((size_t)256 << 10)

static struct endpoint *endpoint_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct endpoint, connection);
}

static bool is_peer(const struct endpoint *endpoint)
{
    return endpoint->connection.identity.is_replica;
}

void endpoint_move(struct endpoint *endpoint, struct endpoint_list *list)
{
    if (endpoint->list != NULL) TAILQ_REMOVE(endpoint->list, endpoint, list_link);
    endpoint->list = list;
    if (list != NULL) TAILQ_INSERT_TAIL(list, endpoint, list_link);
}

static void detach(struct replica *replica, struct endpoint *endpoint)
{
    bool linked = endpoint->list == &replica->links;
    endpoint_move(endpoint, NULL);
    if (replica->stopped) return;
    if (linked) mesh_on_closed(replica, endpoint);
    backups_on_closed(replica, endpoint);
}

void endpoint_close(struct replica *replica, struct endpoint *endpoint)
{
    connection_close(&endpoint->connection);
    detach(replica, endpoint);
}

static void endpoint_free(struct replica *replica, struct endpoint *endpoint)
{
    struct connection *connection = &endpoint->connection;
    detach(replica, endpoint);
    calls_on_closed(endpoint);
    service_on_closed(replica->service, connection);
    if (connection->dirty) TAILQ_REMOVE(&replica->dirty, connection, dirty_link);
    TAILQ_REMOVE(&replica->endpoints, endpoint, all_link);
    replica->endpoint_count--;
    buffer_free(&connection->output);
    free(endpoint);
}

struct connection *replica_on_opened(struct replica *replica, void *stream,
                                     const struct identity *identity, bool dialed, uint64_t now_ms)
{
    replica_set_time(replica, now_ms);
    struct endpoint *opened = memory_zeroed(sizeof *opened);
    opened->connection.identity = *identity;
    opened->connection.dirty_list = &replica->dirty;
    opened->name = stream;
    opened->dialed = dialed;
    opened->opened_ms = opened->heard_ms = opened->sent_ms = now_ms;
    TAILQ_INSERT_TAIL(&replica->endpoints, opened, all_link);
    replica->endpoint_count++;

    if (replica->stopped) {
        endpoint_close(replica, opened);
    } else if (dialed || identity->is_replica) {
        mesh_on_opened(replica, opened);
    } else {
        endpoint_move(opened, &replica->silent);
    }
    return &opened->connection;
}

static bool wants_input(const struct replica *replica, const struct endpoint *endpoint,
                        size_t backlog)
{
    return connection_unsent(&endpoint->connection) < backlog &&
           service_wants_input(replica->service, &endpoint->connection);
}

static void pause_if_busy(struct replica *replica, struct endpoint *endpoint)
{
    if (!endpoint->greeted || endpoint->connection.closing ||
        wants_input(replica, endpoint, replica->settings.client_backlog))
        return;
    replica->counters[REPLICA_COUNT_INPUT_PAUSED]++;
    endpoint_move(endpoint, &replica->paused);
    replica->effects.pause(replica->effects.context, endpoint->name, true);
}

static bool route(struct replica *replica, struct endpoint *endpoint,
                  const struct rpc_message *message)
{
    if (is_peer(endpoint)) return mesh_on_message(replica, endpoint, message);
    if (message->type != RPC_REQUEST) return false;
    calls_on_request(replica, endpoint, message);
    service_on_buffered(replica->service, &endpoint->connection, replica->now_ms);
    pause_if_busy(replica, endpoint);
    return true;
}

/* Returns the size of the frame that it took, or zero. */
static size_t take_frame(struct replica *replica, struct endpoint *endpoint, struct bytes input)
{
    size_t limit = endpoint->greeted ? CLIENT_MAX_FRAME : HELLO_MAX_FRAME;
    if (is_peer(endpoint)) limit = PAXOS_MAX_MESSAGE_BYTES;
    struct rpc_message message;
    enum frame_state state =
        rpc_read(&replica->decoder, &endpoint->connection.scanner, input, limit, &message);
    if (state == FRAME_PARTIAL) return 0;
    bool sound = state == FRAME_COMPLETE && route(replica, endpoint, &message);
    decoder_clear(&replica->decoder);
    if (sound) return message.frame.size;

    replica->counters[REPLICA_COUNT_BAD_FRAME]++;
    if (replica_may_log_refusal(replica)) {
        const char *name = endpoint->connection.identity.name;
        if (state == FRAME_TOO_LARGE)
            replica_log(replica,
                        "closed a connection of %s: it sent an oversized message, past the limit "
                        "of %zu bytes or %zu elements",
                        name, limit, (size_t)FRAME_MAX_ELEMENTS);
        else
            replica_log(replica, "closed a connection of %s: it sent a malformed message", name);
    }
    endpoint_close(replica, endpoint);
    return 0;
}

size_t replica_on_input(struct replica *replica, struct connection *connection, struct bytes input,
                        uint64_t now_ms)
{
    struct endpoint *endpoint = endpoint_of(connection);
    if (replica->stopped) return input.size;
    replica_set_time(replica, now_ms);

    size_t consumed = 0;
    connection->unconsumed = 0;
    while (consumed < input.size && !connection->closing && endpoint->list != &replica->paused) {
        size_t size = take_frame(replica, endpoint, bytes_after(input, consumed));
        if (size == 0) break;
        consumed += size;
    }
    if (is_peer(endpoint)) mesh_on_input(replica, endpoint, consumed < input.size);
    connection->unconsumed = input.size - consumed;
    service_on_buffered(replica->service, connection, now_ms);
    return connection->closing ? input.size : consumed;
}

void replica_on_drained(struct replica *replica, struct connection *connection, size_t backlog)
{
    connection->backlog = backlog;
    if (!endpoint_of(connection)->greeted || replica->stopped) return;
    service_on_drained(replica->service, connection);
    service_on_buffered(replica->service, connection, replica->now_ms);
}

void replica_set_input_delay(struct replica *replica, uint64_t delay_ms)
{
    service_set_input_delay(replica->service, delay_ms);
}

void replica_on_closed(struct replica *replica, struct connection *connection, uint64_t now_ms)
{
    replica_set_time(replica, now_ms);
    endpoint_free(replica, endpoint_of(connection));
}

void endpoints_on_turn(struct replica *replica)
{
    struct endpoint *endpoint = NULL;
    while ((endpoint = TAILQ_FIRST(&replica->silent)) != NULL &&
           replica_overdue(replica, endpoint->opened_ms + replica->settings.hello_ms)) {
        replica->counters[REPLICA_COUNT_CONNECTION_REFUSED]++;
        endpoint_close(replica, endpoint);
    }
}

static void send_output(struct replica *replica, struct endpoint *endpoint)
{
    struct connection *connection = &endpoint->connection;
    if (connection->output.size == 0) return;
    size_t unsent = connection_unsent(connection);
    connection->backlog = replica->effects.send(replica->effects.context, endpoint->name,
                                                buffer_bytes(&connection->output));
    endpoint->sent_ms = replica->now_ms;
    buffer_clear(&connection->output, is_peer(endpoint) ? PEER_KEEP_BYTES : CLIENT_KEEP_BYTES);
    service_on_buffered(replica->service, connection, replica->now_ms);

    /* Whoever held back because of these bytes will hear of no drain if they left at once. */
    if (unsent < CONNECTION_CONGESTED_BYTES || connection->backlog >= unsent) return;
    if (endpoint->greeted && !connection->closing) service_on_drained(replica->service, connection);
    if (is_peer(endpoint)) replica_wake_by(replica, replica->now_ms);
}

static void resume_paused(struct replica *replica)
{
    struct endpoint *endpoint = NULL;
    struct endpoint *next = NULL;
    TAILQ_FOREACH_SAFE (endpoint, &replica->paused, list_link, next) {
        if (!wants_input(replica, endpoint, replica->settings.client_backlog / 2 + 1)) continue;
        endpoint_move(endpoint, NULL);
        replica->effects.pause(replica->effects.context, endpoint->name, false);
        replica_wake_by(replica, replica->now_ms);
    }
}

void endpoints_send(struct replica *replica)
{
    /* What is written to a connection after its send waits for the next turn. */
    struct connection *last = TAILQ_LAST(&replica->dirty, connection_list);
    size_t clients = 0;
    for (bool done = last == NULL; !done;) {
        struct connection *connection = TAILQ_FIRST(&replica->dirty);
        struct endpoint *endpoint = endpoint_of(connection);
        done = connection == last;
        TAILQ_REMOVE(&replica->dirty, connection, dirty_link);
        if (!is_peer(endpoint) && ++clients > CLIENTS_SENT_PER_TURN) {
            TAILQ_INSERT_TAIL(&replica->dirty, connection, dirty_link);
            continue;
        }
        connection->dirty = false;
        send_output(replica, endpoint);
        if (connection->closing) {
            void *name = endpoint->name;
            endpoint_free(replica, endpoint);
            replica->effects.close(replica->effects.context, name);
        }
    }
    resume_paused(replica);
    if (!TAILQ_EMPTY(&replica->dirty)) replica_wake_by(replica, replica->now_ms);
}

void endpoints_destroy(struct replica *replica)
{
    struct endpoint *endpoint = NULL;
    struct endpoint *next = NULL;
    TAILQ_FOREACH_SAFE (endpoint, &replica->endpoints, all_link, next)
        endpoint_free(replica, endpoint);
}
