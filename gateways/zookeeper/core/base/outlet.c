#include "gateways/zookeeper/core/base/outlet.h"

#include <stdarg.h>
#include <stdio.h>

#define CONGESTION_BYTES ((size_t)1024 * 1024)
#define IDLE_OUTPUT_BYTES ((size_t)256 * 1024)
#define REASON_BYTES 1536

void zk_outlet_charge(struct zk_outlet *outlet, size_t bytes)
{
    outlet->bytes += bytes;
    outlet->context->statistics.memory_bytes += bytes;
}

void zk_outlet_refund(struct zk_outlet *outlet, size_t bytes)
{
    outlet->bytes -= bytes;
    outlet->context->statistics.memory_bytes -= bytes;
}

void zk_outlet_recharge(struct zk_outlet *outlet, size_t *charged, size_t bytes)
{
    zk_outlet_refund(outlet, *charged);
    zk_outlet_charge(outlet, bytes);
    *charged = bytes;
}

bool zk_outlet_is_congested(const struct zk_outlet *outlet)
{
    return outlet->backlog + zk_outlet_output(outlet)->size >= CONGESTION_BYTES;
}

void zk_outlet_send(struct zk_outlet *outlet)
{
    const struct zk_effects *effects = &outlet->context->settings.effects;
    struct buffer *output = zk_outlet_output(outlet);
    if (output->size > 0 && outlet->socket != NULL) {
        bool was_congested = zk_outlet_is_congested(outlet);
        size_t backlog = effects->send(effects->context, outlet->socket, buffer_bytes(output));
        zk_outlet_recharge(outlet, &outlet->backlog, backlog);
        /* With no backlog, no event will say that there is room again. */
        if (was_congested && backlog == 0) task_wake(&outlet->task);
    }
    buffer_clear(output, IDLE_OUTPUT_BYTES);
}

void zk_outlet_pause(struct zk_outlet *outlet, bool paused)
{
    const struct zk_effects *effects = &outlet->context->settings.effects;
    if (outlet->is_paused == paused || outlet->socket == NULL) return;
    outlet->is_paused = paused;
    effects->pause(effects->context, outlet->socket, paused);
}

void zk_outlet_end(struct zk_outlet *outlet, enum zk_fate fate)
{
    if (fate > outlet->fate) outlet->fate = fate;
    task_wake(&outlet->task);
}

void zk_outlet_drop(struct zk_outlet *outlet, const char *format, ...)
{
    if (outlet->fate == ZK_DROPPED) return;
    char reason[REASON_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    zk_log(outlet->context, "dropped the client at %s: %s", outlet->remote, reason);
    outlet->context->statistics.dropped_connections++;
    zk_outlet_end(outlet, ZK_DROPPED);
}
