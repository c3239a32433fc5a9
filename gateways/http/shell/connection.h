/* gateways/http/shell/connection.h: one caller's connection, and what is sent on it. It carries one
 * request at a time. Nothing here calls the core or frees a connection, so the core's effects may
 * use all of it; connections.c closes one when its deadline comes. */
#pragma once

#include "common/base/deadlines.h"
#include "gateways/frame/guests.h"
#include "gateways/http/shell/guard.h"
#include "gateways/http/shell/pages.h"
#include "gateways/http/shell/writer.h"

enum connection_stage {
    CONNECTION_IDLE,
    CONNECTION_READING_HEAD, /* A new one starts here. */
    CONNECTION_READING_BODY,
    CONNECTION_WAITING, /* For the core, which has its own time limits. */
    CONNECTION_STREAMING,
    CONNECTION_WRITING, /* Its caller has yet to take all of the answer. */
    CONNECTION_CLOSING,
};

/* What all connections share. */
struct connection_commons {
    uint64_t now_ms;
    struct deadlines deadlines;
    /* Those that are idle or have yet to send a head, the longest first. */
    TAILQ_HEAD(, connection) unproven;
    uint64_t memory_bytes; /* The sum of their weights. */
    struct buffer output;
};

struct connection {
    struct connection_commons *commons;
    struct guest *guest;
    struct visitor visitor;
    struct identity identity;
    char address[48];
    char *known_host; /* The last that it was found to have reached. */
    TAILQ_ENTRY(connection) entry;

    enum connection_stage stage;
    uint64_t stage_ms;
    struct deadline deadline;
    TAILQ_ENTRY(connection) unproven_entry;

    struct reader reader;
    struct manner manner;
    enum standing standing;
    const struct page *page;        /* That the request asks for, or NULL. */
    struct http_exchange *exchange; /* While it waits or streams. */

    /* Its weight is the sum of these. */
    size_t input_bytes; /* Offered and not yet taken. */
    size_t body_bytes;
    size_t backlog_bytes;
};

/* Starts one that is zeroed but for `commons` and `guest`. */
void connection_begin(struct connection *connection);
/* Takes it out of the commons. */
void connection_end(struct connection *connection);
/* Sets its deadline too. To enter CONNECTION_READING_BODY again counts the body's progress. */
void connection_enter(struct connection *connection, enum connection_stage stage);
/* Sets one of its three weights. */
void connection_weigh(struct connection *connection, size_t *weight, size_t bytes);
size_t connection_weight(const struct connection *connection);

/* `policy` is as for write_answer. */
void connection_answer(struct connection *connection, const struct http_answer *answer,
                       const char *policy);
/* Answers, and then closes. */
void connection_refuse(struct connection *connection, const struct http_refusal *refusal);
/* The next piece of a stream, or with no bytes its end. */
void connection_stream(struct connection *connection, struct bytes piece);
void connection_on_drained(struct connection *connection);
