/* cell/core/peers/mesh.h: the links of a replica. A link is the one connection that it keeps to
 * another replica. */
#pragma once

#include "cell/core/runtime/connection.h"

struct peer_connection {
    struct connection connection;
    bool dialed;           /* This replica began it. */
    bool linked;           /* It is in the mesh. Otherwise it was refused, or is closing. */
    uint64_t heard_ms;     /* When bytes last came from a member. */
    uint64_t budget_bytes; /* How much state the peer can hold; zero if it has not said. */
    TAILQ_ENTRY(peer_connection) entry;
};

TAILQ_HEAD(mesh, peer_connection);

static inline uint32_t peer_number(const struct peer_connection *peer)
{
    return peer->connection.identity.replica;
}

/* The link to that replica, or NULL. */
static inline struct peer_connection *mesh_find(const struct mesh *mesh, uint32_t number)
{
    struct peer_connection *peer = NULL;
    TAILQ_FOREACH (peer, mesh, entry) {
        if (peer_number(peer) == number) break;
    }
    return peer;
}
