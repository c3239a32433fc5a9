#include "gateways/zookeeper/core/mapping/operations.h"

#include "common/api/path.h"
#include "common/api/validate.h"
#include "gateways/zookeeper/core/mapping/paths.h"

#define LEAST_ACL_ENTRY_BYTES 12
#define IDLE_OPERATIONS_BYTES ((size_t)64 * 1024)
#define NUMBERED (PAWL_SEQUENTIAL | PAWL_TEN_DIGITS)

static const struct {
    enum pawl_lifetime lifetime;
    uint32_t flags;
} create_modes[] = {
    [ZK_PERSISTENT] = {PAWL_PERMANENT},
    [ZK_EPHEMERAL] = {PAWL_WITH_SESSION},
    [ZK_PERSISTENT_SEQUENTIAL] = {PAWL_PERMANENT, NUMBERED},
    [ZK_EPHEMERAL_SEQUENTIAL] = {PAWL_WITH_SESSION, NUMBERED},
    [ZK_CONTAINER] = {PAWL_CONTAINER},
    [ZK_WITH_TTL] = {PAWL_WITH_TTL},
    [ZK_SEQUENTIAL_WITH_TTL] = {PAWL_WITH_TTL, NUMBERED},
};

static bool creates(enum zk_opcode opcode)
{
    return opcode == ZK_CREATE || opcode == ZK_CREATE_2 || opcode == ZK_CREATE_CONTAINER ||
           opcode == ZK_CREATE_TTL;
}

static bool fits_in_multi(enum zk_opcode opcode)
{
    return creates(opcode) || opcode == ZK_DELETE || opcode == ZK_SET_DATA || opcode == ZK_CHECK;
}

static bool fits_in_multi_read(enum zk_opcode opcode)
{
    return opcode == ZK_GET_DATA || opcode == ZK_GET_CHILDREN;
}

static bool may_watch(enum zk_opcode opcode)
{
    return fits_in_multi_read(opcode) || opcode == ZK_EXISTS || opcode == ZK_GET_CHILDREN_2;
}

bool zk_opcode_writes(enum zk_opcode opcode)
{
    return fits_in_multi(opcode) || opcode == ZK_SET_ACL || opcode == ZK_MULTI;
}

bool zk_opcode_reads(enum zk_opcode opcode)
{
    return may_watch(opcode) || opcode == ZK_GET_ACL || opcode == ZK_GET_ALL_CHILDREN_NUMBER ||
           opcode == ZK_GET_EPHEMERALS || opcode == ZK_MULTI_READ;
}

static acl_entry_array read_acl(struct zk_context *context, struct jute_reader *body)
{
    acl_entry_array acl = {.count = jute_read_count(body, LEAST_ACL_ENTRY_BYTES)};
    if (acl.count > 0)
        acl.items = decoder_allocate(&context->scratch, acl.count * sizeof *acl.items);
    for (size_t i = 0; i < acl.count; i++) {
        acl.items[i].rights = (uint32_t)jute_read_int(body) & PAWL_MAY_ALL;
        acl.items[i].scheme = jute_read_text(body);
        acl.items[i].id = jute_read_text(body);
    }
    return acl;
}

static void read_one(struct zk_context *context, enum zk_opcode opcode, struct jute_reader *body)
{
    struct zk_operation operation = {opcode, jute_read_text(body)};
    if (creates(opcode) || opcode == ZK_SET_DATA) operation.data = jute_read_bytes(body);
    if (creates(opcode) || opcode == ZK_SET_ACL) operation.acl = read_acl(context, body);
    if (creates(opcode))
        operation.mode = jute_read_int(body);
    else if (zk_opcode_writes(opcode))
        operation.version = jute_read_int(body);
    if (opcode == ZK_CREATE_TTL) operation.ttl_ms = jute_read_long(body);
    if (may_watch(opcode)) operation.watch = jute_read_bool(body);
    buffer_append(&context->operations, &operation, sizeof operation);
}

static void read_many(struct zk_context *context, bool (*fits)(enum zk_opcode),
                      struct jute_reader *body)
{
    while (!body->failed) {
        enum zk_opcode opcode = jute_read_int(body);
        bool is_end = jute_read_bool(body);
        (void)jute_read_int(body); /* An error code, which means nothing in a request. */
        if (is_end) return;
        if (!fits(opcode)) body->failed = true;
        read_one(context, opcode, body);
    }
}

zk_operation_array zk_operations_read(struct zk_context *context, enum zk_opcode opcode,
                                      struct jute_reader *body)
{
    buffer_clear(&context->operations, IDLE_OPERATIONS_BYTES);
    if (opcode == ZK_MULTI || opcode == ZK_MULTI_READ)
        read_many(context, opcode == ZK_MULTI ? fits_in_multi : fits_in_multi_read, body);
    else
        read_one(context, opcode, body);
    return (zk_operation_array){(struct zk_operation *)context->operations.data,
                                context->operations.size / sizeof(struct zk_operation)};
}

