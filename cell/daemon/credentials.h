/* cell/daemon/credentials.h: keeps a running replica's certificates fresh: reloads them on SIGHUP,
 * and warns daily from 30 days before one expires. */
#pragma once

#include "cell/daemon/streams.h"

struct credentials {
    struct ev_loop *loop;
    struct tls *tls;
    struct replica *replica;
    struct streams *streams;

    bool reload_failed;
    ev_timer reminder;
};

/* Fill in the first four fields beforehand. */
void credentials_start(struct credentials *credentials);
/* The files are read in the background. A failure is logged, and changes nothing. */
void credentials_reload(struct credentials *credentials);
