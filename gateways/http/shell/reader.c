#include "gateways/http/shell/reader.h"

#include "common/base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

/* Room for the method and the version around a target. */
#define MAX_REQUEST_LINE (HTTP_MAX_TARGET + 32)
/* A body in chunks of one byte is six times its size. */
#define MAX_CHUNKED_BYTES (6 * HTTP_MAX_BODY + PARSER_MAX_HEAD)

static const struct http_refusal
    bad_request_line = {400, "bad_request",
                        "the first line must be as in GET /v1/nodes/a HTTP/1.1"},
    bad_header = {400, "bad_request",
                  "a header must be a name, a colon and a value, on one line and with no control "
                  "character"},
    repeated_header = {400, "bad_request", "a header that may come only once is repeated"},
    bad_length = {400, "bad_request",
                  "give either a Content-Length in digits or, in HTTP/1.1, a Transfer-Encoding"},
    malformed = {400, "bad_request", "the request lacks a Host header, or is not well-formed HTTP"},
    bad_chunk = {400, "bad_request", "a chunk of the body is malformed"},
    large_body = {413, "over_limit", "the body is over 8 MiB, which no file or transaction can be"},
    long_target = {414, "over_limit", "the path and the query are over 8 KiB"},
    bad_expectation = {417, "bad_request", "the only expectation that is met is 100-continue"},
    large_head = {431, "over_limit", "the headers are over 16 KiB, or there are over 100"},
    bad_encoding = {501, "bad_request", "the only Transfer-Encoding that is read is chunked"},
    no_parser = {503, "overloaded", "too many bodies are arriving at once; try again"},
    bad_version = {505, "bad_request", "only HTTP/1.0 and HTTP/1.1 are served"};

static const char *const shell_header_names[HEADER_COUNT] = {
    [HEADER_AUTHORIZATION] = "Authorization",
    [HEADER_CONNECTION] = "Connection",
    [HEADER_CONTENT_LENGTH] = "Content-Length",
    [HEADER_COOKIE] = "Cookie",
    [HEADER_EXPECT] = "Expect",
    [HEADER_HOST] = "Host",
    [HEADER_ORIGIN] = "Origin",
    [HEADER_SEC_FETCH_SITE] = "Sec-Fetch-Site",
    [HEADER_TRANSFER_ENCODING] = "Transfer-Encoding",
};

static enum reading refuse(struct reader *reader, const struct http_refusal *refusal)
{
    reader->refusal = refusal;
    return READING_IS_REFUSED;
}

/* ---- The lines of the head ---- */

/* How many bytes at the start could be a method, or a header's name. */
static size_t name_size(struct bytes line)
{
    size_t size = 0;
    while (size < line.size && line.data[size] != '\0' &&
           (isalnum(line.data[size]) || strchr("-!#$%&'*+.^_`|~", line.data[size]) != NULL))
        size++;
    return size;
}

static bool has_control_character(struct bytes line)
{
    for (size_t i = 0; i < line.size; i++)
        if ((line.data[i] < ' ' && line.data[i] != '\t') || line.data[i] == 0x7f) return true;
    return false;
}

static bool is_request_line(struct bytes line)
{
    size_t method_size = name_size(line);
    struct bytes rest = bytes_after(line, method_size);
    if (method_size == 0 || !bytes_start_with(rest, text_bytes(TEXT(" /")))) return false;
    const uint8_t *space = memchr(rest.data + 1, ' ', rest.size - 1);
    return space != NULL && !has_control_character(line) &&
           memchr(line.data, '\t', line.size) == NULL &&
           bytes_start_with(bytes_after(rest, (size_t)(space - rest.data)),
                            text_bytes(TEXT(" HTTP/")));
}

static bool is_header_line(struct bytes line)
{
    size_t size = name_size(line);
    return size > 0 && size < line.size && line.data[size] == ':' && !has_control_character(line);
}

/* Checks each line once, as it ends. After READING_HAS_HEAD, `checked` is the head's size. */
static enum reading find_head(struct reader *reader, struct bytes input)
{
    /* TLS, for one, might never send the end of a line. */
    if (input.size > 0 && name_size(bytes_of(input.data, 1)) == 0)
        return refuse(reader, &bad_request_line);
    while (reader->searched < input.size) {
        bool is_first = reader->checked == 0;
        const uint8_t *end =
            memchr(input.data + reader->searched, '\n', input.size - reader->searched);
        reader->searched = end != NULL ? (size_t)(end + 1 - input.data) : input.size;
        if (reader->searched > (is_first ? MAX_REQUEST_LINE : PARSER_MAX_HEAD))
            return refuse(reader, is_first ? &long_target : &large_head);
        if (end == NULL) break;
        struct bytes line =
            bytes_of(input.data + reader->checked, reader->searched - reader->checked - 1);
        if (line.size > 0 && end[-1] == '\r') line.size--;
        reader->checked = reader->searched;
        if (is_first && !is_request_line(line)) return refuse(reader, &bad_request_line);
        if (line.size == 0) return READING_HAS_HEAD;
        if (!is_first && !is_header_line(line)) return refuse(reader, &bad_header);
    }
    return READING_NEEDS_MORE;
}

/* ---- What the head says ---- */

static bool may_repeat(size_t header)
{
    return header == HTTP_ACCEPT || header == HEADER_CONNECTION || header == HEADER_COOKIE;
}

static const struct http_refusal *sort_headers(const struct parsed_request *parsed,
                                               struct request_head *head)
{
    for (size_t i = 0; i < parsed->field_count; i++) {
        for (size_t header = 0; header < HEADER_COUNT; header++) {
            const char *name =
                header < HTTP_HEADER_COUNT ? http_header_names[header] : shell_header_names[header];
            if (strcasecmp(parsed->fields[i].name, name) != 0) continue;
            if (head->headers[header] == NULL)
                head->headers[header] = parsed->fields[i].value;
            else if (!may_repeat(header))
                return &repeated_header;
            break;
        }
    }
    return NULL;
}

