/* gateways/http/core/base/exchange.h: one request, from the router to its answer.
 *
 * A route's handler starts it, and may answer at once. It is over when it has been answered, its
 * stream has finished, or its caller has gone; answering it then does nothing. At the next flush
 * its call is cancelled and `on_end` runs. It is freed once that call has completed. */
#pragma once

#include "common/wire/codec.h"
#include "gateways/http/core/base/context.h"

#define HTTP_MAX_PARAMETERS 16

struct http_parameter {
    const char *name;
    const char *value; /* Unescaped. Empty if there was no "=". */
};

/* A step may call the client core. */
typedef void http_step(struct http_exchange *exchange);
/* It runs within an effect of the client core: it may answer, or go on with http_continue. */
typedef void http_outcome_handler(struct http_exchange *exchange,
                                  const struct client_outcome *outcome);

struct http_exchange {
    struct http_context *context;
    /* Copied, so that they last as long as the exchange. Each text has a terminator. */
    struct http_caller caller;
    struct text headers[HTTP_HEADER_COUNT];
    struct text path; /* Of a route that has one: valid, and as the cell knows it. */
    struct text name; /* Of a route that has one: unescaped. */
    struct http_parameter parameters[HTTP_MAX_PARAMETERS];
    size_t parameter_count;
    bool is_head;
    struct bytes body; /* Borrowed, until the route's handler returns. */

    /* For the resource. */
    void *state;
    http_step *on_end;     /* Optional. */
    http_step *on_drained; /* Optional, for a stream. */
    bool has_had_effect; /* One of its changes has applied, so it must not be answered with 503. */

    /* For base/. */
    void *socket; /* NULL once it is over. */
    bool is_stream;
    bool has_ended;
    struct task task;
    bool has_drained;
    http_step *next;
    uint64_t next_ms;
    struct http_call call;
    struct client_call *client_call;
    http_outcome_handler *on_outcome;
    bool is_calling;
    bool is_calling_lane;
    struct http_lane *lane;
    TAILQ_ENTRY(http_exchange) lane_entry;
    uint64_t lane_ms;    /* When it entered. */
    struct text subject; /* Of a write. */
    struct decoder memory;
    TAILQ_ENTRY(http_exchange) entry;
};

static inline bool http_is_over(const struct http_exchange *exchange)
{
    return exchange->socket == NULL;
}

struct http_exchange *http_exchange_create(struct http_context *context, void *socket,
                                           const struct http_request *request);
/* Makes it over, with no effect on its socket. */
void http_exchange_end(struct http_exchange *exchange);

/* Zeroed memory, and a copy with a terminator. Both last as long as the exchange. */
void *http_allocate(struct http_exchange *exchange, size_t size);
struct text http_keep(struct http_exchange *exchange, struct text text);

/* Runs the step at the next flush, or at that time, unless the exchange is over by then. There is
 * one next step: a later call replaces it. */
void http_continue(struct http_exchange *exchange, http_step *step);
void http_continue_at(struct http_exchange *exchange, http_step *step, uint64_t due_ms);

/* When a call to the cell that starts now should be given up. */
uint64_t http_patience_end_ms(const struct http_exchange *exchange);
/* A ticket for the exchange's call, of which it has one at a time. `on_outcome` runs once, unless
 * the exchange is over first. A change that is overdue is answered with 504. */
struct client_ticket http_ticket(struct http_exchange *exchange, http_outcome_handler *on_outcome,
                                 uint64_t deadline_ms);
