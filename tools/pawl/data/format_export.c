/* Reads what common/wire/export_lines.c writes. */
#include "common/api/party.h"
#include "common/api/path.h"
#include "common/api/validate.h"
#include "common/base/duration.h"
#include "common/wire/export_lines.h"
#include "tools/pawl/data/formats.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_CHILDREN_CREATED (((uint64_t)1 << (NODE_COUNTER_BITS - 1)) - 1)

static const char *const node_keys[] = {"path",   "value",   "value_base64",     "directory",
                                        "null",   "acl",     "children_created", "container",
                                        "ttl_ms", "acl_list"};

static bool flag_in(struct reader *reader, const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (value != NULL && !json_is_boolean(value))
        json_stream_fail(&reader->stream, "\"%s\" must be true or false", key);
    return json_is_true(value);
}

/* Some tools save a whole number as 5.0 or "5". `most` is small enough for a double to be exact. */
static uint64_t number_in(struct reader *reader, const json_t *object, const char *key,
                          uint64_t most)
{
    json_t *value = json_object_get(object, key);
    double real = json_number_value(value);
    uint64_t number = real >= 0 && real <= (double)most ? (uint64_t)real : 0;
    bool is_whole = json_is_string(value) ? number_parse(json_string_value(value), &number)
                                          : json_is_number(value) && (double)number == real;
    if (value != NULL && (!is_whole || number > most))
        json_stream_fail(&reader->stream, "\"%s\" must be a whole number, at most %" PRIu64, key,
                         most);
    return number;
}

static struct text text_in(struct reader *reader, const json_t *object, const char *key)
{
    return reader_text(reader, json_object_get(object, key), key);
}

/* From `key`, or else from `encoded_key` by way of `room`. It ends in a terminator. */
static struct bytes bytes_in(struct reader *reader, const json_t *object, const char *key,
                             const char *encoded_key, struct buffer *room)
{
    json_t *encoded = json_object_get(object, encoded_key);
    if (encoded == NULL) return text_bytes(text_in(reader, object, key));
    if (json_object_get(object, key) != NULL)
        json_stream_fail(&reader->stream, "give \"%s\" or \"%s\", not both", key, encoded_key);
    reader_base64(reader, encoded, encoded_key, room);
    *buffer_reserve(room, 1) = '\0';
    return buffer_bytes(room);
}

/* A field that went unread could be one that protects the node. */
static void check_keys(struct reader *reader, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        size_t known = 0;
        while (known < COUNT_OF(node_keys) && strcmp(node_keys[known], key) != 0) known++;
        if (known == COUNT_OF(node_keys))
            json_stream_fail(&reader->stream,
                             "a node has no field \"%.100s\": remove it, or use a later pawl", key);
    }
}

static void read_names(struct reader *reader, const json_t *acl, struct import_entry *entry)
{
    static const char *const rights[ACL_NAMES] = {"read", "write", "change"};
    for (size_t i = 0; i < ACL_NAMES; i++) {
        struct text name = text_in(reader, acl, rights[i]);
        if (!access_name_is_valid(name, i + 1 < ACL_NAMES))
            json_stream_fail(&reader->stream, "\"acl\" needs an ACL's name under \"%s\"",
                             rights[i]);
        entry->names[i] = name.data;
    }
}

/* NULL if the cell would take it. An id is never quoted. */
static const char *read_list_entry(struct reader *reader, const json_t *object)
{
    struct text scheme = text_in(reader, object, "scheme");
    struct text id = bytes_text(bytes_in(reader, object, "id", "id_base64", &reader->key));
    struct pawl_acl_entry entry = {scheme.data, id.data};
    struct party party;
    if (!acl_rights_parse(text_in(reader, object, "rights").data, &entry.rights) ||
        id.size > PAWL_MAX_ID || strlen(id.data) != id.size || !party_parse(scheme, id, &party))
        return "has a malformed entry: mend it";
    if (party.scheme == SCHEME_DIGEST && id.size >= 2 && strcmp(id.data + id.size - 2, ":x") == 0)
        return "has hashes that were hidden from its exporter: have an administrator export it";
    access_list_append(&reader->list, &entry);
    return NULL;
}

static void read_list(struct reader *reader, const json_t *list, struct text path)
{
    size_t count = json_array_size(list);
    const char *problem = count == 0 ? "must be a list with an entry" : NULL;
    for (size_t i = 0; i < count && problem == NULL; i++)
        problem = read_list_entry(reader, json_array_get(list, i));
    if (problem == NULL &&
        (count > PAWL_MAX_ACL_ENTRIES || reader->list.size - 3 * count > MAX_ACL_LIST_BYTES))
        problem = "is over the limit of 128 entries and 16 KiB: shorten it";
    if (problem == NULL) return;
    obstacles_add(reader->obstacles, EXIT_NO, "the ACL list of %.*s %s", TEXT_ARGUMENTS(path),
                  problem);
    reader->list.size = 0;
}