static const struct http_refusal *measure_body(struct reader *reader)
{
    const char *length = reader->head.headers[HEADER_CONTENT_LENGTH];
    const char *encoding = reader->head.headers[HEADER_TRANSFER_ENCODING];
    if (encoding != NULL) {
        if (length != NULL || reader->head.is_version_1_0) return &bad_length;
        if (strcasecmp(encoding, "chunked") != 0) return &bad_encoding;
        reader->is_chunked = true;
        reader->bytes_left = MAX_CHUNKED_BYTES;
    } else if (length != NULL) {
        if (length[0] == '\0' || length[strspn(length, "0123456789")] != '\0') return &bad_length;
        reader->bytes_left = strtoull(length, NULL, 10);
        if (reader->bytes_left > HTTP_MAX_BODY) return &large_body;
    }
    return NULL;
}

static const struct http_refusal *explain_failure(unsigned status,
                                                  const struct http_refusal *otherwise)
{
    const struct http_refusal *const known[] = {&large_body, &long_target, &large_head, &no_parser,
                                                &bad_version};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i]->status == status) return known[i];
    return otherwise;
}

static bool asks_for(const struct request_head *head, const char *option)
{
    const char *options = head->headers[HEADER_CONNECTION];
    return options != NULL && strcasestr(options, option) != NULL;
}

static const struct http_refusal *read_head(struct reader *reader)
{
    const struct parsed_request *parsed = parser_request(reader->parser);
    if (parsed->failure != 0 || !parsed->has_head)
        return explain_failure(parsed->failure, &malformed);
    struct request_head *head = &reader->head;
    *head = (struct request_head){parsed->method, parsed->target,
                                  .is_version_1_0 = parsed->is_version_1_0};
    if (strlen(head->target) > HTTP_MAX_TARGET) return &long_target;
    const struct http_refusal *refusal = sort_headers(parsed, head);
    if (refusal == NULL) refusal = measure_body(reader);
    if (refusal != NULL) return refusal;
    const char *expectation = head->headers[HEADER_EXPECT];
    if (expectation != NULL && strcasecmp(expectation, "100-continue") != 0)
        return &bad_expectation;
    head->has_body = reader->bytes_left > 0;
    head->expects_continue = expectation != NULL && head->has_body && !head->is_version_1_0;
    head->keeps_alive =
        !asks_for(head, "close") && (!head->is_version_1_0 || asks_for(head, "keep-alive"));
    return NULL;
}

void reader_skip_empty_lines(struct bytes *input)
{
    while (input->size > 0 && (input->data[0] == '\r' || input->data[0] == '\n'))
        *input = bytes_after(*input, 1);
}

static enum reading take_head(struct reader *reader, struct bytes *input)
{
    if (reader->searched == 0) reader_skip_empty_lines(input);
    enum reading reading = find_head(reader, *input);
    if (reading != READING_HAS_HEAD) return reading;
    reader->parser = parser_take(reader->parsers);
    if (reader->parser == NULL) return refuse(reader, &no_parser);
    parser_feed(reader->parser, bytes_of(input->data, reader->checked));
    *input = bytes_after(*input, reader->checked);
    const struct http_refusal *refusal = read_head(reader);
    return refusal == NULL ? READING_HAS_HEAD : refuse(reader, refusal);
}

/* ---- The body ---- */

/* How much can be fed before a chunked body might end, which is after an empty line. */
static size_t size_to_possible_end(struct reader *reader, struct bytes input)
{
    static const uint32_t empty_line = '\n' << 16 | '\r' << 8 | '\n';
    size_t size = 0;
    do reader->last_bytes = (reader->last_bytes << 8 | input.data[size++]) & 0xffffff;
    while (size < input.size && reader->last_bytes != empty_line);
    return size;
}

static enum reading take_body(struct reader *reader, struct bytes *input)
{
    const struct parsed_request *parsed = parser_request(reader->parser);
    while (!parsed->is_whole) {
        if (reader->bytes_left == 0)
            return refuse(reader, reader->is_chunked ? &large_body : &malformed);
        /* Slow bodies must leave a parser for the requests that come all at once. */
        if (input->size == 0)
            return parsers_are_all_taken(reader->parsers) ? refuse(reader, &no_parser)
                                                          : READING_NEEDS_MORE;
        size_t size = reader->is_chunked ? size_to_possible_end(reader, *input) : input->size;
        size = MIN(size, reader->bytes_left);
        parser_feed(reader->parser, bytes_of(input->data, size));
        *input = bytes_after(*input, size);
        reader->bytes_left -= size;
        if (parsed->failure != 0)
            return refuse(reader, explain_failure(parsed->failure, &bad_chunk));
        if (parsed->body.size > HTTP_MAX_BODY) return refuse(reader, &large_body);
    }
    return READING_IS_WHOLE;
}

enum reading reader_take(struct reader *reader, struct bytes *input)
{
    return reader->parser == NULL ? take_head(reader, input) : take_body(reader, input);
}

struct bytes reader_body(const struct reader *reader)
{
    return reader->parser != NULL ? buffer_bytes(&parser_request(reader->parser)->body)
                                  : (struct bytes){0};
}

void reader_reset(struct reader *reader)
{
    /* Only the library knows where a chunked body ended. */
    if (reader->parser != NULL)
        parser_give_back(reader->parser, !reader->is_chunked && reader->refusal == NULL);
    *reader = (struct reader){reader->parsers};
}
