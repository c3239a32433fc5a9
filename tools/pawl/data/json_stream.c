#include "tools/pawl/data/json_stream.h"

#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#define READ_BYTES ((size_t)64 * 1024)
/* Above the largest contents, with every byte escaped, and the largest value that etcd takes. */
#define MAX_VALUE_BYTES ((size_t)16 * 1024 * 1024)
#define MAX_VALUE_PARTS 4096
#define CUT_SHORT "the input is cut short: make or copy it again"

void json_stream_fail(struct json_stream *stream, const char *format, ...)
{
    if (stream->status != EXIT_DONE) return;
    char problem[2 * PAWL_MAX_PATH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    stream->status =
        report(EXIT_USAGE, "%s, line %" PRIu64 ": %s", stream->name, stream->newlines + 1, problem);
}

/* JSON starts with an ASCII character, so UTF-16 shows even without a mark. */
static void find_encoding(struct json_stream *stream)
{
    struct bytes start = buffer_bytes(&stream->raw);
    bool has_mark = true;
    stream->encoding = ENCODING_UTF8;
    if (bytes_start_with(start, text_bytes(TEXT("\xff\xfe"))))
        stream->encoding = ENCODING_UTF16_LITTLE;
    else if (bytes_start_with(start, text_bytes(TEXT("\xfe\xff"))))
        stream->encoding = ENCODING_UTF16_BIG;
    else
        has_mark = bytes_start_with(start, text_bytes(TEXT("\xef\xbb\xbf")));
    if (has_mark)
        buffer_consume(&stream->raw, stream->encoding == ENCODING_UTF8 ? 3 : 2);
    else if (start.size >= 2 && (start.data[0] == 0 || start.data[1] == 0))
        stream->encoding = start.data[0] == 0 ? ENCODING_UTF16_BIG : ENCODING_UTF16_LITTLE;
}

static uint32_t unit_at(const struct json_stream *stream, size_t place)
{
    const uint8_t *pair = stream->raw.data + place;
    return stream->encoding == ENCODING_UTF16_BIG ? (uint32_t)pair[0] << 8 | pair[1]
                                                  : (uint32_t)pair[1] << 8 | pair[0];
}

/* Outside ASCII, JSON has characters only in strings, where a unit can be written as an escape.
 * iconv would need modules that a self-contained program cannot load. */
static void convert_utf16(struct json_stream *stream)
{
    size_t place = 0;
    for (; place + 2 <= stream->raw.size; place += 2) {
        uint32_t unit = unit_at(stream, place);
        if (unit < 0x80)
            buffer_append(&stream->text, &(char){(char)unit}, 1);
        else
            buffer_format(&stream->text, "\\u%04x", unit);
    }
    buffer_consume(&stream->raw, place);
}

static void read_more(struct json_stream *stream)
{
    ssize_t size = TEMP_FAILURE_RETRY(
        read(stream->descriptor, buffer_reserve(&stream->raw, READ_BYTES), READ_BYTES));
    if (size < 0)
        stream->status = report(EXIT_USAGE, "cannot read %s: %s", stream->name, strerror(errno));
    stream->has_ended = size <= 0;
    stream->raw.size += size > 0 ? (size_t)size : 0;
    stream->text.size = stream->place = 0;
    if (stream->encoding == ENCODING_UNKNOWN && stream->raw.size < 3 && !stream->has_ended) return;
    if (stream->encoding == ENCODING_UNKNOWN) find_encoding(stream);
    if (stream->encoding != ENCODING_UTF8) return convert_utf16(stream);
    buffer_append(&stream->text, stream->raw.data, stream->raw.size);
    stream->raw.size = 0;
}

static int next_byte(struct json_stream *stream)
{
    while (stream->place == stream->text.size && !stream->has_ended) read_more(stream);
    bool has_byte = stream->status == EXIT_DONE && stream->place < stream->text.size;
    return has_byte ? stream->text.data[stream->place] : EOF;
}

static bool is_space(int byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

int json_stream_peek(struct json_stream *stream)
{
    int byte;
    for (; is_space(byte = next_byte(stream)); stream->place++) stream->newlines += byte == '\n';
    return byte;
}

bool json_stream_take(struct json_stream *stream, char wanted)
{
    bool is_next = json_stream_peek(stream) == wanted;
    stream->place += is_next;
    return is_next;
}

void json_stream_expect(struct json_stream *stream, char wanted)
{
    if (json_stream_peek(stream) == EOF)
        json_stream_fail(stream, CUT_SHORT);
    else if (!json_stream_take(stream, wanted))
        json_stream_fail(stream, "this is not JSON: expected \"%c\"", wanted);
}

bool json_stream_has_item(struct json_stream *stream, char closer, bool is_first)
{
    if (json_stream_take(stream, closer)) return false;
    if (!is_first) json_stream_expect(stream, ',');
    return stream->status == EXIT_DONE;
}

/* Finds where a value ends, and leaves the judging of it to jansson. */
struct extent {
    size_t depth, parts, newlines;
    bool in_string, is_escaped, is_whole;
};

/* False if the byte follows the value, as a comma does a number. */
static bool extend(struct extent *extent, uint8_t byte)
{
    if (extent->in_string) {
        /* A line that was cut in a string must not swallow those after it. */
        extent->in_string = extent->is_escaped || byte != '"';
        extent->is_escaped = !extent->is_escaped && byte == '\\';
        extent->is_whole = byte == '\n' || (!extent->in_string && extent->depth == 0);
        return true;
    }
    bool closes = byte == '}' || byte == ']';
    if (extent->depth == 0 && (closes || byte == ',' || is_space(byte))) {
        extent->is_whole = true;
        return false;
    }
    extent->in_string = byte == '"';
    extent->newlines += byte == '\n';
    extent->parts += byte == ',' || closes;
    extent->depth += byte == '{' || byte == '[';
    if (closes) extent->is_whole = --extent->depth == 0;
    return true;
}

static json_t *parse(struct json_stream *stream, const struct extent *extent)
{
    json_error_t error;
    buffer_reserve(&stream->value, 1);
    json_t *value = json_loadb(
        (const char *)stream->value.data, stream->value.size,
        stream->flags | JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (value != NULL) {
        stream->newlines += extent->newlines;
        return value;
    }
    /* jansson goes on to quote the input, which may be a secret. */
    char *quotation = strstr(error.text, " near ");
    if (quotation != NULL) *quotation = '\0';
    stream->newlines += error.line > 1 ? (uint64_t)error.line - 1 : 0;
    json_stream_fail(stream, "this is not JSON in UTF-8 or UTF-16: %s", error.text);
    return NULL;
}

json_t *json_stream_value(struct json_stream *stream)
{
    struct extent extent = {0};
    stream->value.size = 0;
    json_stream_peek(stream);
    while (!extent.is_whole && next_byte(stream) != EOF) {
        size_t start = stream->place;
        while (!extent.is_whole && stream->place < stream->text.size)
            stream->place += extend(&extent, stream->text.data[stream->place]);
        buffer_append(&stream->value, stream->text.data + start, stream->place - start);
        if (stream->value.size > MAX_VALUE_BYTES || extent.parts > MAX_VALUE_PARTS)
            json_stream_fail(stream,
                             "one entry is over the limit of 16 MiB or %d fields: is "
                             "--format right?",
                             MAX_VALUE_PARTS);
    }
    if (!extent.is_whole) json_stream_fail(stream, CUT_SHORT);
    return stream->status == EXIT_DONE ? parse(stream, &extent) : NULL;
}

void json_stream_free(struct json_stream *stream)
{
    buffer_free(&stream->raw);
    buffer_free(&stream->text);
    buffer_free(&stream->value);
}
