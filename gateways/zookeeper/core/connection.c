#include "gateways/zookeeper/core/connection.h"

#include "gateways/zookeeper/core/session/requests.h"
#include "gateways/zookeeper/core/words.h"
#include "gateways/zookeeper/wire/jute.h"

#include <stdlib.h>

#define FIRST_FRAME_MS 10000
#define LENGTH_BYTES 4
#define TLS_HANDSHAKE_BYTE 0x16

static void destroy(struct zk_connection *connection)
{
    struct zk_outlet *outlet = &connection->outlet;
    struct zk_connections *connections = connection->connections;
    struct zk_context *context = connections->context;
    const struct zk_effects *effects = &context->settings.effects;
    if (outlet->socket != NULL)
        effects->close(effects->context, outlet->socket, outlet->fate == ZK_PARTS);
    outlet->fate = ZK_DROPPED;
    bool leaves_session = connection->handshake.session != NULL;
    if (connection->phase == ZK_OPENING) zk_handshake_give_up(&connection->handshake);
    if (connection->phase == ZK_OPEN) {
        if (connection->queue.session != NULL) zk_liveness_settle(&connection->liveness);
        leaves_session = zk_requests_leave_session(&connection->queue);
        zk_queue_free(&connection->queue);
        context->statistics.sessions--;
    }
    zk_credentials_free(&connection->credentials);
    zk_outlet_refund(outlet, outlet->bytes);
    task_cancel(&outlet->task);

    zk_admission_end(&connections->admission, connection->address,
                     leaves_session && connection->handshake.resumed_id == 0);
    TAILQ_REMOVE(&connections->all, connection, link);
    free(outlet->remote);
    free(connection);
}

/* A turn. Each of these returns when it wants the next. */

static uint64_t await_first_frame(struct zk_connection *connection)
{
    uint64_t deadline_ms = connection->accepted_ms + FIRST_FRAME_MS;
    if (connection->connections->context->now_ms >= deadline_ms)
        zk_outlet_drop(&connection->outlet, "it sent no connect request in %d s",
                       FIRST_FRAME_MS / 1000);
    return deadline_ms;
}

static uint64_t answer_word(struct zk_connection *connection)
{
    struct zk_connections *connections = connection->connections;
    struct buffer clients = {0};
    const struct zk_connection *other = NULL;
    if (zk_word_lists_clients(connection->word))
        TAILQ_FOREACH (other, &connections->all, link)
            zk_word_add_client(&clients, &other->outlet,
                               other->phase == ZK_OPEN ? other->queue.count : 0);
    zk_word_answer(connection->word, connections->context, bytes_text(buffer_bytes(&clients)),
                   zk_outlet_output(&connection->outlet));
    buffer_free(&clients);
    zk_outlet_end(&connection->outlet, ZK_PARTS);
    return UINT64_MAX;
}

static uint64_t serve(struct zk_connection *connection)
{
    struct zk_outlet *outlet = &connection->outlet;
    struct zk_queue *queue = &connection->queue;
    uint64_t now_ms = connection->connections->context->now_ms;
    /* Once the session is being closed, only the reply to that is left. */
    if (queue->session == NULL) {
        uint64_t deadline_ms = connection->liveness.heard_ms + connection->liveness.timeout_ms;
        if (now_ms >= deadline_ms) zk_outlet_end(outlet, ZK_DROPPED);
        zk_queue_release(queue);
        return deadline_ms;
    }
    enum pawl_status state = client_session_state(queue->session, NULL, now_ms);
    if (state != PAWL_OK && state != PAWL_IN_DOUBT) {
        zk_outlet_end(outlet, ZK_DROPPED);
        return UINT64_MAX;
    }
    uint64_t next_ms = zk_liveness_step(&connection->liveness);
    if (zk_liveness_may_send(&connection->liveness)) zk_queue_release(queue);
    if (zk_queue_has_room(queue)) zk_outlet_pause(outlet, false);
    return next_ms;
}

static uint64_t open_session(struct zk_connection *connection)
{
    struct zk_handshake *handshake = &connection->handshake;
    if (!zk_handshake_step(handshake)) return handshake->deadline_ms;
    connection->phase = ZK_OPEN;
    connection->connections->context->statistics.sessions++;
    zk_liveness_init(&connection->liveness, &connection->outlet, handshake->session,
                     handshake->timeout_ms, handshake->arrived_ms);
    zk_queue_init(&connection->queue, &connection->outlet, handshake->session, handshake->zxid);
    return serve(connection);
}

static void run(struct task *task)
{
    static uint64_t (*const turns[])(struct zk_connection *) = {
        [ZK_SILENT] = await_first_frame,
        [ZK_ASKING] = answer_word,
        [ZK_OPENING] = open_session,
        [ZK_OPEN] = serve,
    };
    struct zk_connection *connection = CONTAINER_OF(task, struct zk_connection, outlet.task);
    if (connection->outlet.fate == ZK_STAYS)
        task_wake_at(task, turns[connection->phase](connection));
    zk_outlet_send(&connection->outlet);
    if (connection->outlet.fate != ZK_STAYS) destroy(connection);
}

/* Input. */

