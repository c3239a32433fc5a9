/* cell/daemon/metrics.h: the replica's figures in Prometheus's text format. No path, contents or
 * principal appears, and no label comes from a client. docs/operate/monitoring.md lists the names.
 */
#pragma once

#include "cell/daemon/inbound.h"
#include "cell/store/store.h"

struct metrics {
    struct replica_statistics replica;
    const struct paxos_members *members;
    struct store_statistics store;
    struct streams_statistics streams;
    struct inbound_statistics inbound;
    bool reload_failed;
};

void metrics_write(struct buffer *page, const struct metrics *metrics);
