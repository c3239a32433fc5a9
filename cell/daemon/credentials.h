/* cell/daemon/credentials.h: keeps a running replica's certificates fresh: reloads them on SIGHUP,
 * and every second under an external CA, and warns daily once a renewal is overdue. */
#pragma once

#include "cell/daemon/config.h"
#include "cell/daemon/streams.h"

struct credentials {
    struct ev_loop *loop;
    struct tls *tls;
    struct replica *replica;
    struct streams *streams;

    bool reload_failed;
    ev_timer reminder;
    ev_timer poll;
    uint64_t checksum;     /* Of the files in use. */
    unsigned failed_polls; /* In a row. */
    bool was_due;          /* At the last report. */
};

/* Under an external CA, has `tls` stand for the replica that the data folder holds. Returns NULL,
 * or a message to free. */
char *credentials_claim(struct tls *tls, const struct replica *replica,
                        const struct config *config);

/* Fill in the first four fields beforehand. */
void credentials_start(struct credentials *credentials);
/* The files are read in the background. A failure is logged, and changes nothing. */
void credentials_reload(struct credentials *credentials);
