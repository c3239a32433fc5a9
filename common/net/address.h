/* common/net/address.h: HOST:PORT, where HOST is a name, an IPv4 address or a bracketed IPv6 one,
 * which may name its interface. Letter case, and spaces around the host and the port, make no
 * difference. Nothing here looks a name up. Each `const char *` result is NULL, or a constant
 * string that says what is wrong. */
#pragma once

#include "common/base/ini.h"

#include <stdbool.h>
#include <stdint.h>

struct address {
    char host[256]; /* Without brackets; in lower case, but for an interface's name. */
    uint16_t port;
};

struct address_text {
    char text[272];
};

const char *address_parse(const char *string, struct address *address);
/* The same without the result; it suits an ini_key's `check`. */
const char *address_check(const char *string);
/* For a replica's address in the cell, which other hosts must be able to dial. */
const char *address_parse_member(const char *string, struct address *address);
/* For an address to listen on, where ":PORT" and "*:PORT" mean every address of this host. */
const char *address_parse_local(const char *string, struct address *address);
const char *address_check_local(const char *string);
/* The one spelling of an address, so that two can be compared as text. */
struct address_text address_format(const struct address *address);

/* A list has commas, semicolons or spaces between its addresses. This cuts the next one out of
 * `*rest`, which it changes as strsep does, and returns NULL at the end. */
char *address_list_next(char **rest);
/* A list of at least one; it suits an ini_key's `check`. */
const char *address_list_check(const char *string);
/* Replaces lists that have passed that check with their addresses, each in its one spelling. */
void address_lists_expand(struct ini_list *lists);
