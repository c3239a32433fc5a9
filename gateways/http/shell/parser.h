/* gateways/http/shell/parser.h: libmicrohttpd as a parser of requests. The callers' sockets and
 * their TLS are the frame's, and the library reads only from sockets, so each parser feeds it
 * through a socket pair. It runs only within these calls, and has no thread.
 *
 * A connection holds a parser only while a request arrives. The next request that a parser reads
 * may be another caller's, so never feed it past the end of one. */
#pragma once

#include "common/base/buffer.h"

#define PARSER_MAX_HEAD ((size_t)16 * 1024)
#define PARSER_MAX_FIELDS 100
#define PARSER_DESCRIPTORS 2

struct parsers;
struct parser;

struct parsed_field {
    const char *name;
    const char *value; /* With no space around it. */
};

/* What has been made of the bytes so far. It lasts until the parser is given back. */
struct parsed_request {
    unsigned failure; /* An HTTP status, once the bytes have been found wrong. */
    bool has_head;
    bool is_whole;
    const char *method;
    const char *target; /* As it came. */
    bool is_version_1_0;
    struct parsed_field fields[PARSER_MAX_FIELDS];
    size_t field_count;
    struct buffer body;
};

/* At most `most` parsers exist at once. NULL if the library cannot start. */
struct parsers *parsers_create(size_t most);
/* After every parser has been given back. Accepts NULL. */
void parsers_destroy(struct parsers *parsers);
/* Lowers that limit, before any is taken. */
void parsers_limit(struct parsers *parsers, size_t most);
bool parsers_are_all_taken(const struct parsers *parsers);

/* NULL if all are taken, or descriptors have run out. */
struct parser *parser_take(struct parsers *parsers);
/* `is_exact` if it was fed one request and not a byte more, so that it can read another. */
void parser_give_back(struct parser *parser, bool is_exact);
/* Parses all the bytes before it returns. */
void parser_feed(struct parser *parser, struct bytes bytes);
const struct parsed_request *parser_request(const struct parser *parser);
