/* cell/core/frontend/frontend.h: the side of a replica that faces clients. It admits them, decodes
 * their requests and hands those up, and stops reading from a client that is too far ahead. It
 * knows nothing of Paxos or the master. No I/O; one thread only. */
#pragma once

#include "cell/core/frontend/admission.h"
#include "cell/core/frontend/buffers.h"

/* Connections that may be kept, beyond the limit, just to tell them that there is no room. */
#define FRONTEND_MAX_TURNED_AWAY 16
/* Further such places, for certificates that name a member's host. A replica with no data is a
 * stranger too, and other strangers must not keep it from asking to rejoin. */
#define FRONTEND_REJOIN_PLACES 4

struct frontend_settings {
    size_t buffer_bytes; /* Unsent and unconsumed, on one principal's connections [128 MiB]. */
    size_t total_buffer_bytes; /* The same for all principals [no limit]. */
    size_t client_backlog;     /* With this much unsent, a client's input is paused [4 MiB]. */
    uint64_t hello_ms;         /* For a client to say hello [10,000]. */
    const char *rescue_admin;  /* See struct admission. It is not copied. */
};

/* Only admitted clients are reported, but for a request to rejoin. */
struct frontend_events {
    void *context;
    /* A request that has been decoded but not validated. An accepted hello is one too. */
    void (*on_request)(void *context, struct client_connection *client,
                       const struct rpc_message *message, const struct request *request);
    /* Whether to go on reading from it. Asked after each request or part of one, and each turn
     * while paused. */
    bool (*wants_input)(void *context, const struct client_connection *client);
    /* Some client that was congested may now have room. */
    void (*on_room)(void *context);
    /* It is about to be freed. */
    void (*on_closed)(void *context, struct client_connection *client);
    /* Whether the certificate on a new stream names the host of a member. */
    bool (*names_member)(void *context, void *stream);
};

struct frontend {
    struct runtime *runtime;
    struct connections *connections;
    struct frontend_settings settings;
    struct frontend_events events;
    uint64_t lineage; /* A hello that names another is refused. */
    struct admission admission;
    struct buffers buffers;
    struct client_connection_list in_state[CLIENT_PAUSED + 1]; /* Each has the oldest first. */
    size_t turned_away_count;
    uint64_t strangers_closed_ms;
};

void frontend_init(struct frontend *frontend, struct connections *connections,
                   const struct frontend_settings *settings, const struct frontend_events *events,
                   uint64_t lineage);
/* Gives it the state in which to look up revocations and quotas: at the start, and whenever a
 * snapshot has replaced that. */
void frontend_set_handles(struct frontend *frontend, const struct handles *handles);

/* These four follow the replica's functions of the same names. The last frees the client. */
struct connection *frontend_on_opened(struct frontend *frontend, void *stream,
                                      const struct identity *identity);
size_t frontend_on_input(struct frontend *frontend, struct connection *connection,
                         struct bytes input);
void frontend_on_drained(struct frontend *frontend, struct connection *connection);
void frontend_on_closed(struct frontend *frontend, struct connection *connection);

/* A turn ends with these: close strangers and clients whose hello is overdue, send to each dirty
 * one, and read again from those that were paused and now have room. */
void frontend_close_silent(struct frontend *frontend);
void frontend_send(struct frontend *frontend, struct connection *connection);
void frontend_resume(struct frontend *frontend);
