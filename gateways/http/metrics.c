#include "gateways/http/metrics.h"

#include "common/base/memory.h"
#include "common/service/metric.h"

#include <inttypes.h>

void http_metrics_write(struct buffer *page, const struct connections *connections,
                        uint64_t memory_limit_bytes)
{
    struct connections_statistics shell = connections_statistics(connections);
    const struct http_statistics *core = http_gateway_statistics(connections_core(connections));
    metric_gauge(page, "pawl_gateway_connections", shell.connections,
                 "Open connections from clients.");
    metric_gauge(page, "pawl_gateway_watches", core->streams, "Open streams of events.");
    metric_gauge(page, "pawl_gateway_outstanding_requests", core->exchanges - core->streams,
                 "Requests that have yet to be answered.");
    metric_gauge(page, "pawl_gateway_memory_used_bytes", shell.memory_bytes,
                 "What the clients' requests and unread answers weigh.");
    metric_gauge(page, "pawl_gateway_memory_limit_bytes", memory_limit_bytes,
                 "The most that they may weigh.");
    metric_counter(page, "pawl_gateway_requests_total", core->requests, "Requests.");
    metric_counter(page, "pawl_gateway_requests_refused_total", shell.refused,
                   "Requests refused for their token, host, origin, form, size or pace.");
    metric_counter(page, "pawl_gateway_events_total", core->events, "Watch events.");
    metric_counter(page, "pawl_gateway_connections_turned_away_total", shell.turned_away,
                   "Connections refused for want of room.");
    metric_counter(page, "pawl_gateway_connections_dropped_total", shell.dropped,
                   "Connections that the gateway closed, for a reason that it logged.");
    metric_describe(page, "pawl_gateway_answers_total", "counter",
                    "Answers to the requests that were let in, by status.");
    for (size_t digit = 2; digit < COUNT_OF(core->answers); digit++)
        buffer_format(page, "pawl_gateway_answers_total{status=\"%zuxx\"} %" PRIu64 "\n", digit,
                      core->answers[digit]);
}
