#include "tests/simulation/zookeeper/records.h"

const char *const zoo_paths[ZOO_PATHS] = {"/",
                                          "/a",
                                          "/q",
                                          "/a/b",
                                          "/ab",
                                          "/a/b/c",
                                          "/a/bc",
                                          "/q/x",
                                          "/q/n0000000000",
                                          "/q/n0000000001",
                                          "/q/n0000000003"};

static const struct {
    const char *scheme;
    const char *id;
    const char *masked;
    const char *login;
} names[ZOO_WHO_COUNT] = {
    [ZOO_ANYONE] = {"world", "anyone"},
    [ZOO_TRUSTED] = {"ip", ZOO_TRUSTED_ADDRESS},
    [ZOO_ANN] = {"digest", "ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=", "ann:x", "ann:secret"},
    [ZOO_BOB] = {"digest", "bob:fyVmFCwVbTJYrznoSu1koqYEYF0=", "bob:x", "bob:secret"},
    [ZOO_CAT] = {"x509", ZOO_SUBJECT},
    [ZOO_ITSELF] = {"auth", ""},
};

unsigned zoo_path_bit(struct text path)
{
    for (unsigned i = 0; i < ZOO_PATHS; i++)
        if (text_equal(path, text_of(zoo_paths[i]))) return BIT(i);
    return 0;
}

bool zoo_is_write(const struct zoo_request *request)
{
    switch (request->opcode) {
    case ZK_CREATE:
    case ZK_CREATE_2:
    case ZK_CREATE_CONTAINER:
    case ZK_CREATE_TTL:
    case ZK_DELETE:
    case ZK_SET_DATA:
    case ZK_SET_ACL:
    case ZK_MULTI:
    case ZK_CLOSE_SESSION:
        return true;
    default:
        return false;
    }
}

unsigned zoo_kinds_of(enum zk_watcher_type type)
{
    static const unsigned kinds[] = {[ZK_CHILDREN_WATCHER] = BIT(ZOO_CHILD),
                                     [ZK_DATA_WATCHER] = BIT(ZOO_DATA) | BIT(ZOO_EXIST),
                                     [ZK_ANY_WATCHER] = BIT(ZOO_WATCH_KINDS) - 1,
                                     [ZK_PERSISTENT_WATCHER] = BIT(ZOO_PERSISTENT),
                                     [ZK_PERSISTENT_RECURSIVE_WATCHER] = BIT(ZOO_RECURSIVE)};
    return kinds[type];
}

void zoo_put_byte(struct buffer *out, uint8_t value)
{
    buffer_append(out, &value, 1);
}

void zoo_put_int(struct buffer *out, int32_t value)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        zoo_put_byte(out, (uint8_t)((uint32_t)value >> shift));
}

void zoo_put_long(struct buffer *out, uint64_t value)
{
    buffer_append_u64(out, value);
}

void zoo_put_data(struct buffer *out, struct bytes data, bool null)
{
    zoo_put_int(out, null ? -1 : (int32_t)data.size);
    buffer_append(out, data.data, data.size);
}

void zoo_put_text(struct buffer *out, struct text text)
{
    zoo_put_data(out, text_bytes(text), false);
}

void zoo_put_acl(struct buffer *out, const struct zoo_acl *acl, bool masked)
{
    int32_t count = 0;
    for (size_t who = 0; who < ZOO_WHO_COUNT; who++) count += acl->rights[who] != 0;
    zoo_put_int(out, count);
    for (size_t who = 0; who < ZOO_WHO_COUNT; who++) {
        if (acl->rights[who] == 0) continue;
        bool hides = masked && names[who].masked != NULL;
        zoo_put_int(out, acl->rights[who]);
        zoo_put_text(out, text_of(names[who].scheme));
        zoo_put_text(out, text_of(hides ? names[who].masked : names[who].id));
    }
}

void zoo_put_multi_header(struct buffer *out, int32_t type, bool done, int32_t error)
{
    zoo_put_int(out, type);
    zoo_put_byte(out, done);
    zoo_put_int(out, error);
}

