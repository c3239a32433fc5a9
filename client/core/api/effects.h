/* client/core/api/effects.h: what the core hands to its shell, and how a shell asks to hear of a
 * call. Part of the contract in client.h, which is the header that shells include. */
#pragma once

#include "client/include/pawl_sessions.h"
#include "common/api/messages.h"

#define CLIENT_NEVER UINT64_MAX
/* How long a shell waits for a TCP connection to each address of a name. The core sets the time
 * limit for the TLS handshake that follows. */
#define CLIENT_CONNECT_MS 1500

struct client_link; /* One connection, or a try at one. */
struct client_session;
struct client_handle;
struct client_watch;
struct client_call;

/* One replica's part in a status or a verify. */
struct replica_answer {
    struct member_entry member;
    struct failure failure; /* PAWL_OK if it answered. */
    struct result result;
};

/* How a call ended. */
struct client_outcome {
    enum method method; /* METHOD_WATCH for client_watch_next too. */
    struct failure failure;
    struct result result;
    ARRAY_OF(const struct change_entry) changes;    /* From client_watch_next. */
    ARRAY_OF(const struct replica_answer) replicas; /* From METHOD_STATUS and METHOD_VERIFY. */
};

struct client_event {
    enum pawl_event_type type;
    enum pawl_status status;
    void *session_context;
    void *handle_context; /* NULL for a session's event. */
    struct text path;
    uint64_t revision;
    uint64_t token;
    uint64_t ahead;
};

struct client_effects {
    void *context;
    /* Starts to connect, and returns the shell's name for the connection. The shell later calls
     * client_on_connected or client_on_closed. */
    void *(*dial)(void *context, struct client_link *link, const char *address);
    /* Takes all the bytes. Returns how many it now holds unsent; if any, client_on_drained follows
     * when they have gone. */
    size_t (*send)(void *context, void *connection, struct bytes bytes);
    /* The link is gone, and must not be reported on again. */
    void (*close)(void *context, void *connection);
    /* Exactly once for each call. The call is gone. */
    void (*complete)(void *context, void *call_context, const struct client_outcome *outcome);
    /* The call's deadline passed after it had left; it goes on. */
    void (*overdue)(void *context, void *call_context);
    /* Every session event, and the handle events that were asked for. */
    void (*event)(void *context, const struct client_event *event);
    /* client_handle_next_event has something. The shell pulls those events so that they cannot pile
     * up; this comes again only after client_handle_next_event has returned false. */
    void (*events_ready)(void *context, void *handle_context);
    /* For a watch from client_watch_open_in_order. A `status` other than PAWL_OK ends it. */
    void (*changes)(void *context, void *watch_context, const struct notice *notice);
    /* The master has raised client_session_watched_revision. */
    void (*watched)(void *context, void *session_context);
    /* Optional. A NOTICE_CARRIED; or NULL as the session attaches, since some may have been lost.
     */
    void (*carried)(void *context, void *session_context, const struct notice *notice);
    /* Optional. A fail-over may need this address, so the shell can look its name up now. */
    void (*may_dial)(void *context, const char *address);
};

/* What the caller wants of one call. With a NULL context nobody is told of its end. */
struct client_ticket {
    void *context;
    uint64_t deadline_ms; /* CLIENT_NEVER, or zero, for none. */
    /* Optional. Holds the call, for client_cancel, from its start until just before `complete`, and
     * NULL otherwise; so it must stay in place until then. */
    struct client_call **call;
};
