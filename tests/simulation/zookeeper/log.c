/* The cell's log gives the order of writes and their zxids. What each does, and what its reply
 * must be, comes from the request as its client made it. */
#include "cell/core/machine/entries.h"
#include "tests/simulation/zookeeper/zoo.h"

static struct zoo_session *find_session(const struct zoo *zoo, uint64_t id)
{
    for (size_t i = 0; i < zoo->sessions.count; i++)
        if (zoo->sessions.items[i]->id == id) return zoo->sessions.items[i];
    return NULL;
}

/* NULL if the path is outside the root. */
static struct zoo_node *node_of(struct zoo *zoo, struct text path)
{
    if (text_equal(path, zoo->root)) return zoo_tree_node(&zoo->tree, TEXT("/"));
    if (!bytes_start_with(text_bytes(path), text_bytes(zoo->root)) ||
        path.data[zoo->root.size] != '/')
        return NULL;
    return zoo_tree_node(&zoo->tree, bytes_text(bytes_after(text_bytes(path), zoo->root.size)));
}

static bool is_same(struct zoo *zoo, const struct zoo_request *asked, const struct request *logged)
{
    if (asked->opcode == ZK_CLOSE_SESSION || logged->method == METHOD_CLOSE_SESSION)
        return asked->opcode == ZK_CLOSE_SESSION && logged->method == METHOD_CLOSE_SESSION;
    operation_array operations = logged->transact.then;
    /* For a name that it refuses, the gateway logs only checks. */
    if (asked->malformed) return operations.items[0].type == PAWL_DO_CHECK;
    bool same = operations.count == asked->count;
    for (size_t i = 0; same && i < asked->count; i++)
        same = node_of(zoo, operations.items[i].path) ==
                   zoo_tree_node(&zoo->tree, asked->operations[i].path) &&
               bytes_equal(operations.items[i].contents, asked->operations[i].data);
    return same;
}

static struct zoo_request *match(struct zoo *zoo, const struct zoo_session *session,
                                 const struct request *logged)
{
    struct zoo_connection *connection = session->tenant;
    struct zoo_request *request = NULL;
    while (request == NULL && connection->next_write < connection->requests.count) {
        request = connection->requests.items[connection->next_write++];
        if (!zoo_is_write(request)) request = NULL;
    }
    REQUIRE(zoo->world, request != NULL && is_same(zoo, request, logged),
            "change %" PRIu64 " of session %" PRIu64 " is not the next write of %s", logged->number,
            session->id, connection->name);
    tally_path(zoo->sim->tally, "zk_write_after_hang_up", connection->socket == NULL);
    return request;
}

/* The cell must have changed just the nodes that the tree did, and in the same order. */
static void compare_changes(struct zoo *zoo, const struct zoo_session *session, size_t trigger)
{
    static const enum zk_event_type types[] = {[PAWL_CREATED] = ZK_NODE_CREATED,
                                               [PAWL_CHANGED] = ZK_NODE_DATA_CHANGED,
                                               [PAWL_DELETED] = ZK_NODE_DELETED};
    const struct model *model = referee_model(zoo->sim->referee);
    bool same = true;
    for (; same && trigger < zoo->tree.triggers.count; trigger++) {
        const struct zoo_trigger *made = &zoo->tree.triggers.items[trigger];
        if (made->type == ZK_NODE_CHILDREN_CHANGED) continue;
        same = zoo->changes < model->changes.count;
        if (!same) break;
        const struct change_entry *change = &model->changes.items[zoo->changes++].entry;
        same = change->type < COUNT_OF(types) && types[change->type] == made->type &&
               node_of(zoo, change->path) == made->node;
    }
    REQUIRE(zoo->world, same && zoo->changes == model->changes.count,
            "a write of %s did not change what it would in ZooKeeper", session->tenant->name);
}

