/* A client of ZooKeeper that does as the Java one does. It pings after a third of its timeout, and
 * gives a connection up after two thirds in silence. It then takes its session, its last zxid, its
 * logins and its watches to the next gateway. Requests under way are lost, and not sent again. */
#include "tests/simulation/zookeeper/zoo.h"

static void send_frame(struct zoo_client *client, struct buffer *record)
{
    struct buffer frame = {0};
    zoo_put_data(&frame, buffer_bytes(record), false);
    socket_send(client->connection->socket, buffer_bytes(&frame));
    client->sent_ms = host_now_ms(&client->host);
    buffer_free(&frame);
    buffer_free(record);
}

static void send_connect(struct zoo_client *client)
{
    struct zoo_connection *connection = client->connection;
    const struct zoo_session *session = connection->session;
    uint8_t password[ZK_PASSWORD_SIZE] = {0};
    if (session != NULL) memcpy(password, session->password, sizeof password);
    if (connection->intrudes) password[draw_below(client->zoo->world, sizeof password)] ^= 1;
    struct buffer record = {0};
    zoo_put_int(&record, 0);
    zoo_put_long(&record, client->last_zxid);
    zoo_put_int(&record, client->asked_timeout_ms);
    zoo_put_long(&record, session != NULL ? session->id : 0);
    zoo_put_data(&record, bytes_of(password, sizeof password), false);
    zoo_put_byte(&record, false);
    send_frame(client, &record);
    connection->asked = true;
}

static void send_request(struct zoo_client *client, struct zoo_request plan)
{
    struct zoo_connection *connection = client->connection;
    struct zoo_request *request = sim_allocate(client->zoo->sim, sizeof *request);
    *request = plan;
    if (request->xid == 0) request->xid = ++client->xid;
    request->identities = connection->identities;
    VECTOR_PUSH(connection->requests, request);
    zoo_on_request(connection, request);
    struct buffer record = {0};
    zoo_put_request(&record, request);
    send_frame(client, &record);
}

static void send_ping(struct zoo_client *client)
{
    struct buffer record = {0};
    zoo_put_request(&record, &(struct zoo_request){ZK_PING, ZK_PING_XID});
    send_frame(client, &record);
    client->connection->pings++;
}

static void log_in(struct zoo_client *client, enum zoo_who who)
{
    struct zoo_connection *connection = client->connection;
    TRACE(client->zoo->world, connection->name, "logs in as %d", who);
    client->logins |= BIT(who);
    connection->identities |= BIT(who);
    connection->watcher.shown |= BIT(who);
    VECTOR_PUSH(connection->logins, who);
    struct buffer record = {0};
    zoo_put_login(&record, who);
    send_frame(client, &record);
}

static void dial(struct zoo_client *client)
{
    struct zoo *zoo = client->zoo;
    struct zoo_connection *connection = sim_allocate(zoo->sim, sizeof *connection);
    *connection = (struct zoo_connection){client, .session = client->session};
    VECTOR_PUSH(zoo->connections, connection);
    (void)snprintf(connection->name, sizeof connection->name, "%.3s.%u", client->host.name,
                   (unsigned)zoo->connections.count);
    if (!client->sheltered && zoo->clients[0].session != NULL && draw_percent(zoo->world, 5)) {
        connection->session = zoo->clients[0].session;
        connection->intrudes = true;
    }
    connection->identities = BIT(ZOO_ANYONE) | (client->certified ? BIT(ZOO_CAT) : 0);
    if (strcmp(client->address, ZOO_TRUSTED_ADDRESS) == 0)
        connection->identities |= BIT(ZOO_TRUSTED);
    zoo_watcher_start(&connection->watcher, &zoo->tree, connection->name, connection->identities);
    /* Now and then it is the same gateway again, which may still have the old connection. */
    if (!client->sheltered && draw_percent(zoo->world, 80)) client->gateway++;
    struct host *gateway = &zoo->gateways[client->gateway % zoo->gateway_count].process->host;
    TRACE(zoo->world, connection->name, "dials %s", gateway->name);
    connection->socket = socket_dial(&client->host, gateway, 10 * SECOND);
    connection->socket->owner = connection;
    client->connection = connection;
    client->heard_ms = host_now_ms(&client->host);
}

