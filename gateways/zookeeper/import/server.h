/* gateways/zookeeper/import/server.h: what can be learned of the server that an import reads, for
 * when the user has not named its folders. Nothing here reports a failure. */
#pragma once

#include "gateways/zookeeper/import/ensemble.h"
#include "gateways/zookeeper/import/lifetimes.h"

/* Reads the lifetimes from the server's own folders. False unless those are on this host, and this
 * user may read them. */
bool server_read_lifetimes(struct ensemble *ensemble, struct lifetimes *lifetimes);
/* Whether its release is older than 3.5, which brought containers and TTL nodes. */
bool server_predates_lifetimes(struct ensemble *ensemble);
