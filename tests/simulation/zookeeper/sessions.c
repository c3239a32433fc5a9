/* The promises about time and belief. The Java client thinks itself connected until it has heard
 * nothing for two thirds of its timeout. So its session must last that long after each thing that a
 * gateway sends it. How long those bytes then travel is beyond any server. */
#include "tests/simulation/zookeeper/zoo.h"

#define PATROL (100 * MILLISECOND)
/* Beyond the timeout and its 2%: the lease's margin, the wait before a renewal, and the trips. */
#define EXPIRY_SLACK (1800 * MILLISECOND)
/* For gateways to find a new master, which renews their sessions. */
#define ATTACH_SLACK (700 * MILLISECOND)

bool zoo_session_is_live(const struct zoo_session *session)
{
    const struct model *model = referee_model(session->client->zoo->sim->referee);
    return model_session(model, session->id)->state == MODEL_LIVE;
}

static uint64_t timeout_of(const struct zoo_client *client)
{
    return (uint64_t)client->timeout_ms * MILLISECOND;
}

static void check_belief(const struct zoo_connection *connection)
{
    const struct zoo_session *session = connection->session;
    struct zoo *zoo = connection->client->zoo;
    if (session->expired == 0 || zoo->sim->clocks_broken) return;
    /* By a clock that is as slow as the bound allows. */
    uint64_t belief = timeout_of(connection->client) * 2 / 3 * 1005 / 1000;
    REQUIRE(zoo->world, session->expired >= connection->spoken + belief,
            "%s could think itself connected after session %" PRIu64 " had expired",
            connection->name, session->id);
}

void zoo_on_gateway_send(struct zoo_connection *connection, struct bytes bytes)
{
    struct world *world = connection->client->zoo->world;
    TRACE(world, connection->socket->remote->name, "> %s %zu bytes", connection->name, bytes.size);
    connection->spoken = world->now;
    if (connection->accepted) check_belief(connection);
}

void zoo_on_expiry(struct zoo_session *session)
{
    struct zoo_client *client = session->client;
    struct zoo *zoo = client->zoo;
    TRACE(zoo->world, "model", "session %" PRIu64 " of %s expires", session->id, client->host.name);
    session->expired = zoo->world->now;
    tally_path(zoo->sim->tally, "zk_session_expired", 1);
    for (size_t i = 0; i < zoo->connections.count; i++)
        if (zoo->connections.items[i]->session == session && zoo->connections.items[i]->accepted)
            check_belief(zoo->connections.items[i]);
    REQUIRE(zoo->world, !client->sheltered || client->closing || zoo->sim->clocks_broken,
            "session %" PRIu64 " expired although %s was alive and well connected", session->id,
            client->host.name);
    if (zoo->weather > ZOO_FAILOVERS) return;
    REQUIRE(zoo->world, zoo->world->now >= session->answered + timeout_of(client),
            "session %" PRIu64 " expired less than its timeout after a request", session->id);
    tally_path(zoo->sim->tally, "zk_expiry_timed", 1);
}

void zoo_patrol(void *context)
{
    struct zoo *zoo = context;
    uint64_t now = zoo->world->now;
    if (zoo->epoch != referee_epoch(zoo->sim->referee) || sim_master(zoo->sim) == NULL)
        zoo->epoch_began = now;
    zoo->epoch = referee_epoch(zoo->sim->referee);
    for (size_t i = 0; i < zoo->sessions.count && zoo->weather <= ZOO_FAILOVERS; i++) {
        const struct zoo_session *session = zoo->sessions.items[i];
        uint64_t due = MAX(session->heard, zoo->epoch_began + ATTACH_SLACK) +
                       timeout_of(session->client) * 102 / 100 + EXPIRY_SLACK;
        REQUIRE(zoo->world, now < due || !zoo_session_is_live(session),
                "session %" PRIu64 " lives on, though %s has been silent for %" PRIu64 " ms",
                session->id, session->client->host.name, (now - session->heard) / MILLISECOND);
    }
    timer_set(zoo->world, &zoo->patrol, now + PATROL);
}

void zoo_on_connection_loss(struct zoo_connection *connection, const char *cause)
{
    struct zoo_client *client = connection->client;
    struct zoo *zoo = client->zoo;
    TRACE(zoo->world, connection->name, "is lost: %s", cause);
    if (!connection->accepted || client->closing) return;
    REQUIRE(zoo->world, !client->sheltered || zoo->weather == ZOO_STORM,
            "%s lost its connection with no fault of its own: %s", connection->name, cause);
    tally_path(zoo->sim->tally, "zk_connection_loss", 1);
}

static struct zoo_session *adopt(struct zoo_connection *connection, uint64_t id,
                                 struct text password)
{
    struct zoo *zoo = connection->client->zoo;
    const struct model_session *state = model_session(referee_model(zoo->sim->referee), id);
    bool fresh = state != NULL && state->owner == NULL;
    for (size_t i = 0; i < zoo->sessions.count; i++) fresh &= zoo->sessions.items[i]->id != id;
    REQUIRE(zoo->world, fresh, "%s got a session that was not made for it", connection->name);
    struct zoo_session *session = sim_allocate(zoo->sim, sizeof *session);
    /* One that expired while its reply was on the way did so by now. */
    *session = (struct zoo_session){id, .client = connection->client, .number = state->number,
                                    .heard = zoo->world->now,
                                    .expired = state->expired ? zoo->world->now : 0};
    memcpy(session->password, password.data, ZK_PASSWORD_SIZE);
    VECTOR_PUSH(zoo->sessions, session);
    return session;
}

struct zoo_session *zoo_on_connect_reply(struct zoo_connection *connection, struct bytes frame)
{
    struct zoo *zoo = connection->client->zoo;
    int32_t version = zoo_take_int(zoo->world, &frame);
    int32_t timeout_ms = zoo_take_int(zoo->world, &frame);
    uint64_t id = zoo_take_long(zoo->world, &frame);
    struct text password = zoo_take_text(zoo->world, &frame);
    TRACE(zoo->world, connection->name, "gets session %" PRIu64 " for %d ms", id, timeout_ms);
    REQUIRE(zoo->world,
            version == 0 && password.size == ZK_PASSWORD_SIZE && frame.size == 1 &&
                frame.data[0] == 0,
            "%s got a malformed reply to its connect", connection->name);
    struct zoo_session *session = connection->session;
    if (timeout_ms == 0) {
        REQUIRE(zoo->world,
                connection->intrudes || (session != NULL && !zoo_session_is_live(session)),
                "%s was told of an expiry that has not happened", connection->name);
        tally_path(zoo->sim->tally, connection->intrudes ? "zk_wrong_password" : "zk_told_expired",
                   1);
        return NULL;
    }
    REQUIRE(zoo->world, !connection->intrudes, "%s was let in with a wrong password",
            connection->name);
    tally_path(zoo->sim->tally, "zk_session_resumed", session != NULL);
    if (session == NULL) session = adopt(connection, id, password);
    REQUIRE(zoo->world,
            id == session->id && timeout_ms == connection->client->timeout_ms &&
                memcmp(password.data, session->password, ZK_PASSWORD_SIZE) == 0,
            "%s got the wrong session, password or timeout", connection->name);
    connection->session = session;
    session->tenant = connection;
    check_belief(connection);
    return session;
}
