/* gateways/http/shell/connections.h: all that lies between the frame's guests and the core. It
 * reads requests, has the guard judge them, serves the pages, and passes the rest on. It drops
 * callers that are too slow or weigh too much. It reads no clock. */
#pragma once

#include "gateways/frame/protocol.h"
#include "gateways/http/core/gateway.h"
#include "gateways/http/shell/guard.h"

struct connections;

struct connections_settings {
    const struct guard *guard;
    struct parsers *parsers;
    /* The effects that answer are filled in here, and `context` is ignored. */
    struct http_settings core;
    uint32_t max_connections;
    uint64_t memory_bytes;
};

struct connections_statistics {
    uint64_t connections;
    uint64_t memory_bytes;
    uint64_t turned_away; /* Connections, for want of room. */
    uint64_t dropped;     /* Connections, for what they left unread. */
    uint64_t refused;     /* Requests that never reached the core. */
};

/* Makes the core too. */
struct connections *connections_create(const struct connections_settings *settings,
                                       uint64_t now_ms);
/* Answers those who wait. Closing the guests is left to the frame. */
void connections_destroy(struct connections *connections, uint64_t now_ms);
const struct http_gateway *connections_core(const struct connections *connections);
struct connections_statistics connections_statistics(const struct connections *connections);

/* As in struct protocol. */
void *connections_accept(struct connections *connections, struct guest *guest,
                         const struct guest_origin *origin, uint64_t now_ms);
size_t connections_on_input(void *handle, struct bytes input, uint64_t now_ms);
void connections_on_drained(void *handle, uint64_t now_ms);
void connections_on_closed(void *handle, uint64_t now_ms);
void connections_flush(struct connections *connections, uint64_t now_ms);
uint64_t connections_deadline_ms(const struct connections *connections);
