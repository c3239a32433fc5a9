/* gateways/zookeeper/core/session/credentials.h: who a connection's client is, for ACL lists. The
 * cell checks the lists, so it is given the whole set again after each login. */
#pragma once

#include "gateways/zookeeper/core/base/outlet.h"

struct zk_credentials {
    struct zk_outlet *outlet;
    struct buffer items; /* Of struct credential. Each owns its id. */
};

/* Starts with the client's address, and its certificate's subject. */
void zk_credentials_init(struct zk_credentials *credentials, struct zk_outlet *outlet,
                         const struct zk_peer *peer);
void zk_credentials_free(struct zk_credentials *credentials);
/* NULL, or why the login fails. */
const char *zk_credentials_log_in(struct zk_credentials *credentials, struct text scheme,
                                  struct text secret);
void zk_credentials_submit(const struct zk_credentials *credentials, struct client_session *session,
                           struct zk_call *call);
/* The reply to whoAmI, which has no password in it. */
void zk_credentials_write(const struct zk_credentials *credentials, struct buffer *out);
/* About the size of the call that zk_credentials_submit makes. */
size_t zk_credentials_bytes(const struct zk_credentials *credentials);
