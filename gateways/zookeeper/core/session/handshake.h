/* gateways/zookeeper/core/session/handshake.h: from a client's connect request to its reply. The
 * session is made or resumed, and is given the client's credentials. No request is served before
 * that, since until then ACL lists would not bind a gateway that is an administrator. */
#pragma once

#include "gateways/zookeeper/core/session/credentials.h"
#include "gateways/zookeeper/wire/protocol.h"

#define ZK_MAX_CONNECT_FRAME 1024

struct zk_handshake {
    struct zk_outlet *outlet;
    const struct zk_credentials *credentials;
    uint64_t arrived_ms;
    uint64_t zxid; /* The last that the client saw; for a new session, the cell's. */
    uint64_t resumed_id;
    uint32_t timeout_ms;
    bool has_read_only_flag;
    bool has_password;
    uint8_t password[ZK_PASSWORD_SIZE];

    struct client_session *session; /* The owner takes it over once the handshake is done. */
    uint64_t deadline_ms;
    struct zk_call opening;
    struct zk_call identifying;
    enum {
        ZK_HANDSHAKE_WAITING,
        ZK_HANDSHAKE_EXPIRED,
        ZK_HANDSHAKE_DONE,
    } outcome;
};

/* Drops the connection if the frame is no connect request. */
void zk_handshake_init(struct zk_handshake *handshake, struct zk_outlet *outlet,
                       const struct zk_credentials *credentials, struct bytes frame);
/* Goes as far as it can. True once it has written the reply that opens the session. Otherwise it
 * has ended the connection, or wants to run again by `deadline_ms`. */
bool zk_handshake_step(struct zk_handshake *handshake);
/* For a connection that ends before that. */
void zk_handshake_give_up(struct zk_handshake *handshake);
