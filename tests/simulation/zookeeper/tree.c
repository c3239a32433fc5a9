#include "tests/simulation/zookeeper/tree.h"

void zoo_tree_free(struct zoo_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        free(tree->nodes.items[i]->children.items);
        free(tree->nodes.items[i]->versions.items);
    }
    free(tree->nodes.items);
    free(tree->triggers.items);
    free(tree->edited.items);
}

static struct text parent_of(struct text path)
{
    while (path.data[path.size - 1] != '/') path.size--;
    return (struct text){path.data, MAX(path.size - 1, 1)};
}

struct zoo_node *zoo_tree_node(struct zoo_tree *tree, struct text path)
{
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (text_equal(tree->nodes.items[i]->path, path)) return tree->nodes.items[i];
    struct zoo_node *node = sim_allocate(tree->sim, sizeof *node);
    node->path = sim_keep_text(tree->sim, path);
    node->bit = zoo_path_bit(path);
    VECTOR_PUSH(tree->nodes, node);
    if (path.size == 1) return node;
    node->parent = zoo_tree_node(tree, parent_of(path));
    VECTOR_PUSH(node->parent->children, node);
    struct zoo_node **children = node->parent->children.items;
    size_t place = node->parent->children.count - 1;
    for (; place > 0 && bytes_compare(text_bytes(children[place - 1]->path), text_bytes(path)) > 0;
         place--)
        children[place] = children[place - 1];
    children[place] = node;
    return node;
}

const struct zoo_version *zoo_node_at(const struct zoo_node *node, uint64_t zxid)
{
    size_t count = node->versions.count;
    while (count > 0 && node->versions.items[count - 1].from > zxid) count--;
    return count > 0 && node->versions.items[count - 1].exists ? &node->versions.items[count - 1]
                                                               : NULL;
}

const struct zoo_version *zoo_node_now(const struct zoo_node *node)
{
    return zoo_node_at(node, UINT64_MAX);
}

bool zoo_allows(const struct zoo_version *version, unsigned identities, unsigned rights)
{
    for (unsigned who = 0; who < ZOO_WHO_COUNT; who++)
        if ((identities & BIT(who)) != 0 && (version->acl.rights[who] & rights) != 0) return true;
    return false;
}

bool zoo_tree_has_ephemerals(const struct zoo_tree *tree, uint64_t session)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct zoo_version *now = zoo_node_now(tree->nodes.items[i]);
        if (now != NULL && now->owner == session) return true;
    }
    return false;
}

static struct zoo_version *edit(struct zoo_tree *tree, struct zoo_node *node)
{
    const struct zoo_version *now = zoo_node_now(node);
    struct zoo_version next = now != NULL ? *now : (struct zoo_version){0};
    next.from = tree->zxid;
    VECTOR_PUSH(node->versions, next);
    VECTOR_PUSH(tree->edited, node);
    return &node->versions.items[node->versions.count - 1];
}

static void trigger(struct zoo_tree *tree, enum zk_event_type type, const struct zoo_node *node)
{
    struct zoo_trigger made = {tree->zxid, type, node, node->versions.count - 1};
    VECTOR_PUSH(tree->triggers, made);
}

static void count_child(struct zoo_tree *tree, struct zoo_node *parent, bool added)
{
    if (parent == NULL) return;
    struct zoo_version *next = edit(tree, parent);
    next->pzxid = tree->zxid;
    next->cversion++;
    next->children += added ? 1 : -1;
    next->sequence += added;
    trigger(tree, ZK_NODE_CHILDREN_CHANGED, parent);
}

static void add(struct zoo_tree *tree, struct zoo_node *node, struct zoo_version plan)
{
    plan.exists = true;
    plan.from = plan.czxid = plan.mzxid = plan.pzxid = tree->zxid;
    plan.ctime = plan.mtime = tree->time_ms;
    *edit(tree, node) = plan;
    trigger(tree, ZK_NODE_CREATED, node);
    count_child(tree, node->parent, true);
}

void zoo_tree_add(struct zoo_tree *tree, struct zoo_node *node, struct bytes data)
{
    struct zoo_version plan = {.data = data, .acl = {{[ZOO_ANYONE] = ZOO_ALL}}};
    if (node->parent != NULL) plan.acl = zoo_node_now(node->parent)->acl;
    add(tree, node, plan);
}

