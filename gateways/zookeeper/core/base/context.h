/* gateways/zookeeper/core/base/context.h: what all parts of one gateway share, and how they hear
 * from the client core. Its effects may not call it back, so they only record what happened and
 * wake a task, which runs at the next flush. */
#pragma once

#include "client/core/client.h"
#include "common/base/rate_limit.h"
#include "common/wire/codec.h"
#include "gateways/tasks/tasks.h"
#include "gateways/zookeeper/core/base/settings.h"

/* The context of a call to the cell. */
struct zk_call {
    void (*complete)(struct zk_call *call, const struct client_outcome *outcome);
};

enum zk_service {
    ZK_STARTING,
    ZK_SERVING,
    ZK_OUT_OF_TOUCH,
};

struct zk_context {
    struct zk_settings settings;
    uint64_t now_ms;
    enum zk_service service;
    struct zk_statistics statistics;
    /* One for each connection and one for the root. Each is the context of its Pawl session. */
    struct tasks tasks;
    struct rate_limit log_limit;
    bool has_warned_of_role;

    /* One request or one connection is handled at a time, so all share these. */
    struct decoder scratch; /* Cleared after each request. */
    struct buffer operations;
    struct buffer reply;
    struct buffer output;
};

void zk_context_init(struct zk_context *context, const struct zk_settings *settings);
void zk_context_free(struct zk_context *context);
__attribute__((format(printf, 2, 3))) void zk_log(struct zk_context *context, const char *format,
                                                  ...);

static inline struct client_ticket zk_ticket(struct zk_call *call)
{
    return (struct client_ticket){.context = call};
}
