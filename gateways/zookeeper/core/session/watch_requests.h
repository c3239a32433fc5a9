/* gateways/zookeeper/core/session/watch_requests.h: requests that are only about watches. Each
 * fails the body's reader, and queues nothing, if the body is malformed. */
#pragma once

#include "gateways/zookeeper/core/session/node_requests.h"

void zk_start_add_watch(struct zk_queue *queue, struct zk_header header, struct jute_reader *body);
/* checkWatches and removeWatches. */
void zk_start_find_watch(struct zk_queue *queue, struct zk_header header, struct jute_reader *body);
/* setWatches and setWatches2, which a client sends after it reconnects. */
void zk_start_set_watches(struct zk_queue *queue, struct zk_header header,
                          struct jute_reader *body);
