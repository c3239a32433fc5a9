#include "gateways/http/core/base/answer.h"

#include "common/api/advice.h"
#include "common/api/status.h"
#include "common/base/invariant.h"

#include <inttypes.h>
#include <stdarg.h>

#define OUTPUT_KEPT_BYTES ((size_t)256 * 1024)
#define MESSAGE_BYTES (PAWL_MAX_PATH + 512)

void http_answer(struct http_exchange *exchange, const struct http_answer *answer)
{
    if (http_is_over(exchange)) return;
    INVARIANT(!exchange->is_stream && answer->status >= 200 && answer->status < 600);
    struct http_context *context = exchange->context;
    context->statistics.answers[answer->status / 100]++;
    context->settings.effects.answer(context->settings.effects.context, exchange->socket, answer);
    if (!answer->is_stream) http_exchange_end(exchange);
}

static int append(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

void http_write_json(struct buffer *out, json_t *value)
{
    int failed = json_dump_callback(value, append, out, JSON_COMPACT);
    INVARIANT(!failed);
    json_decref(value);
}

void http_answer_output(struct http_exchange *exchange, unsigned status, struct http_field field)
{
    struct buffer *output = &exchange->context->output;
    buffer_append(output, "\n", 1);
    http_answer(exchange, &(struct http_answer){status, "application/json", &field,
                                                field.name != NULL, buffer_bytes(output)});
    buffer_clear(output, OUTPUT_KEPT_BYTES);
}

void http_answer_with(struct http_exchange *exchange, unsigned status, json_t *body,
                      struct http_field field)
{
    http_write_json(&exchange->context->output, body);
    http_answer_output(exchange, status, field);
}

void http_answer_json(struct http_exchange *exchange, unsigned status, json_t *body)
{
    struct http_field field = {0};
    if (status == 401) field = (struct http_field){"WWW-Authenticate", "Bearer"};
    http_answer_with(exchange, status, body, field);
}

struct words http_tag(uint64_t revision)
{
    struct words tag;
    (void)snprintf(tag.text, sizeof tag.text, "\"%" PRIu64 "\"", revision);
    return tag;
}

void http_answer_tagged(struct http_exchange *exchange, unsigned status, json_t *body,
                        uint64_t revision)
{
    struct words tag = http_tag(revision);
    http_answer_with(exchange, status, body, (struct http_field){"ETag", tag.text});
}

unsigned http_status_of(enum pawl_status status)
{
    switch (status) {
    case PAWL_OK:
        return 200;
    case PAWL_INVALID:
    case PAWL_BAD_ACL_LIST:
        return 400;
    case PAWL_DENIED:
    case PAWL_BAD_CERTIFICATE:
        return 403;
    case PAWL_NOT_FOUND:
    case PAWL_NO_LEADER:
        return 404;
    case PAWL_EXISTS:
    case PAWL_NOT_EMPTY:
    case PAWL_NOT_DIRECTORY:
    case PAWL_LOCK_HELD:
    case PAWL_NOT_HOLDER:
    case PAWL_LOCK_MISMATCH:
    case PAWL_NODE_DELETED:
    case PAWL_HANDLE_CLOSED:
    case PAWL_WRONG_MODE:
    case PAWL_TIMED_OUT:
        return 409;
    case PAWL_SESSION_EXPIRED:
    case PAWL_SESSION_EVICTED:
    case PAWL_SESSION_GONE:
    case PAWL_HISTORY_GONE:
        return 410;
    case PAWL_KEY_REUSED:
        return 422;
    case PAWL_WRONG_REVISION:
    case PAWL_STALE_SEQUENCER:
        return 412;
    case PAWL_OVER_LIMIT:
        return 429;
    case PAWL_UNSUPPORTED:
        return 501;
    case PAWL_PENDING:
    case PAWL_OUTCOME_UNKNOWN:
        return 504;
    default:
        return 503;
    }
}

json_t *http_error_json(const char *error, struct text message)
{
    json_t *body = json_object();
    json_put_text(body, "error", error);
    json_put_span(body, "message", message);
    return body;
}

/* The cell's advice names the command's option. */
static void rename_parents(struct buffer *message)
{
    struct text option = TEXT("(-p)");
    if (message->size < option.size ||
        memcmp(message->data + message->size - option.size, option.data, option.size) != 0)
        return;
    message->size -= option.size;
    buffer_format(message, "(?parents, or in a transaction \"parents\": true)");
}

json_t *http_failure_json(const struct failure *failure)
{
    struct buffer message = {0};
    buffer_format(&message, "%.*s", TEXT_ARGUMENTS(failure->message));
    if (message.size == 0) buffer_format(&message, "%s", status_description(failure->status));
    if (failure->status == PAWL_DENIED) advice_withhold_root(&message);
    if (failure->status == PAWL_NOT_FOUND) rename_parents(&message);
    /* To a caller, its carried session is simply its session. */
    bool is_gone = failure->status == PAWL_SESSION_GONE;
    json_t *body = http_error_json(status_name(is_gone ? PAWL_SESSION_EXPIRED : failure->status),
                                   bytes_text(buffer_bytes(&message)));
    buffer_free(&message);
    if (failure->detail != 0 && failure->status == PAWL_WRONG_REVISION)
        json_put_number(body, "revision", failure->detail);
    if (failure->detail != 0 && failure->status == PAWL_HISTORY_GONE)
        json_put_number(body, "oldest_revision", failure->detail);
    return body;
}

void http_fail(struct http_exchange *exchange, const struct failure *failure)
{
    http_answer_json(exchange, http_status_of(failure->status), http_failure_json(failure));
}

bool http_failed(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (outcome->failure.status == PAWL_OK) return false;
    http_fail(exchange, &outcome->failure);
    return true;
}

__attribute__((format(printf, 4, 0))) static void refuse_with(struct http_exchange *exchange,
                                                              unsigned http_status,
                                                              const char *error, const char *format,
                                                              va_list arguments)
{
    char message[MESSAGE_BYTES];
    (void)vsnprintf(message, sizeof message, format, arguments);
    http_answer_json(exchange, http_status, http_error_json(error, text_of(message)));
}

bool http_refuse(struct http_exchange *exchange, enum pawl_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refuse_with(exchange, http_status_of(status), status_name(status), format, arguments);
    va_end(arguments);
    return false;
}

bool http_refuse_as(struct http_exchange *exchange, unsigned http_status, const char *error,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refuse_with(exchange, http_status, error, format, arguments);
    va_end(arguments);
    return false;
}

void http_stream_begin(struct http_exchange *exchange)
{
    if (http_is_over(exchange)) return;
    /* Without it, nginx holds events back until it has a bufferful. */
    struct http_field unbuffered = {"X-Accel-Buffering", "no"};
    http_answer(exchange, &(struct http_answer){200, "text/event-stream", &unbuffered, 1,
                                                .is_stream = !exchange->is_head});
    exchange->is_stream = !exchange->is_head;
    exchange->context->statistics.streams += exchange->is_stream;
}

size_t http_stream_send(struct http_exchange *exchange, struct bytes bytes)
{
    if (http_is_over(exchange)) return 0;
    const struct http_effects *effects = &exchange->context->settings.effects;
    return effects->send(effects->context, exchange->socket, bytes);
}

void http_stream_finish(struct http_exchange *exchange)
{
    if (http_is_over(exchange)) return;
    const struct http_effects *effects = &exchange->context->settings.effects;
    effects->finish(effects->context, exchange->socket);
    http_exchange_end(exchange);
}
