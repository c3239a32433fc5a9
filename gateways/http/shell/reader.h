/* gateways/http/shell/reader.h: cuts one connection's input into requests, and holds them to their
 * limits. It refuses whatever two parsers could cut differently, such as a request with two
 * lengths, so that nothing can be hidden from a proxy in front, or left in a shared parser. */
#pragma once

#include "gateways/http/core/base/settings.h"
#include "gateways/http/shell/parser.h"
#include "gateways/http/shell/refusal.h"

/* The headers that the shell reads, after those that the core does. */
enum shell_header {
    HEADER_AUTHORIZATION = HTTP_HEADER_COUNT,
    HEADER_CONNECTION,
    HEADER_CONTENT_LENGTH,
    HEADER_COOKIE,
    HEADER_EXPECT,
    HEADER_HOST,
    HEADER_ORIGIN,
    HEADER_SEC_FETCH_SITE,
    HEADER_TRANSFER_ENCODING,
    HEADER_COUNT
};

/* Each string lasts until reader_reset. */
struct request_head {
    const char *method;
    const char *target;                /* It starts with a slash. */
    const char *headers[HEADER_COUNT]; /* NULL for one that is absent. */
    bool is_version_1_0;
    bool has_body;
    bool keeps_alive;
    bool expects_continue;
};

/* Zeroed but for `parsers`, it is ready for a request. */
struct reader {
    struct parsers *parsers;
    struct request_head head;
    const struct http_refusal *refusal;

    struct parser *parser; /* NULL until the head is all there. */
    size_t checked;        /* The head's whole lines so far. */
    size_t searched;       /* For the end of the next. */
    bool is_chunked;
    uint32_t last_bytes; /* Three of them, if it is. */
    uint64_t bytes_left; /* Of the body. If it is chunked, the most that may still come. */
};

enum reading {
    READING_NEEDS_MORE, /* Offer what is left of the input again, with what follows it. */
    READING_HAS_HEAD,   /* Look at `head`, and then call again, even with no input. */
    READING_IS_WHOLE,
    READING_IS_REFUSED, /* See `refusal`. The connection can carry no other request. */
};

/* Between requests. Some clients follow a body with one, which starts no request. */
void reader_skip_empty_lines(struct bytes *input);
/* Takes what it uses off the front of `input`. */
enum reading reader_take(struct reader *reader, struct bytes *input);
/* As much as has come. */
struct bytes reader_body(const struct reader *reader);
/* Forgets the request, at any point. */
void reader_reset(struct reader *reader);
