#include "gateways/zookeeper/core/mapping/results.h"

#include "gateways/zookeeper/core/mapping/paths.h"
#include "gateways/zookeeper/wire/jute.h"

enum zk_error zk_error_of(enum pawl_status status)
{
    switch (status) {
    case PAWL_OK:
        return ZK_OK;
    case PAWL_NOT_FOUND:
        return ZK_NO_NODE;
    case PAWL_EXISTS:
        return ZK_NODE_EXISTS;
    case PAWL_NOT_EMPTY:
        return ZK_NOT_EMPTY;
    case PAWL_NOT_DIRECTORY:
        return ZK_NO_CHILDREN_FOR_EPHEMERALS;
    case PAWL_WRONG_REVISION:
        return ZK_BAD_VERSION;
    case PAWL_BAD_ACL_LIST:
        return ZK_INVALID_ACL;
    case PAWL_DENIED:
    case PAWL_LOCK_HELD: /* NotEmpty would make a recursive delete try for ever. */
        return ZK_NO_AUTH;
    case PAWL_INVALID:
    case PAWL_OVER_LIMIT: /* Clients older than 3.7 fail on the code for QuotaExceeded. */
        return ZK_BAD_ARGUMENTS;
    default:
        return ZK_SYSTEM_ERROR;
    }
}

uint64_t zk_children_revision(const struct pawl_stat *stat)
{
    return stat->children_revision != 0 ? stat->children_revision : stat->instance;
}

static void write_stat(struct buffer *out, const struct pawl_stat *stat)
{
    jute_write_long(out, (int64_t)stat->instance);
    jute_write_long(out, (int64_t)stat->revision);
    jute_write_long(out, (int64_t)stat->created_ms);
    jute_write_long(out, (int64_t)stat->modified_ms);
    jute_write_int(out, (int32_t)(stat->content_generation - 1));
    /* The cversion counts the creations and the deletions of children. */
    jute_write_int(out, (int32_t)(2 * stat->children_created - stat->child_count));
    jute_write_int(out, (int32_t)stat->acl_generation);
    jute_write_long(out, (int64_t)stat->owner);
    jute_write_int(out, (int32_t)stat->length);
    jute_write_int(out, (int32_t)stat->child_count);
    jute_write_long(out, (int64_t)zk_children_revision(stat));
}

static bool take_line(struct bytes *lines, struct text *line)
{
    const uint8_t *end = lines->size > 0 ? memchr(lines->data, '\n', lines->size) : NULL;
    if (end == NULL) return false;
    *line = bytes_text(bytes_of(lines->data, (size_t)(end - lines->data)));
    *lines = bytes_after(*lines, line->size + 1);
    return true;
}

static void write_names(struct buffer *out, struct bytes lines)
{
    size_t start = out->size;
    int32_t count = 0;
    jute_write_int(out, 0);
    for (struct text name; take_line(&lines, &name); count++) jute_write_text(out, name);
    jute_rewrite_int(out, start, count);
}

static void write_paths(const struct zk_context *context, struct buffer *out, struct bytes lines,
                        struct text prefix)
{
    size_t start = out->size;
    int32_t count = 0;
    jute_write_int(out, 0);
    for (struct text line; take_line(&lines, &line);) {
        struct text path = zk_path_from_cell(context, line);
        if (!bytes_start_with(text_bytes(path), text_bytes(prefix))) continue;
        jute_write_text(out, path);
        count++;
    }
    jute_rewrite_int(out, start, count);
}

static void write_acl(struct buffer *out, acl_entry_array acl)
{
    jute_write_int(out, (int32_t)acl.count);
    for (size_t i = 0; i < acl.count; i++) {
        jute_write_int(out, (int32_t)acl.items[i].rights);
        jute_write_text(out, acl.items[i].scheme);
        jute_write_text(out, acl.items[i].id);
    }
}

void zk_result_write(const struct zk_context *context, struct buffer *out, enum zk_opcode opcode,
                     const struct node_entry *entry, struct text prefix)
{
    switch (opcode) {
    case ZK_CREATE:
    case ZK_CREATE_2:
    case ZK_CREATE_CONTAINER:
    case ZK_CREATE_TTL:
        jute_write_text(out, zk_path_from_cell(context, entry->path));
        if (opcode != ZK_CREATE) write_stat(out, &entry->stat);
        break;
    case ZK_GET_DATA:
        if ((entry->stat.marks & PAWL_IS_NULL) != 0)
            jute_write_null(out);
        else
            jute_write_bytes(out, entry->contents);
        write_stat(out, &entry->stat);
        break;
    case ZK_GET_CHILDREN:
    case ZK_GET_CHILDREN_2:
        write_names(out, entry->contents);
        if (opcode == ZK_GET_CHILDREN_2) write_stat(out, &entry->stat);
        break;
    case ZK_GET_ACL:
        write_acl(out, entry->acl_list);
        write_stat(out, &entry->stat);
        break;
    case ZK_EXISTS:
    case ZK_SET_DATA:
    case ZK_SET_ACL:
        write_stat(out, &entry->stat);
        break;
    case ZK_GET_ALL_CHILDREN_NUMBER:
        jute_write_int(out, (int32_t)entry->count);
        break;
    case ZK_GET_EPHEMERALS:
        write_paths(context, out, entry->contents, prefix);
        break;
    default:
        break;
    }
}

static void write_multi_header(struct buffer *out, enum zk_opcode opcode, bool is_end,
                               int32_t error)
{
    jute_write_int(out, opcode);
    jute_write_bool(out, is_end);
    jute_write_int(out, error);
}

void zk_multi_write_result(const struct zk_context *context, struct buffer *out,
                           enum zk_opcode opcode, const struct node_entry *entry)
{
    /* As in ZooKeeper up to 3.8, only these two kinds of create have a stat in a multi. Clients
     * read each result by the type in its header, so later ones accept that. */
    bool has_stat = opcode == ZK_CREATE_CONTAINER || opcode == ZK_CREATE_TTL;
    if (has_stat || opcode == ZK_CREATE_2) opcode = has_stat ? ZK_CREATE_2 : ZK_CREATE;
    write_multi_header(out, opcode, false, ZK_OK);
    zk_result_write(context, out, opcode, entry, TEXT(""));
}

void zk_multi_write_error(struct buffer *out, enum zk_error error)
{
    write_multi_header(out, ZK_ERROR_RESULT, false, error);
    jute_write_int(out, error);
}

void zk_multi_write_end(struct buffer *out)
{
    write_multi_header(out, ZK_ERROR_RESULT, true, -1);
}