void zoo_client_hang_up(struct zoo_client *client)
{
    if (client->connection == NULL) return;
    socket_close(client->connection->socket);
    client->connection->socket = NULL;
    client->connection = NULL;
    client->dial_ms = host_now_ms(&client->host) + draw_scale(client->zoo->world, 1, 200);
    host_wake(&client->host);
}

static void forget_session(struct zoo_client *client)
{
    client->session = NULL;
    client->watches = (struct zoo_watches){0};
    client->last_zxid = 0;
    client->logins = 0;
    client->closing = false;
}

static void take_connect_reply(struct zoo_client *client, struct bytes frame)
{
    struct zoo_connection *connection = client->connection;
    struct zoo_session *session = zoo_on_connect_reply(connection, frame);
    if (session == NULL) {
        if (!connection->intrudes) forget_session(client);
        zoo_client_hang_up(client);
        return;
    }
    client->session = session;
    connection->accepted = true;
    client->closing = false;
    /* A program that is handed a session's id and password has none of its logins. */
    if (draw_percent(client->zoo->world, 25)) client->logins = 0;
    for (enum zoo_who who = ZOO_ANN; who <= ZOO_BOB; who++)
        if ((client->logins & BIT(who)) != 0) log_in(client, who);
    const unsigned *paths = client->watches.paths;
    bool lasting = (paths[ZOO_PERSISTENT] | paths[ZOO_RECURSIVE]) != 0;
    if (zoo_watches_count(&client->watches) > 0)
        send_request(client, (struct zoo_request){lasting ? ZK_SET_WATCHES_2 : ZK_SET_WATCHES,
                                                  ZOO_SET_WATCHES_XID, .watches = client->watches,
                                                  .relative_zxid = client->last_zxid});
}

static void take_event(struct zoo_client *client, struct zoo_reply reply)
{
    struct world *world = client->zoo->world;
    struct zoo_event event = {(enum zk_event_type)zoo_take_int(world, &reply.body)};
    int32_t state = zoo_take_int(world, &reply.body);
    event.text = zoo_take_text(world, &reply.body);
    event.path = zoo_path_bit(event.text);
    REQUIRE(world,
            state == ZK_SYNC_CONNECTED && reply.zxid == UINT64_MAX && reply.error == ZK_OK &&
                reply.body.size == 0,
            "%s got a malformed event", client->connection->name);
    zoo_watcher_on_event(&client->connection->watcher, event);
    zoo_watches_on_event(&client->watches, event.type, event.path);
}

static void take_reply(struct zoo_client *client, struct bytes frame)
{
    struct zoo_connection *connection = client->connection;
    struct world *world = client->zoo->world;
    struct zoo_reply reply = {zoo_take_int(world, &frame)};
    reply.zxid = zoo_take_long(world, &frame);
    reply.error = (enum zk_error)zoo_take_int(world, &frame);
    reply.body = frame;
    const struct zoo_request *request = connection->replies < connection->requests.count
                                            ? connection->requests.items[connection->replies]
                                            : NULL;
    if (reply.xid == ZK_EVENT_XID) {
        take_event(client, reply);
        return;
    }
    zoo_on_reply(connection, request, &reply);
    if (reply.xid == ZK_PING_XID || reply.xid == ZK_AUTH_XID) return;
    connection->replies++;
    client->last_zxid = reply.zxid;
    zoo_watches_on_reply(&client->watches, request, reply.error);
    if (reply.error == ZK_OK && (request->opcode == ZK_CREATE || request->opcode == ZK_CREATE_2))
        client->created = sim_keep_text(client->zoo->sim, zoo_take_text(world, &frame));
    if (request->opcode != ZK_CLOSE_SESSION) return;
    forget_session(client);
    zoo_client_hang_up(client);
}

/* Returns whether it has left a whole frame for later. */
static bool take_frames(struct zoo_client *client)
{
    struct world *world = client->zoo->world;
    while (client->connection != NULL && client->connection->socket->arrived >= 4) {
        struct socket *socket = client->connection->socket;
        struct bytes input = socket_input(socket);
        size_t size = (uint32_t)zoo_take_int(world, &input);
        REQUIRE(world, size <= ZK_MAX_FRAME, "%s got a frame of %zu bytes", client->host.name,
                size);
        if (size > input.size) break;
        if (world->now < client->slow_until) {
            if (world->now < client->next_read) return true;
            client->next_read = world->now + draw_scale(world, 5, 300) * MILLISECOND;
        }
        client->heard_ms = host_now_ms(&client->host);
        if (client->connection->accepted)
            take_reply(client, bytes_of(input.data, size));
        else
            take_connect_reply(client, bytes_of(input.data, size));
        if (client->connection != NULL) socket_consume(socket, 4 + size);
    }
    return false;
}

