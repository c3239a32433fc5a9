/* gateways/zookeeper/core/connection.h: one client's connection, from its first byte to its end. It
 * cuts the input into frames, and runs the parts in session/ in order. */
#pragma once

#include "gateways/zookeeper/core/session/admission.h"
#include "gateways/zookeeper/core/session/handshake.h"
#include "gateways/zookeeper/core/session/liveness.h"
#include "gateways/zookeeper/core/session/queue.h"

enum zk_phase {
    ZK_SILENT,  /* No frame has come. */
    ZK_ASKING,  /* It has sent a four-letter word. */
    ZK_OPENING, /* It has sent a connect request. */
    ZK_OPEN,
};

/* A gateway's connections. */
struct zk_connections {
    struct zk_context *context;
    TAILQ_HEAD(, zk_connection) all;
    struct zk_admission admission;
};

struct zk_connection {
    struct zk_outlet outlet;
    struct zk_connections *connections;
    TAILQ_ENTRY(zk_connection) link;
    struct zk_address *address;
    enum zk_phase phase;
    uint64_t accepted_ms;
    size_t input_bytes; /* What the shell holds for it, unconsumed. */
    const struct zk_word *word;

    /* Each is valid from the phase that needs it. */
    struct zk_credentials credentials;
    struct zk_handshake handshake;
    struct zk_liveness liveness;
    struct zk_queue queue;
};

void zk_connections_init(struct zk_connections *connections, struct zk_context *context);
void zk_connections_close(struct zk_connections *connections);
/* NULL if it would pass a limit. */
struct zk_connection *zk_connections_add(struct zk_connections *connections, void *socket,
                                         const struct zk_peer *peer);
void zk_connections_wake(struct zk_connections *connections);
/* Closes those that use the most memory, until all together are within the limit. */
void zk_connections_shed(struct zk_connections *connections);

size_t zk_connection_take_input(struct zk_connection *connection, struct bytes input);
