/* gateways/zookeeper/core/root.h: the gateway's own session. It makes the root and ZooKeeper's own
 * nodes, and looks at them every second. The answers say whether the gateway is in touch with the
 * cell, which it keeps in the context's `service`. */
#pragma once

#include "gateways/zookeeper/core/base/context.h"

struct zk_root {
    struct zk_context *context;
    struct task task;
    struct client_session *session;
    struct zk_call looking;
    struct zk_call other;
    uint32_t calls;       /* Under way. */
    uint64_t next_ms;     /* Of the next look. */
    uint64_t in_touch_ms; /* Until when the last look counts. */
    bool must_make;       /* The last look did not find the nodes. */
    bool has_made;        /* It followed a try at making them, so the next try can wait. */
    bool has_answer;      /* A look has found them since the task last ran. */
    bool was_found;       /* Ever. */
    enum pawl_status end; /* A refusal that waiting will not mend, before the first service. */
    char *why;            /* The last refusal's message. NULL after a success. */
};

void zk_root_init(struct zk_root *root, struct zk_context *context);
void zk_root_free(struct zk_root *root);
/* As zk_gateway_state. */
enum pawl_status zk_root_state(const struct zk_root *root, const char **why);
