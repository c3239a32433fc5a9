/* cell/daemon/peers.h: dials every peer to which the replica has no link. Both ends do, so a
 * replica that starts is linked at once however long the others have been backing off, and a
 * replica that dies is found out by one refused dial. */
#pragma once

#include "cell/daemon/links.h"

struct peers;

struct peers *peers_create(struct ev_loop *loop, struct replica *replica, const struct tls *tls,
                           struct links *links);
/* Accepts NULL. */
void peers_destroy(struct peers *peers);
/* Call after each replica_flush. Returns when to call again at the latest, or UINT64_MAX. */
uint64_t peers_update(struct peers *peers, uint64_t now_ms);
