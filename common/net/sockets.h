/* common/net/sockets.h: non-blocking sockets that listen on every address of a host. */
#pragma once

#include "common/net/lookup.h"

struct sockets {
    size_t count;
    int descriptors[MAX_ENDPOINTS];
};

enum listen_reach {
    LISTEN_AS_RESOLVED,
    /* Debian's /etc/hosts gives a host's own name the address 127.0.1.1, which no other host can
     * reach. This listens on all interfaces in that case. */
    LISTEN_FOR_OTHER_HOSTS,
};

/* `found` is what the address resolves to. At least one of those must be this host's; the others
 * are served if they become so. [::] takes IPv4 too. Returns 0 or an errno value. */
int sockets_listen(const struct address *address, const struct endpoints *found,
                   enum listen_reach reach, struct sockets *sockets);
