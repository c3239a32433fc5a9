#include "client/json/fields.h"

#include "common/base/invariant.h"

#include <openssl/evp.h>

static void append(struct buffer *out, const char *string)
{
    buffer_append(out, string, strlen(string));
}

static struct buffer *begin(struct json_fields *fields, const char *key)
{
    append(fields->text, fields->has_begun ? ",\"" : "{\"");
    append(fields->text, key);
    append(fields->text, "\":");
    fields->has_begun = true;
    return fields->text;
}

static int append_dumped(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

/* Leaves to jansson a field that needs more than copying. Takes over `object`, which has only it.
 */
static void dump(struct json_fields *fields, const char *key, json_t *object)
{
    int failed = json_dump_callback(json_object_get(object, key), append_dumped, begin(fields, key),
                                    JSON_ENCODE_ANY);
    INVARIANT(!failed);
    json_decref(object);
}

void fields_number(struct json_fields *fields, const char *key, uint64_t number)
{
    if (fields->object != NULL) {
        json_put_number(fields->object, key, number);
        return;
    }
    char digits[sizeof "18446744073709551615"] = "";
    char *first = digits + sizeof digits - 1;
    const char *quote = number > INT64_MAX ? "\"" : "";
    do *--first = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    append(begin(fields, key), quote);
    append(fields->text, first);
    append(fields->text, quote);
}

static bool is_plain(struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') return false;
    }
    return true;
}

void fields_span(struct json_fields *fields, const char *key, struct text text)
{
    if (fields->object != NULL) {
        json_put_span(fields->object, key, text);
    } else if (is_plain(text)) {
        append(begin(fields, key), "\"");
        buffer_append(fields->text, text.data, text.size);
        append(fields->text, "\"");
    } else {
        json_t *object = json_object();
        json_put_span(object, key, text);
        dump(fields, key, object);
    }
}

void fields_flag(struct json_fields *fields, const char *key, bool flag)
{
    if (fields->object != NULL)
        json_put_flag(fields->object, key, flag);
    else
        append(begin(fields, key), flag ? "true" : "false");
}

void fields_value(struct json_fields *fields, struct bytes contents)
{
    if (fields->object != NULL) {
        json_put_value(fields->object, contents);
    } else if (text_is_utf8(bytes_text(contents))) {
        fields_span(fields, "value", bytes_text(contents));
    } else {
        struct buffer *out = begin(fields, "value_base64");
        append(out, "\"");
        uint8_t *room = buffer_reserve(out, (contents.size + 2) / 3 * 4 + 1);
        out->size += (size_t)EVP_EncodeBlock(room, contents.data, (int)contents.size);
        append(out, "\"");
    }
}

void fields_end(struct json_fields *fields)
{
    INVARIANT(fields->has_begun);
    append(fields->text, "}");
}
