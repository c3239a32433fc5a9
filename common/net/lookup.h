/* common/net/lookup.h: turns a host into socket addresses without blocking the loop.
 *
 * The process remembers the last good answer for each name. A look-up that fails, or is slow, gives
 * that answer instead, so that an outage of the name service cuts nobody off. An old address
 * misleads nobody, since the certificate says who answers there. */
#pragma once

#include "common/net/address.h"
#include "common/net/failure.h"

#include <netinet/in.h>

struct lookup;
struct ev_loop;

enum {
    MAX_ENDPOINTS = 16 /* A name's further addresses are ignored. */
};

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    };
    socklen_t size;
};

/* Each once, in the resolver's order, but with IPv4 and IPv6 taking turns. */
struct endpoints {
    size_t count;
    struct endpoint items[MAX_ENDPOINTS];
};

/* Gets at least one address, or else NULL and a failure. The look-up is already freed. */
typedef void lookup_callback(void *owner, const struct endpoints *found,
                             const struct net_failure *failure);

/* Calls back from the loop, never from inside this call, and within 30 s. */
struct lookup *lookup_start(struct ev_loop *loop, const struct address *address,
                            lookup_callback *on_done, void *owner);
/* Returns at once; the loop may then be destroyed. Accepts NULL. */
void lookup_cancel(struct lookup *lookup);
/* A connection to `endpoint` succeeded, so later look-ups of that name give it first. */
void lookup_prefer(const struct address *address, const struct endpoint *endpoint);
/* The remembered answer has proved wrong, so only the resolver's next one will be given. */
void lookup_forget(const struct address *address);
/* Looks a name up in the background, unless that was begun in the last minute, so that there is an
 * answer to remember before the name is first dialled. */
void lookup_ahead(const struct address *address);
/* Blocks, and remembers nothing. */
bool lookup_now(const struct address *address, struct endpoints *found,
                struct net_failure *failure);
