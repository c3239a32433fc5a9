/* common/api/party.h: whom an entry of an ACL list names, or whom a credential proves a session
 * to be: a scheme and an id, parsed once so that a permission check parses nothing. These rules are
 * part of the cell version. */
#pragma once

#include "common/base/bytes.h"

enum scheme {
    SCHEME_WORLD,
    SCHEME_AUTH,
    SCHEME_DIGEST,
    SCHEME_IP,
    SCHEME_X509,
    SCHEME_UNKNOWN,
};

struct party {
    struct text id;
    uint8_t scheme; /* An enum scheme. */
    /* The rest is for SCHEME_IP. */
    uint8_t address_size;
    uint8_t bits; /* How many of the address's first bits count. */
    uint8_t address[16];
};

/* Its name lasts for ever. */
struct text scheme_name(enum scheme scheme);
/* Sets the scheme and borrows the id in any case. False unless a list may name that party. */
bool party_parse(struct text scheme, struct text id, struct party *party);
/* Whether the holder of `credential` is among those whom `named` stands for. */
bool party_includes(const struct party *named, const struct party *credential);
