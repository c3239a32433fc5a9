/* gateways/http/core/base/context.h: what all parts of one gateway share, and how they hear from
 * the client core. Its effects may not call it back. So what hears one may answer the caller, but
 * leaves any further call on the client to a task, which runs at the next flush. */
#pragma once

#include "client/core/client.h"
#include "common/base/buffer.h"
#include "gateways/http/core/base/settings.h"
#include "gateways/tasks/tasks.h"

/* The context of every client_ticket. */
struct http_call {
    void (*complete)(struct http_call *call, const struct client_outcome *outcome);
    void (*overdue)(struct http_call *call); /* Optional. */
};

/* The context of every session, unless that is NULL. It gets its handles' events too. */
struct http_listener {
    void (*on_event)(struct http_listener *listener, const struct client_event *event);
    void (*on_carried)(struct http_listener *listener, const struct notice *notice); /* Optional. */
};

struct http_context {
    struct http_settings settings;
    uint64_t now_ms;
    struct tasks tasks;
    struct http_statistics statistics;
    TAILQ_HEAD(, http_exchange) exchanges;
    struct http_lane *lanes;               /* See lanes.h. */
    struct http_listener *leases_listener; /* Of the lanes of leases. */
    bool is_stopping;
    struct http_survey *survey; /* See resources/cell.h. */
    struct buffer output;       /* One answer is written at a time, so all share this. */
};

void http_context_init(struct http_context *context, const struct http_settings *settings);
void http_context_free(struct http_context *context);
uint64_t http_wall_ms(const struct http_context *context);
