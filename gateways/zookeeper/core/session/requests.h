/* gateways/zookeeper/core/session/requests.h: starts each request of an open session, and serves
 * those that are about the session itself. */
#pragma once

#include "gateways/zookeeper/core/session/credentials.h"
#include "gateways/zookeeper/core/session/queue.h"

/* `frame` is without its length. If it is malformed, the connection is dropped. */
void zk_requests_start(struct zk_queue *queue, struct zk_credentials *credentials,
                       struct bytes frame);
/* The connection has ended. Closes its session if the client had asked for that, and otherwise
 * leaves the session to be resumed and returns true. */
bool zk_requests_leave_session(struct zk_queue *queue);