static void set(struct zoo_tree *tree, struct zoo_node *node, struct bytes data, bool null)
{
    struct zoo_version *next = edit(tree, node);
    next->data = data;
    next->null = null;
    next->version++;
    next->mzxid = tree->zxid;
    next->mtime = tree->time_ms;
    trigger(tree, ZK_NODE_DATA_CHANGED, node);
}

void zoo_tree_set(struct zoo_tree *tree, struct zoo_node *node, struct bytes data)
{
    set(tree, node, data, false);
}

void zoo_tree_remove(struct zoo_tree *tree, struct zoo_node *node)
{
    trigger(tree, ZK_NODE_DELETED, node);
    edit(tree, node)->exists = false;
    count_child(tree, node->parent, false);
}

static void put_stat(struct buffer *out, const struct zoo_version *version)
{
    zoo_put_long(out, version->czxid);
    zoo_put_long(out, version->mzxid);
    zoo_put_long(out, version->ctime);
    zoo_put_long(out, version->mtime);
    zoo_put_int(out, version->version);
    zoo_put_int(out, version->cversion);
    zoo_put_int(out, version->aversion);
    zoo_put_long(out, version->owner);
    zoo_put_int(out, (int32_t)version->data.size);
    zoo_put_int(out, version->children);
    zoo_put_long(out, version->pzxid);
}

static enum zk_error reach(const struct zoo_version *version, unsigned identities, unsigned rights)
{
    if (version == NULL) return ZK_NO_NODE;
    return zoo_allows(version, identities, rights) ? ZK_OK : ZK_NO_AUTH;
}

/* Puts the caller's logins and certificate in the place of "auth". False if it has neither. */
static bool expand(struct zoo_acl *acl, unsigned identities)
{
    uint8_t rights = acl->rights[ZOO_ITSELF];
    if (rights == 0) return true;
    acl->rights[ZOO_ITSELF] = 0;
    for (unsigned who = ZOO_ANN; who <= ZOO_CAT; who++)
        if ((identities & BIT(who)) != 0) acl->rights[who] = rights;
    return (identities & (ZOO_LOGINS | BIT(ZOO_CAT))) != 0;
}

static enum zk_error create(struct zoo_tree *tree, uint64_t session, unsigned identities,
                            const struct zoo_operation *operation, struct buffer *body)
{
    enum zk_create_mode mode = (enum zk_create_mode)operation->mode;
    struct zoo_version plan = {
        .mode = mode, .data = operation->data, .null = operation->null, .acl = operation->acl};
    if (mode == ZK_EPHEMERAL || mode == ZK_EPHEMERAL_SEQUENTIAL) plan.owner = session;
    if (!expand(&plan.acl, identities)) return ZK_INVALID_ACL;
    const struct zoo_version *parent =
        zoo_node_now(zoo_tree_node(tree, parent_of(operation->path)));
    enum zk_error error = reach(parent, identities, ZOO_CREATE);
    if (error != ZK_OK) return error;
    if (memchr(operation->path.data, ZOO_BAD_CHARACTER, operation->path.size) != NULL)
        return ZK_BAD_ARGUMENTS;

    char path[64];
    int size =
        snprintf(path, sizeof path, "%.*s%010d", TEXT_ARGUMENTS(operation->path), parent->sequence);
    bool sequential = mode == ZK_PERSISTENT_SEQUENTIAL || mode == ZK_EPHEMERAL_SEQUENTIAL ||
                      mode == ZK_SEQUENTIAL_WITH_TTL;
    struct zoo_node *node =
        zoo_tree_node(tree, sequential ? (struct text){path, (size_t)size} : operation->path);
    if (zoo_node_now(node) != NULL) return ZK_NODE_EXISTS;
    if (parent->owner != 0) return ZK_NO_CHILDREN_FOR_EPHEMERALS;
    add(tree, node, plan);
    zoo_put_text(body, node->path);
    if (operation->opcode != ZK_CREATE) put_stat(body, zoo_node_now(node));
    return ZK_OK;
}

static bool misses(const struct zoo_operation *operation, int32_t version)
{
    return operation->version != ZK_ANY_VERSION && operation->version != version;
}