static bool has_no_parent(struct text path)
{
    return path.size == 0 || memchr(path.data, '/', path.size) == NULL ||
           memchr(path.data, '\0', path.size) != NULL;
}

static enum zk_error refuse_name(struct zk_context *context, struct text path,
                                 struct operation *out)
{
    struct text parent = zk_path_to_cell(context, path_parent(path), 0);
    *out = (struct operation){.type = PAWL_DO_CHECK, .path = parent};
    return parent.size > 0 || path.size > PAWL_MAX_PATH ? ZK_BAD_ARGUMENTS : ZK_NO_NODE;
}

static enum zk_error to_create(struct zk_context *context, const struct zk_operation *operation,
                               struct operation *out)
{
    if ((uint32_t)operation->mode >= COUNT_OF(create_modes)) return ZK_BAD_ARGUMENTS;
    enum pawl_lifetime lifetime = create_modes[operation->mode].lifetime;
    uint32_t flags = create_modes[operation->mode].flags;
    if (lifetime == PAWL_WITH_TTL ? operation->ttl_ms <= 0 : operation->ttl_ms > 0)
        return ZK_BAD_ARGUMENTS;
    if (operation->ttl_ms > (int64_t)MAX_TTL_MS || has_no_parent(operation->path))
        return ZK_BAD_ARGUMENTS;
    if (operation->acl.count == 0) return ZK_INVALID_ACL;
    if (operation->path.size == 1 && flags == 0) return ZK_NODE_EXISTS;
    struct text path = zk_path_to_cell(context, operation->path, flags);
    if (path.size == 0 || !zk_path_is_portable(operation->path))
        return refuse_name(context, operation->path, out);

    if (operation->data.data == NULL) flags |= PAWL_NULL_CONTENTS;
    if (operation->opcode != ZK_CREATE) flags |= PAWL_WITH_STAT;
    *out = (struct operation){
        .type = PAWL_DO_CREATE,
        .path = path,
        .flags = flags,
        .lifetime = lifetime,
        .contents = operation->data,
        .ttl_ms = lifetime == PAWL_WITH_TTL ? (uint64_t)operation->ttl_ms : 0,
        .acl_list = operation->acl,
    };
    return ZK_OK;
}

enum zk_error zk_operation_to_change(struct zk_context *context,
                                     const struct zk_operation *operation, struct operation *out)
{
    enum zk_opcode opcode = operation->opcode;
    *out = (struct operation){0};
    if (creates(opcode)) return to_create(context, operation, out);
    if (opcode == ZK_DELETE &&
        (has_no_parent(operation->path) || zk_path_is_special(operation->path)))
        return ZK_BAD_ARGUMENTS;
    struct text path = zk_path_to_cell(context, operation->path, 0);
    if (path.size == 0) return opcode == ZK_DELETE ? ZK_NO_NODE : ZK_BAD_ARGUMENTS;
    if (opcode == ZK_SET_ACL && operation->acl.count == 0) return ZK_INVALID_ACL;

    out->path = path;
    if (operation->version != ZK_ANY_VERSION) {
        out->flags = PAWL_IF_GENERATION;
        /* A content generation counts the node's creation, and a version does not. */
        out->generation = (uint32_t)operation->version + (opcode != ZK_SET_ACL);
    }
    if (opcode == ZK_SET_DATA) {
        out->type = PAWL_DO_SET;
        out->flags |= PAWL_WITH_STAT | (operation->data.data == NULL ? PAWL_NULL_CONTENTS : 0);
        out->contents = operation->data;
    } else if (opcode == ZK_SET_ACL) {
        out->type = PAWL_DO_SET_ACL_LIST;
        out->flags |= PAWL_WITH_STAT;
        out->acl_list = operation->acl;
    } else {
        out->type = opcode == ZK_DELETE ? PAWL_DO_DELETE : PAWL_DO_CHECK;
    }
    return ZK_OK;
}

static enum pawl_operation_type read_type(enum zk_opcode opcode)
{
    switch (opcode) {
    case ZK_EXISTS:
        return PAWL_DO_STAT;
    case ZK_GET_DATA:
        return PAWL_DO_GET;
    case ZK_GET_ACL:
        return PAWL_DO_GET_ACL_LIST;
    case ZK_GET_ALL_CHILDREN_NUMBER:
        return PAWL_DO_COUNT;
    case ZK_GET_EPHEMERALS:
        return PAWL_DO_LIST_OWNED;
    default:
        return PAWL_DO_LIST_NAMES;
    }
}

enum zk_error zk_operation_to_read(struct zk_context *context, const struct zk_operation *operation,
                                   struct operation *out)
{
    /* What getEphemerals gives is any prefix, which need not be a path. The reply applies it. */
    struct text path = operation->opcode == ZK_GET_EPHEMERALS ? TEXT("/") : operation->path;
    *out = (struct operation){read_type(operation->opcode), zk_path_to_cell(context, path, 0)};
    return out->path.size > 0 ? ZK_OK : ZK_NO_NODE;
}
