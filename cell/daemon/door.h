/* cell/daemon/door.h: the replica's port. It lets in as many clients as there are descriptors to
 * spare, always keeping some for storage, peers and `admin`, and tells the rest why not. */
#pragma once

#include "cell/daemon/links.h"
#include "common/net/address.h"
#include "common/net/sockets.h"

struct door;

struct door_statistics {
    uint64_t max_clients;
    uint64_t accepted;
    uint64_t turned_away;
    uint64_t handshake_failures;
};

/* Raises the process's descriptor limit as far as it may. Returns NULL and a message to free if the
 * limit is still too low. Otherwise it takes over the sockets, which listen on `address`. */
struct door *door_open(struct ev_loop *loop, const struct address *address,
                       const struct sockets *sockets, const struct tls *tls, struct links *links,
                       uint64_t max_connections, char **error);
/* Accepts NULL. */
void door_close(struct door *door);
struct door_statistics door_statistics(const struct door *door);
