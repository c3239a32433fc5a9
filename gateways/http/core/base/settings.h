/* gateways/http/core/base/settings.h: the plain values that pass through gateway.h, which includes
 * this. */
#pragma once

#include "common/base/bytes.h"

#include <pawl_types.h>

/* Room for the longest path and the longest cursor with every byte escaped. */
#define HTTP_MAX_TARGET ((size_t)8 * 1024)
/* The largest transaction in base64, with its punctuation. Only a transaction may be this large. */
#define HTTP_MAX_BODY ((size_t)2 * PAWL_MAX_TRANSACTION_BYTES)
/* How long a request waits for the cell. It outlasts a change of master, and a write's wait for a
 * caching client that has died. */
#define HTTP_DEFAULT_PATIENCE_MS 15000

struct client;
struct http_exchange; /* One request and its answer. */

/* The headers that the core reads. */
enum http_header {
    HTTP_ACCEPT,
    HTTP_IDEMPOTENCY_KEY,
    HTTP_IF_MATCH,
    HTTP_IF_NONE_MATCH,
    HTTP_LAST_EVENT_ID,
    HTTP_PAWL_SEQUENCER,
    HTTP_PAWL_SESSION,
    HTTP_HEADER_COUNT,
};

extern const char *const http_header_names[HTTP_HEADER_COUNT];

struct http_caller {
    /* From its verified certificate. Empty if it acts as the gateway's own principal. */
    struct text principal;
    uint64_t issued_us; /* Of that certificate, as in struct identity. */
    uint64_t expires_s;
    struct text address; /* Numeric, with no port. */
    /* It showed neither the token nor a certificate. It gets 401 for all but a load balancer's
     * question, so the shell passes one on only if the operator allows that question. */
    bool is_stranger;
};

struct http_request {
    struct text method; /* HEAD is answered as GET, and the shell drops the body. */
    struct text target; /* As it came: the path and the query, still escaped. */
    /* `data` is NULL for one that is absent. The shell refuses a request that repeats one of these,
     * other than Accept. */
    struct text headers[HTTP_HEADER_COUNT];
    struct bytes body;
    struct http_caller caller;
};

struct http_field {
    const char *name;
    const char *value;
};

/* The shell adds to each the headers that keep a browser from running, sniffing or storing it:
 * X-Content-Type-Options, Content-Security-Policy and Cache-Control. */
struct http_answer {
    unsigned status;
    const char *content_type; /* NULL with no body. */
    const struct http_field *fields;
    size_t field_count;
    struct bytes body;
    bool is_stream; /* The body is empty here, and follows through `send` until `finish`. */
};

/* `socket` is the shell's name for the request. */
struct http_effects {
    void *context;
    /* Once for each request. Unless it starts a stream, the exchange is then gone. */
    void (*answer)(void *context, void *socket, const struct http_answer *answer);
    /* Takes all the bytes. Returns how many it now holds unsent; if any, http_on_drained follows
     * when they have gone. */
    size_t (*send)(void *context, void *socket, struct bytes bytes);
    /* The stream ends after what was sent, and the exchange is gone. */
    void (*finish)(void *context, void *socket);
    /* Unguessable bytes, for sessions' secrets. */
    void (*random)(void *context, void *bytes, size_t size);
    /* Since 1970. Only for the ages and times that reports show. */
    uint64_t (*wall_ms)(void *context);
};

struct http_settings {
    struct http_effects effects;
    struct client *client;
    struct text root;     /* A valid path, which callers see as "/". */
    uint32_t patience_ms; /* Zero for the default. */
};

struct http_statistics {
    /* At present. */
    uint64_t exchanges; /* Unanswered requests and open streams. */
    uint64_t streams;

    /* Since the start. */
    uint64_t requests;
    uint64_t answers[6]; /* By the status's first digit. */
    uint64_t events;
};
