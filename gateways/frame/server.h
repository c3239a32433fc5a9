/* gateways/frame/server.h: runs a gateway: one libev thread, with a client of the cell, the guests'
 * sockets, signals and the metrics. Each turn reads what has arrived, flushes the core once, and
 * then flushes the client once. */
#pragma once

#include "gateways/frame/options.h"
#include "gateways/frame/protocol.h"

/* Until SIGTERM or SIGINT, or a failure, which it logs. Returns the exit status. The core is given
 * `max_connections`, or fewer if descriptors are short. */
int server_run(const struct gateway_options *options, const struct protocol *protocol,
               uint32_t max_connections);
