/* gateways/http/core/sessions/waits.h: the requests that wait for a lock, and the master's news of
 * them. News comes on the lanes of leases. Whenever some may have been lost, every wait is told to
 * look for itself. */
#pragma once

#include "gateways/http/core/base/exchange.h"

#include <bsd/sys/tree.h>

#define HTTP_MAX_WAIT_MS ((uint64_t)3600 * 1000)
/* Between a waiting request's tries, while the cell cannot be reached. */
#define HTTP_RETRY_MS 100

/* Set the first four fields. */
struct http_wait {
    struct http_exchange *exchange;
    uint64_t session;
    uint64_t handle;
    /* It runs within an effect of the client core. With no token, the wait may or may not be over.
     */
    void (*on_news)(struct http_exchange *exchange, uint64_t token, struct text sequencer);
    uint64_t serial;
    RB_ENTRY(http_wait) entry;
};

void http_waits_open(struct http_context *context);
/* After the lanes have closed. */
void http_waits_close(struct http_context *context);

void http_wait_begin(struct http_wait *wait);
void http_wait_end(struct http_wait *wait);
