/* What clients ask. Paths are few, so that requests meet; data is unique, so that writes differ. */
#include "tests/simulation/zookeeper/zoo.h"

static const struct {
    enum zk_opcode opcode;
    unsigned weight;
} actions[] = {
    {ZK_CREATE, 12},
    {ZK_DELETE, 8},
    {ZK_SET_DATA, 8},
    {ZK_SET_ACL, 2},
    {ZK_MULTI, 6},
    {ZK_EXISTS, 6},
    {ZK_GET_DATA, 6},
    {ZK_GET_CHILDREN, 3},
    {ZK_GET_CHILDREN_2, 3},
    {ZK_GET_ACL, 1},
    {ZK_SYNC, 1},
    {ZK_MULTI_READ, 1},
    {ZK_ADD_WATCH, 2},
    {ZK_CHECK_WATCHES, 1},
    {ZK_REMOVE_WATCHES, 3},
    {ZK_GET_EPHEMERALS, 1},
    {ZK_GET_ALL_CHILDREN_NUMBER, 1},
};

void zoo_choose_habits(struct zoo *zoo)
{
    struct world *world = zoo->world;
    _Static_assert(COUNT_OF(actions) <= ZOO_MAX_ACTIONS, "a weight for each action");
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        zoo->weights[i] = actions[i].weight * (unsigned)DRAW_FROM(world, i == 0, 1, 1, 1, 3);
    for (size_t i = 0; i < COUNT_OF(actions) && zoo->root.size == ZOO_LONG_ROOT; i++)
        if (actions[i].opcode == ZK_ADD_WATCH || actions[i].opcode == ZK_SET_DATA)
            zoo->weights[i] = 40;
    zoo->acl_percent = (unsigned)DRAW_FROM(world, 0, 0, 10, 40);
    zoo->paths = DRAW_FROM(world, 3, 4, 6, ZOO_PATHS, ZOO_PATHS);
    zoo->bulk = draw_percent(world, 3) ? 200000 : DRAW_FROM(world, 16, 16, 16, 600, 6000);
}

static struct text draw_path(struct zoo *zoo, uint64_t first, uint64_t end)
{
    return text_of(zoo_paths[draw_between(zoo->world, first, MIN(zoo->paths, end) - 1)]);
}

static struct bytes draw_data(struct zoo *zoo)
{
    size_t size = draw_scale(zoo->world, 8, zoo->bulk);
    char *data = sim_allocate(zoo->sim, size + 1);
    (void)snprintf(data, size + 1, "%" PRIu64, ++zoo->values);
    return bytes_of(data, size);
}

static struct zoo_acl draw_acl(struct zoo *zoo)
{
    struct world *world = zoo->world;
    struct zoo_acl acl = {{[ZOO_ANYONE] = ZOO_ALL}};
    if (!draw_percent(world, zoo->acl_percent)) return acl;
    acl.rights[ZOO_ANYONE] =
        (uint8_t)DRAW_FROM(world, 0, ZOO_READ, ZOO_ALL & ~ZOO_READ, draw_below(world, ZOO_ALL + 1));
    acl.rights[draw_between(world, ZOO_TRUSTED, ZOO_ITSELF)] =
        (uint8_t)DRAW_FROM(world, ZOO_ALL, ZOO_ALL, draw_between(world, 1, ZOO_ALL));
    return acl;
}

static void draw_create(struct zoo *zoo, struct zoo_operation *operation)
{
    struct world *world = zoo->world;
    enum zk_create_mode mode = (enum zk_create_mode)DRAW_FROM(
        world, ZK_PERSISTENT, ZK_PERSISTENT, ZK_PERSISTENT, ZK_EPHEMERAL, ZK_EPHEMERAL_SEQUENTIAL,
        draw_below(world, ZK_SEQUENTIAL_WITH_TTL + 1),
        draw_between(world, ZK_CONTAINER, ZK_WITH_TTL));
    operation->mode = (int32_t)mode;
    operation->path = draw_path(zoo, 1, ZOO_PLAIN_PATHS);
    if (mode == ZK_PERSISTENT_SEQUENTIAL || mode == ZK_EPHEMERAL_SEQUENTIAL ||
        mode == ZK_SEQUENTIAL_WITH_TTL)
        operation->path = TEXT("/q/n");
    operation->opcode = mode == ZK_CONTAINER      ? ZK_CREATE_CONTAINER
                        : mode > ZK_CONTAINER     ? ZK_CREATE_TTL
                        : draw_percent(world, 50) ? ZK_CREATE
                                                  : ZK_CREATE_2;
    if (mode > ZK_CONTAINER) operation->ttl_ms = (int64_t)draw_scale(world, 1, 2000);
    operation->acl = draw_acl(zoo);
}

