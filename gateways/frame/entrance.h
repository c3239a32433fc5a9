/* gateways/frame/entrance.h: a gateway's port. It lets in TLS with a good certificate, and plain
 * text from the networks that may use it, and logs why it refuses anything else. */
#pragma once

#include "common/base/rate_limit.h"
#include "common/net/listener.h"
#include "gateways/frame/guests.h"
#include "gateways/frame/networks.h"

struct entrance {
    struct guests *guests;
    const struct networks *plain_text;
    const struct tls *tls; /* Or NULL. */

    struct listener *listener;
    uint64_t refused;
    struct rate_limit refusal_warnings;
    struct rate_limit room_warnings;
};

/* Fill in the first three fields beforehand. Takes over the sockets. */
void entrance_open(struct entrance *entrance, struct ev_loop *loop, const struct sockets *sockets,
                   size_t max_handshakes);
/* Accepts one that is still zeroed. */
void entrance_close(struct entrance *entrance);