static struct import_facts read_facts(struct reader *reader, const json_t *object)
{
    struct import_facts facts = {
        .ttl_ms = number_in(reader, object, "ttl_ms", MAX_TTL_MS),
        .children_created = number_in(reader, object, "children_created", MAX_CHILDREN_CREATED),
        .lifetime = flag_in(reader, object, "container") ? PAWL_CONTAINER : PAWL_PERMANENT,
        .is_directory = flag_in(reader, object, "directory"),
        .is_null = flag_in(reader, object, "null"),
    };
    if (facts.ttl_ms > 0 && facts.lifetime == PAWL_CONTAINER)
        json_stream_fail(&reader->stream, "give \"ttl_ms\" or \"container\", not both");
    if (facts.ttl_ms > 0) facts.lifetime = PAWL_WITH_TTL;
    return facts;
}

static void read_node(struct reader *reader, json_t *object, struct text root)
{
    struct text path = text_in(reader, object, "path");
    if (path.size == 0 || !path_is_within(path, root))
        return json_stream_fail(&reader->stream, "a node needs a \"path\" within %.*s",
                                TEXT_ARGUMENTS(root));
    check_keys(reader, object);
    struct import_entry entry = {
        read_facts(reader, object), .names = {"", "", ""},
        .contents = bytes_in(reader, object, "value", "value_base64", &reader->contents)};
    if (entry.facts.is_null && entry.contents.size > 0)
        json_stream_fail(&reader->stream, "a node that is \"null\" can have no value");
    json_t *acl = json_object_get(object, "acl"), *list = json_object_get(object, "acl_list");
    reader->list.size = 0;
    if (reader->rules->mode != ACCESS_INHERIT) {
        reader->has_acls |= acl != NULL;
        if (acl != NULL) read_names(reader, acl, &entry);
        if (list != NULL) read_list(reader, list, path);
    }
    entry.list = buffer_bytes(&reader->list);
    size_t prefix = root.size > 1 ? root.size + 1 : 1;
    reader_add(reader, path, bytes_text(bytes_after(text_bytes(path), prefix)), &entry);
}

/* The lines may also be the items of one array, as jq -s and ConvertTo-Json leave them. */
static json_t *next_line(struct json_stream *stream, bool in_array)
{
    bool has_next =
        in_array ? json_stream_has_item(stream, ']', false) : json_stream_peek(stream) != EOF;
    return has_next ? json_stream_value(stream) : NULL;
}

static void read_body(struct reader *reader, struct text root, bool in_array)
{
    struct json_stream *stream = &reader->stream;
    uint64_t count = 0;
    json_t *line;
    for (; (line = next_line(stream, in_array)) != NULL && !flag_in(reader, line, "end"); count++) {
        read_node(reader, line, root);
        json_decref(line);
    }
    if (line == NULL)
        return json_stream_fail(stream, "the export is cut short, since its last line has no "
                                        "\"end\": make or copy it again");
    uint64_t expected = number_in(reader, line, "nodes", UINT32_MAX);
    if (json_object_get(line, "nodes") != NULL && expected != count)
        json_stream_fail(stream,
                         "the export had %" PRIu64 " nodes, but has %" PRIu64
                         "; if you edited it, remove \"nodes\" from this line",
                         expected, count);
    json_decref(line);
    if (in_array) json_stream_expect(stream, ']');
    if (json_stream_peek(stream) != EOF)
        json_stream_fail(stream, "something follows the export's end: import one at a time");
}

static void refuse_other_format(struct json_stream *stream)
{
    json_stream_fail(stream, "this does not start as \"pawl export\" does; for a dump, give "
                             "--format etcd or --format consul");
}

void format_read_export(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    stream->flags = JSON_DECODE_INT_AS_REAL;
    bool in_array = json_stream_take(stream, '[');
    if (json_stream_peek(stream) != '{') return refuse_other_format(stream);
    json_t *header = json_stream_value(stream);
    stream->flags = 0;
    json_t *format = json_object_get(header, "pawl_export");
    struct text root = text_in(reader, header, "root");
    if (format == NULL)
        refuse_other_format(stream);
    else if (number_in(reader, header, "pawl_export", UINT32_MAX) != EXPORT_FORMAT)
        json_stream_fail(stream, "a later release wrote this export: use its pawl");
    else if (path_problem(root, false) != NULL)
        json_stream_fail(stream, "\"root\" must be the path that was exported");
    reader->rules->source_is_open = flag_in(reader, header, "everyone_is_all");
    if (stream->status == EXIT_DONE) read_body(reader, root, in_array);
    json_decref(header);
}
