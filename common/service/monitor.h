/* common/service/monitor.h: /metrics, /livez and /readyz over plain HTTP. It runs on the program's
 * own loop, so an answer also proves that the loop turns. It uses no HTTP library: linking one,
 * with its own TLS, would add a quarter to an idle server's memory for the sake of three fixed
 * pages.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/net/sockets.h"

#include <ev.h>

#define MONITOR_MAX_CONNECTIONS 32

struct monitor;

struct monitor_source {
    void *context;
    void (*write_metrics)(void *context, struct buffer *page);
    /* NULL when ready; else why not, as a constant string. */
    const char *(*unreadiness)(void *context);
};

/* Takes over the sockets. */
struct monitor *monitor_start(struct ev_loop *loop, const struct address *address,
                              const struct sockets *sockets, const struct monitor_source *source);
/* Accepts NULL. */
void monitor_stop(struct monitor *monitor);
