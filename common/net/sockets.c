#include "common/net/sockets.h"

#include "common/net/channel.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    DEBIAN_OWN_ADDRESS = 0x7f000101
};

/* Returns a descriptor, or an errno value negated. */
static int listen_on(const struct endpoint *local, bool may_be_absent)
{
    int descriptor = socket(local->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return -errno;
    channel_tune_socket(descriptor);
    if (local->any.sa_family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (may_be_absent) setsockopt(descriptor, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    if (bind(descriptor, &local->any, local->size) == 0 && listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    int error = errno;
    close(descriptor);
    return -error;
}

/* Whether the error concerns only that address, so that a name's others may still serve. */
static bool is_unusable_here(int error)
{
    return error == EADDRNOTAVAIL || error == EAFNOSUPPORT || error == ENODEV || error == EINVAL;
}

/* Returns 0 or an errno value. A port in use at any address is a failure, since the name would
 * otherwise be shared with a stranger. */
static int listen_on_all(const struct endpoints *locals, struct sockets *sockets)
{
    bool has_own = false;
    int error = 0;
    sockets->count = 0;
    for (size_t i = 0; i < locals->count && (error == 0 || is_unusable_here(error)); i++) {
        int result = listen_on(&locals->items[i], false);
        has_own |= result >= 0;
        if (result < 0 && (error != EADDRNOTAVAIL || !is_unusable_here(-result))) error = -result;
        if (result == -EADDRNOTAVAIL) result = listen_on(&locals->items[i], true);
        if (result >= 0) sockets->descriptors[sockets->count++] = result;
    }
    if (has_own && (error == 0 || is_unusable_here(error))) return 0;
    while (sockets->count > 0) close(sockets->descriptors[--sockets->count]);
    return error;
}

static int listen_everywhere(uint16_t port, struct sockets *sockets)
{
    struct endpoints all = {.count = 1};
    all.items[0] = (struct endpoint){.ipv6 = {AF_INET6, htons(port)}, sizeof(struct sockaddr_in6)};
    int error = listen_on_all(&all, sockets);
    if (error != EAFNOSUPPORT) return error;
    all.items[0] = (struct endpoint){.ipv4 = {AF_INET, htons(port)}, sizeof(struct sockaddr_in)};
    return listen_on_all(&all, sockets);
}

static bool is_own_name_on_loopback(const char *host, const struct endpoints *found)
{
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    size_t size = strcspn(own, ".");
    const struct endpoint *only = found->items;
    return found->count == 1 && only->any.sa_family == AF_INET &&
           only->ipv4.sin_addr.s_addr == htonl(DEBIAN_OWN_ADDRESS) && size == strcspn(host, ".") &&
           strncasecmp(own, host, size) == 0;
}

int sockets_listen(const struct address *address, const struct endpoints *found,
                   enum listen_reach reach, struct sockets *sockets)
{
    bool is_everywhere =
        strcmp(address->host, "::") == 0 ||
        (reach == LISTEN_FOR_OTHER_HOSTS && is_own_name_on_loopback(address->host, found));
    return is_everywhere ? listen_everywhere(address->port, sockets)
                         : listen_on_all(found, sockets);
}
