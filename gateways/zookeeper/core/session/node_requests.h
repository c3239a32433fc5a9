/* gateways/zookeeper/core/session/node_requests.h: requests that read or write nodes. Each becomes
 * one `read` or one `transact`, so the cell decides every result, in the session's order. The
 * functions that take a body fail its reader, and queue nothing, if it is malformed. */
#pragma once

#include "gateways/zookeeper/core/session/queue.h"
#include "gateways/zookeeper/wire/jute.h"

void zk_start_write(struct zk_queue *queue, struct zk_header header, struct jute_reader *body);
void zk_start_read(struct zk_queue *queue, struct zk_header header, struct jute_reader *body);
void zk_start_sync(struct zk_queue *queue, struct zk_header header, struct jute_reader *body);

/* Sends a read for the request. `complete` should begin with zk_read_on_outcome. */
void zk_read_submit(struct zk_request *request, operation_array operations,
                    void (*complete)(struct zk_call *, const struct client_outcome *));
/* The call's request, if the cell has given one entry for each operation. Otherwise NULL, and the
 * request has been dealt with. */
struct zk_request *zk_read_on_outcome(struct zk_call *call, const struct client_outcome *outcome);
