/* gateways/http/shell/writer.h: answers as bytes. Each gets the headers that keep a browser from
 * sniffing, framing or storing it. */
#pragma once

#include "common/base/buffer.h"
#include "gateways/http/core/base/settings.h"

/* What an answer's form depends on, in its request. */
struct manner {
    bool is_head;
    bool is_version_1_0; /* It knows no chunks, so a stream ends with the connection. */
    bool keeps_alive;
};

/* `policy` is a page's Content-Security-Policy. With NULL, the body can run and load nothing. */
void write_answer(struct buffer *out, struct manner manner, const struct http_answer *answer,
                  const char *policy);
/* The next piece of a stream, or with no bytes its end. */
void write_piece(struct buffer *out, struct manner manner, struct bytes piece);
