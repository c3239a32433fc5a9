/* gateways/http/metrics.h: the HTTP gateway's part of /metrics. */
#pragma once

#include "gateways/http/shell/connections.h"

void http_metrics_write(struct buffer *page, const struct connections *connections,
                        uint64_t memory_limit_bytes);