static void close_session(struct zoo_client *client)
{
    client->closing = true;
    send_request(client, (struct zoo_request){ZK_CLOSE_SESSION});
}

static void work(struct zoo_client *client)
{
    struct zoo *zoo = client->zoo;
    struct zoo_connection *connection = client->connection;
    if (zoo->phase == ZOO_LEAVING && !client->closing) close_session(client);
    client->due = MAX(client->due, zoo->world->now - MIN(zoo->world->now, SECOND / 4));
    while (zoo->phase == ZOO_WORKING && !client->closing &&
           connection->requests.count - connection->replies < client->window) {
        if (client->due > zoo->world->now) {
            host_wake_by(&client->host, client->due);
            return;
        }
        unsigned unused = client->may_log_in & ~client->logins;
        if (unused != 0 && draw_percent(zoo->world, 6))
            log_in(client, (enum zoo_who)__builtin_ctz(unused));
        if (!client->sheltered && draw_below(zoo->world, 300) == 0)
            close_session(client);
        else
            send_request(client, zoo_draw_request(client));
        /* In bursts, so that requests overlap; and some rests are long enough to need pings. */
        if (draw_percent(zoo->world, 25)) client->due += draw_below(zoo->world, 8 * zoo->pace);
        if (client->window > 64 && draw_percent(zoo->world, 1))
            client->due -= MIN(client->due, 150 * zoo->pace);
        if (draw_below(zoo->world, 250) == 0) client->due += draw_below(zoo->world, 4 * SECOND);
    }
}

/* Returns when its patience ends, by its own clock. */
static uint64_t patience_end_ms(const struct zoo_client *client)
{
    uint64_t timeout_ms = (uint64_t)client->timeout_ms;
    if (client->connection->accepted) return client->heard_ms + timeout_ms * 2 / 3;
    return client->heard_ms + timeout_ms / (client->sheltered ? 1 : client->zoo->gateway_count);
}

static void lose_connection(struct zoo_client *client, const char *cause)
{
    zoo_on_connection_loss(client->connection, cause);
    zoo_client_hang_up(client);
}

static void take_turn(void *context)
{
    struct zoo_client *client = context;
    struct host *host = &client->host;
    uint64_t now_ms = host_now_ms(host);
    if (client->connection != NULL && now_ms >= patience_end_ms(client))
        lose_connection(client, "it heard nothing for too long");
    if (take_frames(client))
        host_wake_by(host, MIN(client->next_read, client->slow_until));
    else if (client->connection != NULL && client->connection->socket->state > SOCKET_OPEN)
        lose_connection(client, "it was closed");

    if (client->connection == NULL) {
        if (client->zoo->phase == ZOO_LEAVING && client->session == NULL) return;
        if (now_ms < client->dial_ms) {
            host_wake_at(host, client->dial_ms);
            return;
        }
        dial(client);
    }
    struct zoo_connection *connection = client->connection;
    if (connection->socket->state == SOCKET_OPEN && !connection->asked) send_connect(client);
    if (connection->accepted) {
        work(client);
        uint64_t idle_ms = (uint64_t)client->timeout_ms / 3;
        if (now_ms >= client->sent_ms + idle_ms && !client->closing) send_ping(client);
        if (!client->closing) host_wake_at(host, client->sent_ms + idle_ms);
    }
    host_wake_at(host, patience_end_ms(client));
}

void zoo_client_start(struct zoo_client *client)
{
    struct zoo *zoo = client->zoo;
    unsigned number = (unsigned)(client - zoo->clients) + 1;
    client->host = (struct host){.turn = take_turn, .context = client};
    (void)snprintf(client->host.name, sizeof client->host.name, "z%u", number);
    (void)snprintf(client->address, sizeof client->address, "10.0.0.%u", number % 3);
    host_join(&client->host, &zoo->sim->network);
    host_boot(&client->host);
}
