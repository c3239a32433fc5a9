/* gateways/frame/credentials.h: the certificate, key and CAs with which a gateway serves TLS. It
 * reads their files again every few seconds, and warns daily once the renewal is overdue. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/tls.h"

#include <ev.h>

/* Zeroed, there is no TLS. */
struct credentials {
    struct tls *tls;

    struct ev_loop *loop;
    const char *certificate; /* Its path. */
    uint64_t checksum;       /* Of the files in use. */
    char *complaint;         /* Why the last reload failed; NULL if it did not. */
    uint64_t reviewed_s;
    ev_timer reload;
};

/* Returns NULL, or a message for the caller to free. The paths must outlive the credentials. */
char *credentials_open(struct credentials *credentials, struct ev_loop *loop,
                       const struct tls_options *files);
/* In the background. A failure is logged, and changes nothing. */
void credentials_reload(struct credentials *credentials);
void credentials_write_metrics(const struct credentials *credentials, struct buffer *page);
void credentials_close(struct credentials *credentials);
