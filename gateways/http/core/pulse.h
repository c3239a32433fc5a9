/* gateways/http/core/pulse.h: whether the gateway is in touch with the cell. It keeps an idle
 * session with a short lease, which also keeps the connection to the master ready for requests. */
#pragma once

#include "gateways/http/core/base/context.h"

struct http_pulse {
    struct http_context *context;
    struct task task;
    struct http_listener listener;
    struct http_call opening;
    struct client_session *session;
    bool is_opening;
    bool has_served;
    uint64_t reopen_ms;
    enum pawl_status state; /* As http_gateway_state gives it. */
    char *why;              /* Why the last session ended; or NULL. */
};

void http_pulse_init(struct http_pulse *pulse, struct http_context *context);
void http_pulse_free(struct http_pulse *pulse);