static void refuse_length(struct zk_connection *connection, struct bytes input, uint32_t length)
{
    struct zk_outlet *outlet = &connection->outlet;
    if (connection->phase != ZK_SILENT)
        zk_outlet_drop(outlet, "it sent a request of %u bytes, and the limit is %d", length,
                       ZK_MAX_FRAME);
    else if (input.data[0] == TLS_HANDSHAKE_BYTE)
        zk_outlet_drop(outlet, "it speaks TLS, and this gateway was started without --tls");
    else
        zk_outlet_drop(outlet,
                       "it began with \"%.4s\", which is no connect request, and none of the words "
                       "%s",
                       (const char *)input.data, ZK_WORDS);
}

static bool wants_frame(const struct zk_connection *connection)
{
    return connection->phase == ZK_SILENT ||
           (connection->phase == ZK_OPEN && zk_queue_has_room(&connection->queue));
}

/* Returns how many bytes it took, which is none unless it can take a whole frame. */
static size_t take_frame(struct zk_connection *connection, struct bytes input)
{
    bool is_first = connection->phase == ZK_SILENT;
    if (input.size < LENGTH_BYTES || connection->phase == ZK_ASKING) return 0;
    if (is_first && (connection->word = zk_word_find(bytes_of(input.data, LENGTH_BYTES))) != NULL) {
        connection->phase = ZK_ASKING;
        return input.size;
    }
    uint32_t length = (uint32_t)jute_read_int(&(struct jute_reader){input});
    if (length > (is_first ? ZK_MAX_CONNECT_FRAME : ZK_MAX_FRAME)) {
        refuse_length(connection, input, length);
        return 0;
    }
    if (input.size - LENGTH_BYTES < length) return 0;
    if (!wants_frame(connection)) {
        zk_outlet_pause(&connection->outlet, true);
        return 0;
    }
    struct bytes frame = bytes_of(input.data + LENGTH_BYTES, length);
    if (is_first) {
        connection->phase = ZK_OPENING;
        zk_handshake_init(&connection->handshake, &connection->outlet, &connection->credentials,
                          frame);
        if (connection->handshake.resumed_id == 0 &&
            !zk_address_may_make_session(connection->address))
            zk_outlet_drop(&connection->outlet,
                           "its address has left %d sessions unclosed in the last minute",
                           ZK_MAX_LEFT_SESSIONS);
    } else {
        zk_liveness_on_heard(&connection->liveness);
        zk_requests_start(&connection->queue, &connection->credentials, frame);
    }
    return LENGTH_BYTES + length;
}

size_t zk_connection_take_input(struct zk_connection *connection, struct bytes input)
{
    struct zk_outlet *outlet = &connection->outlet;
    size_t taken = 0;
    for (size_t size = 1; size > 0 && outlet->fate == ZK_STAYS; taken += size)
        size = take_frame(connection, bytes_after(input, taken));
    zk_outlet_recharge(outlet, &connection->input_bytes, input.size - taken);
    task_wake(&outlet->task);
    return taken;
}

/* All of them. */

void zk_connections_init(struct zk_connections *connections, struct zk_context *context)
{
    *connections = (struct zk_connections){context};
    TAILQ_INIT(&connections->all);
    zk_admission_init(&connections->admission, context);
}

void zk_connections_close(struct zk_connections *connections)
{
    struct zk_connection *connection = NULL;
    struct zk_connection *next = NULL;
    TAILQ_FOREACH_SAFE (connection, &connections->all, link, next) destroy(connection);
    zk_admission_free(&connections->admission);
}

struct zk_connection *zk_connections_add(struct zk_connections *connections, void *socket,
                                         const struct zk_peer *peer)
{
    struct zk_address *address = zk_admission_begin(&connections->admission, peer->address);
    if (address == NULL) return NULL;
    struct zk_connection *connection = memory_zeroed(sizeof *connection);
    bool is_ipv6 = memchr(peer->address.data, ':', peer->address.size) != NULL;
    connection->outlet = (struct zk_outlet){
        .context = connections->context,
        .task = {&connections->context->tasks, run},
        .socket = socket,
        .remote = memory_format(is_ipv6 ? "[%.*s]:%u" : "%.*s:%u", TEXT_ARGUMENTS(peer->address),
                                peer->port),
    };
    connection->connections = connections;
    connection->address = address;
    connection->accepted_ms = connections->context->now_ms;
    zk_credentials_init(&connection->credentials, &connection->outlet, peer);
    TAILQ_INSERT_TAIL(&connections->all, connection, link);
    task_wake(&connection->outlet.task);
    return connection;
}

void zk_connections_wake(struct zk_connections *connections)
{
    struct zk_connection *connection = NULL;
    TAILQ_FOREACH (connection, &connections->all, link) task_wake(&connection->outlet.task);
}

void zk_connections_shed(struct zk_connections *connections)
{
    const struct zk_context *context = connections->context;
    while (context->statistics.memory_bytes > context->settings.memory_bytes) {
        struct zk_connection *largest = TAILQ_FIRST(&connections->all);
        struct zk_connection *connection = NULL;
        TAILQ_FOREACH (connection, &connections->all, link)
            if (connection->outlet.bytes > largest->outlet.bytes) largest = connection;
        zk_outlet_drop(&largest->outlet,
                       "the gateway is out of memory for its clients, and this one held the most, "
                       "%zu KiB; see --memory",
                       largest->outlet.bytes / 1024);
        destroy(largest);
    }
}
