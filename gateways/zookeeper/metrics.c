#include "gateways/zookeeper/metrics.h"

#include "common/service/metric.h"

#include <inttypes.h>

void zk_metrics_write(struct buffer *page, const struct zk_settings *settings,
                      const struct zk_statistics *statistics)
{
    metric_gauge(page, "pawl_gateway_connections", statistics->connections,
                 "Open connections from clients.");
    metric_gauge(page, "pawl_gateway_sessions", statistics->sessions,
                 "Sessions that are served here.");
    metric_gauge(page, "pawl_gateway_watches", statistics->watches, "Their watches.");
    metric_gauge(page, "pawl_gateway_outstanding_requests", statistics->outstanding,
                 "Requests that have yet to be answered.");
    metric_gauge(page, "pawl_gateway_memory_used_bytes", statistics->memory_bytes,
                 "What the clients' requests, replies and watches weigh.");
    metric_gauge(page, "pawl_gateway_memory_limit_bytes", settings->memory_bytes,
                 "The most that they may weigh.");
    metric_gauge(page, "pawl_gateway_revision", statistics->revision,
                 "The latest revision that the gateway has seen.");
    metric_counter(page, "pawl_gateway_requests_total", statistics->received, "Requests.");
    metric_counter(page, "pawl_gateway_sent_total", statistics->sent, "Replies and events.");
    metric_counter(page, "pawl_gateway_events_total", statistics->events, "Watch events.");
    metric_counter(page, "pawl_gateway_connections_turned_away_total",
                   statistics->refused_connections, "Connections refused for want of room.");
    metric_counter(page, "pawl_gateway_connections_dropped_total", statistics->dropped_connections,
                   "Connections that the gateway closed, for a reason that it logged.");
    metric_describe(page, "pawl_gateway_request_duration_seconds", "summary",
                    "Time from a request's arrival to its answer.");
    buffer_format(page,
                  "pawl_gateway_request_duration_seconds_sum %.3f\n"
                  "pawl_gateway_request_duration_seconds_count %" PRIu64 "\n",
                  (double)statistics->latency_total_ms / 1e3, statistics->latency_count);
}
