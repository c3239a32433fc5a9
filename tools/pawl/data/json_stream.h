/* tools/pawl/data/json_stream.h: reads JSON of any size, one small value at a time. The text is
 * UTF-8 or UTF-16, with or without a byte order mark. The first failure is reported with its line
 * and kept in `status`, and from then on the stream seems to have ended. */
#pragma once

#include "common/base/buffer.h"

#include <jansson.h>

enum stream_encoding {
    ENCODING_UNKNOWN,
    ENCODING_UTF8,
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG
};

struct json_stream {
    int descriptor;
    const char *name;
    size_t flags; /* For jansson's decoder. */

    int status;
    uint64_t newlines; /* Passed so far. */
    enum stream_encoding encoding;
    bool has_ended;
    struct buffer raw, text, value;
    size_t place; /* In `text`. */
};

/* The next character that is not a space, or EOF. */
int json_stream_peek(struct json_stream *stream);
/* Passes over that character if it is the next. */
bool json_stream_take(struct json_stream *stream, char wanted);
/* The same, but any other is a failure. */
void json_stream_expect(struct json_stream *stream, char wanted);
/* Inside [ ] or { }: whether another item follows. It passes over the comma, or the closer. */
bool json_stream_has_item(struct json_stream *stream, char closer, bool is_first);
/* A new reference, or NULL after a failure. */
json_t *json_stream_value(struct json_stream *stream);
__attribute__((format(printf, 2, 3))) void json_stream_fail(struct json_stream *stream,
                                                            const char *format, ...);
void json_stream_free(struct json_stream *stream);