static void apply_write(struct zoo *zoo, const struct zoo_session *session,
                        const struct request *logged)
{
    struct zoo_request *request = match(zoo, session, logged);
    request->applied = true;
    request->zxid = zoo->tree.zxid;
    if (request->opcode == ZK_CLOSE_SESSION) return;
    size_t triggers = zoo->tree.triggers.count;
    struct buffer body = {0};
    request->error = zoo_tree_write(&zoo->tree, session->id, request, &body);
    request->changed = zoo->tree.triggers.count > triggers;
    request->body = sim_keep(zoo->sim, buffer_bytes(&body));
    buffer_free(&body);
    TRACE(zoo->world, "model", "xid %d of %s applies at zxid %" PRIu64 " with error %d",
          request->xid, session->tenant->name, request->zxid, request->error);
    compare_changes(zoo, session, triggers);
}

static void check_removal(struct zoo *zoo, const struct zoo_node *node, enum entry_type cause)
{
    const struct zoo_version *now = zoo_node_now(node);
    bool right = now->children == 0;
    if (cause != ENTRY_CHANGE && now->owner != 0) {
        right = right && !zoo_session_is_live(find_session(zoo, now->owner));
        tally_path(zoo->sim->tally, "zk_ephemeral_swept", 1);
    } else if (cause != ENTRY_CHANGE) {
        right = right && (now->mode > ZK_CONTAINER || (now->mode == ZK_CONTAINER && now->sequence));
        tally_path(zoo->sim->tally, "zk_node_lapsed", 1);
    }
    REQUIRE(zoo->world, right, "%.*s was deleted for no cause", TEXT_ARGUMENTS(node->path));
}

/* Native writes, the making of the root, and the deletes that the cell decides on. */
static void follow_changes(struct zoo *zoo, enum entry_type cause)
{
    const struct model *model = referee_model(zoo->sim->referee);
    for (; zoo->changes < model->changes.count; zoo->changes++) {
        const struct change_entry *change = &model->changes.items[zoo->changes].entry;
        struct zoo_node *node = node_of(zoo, change->path);
        if (node == NULL) continue;
        zoo->tree.zxid = change->revision;
        TRACE(zoo->world, "model", "%.*s has change %d at zxid %" PRIu64,
              TEXT_ARGUMENTS(node->path), change->type, change->revision);
        if (change->type == PAWL_CREATED) zoo_tree_add(&zoo->tree, node, change->contents);
        if (change->type == PAWL_CHANGED) zoo_tree_set(&zoo->tree, node, change->contents);
        if (change->type != PAWL_DELETED) continue;
        uint64_t owner = zoo_node_now(node)->owner;
        check_removal(zoo, node, cause);
        zoo_tree_remove(&zoo->tree, node);
        bool last = zoo->changes + 1 == model->changes.count ||
                    model->changes.items[zoo->changes + 1].entry.revision != change->revision;
        REQUIRE(zoo->world,
                cause != ENTRY_SWEEP || !last || !zoo_tree_has_ephemerals(&zoo->tree, owner),
                "the nodes of session %" PRIu64 " did not go at one zxid", owner);
    }
}

void zoo_on_entry(void *context, const struct entry *entry)
{
    struct zoo *zoo = context;
    const struct model *model = referee_model(zoo->sim->referee);
    zoo->tree.zxid = model->totals.revision;
    zoo->tree.time_ms = model->time_ms;
    uint64_t id = entry->type == ENTRY_CHANGE ? entry->request.session : entry->session;
    struct zoo_session *session = find_session(zoo, id);
    const struct model_session *state = session != NULL ? model_session(model, id) : NULL;
    if (state != NULL && state->expired && session->expired == 0) zoo_on_expiry(session);
    if (state != NULL && state->number != session->number) {
        session->number = state->number;
        /* A resume moves the number on too. */
        if (entry->type == ENTRY_CHANGE && entry->request.method != METHOD_IDENTIFY)
            apply_write(zoo, session, &entry->request);
    }
    follow_changes(zoo, entry->type);
}
