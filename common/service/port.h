/* common/service/port.h: opens a listening port, however long its name takes to resolve or its
 * address to come up. Meanwhile it logs why it waits, and the loop keeps turning. */
#pragma once

#include "common/net/sockets.h"

#include <ev.h>

struct port {
    struct ev_loop *loop;
    struct address address;
    enum listen_reach reach;
    /* Called once. Takes over the sockets; or gets NULL, an errno value and a message to free. */
    void (*on_done)(void *owner, const struct sockets *sockets, int error, char *message);
    void *owner;

    struct lookup *lookup;
    ev_timer retry;
    char *complaint; /* The last that was logged. */
};

/* Fill in the first five fields beforehand. */
void port_open(struct port *port);
/* Stops trying. Accepts a port that is done, or still zeroed. */
void port_cancel(struct port *port);
