#include "gateways/zookeeper/core/base/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LOG_LINES 50
#define LOG_WINDOW_MS 5000
#define LOG_LINE_BYTES 2048

void zk_context_init(struct zk_context *context, const struct zk_settings *settings)
{
    *context = (struct zk_context){.settings = *settings};
    struct zk_settings *own = &context->settings;
    own->root.data = text_copy(settings->root);
    if (own->min_timeout_ms == 0) own->min_timeout_ms = ZK_DEFAULT_MIN_TIMEOUT_MS;
    if (own->max_timeout_ms == 0) own->max_timeout_ms = ZK_DEFAULT_MAX_TIMEOUT_MS;
    if (own->max_connections == 0) own->max_connections = ZK_DEFAULT_MAX_CONNECTIONS;
    if (own->max_connections_per_address == 0)
        own->max_connections_per_address = ZK_DEFAULT_MAX_CONNECTIONS_PER_ADDRESS;
    if (own->memory_bytes == 0) own->memory_bytes = ZK_DEFAULT_MEMORY_BYTES;
    tasks_init(&context->tasks);
    decoder_init(&context->scratch);
}

void zk_context_free(struct zk_context *context)
{
    free((void *)context->settings.root.data);
    decoder_free(&context->scratch);
    buffer_free(&context->operations);
    buffer_free(&context->reply);
    buffer_free(&context->output);
}

void zk_log(struct zk_context *context, const char *format, ...)
{
    if (!rate_limit_allows(&context->log_limit, LOG_LINES, LOG_WINDOW_MS, context->now_ms)) return;
    const struct zk_effects *effects = &context->settings.effects;
    char line[LOG_LINE_BYTES];
    uint64_t dropped = rate_limit_take_dropped(&context->log_limit);
    if (dropped > 0) {
        (void)snprintf(line, sizeof line, "%" PRIu64 " lines about clients were left out", dropped);
        effects->log(effects->context, line);
    }
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    effects->log(effects->context, line);
}
