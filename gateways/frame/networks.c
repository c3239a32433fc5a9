#include "gateways/frame/networks.h"

#include "common/base/bytes.h"
#include "common/base/duration.h"
#include "common/net/address.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum {
    IPV6_BITS = 128,
    MAPPED_PREFIX_BITS = 96
};

static struct in6_addr mapped(struct in_addr address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address.s_addr}};
}

static struct in6_addr first_bits(struct in6_addr address, unsigned bits)
{
    for (unsigned i = 0; i < sizeof address.s6_addr; i++) {
        if (bits < 8 * (i + 1)) address.s6_addr[i] &= bits > 8 * i ? 0xff00U >> (bits % 8) : 0;
    }
    return address;
}

static bool holds(const struct network *network, struct in6_addr address)
{
    struct in6_addr base = first_bits(address, network->bits);
    return IN6_ARE_ADDR_EQUAL(&base, &network->base) &&
           IN6_IS_ADDR_V4MAPPED(&address) == IN6_IS_ADDR_V4MAPPED(&base);
}

static const char *parse(char *text, struct network *network)
{
    char *host = strsep(&text, "/");
    size_t size = strlen(host);
    if (size > 1 && host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        host++;
    }
    struct in_addr ipv4;
    unsigned implied_bits = 0;
    if (inet_pton(AF_INET, host, &ipv4) == 1) {
        network->base = mapped(ipv4);
        implied_bits = MAPPED_PREFIX_BITS;
    } else if (inet_pton(AF_INET6, host, &network->base) != 1) {
        return "expected a network such as 10.0.0.0/8 or fd00::/8, or one numeric address";
    }
    uint64_t bits = IPV6_BITS - implied_bits;
    if (text != NULL && (!number_parse(text, &bits) || bits > IPV6_BITS - implied_bits))
        return "the number after the slash is 0 to 32 for IPv4, and 0 to 128 for IPv6";
    network->bits = implied_bits + (unsigned)bits;
    network->base = first_bits(network->base, network->bits);
    return NULL;
}

const char *networks_add(struct networks *networks, const char *list)
{
    char *copy = text_copy(text_of(list));
    char *rest = copy;
    char *item = address_list_next(&rest);
    const char *flaw = item == NULL ? "expected a network such as 10.0.0.0/8" : NULL;
    for (; item != NULL && flaw == NULL; item = address_list_next(&rest)) {
        flaw = networks->count < MAX_NETWORKS ? parse(item, &networks->items[networks->count++])
                                              : "64 networks are the most; give wider ones";
    }
    free(copy);
    return flaw;
}

struct networks networks_loopback(void)
{
    struct networks networks = {0};
    networks_add(&networks, "127.0.0.0/8 ::1");
    return networks;
}

bool networks_hold(const struct networks *networks, const struct sockaddr *address)
{
    struct in6_addr host = address->sa_family == AF_INET
                               ? mapped(((const struct sockaddr_in *)address)->sin_addr)
                               : ((const struct sockaddr_in6 *)address)->sin6_addr;
    for (size_t i = 0; i < networks->count; i++) {
        if (holds(&networks->items[i], host)) return true;
    }
    return false;
}
