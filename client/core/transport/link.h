/* client/core/transport/link.h: connections to replicas. A link says hello, frames what it sends
 * and receives, and matches each answer to its request. It does not know which replica is master:
 * whoever dials a link owns it, and hears of it through a link_listener.
 *
 * A closed link stays readable until the next flush, so a listener may close it at any time. */
#pragma once

#include "client/core/base/call.h"

/* A request that awaits its answer. */
struct link_exchange {
    bool used;
    enum method method;
    bool routine; /* A renewal that nobody waits for. */
    uint32_t next_free;
    uint32_t size; /* Of a call's fields. */
    uint64_t sent_ms;
    struct client_call *call; /* NULL if it is no call's, or the call has been forgotten. */
    void *asker;              /* For a request that is no call's: who wants the answer. */
};

struct link_answer {
    struct link_exchange exchange;
    struct client_outcome outcome;
    struct bytes frame; /* As it came. A copy can be decoded again with client_response_read. */
};

struct link_listener {
    void (*on_answer)(struct client_link *link, const struct link_answer *answer);
    void (*on_notice)(struct client_link *link, const struct notice *notice); /* Optional. */
    /* The link has closed, other than by client_link_close. */
    void (*on_failure)(struct client_link *link, enum pawl_status status, struct text reason);
};

struct client_link {
    TAILQ_ENTRY(client_link) entry;
    struct client_transport *transport;
    const struct link_listener *listener;
    void *owner;
    void *connection; /* The shell's name for it. */
    uint32_t replica; /* By its certificate; zero until the handshake is done, or if unknown. */
    bool closed;

    /* A replica may hold a locate for long, so these leave locates out. */
    size_t waiting;       /* Requests that await an answer. */
    size_t waiting_bytes; /* Their size. */
    size_t renewals;      /* The routine ones among them. */
    uint64_t progress_ms; /* When one was last answered, or the wait for the first began. */

    uint64_t heard_ms; /* When any byte last came. */
    size_t backlog;    /* Bytes that the shell has taken but not yet sent. */
    struct buffer output;
    struct buffer input;
    struct frame_scanner scanner;
    ARRAY_OF(struct link_exchange) exchanges; /* A request's id is its index, from 1. */
    uint32_t first_free;
};

struct client_transport {
    struct client_runtime *runtime;
    uint64_t lineage; /* Sent in each hello. */
    TAILQ_HEAD(, client_link) links;
    TAILQ_HEAD(, client_link) closed;
};

/* The SESSION_FIELDS. */
struct session_header {
    uint64_t session;
    uint64_t epoch;
    uint64_t number;
    uint64_t confirmed;
};

void client_transport_init(struct client_transport *transport, struct client_runtime *runtime,
                           uint64_t lineage);
/* Hands each link's output to the shell, and frees the closed links. */
void client_transport_flush(struct client_transport *transport);

/* The listener's first answer is the one to hello. */
struct client_link *client_link_dial(struct client_transport *transport, const char *address,
                                     const struct link_listener *listener, void *owner);
void client_link_close(struct client_link *link);
/* Closes it, and then calls its listener's on_failure. */
void client_link_fail(struct client_link *link, enum pawl_status status, struct text reason);

/* The answer will name `call` or `asker`; both may be NULL. */
void client_link_ask(struct client_link *link, const struct request *request,
                     struct client_call *call, void *asker);
/* The same for a renewal that a caller waits for. */
void client_link_ask_for_caller(struct client_link *link, const struct request *request,
                                void *asker);
/* Sends the call's own fields, after `header` if the call is a session's. */
void client_link_send_call(struct client_link *link, struct client_call *call,
                           const struct session_header *header);
/* Lets the call be freed before its answer comes. */
void client_link_forget(struct client_call *call);
/* Whether so much is unsent that only renewals should be added. They then never wait long. */
bool client_link_is_congested(const struct client_link *link);
/* Decodes a copy of a response that has been decoded before. Set outcome->method first. */
void client_response_read(struct client_runtime *runtime, struct bytes frame,
                          struct client_outcome *outcome);

/* The shell's reports, as client.h describes them. */
void client_link_on_connected(struct client_link *link, uint32_t replica);
void client_link_on_input(struct client_link *link, struct bytes input);
void client_link_on_drained(struct client_link *link);
void client_link_on_closed(struct client_link *link, enum pawl_status status, struct text reason);
