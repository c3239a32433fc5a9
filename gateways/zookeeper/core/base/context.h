/* gateways/zookeeper/core/base/context.h: what all parts of one gateway share, and how they hear
 * from the client core. Its effects may not call it back, so they only record what happened and
 * wake a task, which runs at the next flush. */
#pragma once

#include "client/core/client.h"
#include "common/base/deadlines.h"
#include "common/base/rate_limit.h"
#include "common/wire/codec.h"
#include "gateways/zookeeper/core/base/settings.h"

#include <bsd/sys/queue.h>

/* A connection, or the keeper of the root. It is the context of that part's Pawl session. */
struct zk_task {
    struct zk_context *context;
    void (*run)(struct zk_task *task); /* Does all that can be done now. It may free the task. */
    struct deadline deadline;
    bool is_awake;
    TAILQ_ENTRY(zk_task) in_awake;
};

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
    struct deadlines deadlines;
    TAILQ_HEAD(, zk_task) awake;
    size_t awake_count;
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

void zk_task_wake(struct zk_task *task);
/* Replaces the time before. UINT64_MAX for never. */
void zk_task_wake_at(struct zk_task *task, uint64_t due_ms);
void zk_task_cancel(struct zk_task *task);
/* Runs each task that is awake or due, once. */
void zk_tasks_run(struct zk_context *context);

static inline struct client_ticket zk_ticket(struct zk_call *call)
{
    return (struct client_ticket){.context = call};
}
