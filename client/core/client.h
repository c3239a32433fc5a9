/* client/core/client.h: everything that a client decides: finding the master, sessions and leases,
 * numbering and re-sending, locks, watches, the cache and deadlines. libpawl and the simulator are
 * two shells around it.
 *
 * It does no I/O and reads no clock. Time comes with each call and never goes back; it must be read
 * after the input that it comes with. After any calls, the shell calls client_flush, and calls it
 * again by client_deadline_ms. One thread at a time.
 *
 * Effects are calls to the shell. They may come during any function here, must not call back into
 * the core, and borrow their arguments only until they return. Requests are copied. */
#pragma once

#include "client/include/pawl_sessions.h"
#include "common/api/messages.h"

#define CLIENT_NEVER UINT64_MAX
/* What a dial gives each address of a name to take a TCP connection. How long a busy replica may
 * take from then on is for the core to say. */
#define CLIENT_CONNECT_MS 1500

struct client;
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
    /* client_handle_next_event has something. Those events are pulled so that they cannot pile up;
     * this comes again only after it has returned false. */
    void (*events_ready)(void *context, void *handle_context);
    /* Optional. A fail-over may need this address, so the shell can look its name up now. */
    void (*may_dial)(void *context, const char *address);
};

struct client_settings {
    struct client_effects effects;
    uint64_t lineage; /* Zero accepts any cell. */
    const char *const *addresses;
    size_t address_count;
    struct text host;
    uint32_t pid;
    uint64_t seed[2]; /* Random, and never used twice: nonces and jitter come from it. */
};

/* What the caller wants of one call. With a NULL context nobody is told of its end. */
struct client_ticket {
    void *context;
    uint64_t deadline_ms; /* CLIENT_NEVER, or zero, for none. */
    /* Optional. Holds the call, for client_cancel, from its start until just before `complete`, and
     * NULL otherwise; so it must stay in place until then. */
    struct client_call **call;
};

struct client *client_create(const struct client_settings *settings);
/* Ends every call, closes every link and frees everything, telling the cell nothing. */
void client_destroy(struct client *client);

/* The handshake is done, and the certificate is that of replica `replica` (zero if unknown). */
void client_on_connected(struct client *client, struct client_link *link, uint32_t replica,
                         uint64_t now_ms);
/* Bytes in any pieces; all are taken. The core may close the link meanwhile. */
void client_on_input(struct client *client, struct client_link *link, struct bytes input,
                     uint64_t now_ms);
void client_on_drained(struct client *client, struct client_link *link);
/* The dial failed or the connection broke, and the link is gone; no `close` follows. `status` is
 * PAWL_BAD_CERTIFICATE if either end refused the other's, and otherwise PAWL_NOT_SENT. */
void client_on_closed(struct client *client, struct client_link *link, enum pawl_status status,
                      const char *reason, uint64_t now_ms);
/* Acts on the time, dials, and sends what can be sent, in one piece for each link. */
void client_flush(struct client *client, uint64_t now_ms);
/* When client_flush is next needed, as of the last one. */
uint64_t client_deadline_ms(const struct client *client);
/* Whether calls since then have made it needed sooner. */
bool client_needs_flush(const struct client *client);
/* Whether it has a master, and awaits no answer from it. */
bool client_is_idle(const struct client *client);

/* Acts as if the call's deadline had passed. */
void client_cancel(struct client *client, struct client_call *call, uint64_t now_ms);
/* A request of CLASS_CALL other than hello, locate and checksum. METHOD_STATUS goes to every
 * replica, METHOD_VERIFY collects every replica's checksum, and the rest go to the master. */
void client_operate(struct client *client, const struct request *request,
                    struct client_ticket ticket, uint64_t now_ms);

struct session_settings {
    void *context;
    uint32_t lease_ms; /* Zero for the default, as below. */
    uint32_t grace_ms;
    struct text label;
    uint64_t number; /* Its changes are numbered from one above this. */
};

/* Sessions, handles and watches can be used as soon as they are returned, and must be closed even
 * if the call that opens them fails. Closing a session closes its handles and watches. */
struct client_session *client_session_open(struct client *client,
                                           const struct session_settings *settings,
                                           struct client_ticket ticket, uint64_t now_ms);
void client_session_close(struct client_session *session, struct client_ticket ticket,
                          uint64_t now_ms);
void client_session_poison(struct client_session *session, uint64_t now_ms);
/* As pawl_session_state; `why`, if given, gets a message that lasts until the next call. */
enum pawl_status client_session_state(struct client_session *session, const char **why,
                                      uint64_t now_ms);
uint64_t client_session_lease_end_ms(const struct client_session *session);
uint64_t client_session_id(const struct client_session *session);

/* What another client of the same principal needs in order to renew a session, and to close it. */
struct session_identity {
    uint64_t cell; /* After a restore, the id could be another session's. */
    uint64_t id;
    uint64_t number; /* Of the last change whose result has come. */
    uint32_t lease_ms;
};

struct session_identity client_session_identity(const struct client_session *session);
/* For a client that has done nothing yet. The session starts in jeopardy, with no handles, and
 * waits for the cell however long it takes. */
struct client_session *client_session_take_over(struct client *client,
                                                struct session_identity identity, void *context,
                                                uint64_t now_ms);

/* A change or a read, through `handle` or with NULL by path. The core fills in the request's
 * session, epoch, number, confirmed and handle. METHOD_ACQUIRE ends only with the grant, and
 * METHOD_CLOSE frees the handle at once. A get or a stat on a caching handle uses the cache, and
 * its `path`, if any, is the name of a child. Not for opening, watching or closing a session. */
void client_submit(struct client_session *session, struct client_handle *handle,
                   const struct request *request, struct client_ticket ticket, uint64_t now_ms);

struct handle_settings {
    void *context;
    uint64_t events; /* enum pawl_event_type */
};

/* `open` is a METHOD_OPEN. */
struct client_handle *client_handle_open(struct client_session *session, const struct request *open,
                                         const struct handle_settings *settings,
                                         struct client_ticket ticket, uint64_t now_ms);
void client_handle_poison(struct client_handle *handle, uint64_t now_ms);
/* As pawl_holding. The sequencer lasts until the next call. */
enum pawl_status client_handle_holding(struct client_handle *handle, uint64_t *token,
                                       struct text *sequencer, uint64_t now_ms);
/* The next change to its contents or children; the event lasts until the next call. */
bool client_handle_next_event(struct client_handle *handle, struct client_event *event);

/* `request` is a METHOD_WATCH, with no target. */
struct client_watch *client_watch_open(struct client_session *session,
                                       const struct request *request, struct client_ticket ticket,
                                       uint64_t now_ms);
/* Unless `wait`, it ends at once. */
void client_watch_next(struct client_watch *watch, bool wait, struct client_ticket ticket,
                       uint64_t now_ms);
uint64_t client_watch_position(const struct client_watch *watch);
void client_watch_poison(struct client_watch *watch);
void client_watch_close(struct client_watch *watch);
