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
    TAILQ_INIT(&context->awake);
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

void zk_task_wake(struct zk_task *task)
{
    if (task->is_awake) return;
    task->is_awake = true;
    task->context->awake_count++;
    TAILQ_INSERT_TAIL(&task->context->awake, task, in_awake);
}

void zk_task_wake_at(struct zk_task *task, uint64_t due_ms)
{
    struct deadlines *deadlines = &task->context->deadlines;
    if (due_ms == UINT64_MAX)
        deadlines_cancel(deadlines, &task->deadline);
    else if (task->deadline.order == 0 || task->deadline.due_ms != due_ms)
        deadlines_set(deadlines, &task->deadline, due_ms);
}

static void put_to_sleep(struct zk_task *task)
{
    if (!task->is_awake) return;
    task->is_awake = false;
    task->context->awake_count--;
    TAILQ_REMOVE(&task->context->awake, task, in_awake);
}

void zk_task_cancel(struct zk_task *task)
{
    put_to_sleep(task);
    zk_task_wake_at(task, UINT64_MAX);
}

void zk_tasks_run(struct zk_context *context)
{
    struct deadline *due = NULL;
    while ((due = deadlines_take_due(&context->deadlines, context->now_ms)) != NULL)
        zk_task_wake(CONTAINER_OF(due, struct zk_task, deadline));
    for (size_t left = context->awake_count; left > 0 && context->awake_count > 0; left--) {
        struct zk_task *task = TAILQ_FIRST(&context->awake);
        put_to_sleep(task);
        task->run(task);
    }
}
