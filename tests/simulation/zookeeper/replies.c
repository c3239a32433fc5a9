/* Each reply must be, byte for byte, what the tree gives at the zxid that the reply names. For a
 * write that is its place in the log. For a read it lies between the request and the reply. */
#include "tests/simulation/zookeeper/zoo.h"

static uint64_t present_zxid(const struct zoo *zoo)
{
    return referee_model(zoo->sim->referee)->totals.revision;
}

void zoo_on_request(struct zoo_connection *connection, struct zoo_request *request)
{
    struct zoo *zoo = connection->client->zoo;
    request->sent = zoo->world->now;
    request->least_zxid = present_zxid(zoo);
    if (request->xid == ZOO_SET_WATCHES_XID)
        zoo_watcher_on_set_watches(&connection->watcher, request);
    TRACE(zoo->world, connection->name, "asks xid %d: opcode %d", request->xid, request->opcode);
    for (size_t i = 0; i < request->count; i++) {
        const struct zoo_operation *operation = &request->operations[i];
        TRACE(zoo->world, connection->name, "  opcode %d on %.*s, mode %d, version %d%s",
              operation->opcode, TEXT_ARGUMENTS(operation->path), operation->mode,
              operation->version, operation->watch ? ", with a watch" : "");
    }
}

static void compare(const struct zoo_connection *connection, const struct zoo_request *request,
                    const struct zoo_reply *reply, enum zk_error error, struct bytes body)
{
    struct world *world = connection->client->zoo->world;
    REQUIRE(world, reply->error == error, "xid %d of %s (opcode %d) got error %d, and not %d",
            request->xid, connection->name, request->opcode, reply->error, error);
    size_t same = 0;
    while (same < MIN(body.size, reply->body.size) && body.data[same] == reply->body.data[same])
        same++;
    REQUIRE(world, bytes_equal(body, reply->body),
            "xid %d of %s (opcode %d) got a reply that is wrong from byte %zu", request->xid,
            connection->name, request->opcode, same);
}

static void check_write(const struct zoo_connection *connection, const struct zoo_request *request,
                        const struct zoo_reply *reply)
{
    struct zoo *zoo = connection->client->zoo;
    REQUIRE(zoo->world, request->applied, "xid %d of %s was answered and not applied", request->xid,
            connection->name);
    compare(connection, request, reply, request->error, request->body);
    if (request->opcode == ZK_CLOSE_SESSION) {
        REQUIRE(zoo->world, !zoo_tree_has_ephemerals(&zoo->tree, connection->session->id),
                "%s has closed its session, and still has nodes", connection->name);
        return;
    }
    REQUIRE(zoo->world, reply->zxid == request->zxid,
            "xid %d of %s applied at zxid %" PRIu64 ", and its reply says %" PRIu64, request->xid,
            connection->name, request->zxid, reply->zxid);
    REQUIRE(zoo->world, !request->changed || reply->zxid > connection->client->last_zxid,
            "an earlier reply to %s showed its write of xid %d", connection->name, request->xid);
}

static void check_read(const struct zoo_connection *connection, const struct zoo_request *request,
                       const struct zoo_reply *reply)
{
    struct zoo *zoo = connection->client->zoo;
    REQUIRE(zoo->world, reply->zxid >= request->least_zxid,
            "xid %d of %s was read at zxid %" PRIu64 ", though it was sent after %" PRIu64,
            request->xid, connection->name, reply->zxid, request->least_zxid);
    struct buffer body = {0};
    enum zk_error error =
        zoo_tree_read(&zoo->tree, connection->session->id, request, reply->zxid, &body);
    compare(connection, request, reply, error, buffer_bytes(&body));
    buffer_free(&body);
}

static void check_login(struct zoo_connection *connection, const struct zoo_reply *reply)
{
    struct zoo *zoo = connection->client->zoo;
    REQUIRE(zoo->world, connection->logins.count > 0 && reply->error == ZK_OK,
            "%s got a wrong reply to a login", connection->name);
    connection->watcher.known_from[connection->logins.items[0]] = zoo->tree.triggers.count;
    VECTOR_REMOVE(connection->logins, 0);
}

void zoo_on_reply(struct zoo_connection *connection, const struct zoo_request *request,
                  const struct zoo_reply *reply)
{
    struct zoo *zoo = connection->client->zoo;
    TRACE(zoo->world, connection->name, "xid %d ends at zxid %" PRIu64 " with error %d", reply->xid,
          reply->zxid, reply->error);
    /* Clients take no zxid from these two, and match them by their xids alone. */
    if (reply->xid == ZK_AUTH_XID) {
        check_login(connection, reply);
        return;
    }
    if (reply->xid == ZK_PING_XID) {
        REQUIRE(zoo->world, connection->pings-- > 0 && reply->error == ZK_OK,
                "%s got a wrong reply to a ping", connection->name);
        return;
    }
    REQUIRE(zoo->world, request != NULL && reply->xid == request->xid,
            "%s got the reply to xid %d out of turn", connection->name, reply->xid);
    REQUIRE(zoo->world,
            reply->zxid >= connection->client->last_zxid && reply->zxid <= present_zxid(zoo),
            "%s got zxid %" PRIu64 " after %" PRIu64 ", with the cell at %" PRIu64,
            connection->name, reply->zxid, connection->client->last_zxid, present_zxid(zoo));
    zoo->sim->tally->operations++;
    connection->session->answered = MAX(connection->session->answered, request->sent);
    tally_path(zoo->sim->tally, "zk_denied", reply->error == ZK_NO_AUTH);

    /* These show nothing of the tree. The watcher knows their errors. */
    bool asks = request->opcode == ZK_CHECK_WATCHES || request->opcode == ZK_REMOVE_WATCHES;
    bool local = asks || request->xid == ZOO_SET_WATCHES_XID;
    if (zoo_is_write(request))
        check_write(connection, request, reply);
    else if (!local)
        check_read(connection, request, reply);
    else
        compare(connection, request, reply, asks ? reply->error : ZK_OK, (struct bytes){0});
    if (request->opcode == ZK_CLOSE_SESSION) return;
    zoo_watcher_on_zxid(&connection->watcher, reply->zxid, !local);
    zoo_watcher_on_reply(&connection->watcher, request, reply);
}
