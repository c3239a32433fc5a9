/* gateways/zookeeper/core/base/settings.h: the plain values that pass through gateway.h, which
 * includes this. */
#pragma once

#include "common/base/bytes.h"

#define ZK_DEFAULT_MIN_TIMEOUT_MS 4000
#define ZK_DEFAULT_MAX_TIMEOUT_MS 40000
/* The bounds on those two. A session's lease is a little longer than its timeout. */
#define ZK_LEAST_TIMEOUT_MS 500
#define ZK_MOST_TIMEOUT_MS 57000
#define ZK_DEFAULT_MAX_CONNECTIONS 10000
#define ZK_DEFAULT_MAX_CONNECTIONS_PER_ADDRESS 5000
#define ZK_DEFAULT_MEMORY_BYTES ((size_t)512 * 1024 * 1024)

struct client;
struct zk_connection;

struct zk_effects {
    void *context;
    /* Takes all the bytes. Returns how many it now holds unsent; if any, zk_on_drained follows when
     * they have gone. */
    size_t (*send)(void *context, void *socket, struct bytes bytes);
    /* No input while it is paused. Afterwards, what was not consumed is offered again. */
    void (*pause)(void *context, void *socket, bool paused);
    /* The connection is gone, and must not be reported on again. It can come during zk_on_input.
     * If `gently`, the client should first get what was sent, and no reset for unread input. */
    void (*close)(void *context, void *socket, bool gently);
    /* Unguessable bytes, for sessions' passwords. */
    void (*random)(void *context, void *bytes, size_t size);
    /* A warning. It may hold a client's bytes, unescaped. The core limits the rate. */
    void (*log)(void *context, const char *line);
};

/* A number that is zero takes its default. */
struct zk_settings {
    struct zk_effects effects;
    struct client *client;
    struct text root; /* A valid path. */
    uint32_t port;    /* Only to report. */
    uint32_t min_timeout_ms;
    uint32_t max_timeout_ms;
    uint32_t max_connections;
    uint32_t max_connections_per_address;
    size_t memory_bytes; /* For all connections' requests, replies and watches together. */
};

struct zk_peer {
    struct text address; /* Numeric, with no brackets, zone or port; IPv4 never as mapped IPv6. */
    uint32_t port;
    struct text subject; /* Of its verified certificate, as RFC 2253 writes it. Empty for none. */
};

struct zk_statistics {
    /* At present. */
    uint64_t connections;
    uint64_t sessions;
    uint64_t watches;
    uint64_t nodes;       /* At and beneath the root, as of the last second. */
    uint64_t outstanding; /* Requests. */
    uint64_t memory_bytes;
    uint64_t revision; /* The latest that the gateway has seen. */

    /* Since the start. */
    uint64_t received; /* Requests. */
    uint64_t sent;     /* Replies and events. */
    uint64_t events;
    uint64_t refused_connections;
    uint64_t dropped_connections;
    uint64_t latency_count; /* From a request to its reply. */
    uint64_t latency_total_ms;
    uint64_t latency_min_ms;
    uint64_t latency_max_ms;
};
