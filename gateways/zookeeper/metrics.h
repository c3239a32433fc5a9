/* gateways/zookeeper/metrics.h: the core's statistics, as Prometheus reads them. */
#pragma once

#include "common/base/buffer.h"
#include "gateways/zookeeper/core/gateway.h"

void zk_metrics_write(struct buffer *page, const struct zk_settings *settings,
                      const struct zk_statistics *statistics);