static enum zk_error delete_node(struct zoo_tree *tree, struct zoo_node *node, unsigned identities,
                                 const struct zoo_operation *operation)
{
    enum zk_error error = reach(zoo_node_now(node->parent), identities, ZOO_DELETE);
    if (error != ZK_OK) return error;
    const struct zoo_version *now = zoo_node_now(node);
    if (now == NULL) return ZK_NO_NODE;
    if (misses(operation, now->version)) return ZK_BAD_VERSION;
    if (now->children > 0) return ZK_NOT_EMPTY;
    zoo_tree_remove(tree, node);
    return ZK_OK;
}

static enum zk_error set_acl(struct zoo_tree *tree, struct zoo_node *node, unsigned identities,
                             const struct zoo_operation *operation, struct buffer *body)
{
    struct zoo_acl acl = operation->acl;
    if (!expand(&acl, identities)) return ZK_INVALID_ACL;
    enum zk_error error = reach(zoo_node_now(node), identities, ZOO_ADMIN);
    if (error != ZK_OK) return error;
    if (misses(operation, zoo_node_now(node)->aversion)) return ZK_BAD_VERSION;
    struct zoo_version *next = edit(tree, node);
    next->acl = acl;
    next->aversion++;
    put_stat(body, next);
    return ZK_OK;
}

static enum zk_error write_one(struct zoo_tree *tree, uint64_t session, unsigned identities,
                               const struct zoo_operation *operation, struct buffer *body)
{
    struct zoo_node *node = zoo_tree_node(tree, operation->path);
    if (operation->opcode == ZK_DELETE) return delete_node(tree, node, identities, operation);
    if (operation->opcode == ZK_SET_ACL) return set_acl(tree, node, identities, operation, body);
    bool checks = operation->opcode == ZK_CHECK;
    if (!checks && operation->opcode != ZK_SET_DATA)
        return create(tree, session, identities, operation, body);
    enum zk_error error = reach(zoo_node_now(node), identities, checks ? ZOO_READ : ZOO_WRITE);
    if (error != ZK_OK) return error;
    if (misses(operation, zoo_node_now(node)->version)) return ZK_BAD_VERSION;
    if (checks) return ZK_OK;
    set(tree, node, operation->data, operation->null);
    put_stat(body, zoo_node_now(node));
    return ZK_OK;
}

static void put_error(struct buffer *body, enum zk_error error)
{
    zoo_put_multi_header(body, ZK_ERROR_RESULT, false, error);
    zoo_put_int(body, error);
}

static void write_all(struct zoo_tree *tree, uint64_t session, const struct zoo_request *request,
                      struct buffer *body)
{
    size_t triggers = tree->triggers.count;
    tree->edited.count = 0;
    size_t done = 0;
    enum zk_error error = ZK_OK;
    for (; done < request->count; done++) {
        struct zoo_operation operation = request->operations[done];
        /* As in ZooKeeper 3.8, only a container's or a timed node's create has a stat here. */
        if (operation.opcode == ZK_CREATE_2) operation.opcode = ZK_CREATE;
        bool with_stat = operation.opcode > ZK_CREATE_2;
        zoo_put_multi_header(body, with_stat ? ZK_CREATE_2 : operation.opcode, false, ZK_OK);
        error = write_one(tree, session, request->identities, &operation, body);
        if (error != ZK_OK) break;
    }
    if (error != ZK_OK) {
        tally_path(tree->sim->tally, "zk_multi_undone", tree->edited.count > 0);
        for (size_t i = 0; i < tree->edited.count; i++) tree->edited.items[i]->versions.count--;
        tree->triggers.count = triggers;
        body->size = 0;
        for (size_t i = 0; i < request->count; i++)
            put_error(body, i < done ? ZK_OK : i == done ? error : ZK_RUNTIME_INCONSISTENCY);
    }
    zoo_put_multi_header(body, -1, true, -1);
}

enum zk_error zoo_tree_write(struct zoo_tree *tree, uint64_t session,
                             const struct zoo_request *request, struct buffer *body)
{
    if (request->opcode != ZK_MULTI)
        return write_one(tree, session, request->identities, &request->operations[0], body);
    write_all(tree, session, request, body);
    return ZK_OK;
}

