/* cell/daemon/dialer.h: dials every peer to which the replica has no link. Both ends do, so a
 * replica that starts is linked at once however long the others have been backing off, and a
 * replica that dies is found out by one refused dial. */
#pragma once

#include "cell/daemon/streams.h"

struct dialer;

struct dialer *dialer_create(struct ev_loop *loop, struct replica *replica, const struct tls *tls,
                             struct streams *streams);
/* Accepts NULL. */
void dialer_destroy(struct dialer *dialer);
/* Call after each replica_flush. Returns when to call again at the latest, or UINT64_MAX. */
uint64_t dialer_update(struct dialer *dialer, uint64_t now_ms);
