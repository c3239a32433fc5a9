/* common/net/address.h: HOST:PORT, where HOST is a name, an IPv4 address or a bracketed IPv6 one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct address {
    char host[256]; /* Without brackets, in lower case. */
    uint16_t port;
};

struct address_text {
    char text[272];
};

/* Returns NULL, or a constant string that says what is wrong. Looks nothing up. */
const char *address_parse(const char *string, struct address *address);
/* The same without the result; it suits an ini_key's `check`. */
const char *address_check(const char *string);
/* The one spelling of an address, so that two can be compared as text. */
struct address_text address_format(const struct address *address);