static void put_children(struct buffer *body, const struct zoo_node *node, uint64_t zxid)
{
    zoo_put_int(body, zoo_node_at(node, zxid)->children);
    size_t start = node->path.size + (node->parent != NULL);
    for (size_t i = 0; i < node->children.count; i++) {
        const struct zoo_node *child = node->children.items[i];
        if (zoo_node_at(child, zxid) != NULL)
            zoo_put_data(body, bytes_after(text_bytes(child->path), start), false);
    }
}

static int32_t count_beneath(const struct zoo_node *node, uint64_t zxid)
{
    int32_t count = 0;
    for (size_t i = 0; i < node->children.count; i++)
        if (zoo_node_at(node->children.items[i], zxid) != NULL)
            count += 1 + count_beneath(node->children.items[i], zxid);
    return count;
}

/* Returns how many there are. ZooKeeper compares the prefix as text, not as a path. */
static int32_t put_ephemerals(struct buffer *out, const struct zoo_node *node, uint64_t session,
                              struct text prefix, uint64_t zxid)
{
    const struct zoo_version *then = zoo_node_at(node, zxid);
    if (then == NULL) return 0;
    int32_t count =
        then->owner == session && bytes_start_with(text_bytes(node->path), text_bytes(prefix));
    if (count > 0) zoo_put_text(out, node->path);
    for (size_t i = 0; i < node->children.count; i++)
        count += put_ephemerals(out, node->children.items[i], session, prefix, zxid);
    return count;
}

static enum zk_error read_one(struct zoo_tree *tree, unsigned identities,
                              const struct zoo_operation *operation, uint64_t zxid,
                              struct buffer *body)
{
    enum zk_opcode opcode = operation->opcode;
    const struct zoo_node *node = zoo_tree_node(tree, operation->path);
    const struct zoo_version *then = zoo_node_at(node, zxid);
    enum zk_error error =
        reach(then, identities, opcode == ZK_GET_ACL ? ZOO_READ | ZOO_ADMIN : ZOO_READ);
    if (error != ZK_OK) return error;
    if (opcode == ZK_GET_DATA) zoo_put_data(body, then->data, then->null);
    if (opcode == ZK_GET_ACL)
        zoo_put_acl(body, &then->acl, !zoo_allows(then, identities, ZOO_ADMIN));
    if (opcode == ZK_GET_CHILDREN || opcode == ZK_GET_CHILDREN_2) put_children(body, node, zxid);
    if (opcode == ZK_GET_ALL_CHILDREN_NUMBER)
        zoo_put_int(body, count_beneath(node, zxid));
    else if (opcode != ZK_GET_CHILDREN)
        put_stat(body, then);
    return ZK_OK;
}

static void read_all(struct zoo_tree *tree, const struct zoo_request *request, uint64_t zxid,
                     struct buffer *body)
{
    for (size_t i = 0; i < request->count; i++) {
        const struct zoo_operation *operation = &request->operations[i];
        size_t start = body->size;
        zoo_put_multi_header(body, operation->opcode, false, ZK_OK);
        enum zk_error error = read_one(tree, request->identities, operation, zxid, body);
        if (error == ZK_OK) continue;
        body->size = start;
        put_error(body, error);
    }
    zoo_put_multi_header(body, -1, true, -1);
}

enum zk_error zoo_tree_read(struct zoo_tree *tree, uint64_t session,
                            const struct zoo_request *request, uint64_t zxid, struct buffer *body)
{
    const struct zoo_operation *operation = &request->operations[0];
    struct buffer paths = {0};
    switch (request->opcode) {
    case ZK_MULTI_READ:
        read_all(tree, request, zxid, body);
        return ZK_OK;
    case ZK_SYNC:
        zoo_put_text(body, operation->path);
        return ZK_OK;
    case ZK_ADD_WATCH:
        zoo_put_int(body, ZK_OK);
        return ZK_OK;
    case ZK_GET_EPHEMERALS:
        zoo_put_int(body, put_ephemerals(&paths, zoo_tree_node(tree, TEXT("/")), session,
                                         operation->path, zxid));
        buffer_append(body, paths.data, paths.size);
        buffer_free(&paths);
        return ZK_OK;
    default:
        return read_one(tree, request->identities, operation, zxid, body);
    }
}
