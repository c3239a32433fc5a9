/* gateways/frame/networks.h: ranges of IPv4 and IPv6 addresses, such as 10.0.0.0/8. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_NETWORKS 64

/* IPv4 is kept as mapped IPv6, which is how a socket on [::] reports it. */
struct network {
    struct in6_addr base;
    unsigned bits;
};

/* Zeroed, it holds no address. */
struct networks {
    struct network items[MAX_NETWORKS];
    size_t count;
};

/* Adds a list of ranges or lone addresses, with commas or spaces between. Returns NULL, or a
 * constant string that says what is wrong. */
const char *networks_add(struct networks *networks, const char *list);
struct networks networks_loopback(void);
/* An IPv6 range holds no IPv4 address, even if it is ::/0. */
bool networks_hold(const struct networks *networks, const struct sockaddr *address);