static void put_operation(struct buffer *out, const struct zoo_operation *operation)
{
    zoo_put_text(out, operation->path);
    switch (operation->opcode) {
    case ZK_CREATE:
    case ZK_CREATE_2:
    case ZK_CREATE_CONTAINER:
    case ZK_CREATE_TTL:
        zoo_put_data(out, operation->data, operation->null);
        zoo_put_acl(out, &operation->acl, false);
        zoo_put_int(out, operation->mode);
        if (operation->opcode == ZK_CREATE_TTL) zoo_put_long(out, (uint64_t)operation->ttl_ms);
        break;
    case ZK_SET_DATA:
        zoo_put_data(out, operation->data, operation->null);
        zoo_put_int(out, operation->version);
        break;
    case ZK_SET_ACL:
        zoo_put_acl(out, &operation->acl, false);
        zoo_put_int(out, operation->version);
        break;
    case ZK_DELETE:
    case ZK_CHECK:
        zoo_put_int(out, operation->version);
        break;
    case ZK_EXISTS:
    case ZK_GET_DATA:
    case ZK_GET_CHILDREN:
    case ZK_GET_CHILDREN_2:
        zoo_put_byte(out, operation->watch);
        break;
    case ZK_ADD_WATCH:
    case ZK_CHECK_WATCHES:
    case ZK_REMOVE_WATCHES:
        zoo_put_int(out, operation->mode);
        break;
    default:
        break;
    }
}

static void put_watches(struct buffer *out, const struct zoo_request *request)
{
    zoo_put_long(out, request->relative_zxid);
    size_t kinds = request->opcode == ZK_SET_WATCHES ? ZOO_PERSISTENT : ZOO_WATCH_KINDS;
    for (size_t kind = 0; kind < kinds; kind++) {
        unsigned paths = request->watches.paths[kind];
        zoo_put_int(out, __builtin_popcount(paths));
        for (unsigned i = 0; i < ZOO_PATHS; i++)
            if ((paths & BIT(i)) != 0) zoo_put_text(out, text_of(zoo_paths[i]));
    }
}

void zoo_put_request(struct buffer *out, const struct zoo_request *request)
{
    zoo_put_int(out, request->xid);
    zoo_put_int(out, request->opcode);
    if (request->xid == ZOO_SET_WATCHES_XID) put_watches(out, request);
    bool multi = request->opcode == ZK_MULTI || request->opcode == ZK_MULTI_READ;
    for (size_t i = 0; i < request->count; i++) {
        if (multi) zoo_put_multi_header(out, request->operations[i].opcode, false, -1);
        put_operation(out, &request->operations[i]);
    }
    if (multi) zoo_put_multi_header(out, -1, true, -1);
}

void zoo_put_login(struct buffer *out, enum zoo_who who)
{
    zoo_put_int(out, ZK_AUTH_XID);
    zoo_put_int(out, ZK_AUTH);
    zoo_put_int(out, 0);
    zoo_put_text(out, text_of(names[who].scheme));
    zoo_put_text(out, text_of(names[who].login));
}

struct bytes zoo_take(const struct world *world, struct bytes *rest, size_t size)
{
    REQUIRE(world, size <= rest->size, "a gateway sent a record that is cut short");
    struct bytes taken = bytes_of(rest->data, size);
    *rest = bytes_after(*rest, size);
    return taken;
}

int32_t zoo_take_int(const struct world *world, struct bytes *rest)
{
    struct bytes taken = zoo_take(world, rest, 4);
    uint32_t value = 0;
    for (size_t i = 0; i < taken.size; i++) value = value << 8 | taken.data[i];
    return (int32_t)value;
}

uint64_t zoo_take_long(const struct world *world, struct bytes *rest)
{
    return buffer_read_u64(zoo_take(world, rest, 8).data);
}

struct text zoo_take_text(const struct world *world, struct bytes *rest)
{
    return bytes_text(zoo_take(world, rest, (uint32_t)zoo_take_int(world, rest)));
}
