#include "common/wire/export_lines.h"

#include "common/api/path.h"
#include "common/base/invariant.h"

#include <inttypes.h>
#include <openssl/evp.h>

bool export_includes(struct text root, struct text path, enum pawl_lifetime lifetime)
{
    return lifetime != PAWL_EPHEMERAL && lifetime != PAWL_WITH_SESSION &&
           (root.size > 1 || !path_is_within(path, TEXT("/pawl")));
}

bool export_file_allows_all(struct bytes contents)
{
    bool in_comment = false;
    for (size_t i = 0; i < contents.size; i++) {
        uint8_t byte = contents.data[i];
        if (byte == '*' && !in_comment) return true;
        in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
    }
    return false;
}

static void put(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

static void put_character(struct buffer *out, uint32_t character)
{
    if (character == '\n')
        put(out, "\\n");
    else if (character == '"' || character == '\\')
        buffer_append(out, (char[]){'\\', (char)character}, 2);
    else if (character >= ' ' && character <= '~')
        buffer_append(out, &(char){(char)character}, 1);
    else if (character <= UINT16_MAX)
        buffer_format(out, "\\u%04x", character);
    else
        buffer_format(out, "\\u%04x\\u%04x", 0xd800 + ((character - 0x10000) >> 10),
                      0xdc00 + (character & 0x3ff));
}

/* `text` is UTF-8. */
static void put_string(struct buffer *out, const char *before, struct text text)
{
    put(out, before);
    put(out, "\"");
    while (text.size > 0) {
        uint32_t character;
        size_t size = text_next_character(text, &character);
        INVARIANT(size > 0);
        put_character(out, character);
        text = bytes_text(bytes_after(text_bytes(text), size));
    }
    put(out, "\"");
}

static void put_bytes(struct buffer *out, const char *key, struct bytes bytes)
{
    put(out, ", \"");
    put(out, key);
    if (text_is_utf8(bytes_text(bytes))) return put_string(out, "\": ", bytes_text(bytes));
    put(out, "_base64\": \"");
    uint8_t *room = buffer_reserve(out, (bytes.size + 2) / 3 * 4 + 1);
    out->size += (size_t)EVP_EncodeBlock(room, bytes.data, (int)bytes.size);
    put(out, "\"");
}

static void put_list(struct buffer *out, acl_entry_array list)
{
    for (size_t i = 0; i < list.count; i++) {
        uint32_t rights = list.items[i].rights;
        put(out, i == 0 ? ", \"acl_list\": [" : ", ");
        put_string(out, "{\"scheme\": ", list.items[i].scheme);
        put_bytes(out, "id", text_bytes(list.items[i].id));
        buffer_format(out, ", \"rights\": \"%s%s%s%s%s\"}", rights & PAWL_MAY_CREATE ? "c" : "",
                      rights & PAWL_MAY_DELETE ? "d" : "", rights & PAWL_MAY_READ ? "r" : "",
                      rights & PAWL_MAY_WRITE ? "w" : "", rights & PAWL_MAY_ADMINISTER ? "a" : "");
    }
    if (list.count > 0) put(out, "]");
}

void export_write_header(struct buffer *out, struct text root, uint64_t revision,
                         bool everyone_is_all)
{
    buffer_format(out, "{\"pawl_export\": %d", EXPORT_FORMAT);
    put_string(out, ", \"root\": ", root);
    buffer_format(out, ", \"revision\": %" PRIu64 ", \"everyone_is_all\": %s}\n", revision,
                  everyone_is_all ? "true" : "false");
}

void export_write_node(struct buffer *out, const struct node_entry *node, struct acl_names names)
{
    const struct pawl_stat *stat = &node->stat;
    put_string(out, "{\"path\": ", node->path);
    if (stat->kind == PAWL_KIND_DIRECTORY) put(out, ", \"directory\": true");
    put_bytes(out, "value", node->contents);
    if ((stat->marks & PAWL_IS_NULL) != 0) put(out, ", \"null\": true");
    if (stat->lifetime == PAWL_CONTAINER) put(out, ", \"container\": true");
    if (stat->lifetime == PAWL_WITH_TTL) buffer_format(out, ", \"ttl_ms\": %" PRIu64, stat->ttl_ms);
    if (stat->children_created > 0)
        buffer_format(out, ", \"children_created\": %" PRIu64, stat->children_created);
    put_string(out, ", \"acl\": {\"read\": ", names.read);
    put_string(out, ", \"write\": ", names.write);
    put_string(out, ", \"change\": ", names.change);
    put(out, "}");
    put_list(out, node->acl_list);
    put(out, "}\n");
}

void export_write_end(struct buffer *out, uint64_t nodes)
{
    buffer_format(out, "{\"end\": true, \"nodes\": %" PRIu64 "}\n", nodes);
}