static struct zoo_operation draw_operation(struct zoo_client *client, enum zk_opcode opcode)
{
    struct zoo *zoo = client->zoo;
    struct world *world = zoo->world;
    bool spares_root = opcode == ZK_DELETE || opcode == ZK_SET_ACL;
    struct zoo_operation operation = {opcode, draw_path(zoo, spares_root, ZOO_PATHS),
                                      .version = ZK_ANY_VERSION};
    if (opcode == ZK_CREATE) draw_create(zoo, &operation);
    if (opcode == ZK_DELETE && client->created.size > 0 && draw_percent(world, 40))
        operation.path = client->created;
    if (opcode == ZK_SET_ACL) operation.acl = draw_acl(zoo);
    if (opcode == ZK_CREATE || opcode == ZK_SET_DATA) {
        if (draw_percent(world, 90))
            operation.data = draw_data(zoo);
        else
            operation.null = draw_percent(world, 50);
    }
    /* A guard that is right, unless another write comes first. */
    const struct zoo_version *now = zoo_node_now(zoo_tree_node(&zoo->tree, operation.path));
    if (now != NULL && draw_percent(world, 40))
        operation.version =
            (opcode == ZK_SET_ACL ? now->aversion : now->version) + draw_percent(world, 20);
    if (opcode == ZK_ADD_WATCH) operation.mode = (int32_t)draw_below(world, 2);
    if (opcode == ZK_CHECK_WATCHES || opcode == ZK_REMOVE_WATCHES)
        operation.mode =
            (int32_t)draw_between(world, ZK_CHILDREN_WATCHER, ZK_PERSISTENT_RECURSIVE_WATCHER);
    return operation;
}

struct zoo_request zoo_draw_request(struct zoo_client *client)
{
    struct zoo *zoo = client->zoo;
    struct world *world = zoo->world;
    enum zk_opcode opcode = actions[draw_weighted(world, zoo->weights, COUNT_OF(actions))].opcode;
    struct zoo_request request = {opcode, .count = 1};
    struct zoo_operation *first = &request.operations[0];
    if (opcode == ZK_MULTI || opcode == ZK_MULTI_READ) {
        request.count = draw_between(world, 1, ZOO_MAX_OPERATIONS);
        for (size_t i = 0; i < request.count; i++) {
            uint64_t inner =
                opcode == ZK_MULTI_READ
                    ? DRAW_FROM(world, ZK_GET_DATA, ZK_GET_CHILDREN)
                    : DRAW_FROM(world, ZK_CREATE, ZK_DELETE, ZK_SET_DATA, ZK_SET_DATA, ZK_CHECK);
            request.operations[i] = draw_operation(client, (enum zk_opcode)inner);
        }
        return request;
    }
    *first = draw_operation(client, opcode);
    request.opcode = first->opcode;
    first->watch = (opcode == ZK_EXISTS || opcode == ZK_GET_DATA || opcode == ZK_GET_CHILDREN ||
                    opcode == ZK_GET_CHILDREN_2) &&
                   draw_percent(world, 70);
    request.malformed = opcode == ZK_CREATE && draw_percent(world, 4);
    if (request.malformed) {
        static const char path[] = {'/', ZOO_BAD_CHARACTER};
        first->path = (struct text){path, sizeof path};
        first->acl = (struct zoo_acl){{[ZOO_ANYONE] = ZOO_ALL}};
    }
    return request;
}

struct request zoo_draw_native_write(struct zoo *zoo)
{
    char *path = sim_allocate(zoo->sim, PAWL_MAX_PATH);
    (void)snprintf(path, PAWL_MAX_PATH, "%.*s%s", TEXT_ARGUMENTS(zoo->root),
                   draw_path(zoo, 1, ZOO_PLAIN_PATHS).data);
    if (draw_percent(zoo->world, 35)) return (struct request){METHOD_DELETE, .path = text_of(path)};
    return (struct request){METHOD_SET, .path = text_of(path), .flags = PAWL_CREATE,
                            .contents = draw_data(zoo)};
}
