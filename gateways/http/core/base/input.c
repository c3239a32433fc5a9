#include "gateways/http/core/base/input.h"

#include "common/api/path.h"
#include "common/api/sequencer.h"
#include "common/base/duration.h"
#include "common/base/invariant.h"
#include "gateways/http/core/base/answer.h"

#include <inttypes.h>
#include <strings.h>

/* Negative if it is not one. */
static int hex_digit(char letter)
{
    if (letter >= '0' && letter <= '9') return letter - '0';
    letter |= 'a' ^ 'A';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool http_unescape(struct http_exchange *exchange, struct text escaped, bool is_query,
                   struct text *value)
{
    char *plain = http_allocate(exchange, escaped.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < escaped.size; i++) {
        int byte = (unsigned char)escaped.data[i];
        if (byte == '%') {
            int high = i + 2 < escaped.size ? hex_digit(escaped.data[i + 1]) : -1;
            int low = high >= 0 ? hex_digit(escaped.data[i + 2]) : -1;
            if (low < 0)
                return http_refuse(exchange, PAWL_INVALID,
                                   "a %% in the address needs two hex digits after it; write a "
                                   "percent sign as %%25");
            byte = high * 16 + low;
            i += 2;
        } else if (byte == '+' && is_query) {
            byte = ' ';
        }
        if (byte == 0) return http_refuse(exchange, PAWL_INVALID, "the address has a zero byte");
        plain[size++] = (char)byte;
    }
    *value = (struct text){plain, size};
    return true;
}

/* Takes the text before the separator off the front of `rest`, and the separator too. */
static struct text take_until(struct text *rest, char separator)
{
    const char *end = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    struct text part = {rest->data, end != NULL ? (size_t)(end - rest->data) : rest->size};
    *rest = bytes_text(bytes_after(text_bytes(*rest), part.size + 1));
    return part;
}

static bool check_known(struct http_exchange *exchange, const char *what, struct text name,
                        const char *known)
{
    for (struct text rest = text_of(known); rest.size > 0;)
        if (text_equal(take_until(&rest, ' '), name)) return true;
    return http_refuse(exchange, PAWL_INVALID,
                       "\"%.100s\" is not a %s of this request, which has: %s", name.data, what,
                       known != NULL ? known : "none");
}

bool http_read_query(struct http_exchange *exchange, struct text query, const char *known)
{
    while (query.size > 0) {
        struct text pair = take_until(&query, '&'), name = {0}, value = {0};
        if (pair.size == 0) continue;
        struct text escaped_name = take_until(&pair, '=');
        if (!http_unescape(exchange, escaped_name, true, &name) ||
            !http_unescape(exchange, pair, true, &value) ||
            !check_known(exchange, "parameter", name, known))
            return false;
        if (http_parameter(exchange, name.data) != NULL)
            return http_refuse(exchange, PAWL_INVALID, "?%s is given twice", name.data);
        INVARIANT(exchange->parameter_count < HTTP_MAX_PARAMETERS);
        exchange->parameters[exchange->parameter_count++] =
            (struct http_parameter){name.data, value.data};
    }
    return true;
}

const char *http_parameter(const struct http_exchange *exchange, const char *name)
{
    for (size_t i = 0; i < exchange->parameter_count; i++)
        if (strcmp(exchange->parameters[i].name, name) == 0) return exchange->parameters[i].value;
    return NULL;
}

bool http_flag(struct http_exchange *exchange, const char *name, bool *value)
{
    const char *given = http_parameter(exchange, name);
    if (given == NULL) return true;
    *value = given[0] == '\0' || strcasecmp(given, "true") == 0 || strcmp(given, "1") == 0;
    return *value || strcasecmp(given, "false") == 0 || strcmp(given, "0") == 0 ||
           http_refuse(exchange, PAWL_INVALID, "?%s must be true or false, or stand alone", name);
}

bool http_number(struct http_exchange *exchange, const char *name, uint64_t least, uint64_t most,
                 uint64_t *value)
{
    const char *given = http_parameter(exchange, name);
    return given == NULL || (number_parse(given, value) && *value >= least && *value <= most) ||
           http_refuse(exchange, PAWL_INVALID,
                       "?%s must be a whole number from %" PRIu64 " to %" PRIu64, name, least,
                       most);
}

bool http_duration(struct http_exchange *exchange, const char *name, uint64_t most_ms,
                   uint64_t *value_ms)
{
    const char *given = http_parameter(exchange, name);
    return given == NULL || (duration_parse(given, value_ms) && *value_ms <= most_ms) ||
           http_refuse(exchange, PAWL_INVALID, "?%s must be " DURATION_EXAMPLES ", and at most %s",
                       name, duration_format(most_ms).text);
}

bool http_header_revision(struct http_exchange *exchange, enum http_header header, uint64_t *value)
{
    struct text given = exchange->headers[header];
    if (given.data == NULL) return true;
    /* A proxy that compresses an answer marks its ETag as weak. It is the same revision. */
    if (bytes_start_with(text_bytes(given), text_bytes(TEXT("W/"))))
        given = (struct text){given.data + 2, given.size - 2};
    if (given.size >= 2 && given.data[0] == '"' && given.data[given.size - 1] == '"')
        given = http_keep(exchange, (struct text){given.data + 1, given.size - 2});
    return (strlen(given.data) == given.size && number_parse(given.data, value) &&
            *value <= INT64_MAX) ||
           http_refuse(exchange, PAWL_INVALID, "%s must be one revision, such as \"42\"",
                       http_header_names[header]);
}

bool http_paging(struct http_exchange *exchange, struct request *request)
{
    uint64_t limit = 0;
    if (!http_number(exchange, "limit", 1, PAGE_ENTRIES, &limit)) return false;
    request->page_limit = (uint32_t)limit;
    request->after = text_of(http_parameter(exchange, "after"));
    return true;
}

bool http_check_sequencer(struct http_exchange *exchange, struct text text)
{
    struct sequencer sequencer;
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(text, &sequencer, path))
        return http_refuse(exchange, PAWL_INVALID,
                           "that is not a sequencer, which starts with \"pawl1:\"");
    return path_is_within(sequencer.path, exchange->context->settings.root) ||
           http_refuse(exchange, PAWL_DENIED,
                       "that sequencer's lock is outside this gateway's root");
}

bool http_sequencer(struct http_exchange *exchange, struct text *value)
{
    struct text given = exchange->headers[HTTP_PAWL_SEQUENCER];
    if (given.data == NULL) return true;
    *value = given;
    return http_check_sequencer(exchange, given);
}

json_t *http_body_object(struct http_exchange *exchange, const char *known)
{
    struct bytes body = exchange->body, mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    if (bytes_start_with(body, mark)) body = bytes_after(body, mark.size);
    if (body.size == 0) return json_object();
    json_error_t error;
    json_t *object = json_loadb((const char *)body.data, body.size,
                                JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    bool is_sound = json_is_object(object) ||
                    http_refuse(exchange, PAWL_INVALID, "the body must be a JSON object: %s",
                                object == NULL ? error.text : "put it in { }");
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        is_sound = is_sound && check_known(exchange, "key", text_of(key), known);
    if (is_sound) return object;
    json_decref(object);
    return NULL;
}
