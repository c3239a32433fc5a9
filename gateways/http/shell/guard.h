/* gateways/http/shell/guard.h: decides from a request's head who sent it, and whether to serve it.
 * Any web page can make a browser call this host, under the page's own name if it controls that
 * name's DNS, and with the user's client certificate. So Host and Origin count for every caller. */
#pragma once

#include "gateways/http/shell/reader.h"
#include "gateways/http/shell/token.h"

#define GUARD_MAX_HOSTS 64

/* Without its port or a last dot, and in lower case. An IPv6 address has no brackets. */
struct host_name {
    char text[256];
};

struct guard {
    struct token token;
    struct host_name hosts[GUARD_MAX_HOSTS + 1]; /* The operator's, and the one it listens on. */
    size_t host_count;
    bool allows_leader_checks;
};

/* What is known of a request's connection. */
struct visitor {
    bool is_encrypted;
    bool has_principal;
    /* Whether the host is the address that it called, or is in the certificate that it saw. */
    bool (*reached)(struct visitor *visitor, const char *host);
};

enum standing {
    STANDING_CALLER,    /* It has the token, or a principal's certificate. */
    STANDING_PAGE_ONLY, /* It has the cookie, and asks for a page. */
    STANDING_STRANGER,  /* It has nothing, and asks who leads. */
};

/* Reads HOST or HOST:PORT. False if it is neither. */
bool host_name_parse(const char *authority, struct host_name *name);
/* NULL if the request may go on. `is_for_page` if it asks for a file of pages.h. */
const struct http_refusal *guard_judge(const struct guard *guard, struct visitor *visitor,
                                       const struct request_head *head, bool is_for_page,
                                       enum standing *standing);
