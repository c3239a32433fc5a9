/* The dumps of etcd and Consul, whose keys are flat. */
#include "common/base/escape.h"
#include "tools/pawl/data/formats.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>
#include <strings.h>

/* With these flags Consul's clients mark the keys of a lock and of a semaphore. */
#define CONSUL_LOCK_FLAGS UINT64_C(0x2ddccbc058a50c18)
#define CONSUL_SEMAPHORE_FLAGS UINT64_C(0xe0f69a2baa414de0)

/* Consul's command and its HTTP interface differ in case. */
static json_t *field(json_t *object, const char *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (strcasecmp(key, wanted) == 0) return value;
    return NULL;
}

/* As a double, since flags can pass 2^63 and jq rounds them. etcd's HTTP interface quotes them. */
static double number_in(struct reader *reader, json_t *object, const char *key)
{
    json_t *value = field(object, key);
    if (json_is_number(value)) return json_number_value(value);
    char *end;
    double number = strtod(reader_text(reader, value, key).data, &end);
    if (*end != '\0') json_stream_fail(&reader->stream, "\"%s\" must be a number", key);
    return number;
}

static void skip(struct reader *reader, struct text key, const char *owner)
{
    char *shown = escape_copy(key);
    report_note("skipped \"%s\", which belongs to %s", shown, owner);
    free(shown);
    reader->skipped++;
}

static void add_key(struct reader *reader, struct text key, json_t *object)
{
    reader_base64(reader, field(object, "value"), "value", &reader->contents);
    struct import_entry entry = {
        {.is_key = true}, .names = {"", "", ""}, .contents = buffer_bytes(&reader->contents)};
    struct text relative = key;
    if (relative.size > 0 && relative.data[0] == '/') relative.data++, relative.size--;
    /* Of "//" the second slash stays, so that it is refused as any empty part is. */
    entry.facts.is_directory = relative.size == 0 || relative.data[relative.size - 1] == '/';
    if (entry.facts.is_directory && relative.size > 1) relative.size--;
    reader_add(reader, key, relative, &entry);
}

static void read_etcd_key(struct reader *reader, json_t *object)
{
    reader_base64(reader, field(object, "key"), "key", &reader->key);
    struct text key = bytes_text(buffer_bytes(&reader->key));
    if (number_in(reader, object, "lease") != 0)
        skip(reader, key, "a lease");
    else
        add_key(reader, key, object);
}

/* Consul Enterprise can dump several namespaces at once, and their keys must not mingle. */
static void require_one_namespace(struct reader *reader, json_t *object)
{
    struct text partition = reader_text(reader, field(object, "partition"), "partition");
    struct text name = reader_text(reader, field(object, "namespace"), "namespace");
    char *place = memory_format("%s/%s", partition.size > 0 ? partition.data : "default",
                                name.size > 0 ? name.data : "default");
    if (reader->namespace != NULL && strcmp(reader->namespace, place) != 0)
        json_stream_fail(&reader->stream, "the dump has several namespaces or partitions: export "
                                          "each one, and import it to a path of its own");
    free(reader->namespace);
    reader->namespace = place;
}

static void read_consul_key(struct reader *reader, json_t *object)
{
    require_one_namespace(reader, object);
    struct text key = reader_text(reader, field(object, "key"), "key");
    double flags = number_in(reader, object, "flags");
    if (reader_text(reader, field(object, "session"), "session").size > 0)
        return skip(reader, key, "a session");
    if (flags == (double)CONSUL_LOCK_FLAGS || flags == (double)CONSUL_SEMAPHORE_FLAGS)
        return skip(reader, key, "a lock's sessions");
    reader->flags_dropped += flags != 0;
    add_key(reader, key, object);
}

static void read_list(struct reader *reader, void (*read_key)(struct reader *, json_t *))
{
    struct json_stream *stream = &reader->stream;
    json_stream_expect(stream, '[');
    for (bool is_first = true; json_stream_has_item(stream, ']', is_first); is_first = false) {
        json_t *object = json_stream_value(stream);
        if (json_is_string(field(object, "key")))
            read_key(reader, object);
        else
            json_stream_fail(stream, "each entry must be an object with a \"key\"");
        json_decref(object);
    }
}

static void expect_end(struct json_stream *stream)
{
    if (json_stream_peek(stream) != EOF)
        json_stream_fail(stream, "something follows the dump: import one at a time");
}

void format_read_etcd(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    stream->flags = JSON_DECODE_INT_AS_REAL;
    json_t *others = json_object();
    bool has_keys = false, is_object = json_stream_take(stream, '{');
    for (bool is_first = true; is_object && json_stream_has_item(stream, '}', is_first);
         is_first = false) {
        json_t *name = json_stream_value(stream);
        json_stream_expect(stream, ':');
        const char *key = reader_text(reader, name, "a field's name").data;
        bool is_known =
            strcmp(key, "header") == 0 || strcmp(key, "count") == 0 || strcmp(key, "more") == 0;
        if (strcmp(key, "kvs") == 0 && json_stream_peek(stream) != 'n') {
            has_keys = true;
            read_list(reader, read_etcd_key);
        } else {
            json_object_set_new(others, is_known ? key : "", json_stream_value(stream));
        }
        json_decref(name);
    }
    if (!has_keys && field(others, "header") == NULL)
        json_stream_fail(stream, "this is not what \"etcdctl get --prefix -w json\" prints; is "
                                 "--format right?");
    if (json_is_true(field(others, "more")) ||
        (!has_keys && number_in(reader, others, "count") != 0))
        json_stream_fail(stream, "the dump lacks some of its keys: make it again, with no --limit "
                                 "or --count-only");
    expect_end(stream);
    json_decref(others);
}

void format_read_consul(struct reader *reader)
{
    reader->stream.flags = JSON_DECODE_INT_AS_REAL;
    if (json_stream_peek(&reader->stream) != '[')
        json_stream_fail(&reader->stream,
                         "this is not what \"consul kv export\" prints; is --format right?");
    read_list(reader, read_consul_key);
    expect_end(&reader->stream);
}
