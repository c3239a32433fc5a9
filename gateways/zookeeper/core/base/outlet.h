/* gateways/zookeeper/core/base/outlet.h: a connection as its parts see it: where its output goes,
 * the memory that it uses, and whether it must end. */
#pragma once

#include "gateways/zookeeper/core/base/context.h"

enum zk_fate {
    ZK_STAYS,
    ZK_PARTS,   /* It closes once what has been written is sent. */
    ZK_DROPPED, /* It closes at once, and nothing more may be written. */
};

struct zk_outlet {
    struct zk_context *context;
    struct task task;
    void *socket; /* NULL once the client has gone. */
    char *remote; /* Its address and port. */
    enum zk_fate fate;
    bool is_paused;
    size_t backlog;    /* As of the last send. */
    size_t bytes;      /* All the memory that it is charged with. */
    uint64_t received; /* Requests. */
    uint64_t sent;     /* Replies and events. */
};

void zk_outlet_charge(struct zk_outlet *outlet, size_t bytes);
void zk_outlet_refund(struct zk_outlet *outlet, size_t bytes);
/* Replaces the charge that `*charged` records. */
void zk_outlet_recharge(struct zk_outlet *outlet, size_t *charged, size_t bytes);

/* Output is written to the context's buffer while the task runs, and sent at the end of that. */
static inline struct buffer *zk_outlet_output(const struct zk_outlet *outlet)
{
    return &outlet->context->output;
}

/* Whether so much is unsent that no more should be written. */
bool zk_outlet_is_congested(const struct zk_outlet *outlet);
void zk_outlet_send(struct zk_outlet *outlet);
void zk_outlet_pause(struct zk_outlet *outlet, bool paused);

void zk_outlet_end(struct zk_outlet *outlet, enum zk_fate fate);
/* Ends it at once, and logs why. */
__attribute__((format(printf, 2, 3))) void zk_outlet_drop(struct zk_outlet *outlet,
                                                          const char *format, ...);
