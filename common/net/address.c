#include "common/net/address.h"

#include "common/base/bytes.h"
#include "common/base/duration.h"
#include "common/base/memory.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define SEPARATORS ",;" SPACES
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_" DIGITS

static const char no_port[] = "the port is missing; expected HOST:PORT, such as pawl-1:7400";

static bool has_only(const char *string, const char *characters)
{
    return string[strspn(string, characters)] == '\0';
}

static char *trim(char *string)
{
    string += strspn(string, SPACES);
    size_t size = strlen(string);
    while (size > 0 && strchr(SPACES, string[size - 1]) != NULL) string[--size] = '\0';
    return string;
}

static const char *read_ipv6(char *host, struct address *address)
{
    char *interface = host;
    host = strsep(&interface, "%");
    struct in6_addr parsed;
    if (inet_pton(AF_INET6, host, &parsed) != 1)
        return "the part in brackets is not an IPv6 address";
    inet_ntop(AF_INET6, &parsed, address->host, sizeof address->host);
    if (interface == NULL) return NULL;
    /* In a URL the percent sign is itself escaped. */
    if (strncmp(interface, "25", 2) == 0 && !has_only(interface, DIGITS)) interface += 2;
    if (*interface == '\0' || strlen(interface) >= IF_NAMESIZE ||
        !has_only(interface, NAME_CHARACTERS))
        return "expected a network interface after '%', as in [fe80::1%eth0]:7400";
    size_t size = strlen(address->host);
    snprintf(address->host + size, sizeof address->host - size, "%%%s", interface);
    return NULL;
}

static const char *read_host(char *host, struct address *address)
{
    size_t size = strlen(host);
    if (size == 0 || strcmp(host, "*") == 0) return "the host is missing; expected HOST:PORT";
    if (size >= sizeof address->host) return "the host is longer than 255 characters";
    if (host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        return read_ipv6(trim(host + 1), address);
    }
    struct in_addr parsed;
    if (strchr(host, '@') != NULL)
        return "expected HOST:PORT, with no user name; the certificate says who you are";
    if (!has_only(host, NAME_CHARACTERS))
        return "a host name has only letters, digits, '.', '-' and '_'";
    if (has_only(host, DIGITS ".") && inet_pton(AF_INET, host, &parsed) != 1)
        return "an IPv4 address is four numbers from 0 to 255, with no leading zeros";
    if (host[0] == '.' || strstr(host, "..") != NULL) return "the host name has a dot too many";
    /* Not tolower, which in a Turkish locale leaves 'I' as it is. */
    for (size_t i = 0; i < size; i++)
        address->host[i] = (char)(host[i] >= 'A' && host[i] <= 'Z' ? host[i] - 'A' + 'a' : host[i]);
    return NULL;
}

/* Other kinds of text that people give for an address. */
static const char *check_form(const char *string)
{
    if (strchr(string, '/') != NULL) return "expected HOST:PORT, with no scheme or path";
    if (strpbrk(string, "\"'") != NULL) return "expected HOST:PORT, with no quotes";
    const char *bracket = string[0] == '[' ? strchr(string, ']') : string;
    if (bracket == NULL) return "the closing bracket is missing; expected one as in [::1]:7400";
    const char *colon = strchr(bracket, ':');
    if (colon == NULL)
        return string[0] != '\0' && has_only(string, DIGITS)
                   ? "the host is missing; expected HOST:PORT, not only a port"
                   : no_port;
    const char *port = colon + 1 + strspn(colon + 1, SPACES);
    if (strpbrk(port, SEPARATORS) != NULL)
        return "expected one HOST:PORT here, not a list or more words";
    if (string[0] != '[' && strchr(port, ':') != NULL)
        return "an IPv6 address needs brackets and a port, as in [::1]:7400";
    return *port == '\0' ? no_port : NULL;
}

static const char *parse(char *string, struct address *address)
{
    const char *flaw = check_form(string);
    if (flaw != NULL) return flaw;
    char *colon = strchr(string[0] == '[' ? strchr(string, ']') : string, ':');
    *colon = '\0';
    flaw = read_host(trim(string), address);
    if (flaw != NULL) return flaw;
    uint64_t port = 0;
    if (!number_parse(trim(colon + 1), &port) || port == 0 || port > UINT16_MAX)
        return "the port must be a number from 1 to 65535";
    address->port = (uint16_t)port;
    return NULL;
}

const char *address_parse(const char *string, struct address *address)
{
    *address = (struct address){0};
    char *copy = text_copy(text_of(string));
    const char *flaw = parse(trim(copy), address);
    free(copy);
    return flaw;
}

const char *address_check(const char *string)
{
    struct address address;
    return address_parse(string, &address);
}

const char *address_parse_member(const char *string, struct address *address)
{
    const char *flaw = address_parse(string, address);
    if (flaw == NULL && (strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0))
        return "others cannot dial it; give the host's name or address, and set \"listen\" in its "
               "pawld.conf";
    return flaw;
}

const char *address_parse_local(const char *string, struct address *address)
{
    const char *rest = string + (string[0] == '*');
    bool is_everywhere = rest[0] == ':' && rest[1] != ':';
    char *whole = memory_format("%s%s", is_everywhere ? "[::]" : "", is_everywhere ? rest : string);
    const char *flaw = address_parse(whole, address);
    free(whole);
    /* The example of a replica's address would mislead: this may be any kind of port. */
    return flaw == no_port ? "the port is missing; expected HOST:PORT, or :PORT for every address"
                           : flaw;
}

const char *address_check_local(const char *string)
{
    struct address address;
    return address_parse_local(string, &address);
}

struct address_text address_format(const struct address *address)
{
    struct address_text result;
    bool is_ipv6 = strchr(address->host, ':') != NULL;
    snprintf(result.text, sizeof result.text, is_ipv6 ? "[%s]:%u" : "%s:%u", address->host,
             address->port);
    return result;
}

/* Spaces beside the colon before a port do not end an address. */
static bool continues_after_spaces(const char *end)
{
    const char *next = end + strspn(end, SPACES);
    if (next == end) return false;
    return (next[0] == ':' && next[1] != ':') || (end[-1] == ':' && *next >= '0' && *next <= '9');
}

char *address_list_next(char **rest)
{
    char *start = *rest + strspn(*rest, SEPARATORS);
    if (*start == '\0') return NULL;
    char *end = start + strcspn(start, SEPARATORS);
    while (continues_after_spaces(end)) {
        end += strspn(end, SPACES);
        end += strcspn(end, SEPARATORS);
    }
    *rest = end + (*end != '\0');
    *end = '\0';
    return start;
}

const char *address_list_check(const char *string)
{
    char *copy = text_copy(text_of(string));
    char *rest = copy;
    const char *item = address_list_next(&rest);
    const char *flaw = address_check(item != NULL ? item : "");
    while (flaw == NULL && (item = address_list_next(&rest)) != NULL) flaw = address_check(item);
    free(copy);
    return flaw;
}

void address_lists_expand(struct ini_list *lists)
{
    struct ini_list all = {0};
    for (size_t i = 0; i < lists->count; i++) {
        char *rest = lists->items[i];
        for (const char *item; (item = address_list_next(&rest)) != NULL;) {
            struct address address;
            address_parse(item, &address);
            all.items = memory_resize(all.items, (all.count + 1) * sizeof *all.items);
            all.items[all.count++] = memory_format("%s", address_format(&address).text);
        }
        free(lists->items[i]);
    }
    free(lists->items);
    *lists = all;
}
