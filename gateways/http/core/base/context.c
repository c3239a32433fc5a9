#include "gateways/http/core/base/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LOG_LINES 50
#define LOG_WINDOW_MS 5000
#define LOG_LINE_BYTES 2048

const char *const http_header_names[HTTP_HEADER_COUNT] = {
    [HTTP_ACCEPT] = "Accept",
    [HTTP_IDEMPOTENCY_KEY] = "Idempotency-Key",
    [HTTP_IF_MATCH] = "If-Match",
    [HTTP_IF_NONE_MATCH] = "If-None-Match",
    [HTTP_LAST_EVENT_ID] = "Last-Event-ID",
    [HTTP_PAWL_SEQUENCER] = "Pawl-Sequencer",
    [HTTP_PAWL_SESSION] = "Pawl-Session",
};

void http_context_init(struct http_context *context, const struct http_settings *settings)
{
    *context = (struct http_context){.settings = *settings};
    context->settings.root.data = text_copy(settings->root);
    if (settings->patience_ms == 0) context->settings.patience_ms = HTTP_DEFAULT_PATIENCE_MS;
    tasks_init(&context->tasks);
    TAILQ_INIT(&context->exchanges);
}

void http_context_free(struct http_context *context)
{
    free((void *)context->settings.root.data);
    buffer_free(&context->output);
}

void http_log(struct http_context *context, const char *format, ...)
{
    if (!rate_limit_allows(&context->log_limit, LOG_LINES, LOG_WINDOW_MS, context->now_ms)) return;
    char line[LOG_LINE_BYTES];
    uint64_t dropped = rate_limit_take_dropped(&context->log_limit);
    int used = dropped > 0 ? snprintf(line, sizeof line, "(%" PRIu64 " left out) ", dropped) : 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + used, sizeof line - (size_t)used, format, arguments);
    va_end(arguments);
    context->settings.effects.log(context->settings.effects.context, line);
}

uint64_t http_wall_ms(const struct http_context *context)
{
    return context->settings.effects.wall_ms(context->settings.effects.context);
}
