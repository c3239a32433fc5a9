#include "common/net/address.h"

#include "common/base/duration.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char name_characters[] = "abcdefghijklmnopqrstuvwxyz0123456789.-_";

static const char *check_ipv6(const char *host)
{
    char bare[INET6_ADDRSTRLEN + 1];
    struct in6_addr parsed;
    int size = (int)strcspn(host, "%");
    const char *zone = host[size] == '%' ? host + size + 1 : "";
    snprintf(bare, sizeof bare, "%.*s", size, host);
    if (inet_pton(AF_INET6, bare, &parsed) != 1 || zone[strspn(zone, name_characters)] != '\0')
        return "the part in brackets is not an IPv6 address";
    return NULL;
}

static const char *check_host(const char *host)
{
    struct in_addr parsed;
    if (strchr(host, '/') != NULL) return "expected HOST:PORT, with no scheme or path";
    if (strchr(host, ':') != NULL) return "an IPv6 address needs brackets, as in [::1]:7400";
    if (host[strspn(host, name_characters)] != '\0')
        return "a host name has only letters, digits, '.', '-' and '_'";
    if (host[strspn(host, "0123456789.")] == '\0' && inet_pton(AF_INET, host, &parsed) != 1)
        return "an IPv4 address is four numbers from 0 to 255";
    return NULL;
}

const char *address_parse(const char *string, struct address *address)
{
    const char *colon = strrchr(string, ':');
    if (colon == NULL || strchr(colon, ']') != NULL || colon[1] == '\0')
        return "the port is missing; expected HOST:PORT";
    size_t size = (size_t)(colon - string);
    bool is_bracketed = size >= 2 && string[0] == '[' && string[size - 1] == ']';
    if (is_bracketed) {
        string++;
        size -= 2;
    }
    if (size == 0) return "the host is missing; expected HOST:PORT";
    if (size >= sizeof address->host) return "the host is longer than 255 characters";

    *address = (struct address){0};
    for (size_t i = 0; i < size; i++) address->host[i] = (char)tolower((unsigned char)string[i]);
    const char *flaw = is_bracketed ? check_ipv6(address->host) : check_host(address->host);
    if (flaw != NULL) return flaw;

    uint64_t port = 0;
    if (!number_parse(colon + 1, &port) || port == 0 || port > UINT16_MAX)
        return "the port must be a number from 1 to 65535";
    address->port = (uint16_t)port;
    return NULL;
}

const char *address_check(const char *string)
{
    struct address address;
    return address_parse(string, &address);
}

struct address_text address_format(const struct address *address)
{
    struct address_text result;
    bool is_ipv6 = strchr(address->host, ':') != NULL;
    snprintf(result.text, sizeof result.text, is_ipv6 ? "[%s]:%u" : "%s:%u", address->host,
             address->port);
    return result;
}
