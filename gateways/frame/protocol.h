/* gateways/frame/protocol.h: what the frame needs of a gateway's core. The frame has the sockets,
 * the clock and the client of the cell; a guest is one connection from another system's client. */
#pragma once

#include "client/core/client.h"
#include "common/api/identity.h"
#include "common/base/buffer.h"
#include "common/net/address.h"

struct guest;

struct guest_origin {
    struct text address; /* Numeric, with no brackets or zone; IPv4 never as mapped IPv6. */
    uint32_t port;
    struct text subject; /* Of its verified certificate. Empty for plain text. */
    bool is_encrypted;
    const struct identity *principal; /* NULL unless that certificate is a principal's. */
};

/* What the frame has found for the core. */
struct gateway_room {
    struct address address; /* Where it listens. */
    uint32_t connections;
    uint32_t descriptors; /* For the core's own use. */
};

struct protocol {
    const char *name; /* For the log. */
    void *context;
    struct client_effects client_effects;
    uint32_t descriptors; /* That it wants for its own use. It gets fewer if they are short. */
    /* `accept` sends a reason before it turns a guest away, so the guest is closed gently. */
    bool explains_turning_away;
    void (*start)(void *context, struct client *client, const struct gateway_room *room,
                  uint64_t now_ms);
    void (*stop)(void *context, uint64_t now_ms);
    void (*reload)(void *context); /* Optional. On SIGHUP, even before `start`. */

    /* Returns the core's name for the connection, or NULL to turn it away. */
    void *(*accept)(void *context, struct guest *guest, const struct guest_origin *origin,
                    uint64_t now_ms);
    /* As in common/net/stream.h. */
    size_t (*on_input)(void *connection, struct bytes input, uint64_t now_ms);
    void (*on_drained)(void *connection, uint64_t now_ms);
    void (*on_closed)(void *connection, uint64_t now_ms);

    /* Once in each turn of the loop, before the client is flushed. */
    void (*flush)(void *context, uint64_t now_ms);
    /* When it next needs that. Zero for at once. */
    uint64_t (*deadline_ms)(void *context);
    /* PAWL_OK while it serves, and PAWL_PENDING while it waits for the cell. Any other status ends
     * the program. `why` gets a sentence that lasts until the next call. */
    enum pawl_status (*state)(void *context, const char **why);
    void (*write_metrics)(void *context, struct buffer *page);
};
