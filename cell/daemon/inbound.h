/* cell/daemon/inbound.h: the replica's port. It works out how many clients there are descriptors
 * for, keeping some for storage and peers, and leaves it to the replica to turn the rest away. */
#pragma once

#include "cell/daemon/streams.h"
#include "common/net/address.h"
#include "common/net/sockets.h"

struct inbound;

struct inbound_statistics {
    uint64_t handshakes;
    uint64_t handshake_failures;
};

/* Raises the process's descriptor limit as far as it may. Returns NULL and a message to free if the
 * limit is still too low. Otherwise it takes over the sockets, which listen on `address`. */
struct inbound *inbound_open(struct ev_loop *loop, const struct address *address,
                             const struct sockets *sockets, const struct tls *tls,
                             struct streams *streams, struct replica *replica,
                             uint64_t max_connections, char **error);
/* Accepts NULL. */
void inbound_close(struct inbound *inbound);
struct inbound_statistics inbound_statistics(const struct inbound *inbound);
