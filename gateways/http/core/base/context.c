#include "gateways/http/core/base/context.h"

#include <stdlib.h>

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

uint64_t http_wall_ms(const struct http_context *context)
{
    return context->settings.effects.wall_ms(context->settings.effects.context);
}
