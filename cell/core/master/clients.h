/* cell/core/master/clients.h: the connections that have made a request in this epoch, and their
 * principals. When the log is the bottleneck, this decides whose change goes next, and whose
 * connections are left unread. */
#pragma once

#include "cell/core/master/batches.h"
#include "cell/core/master/context.h"
#include "cell/core/master/fair_queue.h"

/* It hangs on principal_usage.master. */
struct master_principal {
    struct admission *admission;
    struct principal_usage *usage;
    size_t holds;               /* By its clients, and by sessions that gateways hold for it. */
    struct fair_place place;    /* Among principals, while it has sessions in: */
    struct fair_queue sessions; /* those whose next change waits for room in the log. */
    uint64_t last_position;     /* Of its latest request for a session in the log. */
    uint64_t watches;           /* What watches.c counts against its limits, as is the next. */
    size_t watch_bytes;
};

/* It hangs on client_connection.master. */
struct master_client {
    struct client_connection *connection;
    struct master_principal *principal;
    uint64_t last_position;          /* Of its latest request for a session in the log. */
    size_t queued_sessions;          /* In its principal's queue. */
    size_t largest_queued;           /* The largest of their changes, since it last had none. */
    uint64_t paused_ms;              /* When a full log last left it unread; zero for never. */
    LIST_HEAD(, mailbox) mailboxes;  /* Of the sessions that are attached to it. */
    LIST_HEAD(, creation) creations; /* Its requests for a session that are still in the log. */
};

struct clients {
    const struct master_context *context;
    const struct batches *batches;
    struct fair_queue principals;
};

/* Closes and forgets them all, which tells their sessions to look for the next master. */
void clients_close_all(const struct clients *clients);
/* A principal lasts until each hold has been let go. */
struct master_principal *master_principal_hold(struct admission *admission, struct text name);
void master_principal_let_go(struct master_principal *principal);
/* Makes it at the first call. */
struct master_client *master_client_of(struct admission *admission,
                                       struct client_connection *connection);
void master_client_free(struct master_client *client);
/* The entry that has just joined the batches was this client's request for a session. */
void clients_note_entry(const struct clients *clients, struct master_client *client);

/* The next change of one of the client's sessions waits for room in the log. */
void clients_queue(struct clients *clients, struct master_client *client,
                   struct fair_place *session, size_t bytes);
/* The session is leaving the client. It need not be queued. */
void clients_dequeue(struct clients *clients, struct master_client *client,
                     struct fair_place *session);
/* The session whose turn it is; there must be one. Follow this with clients_note_turn. */
struct fair_place *clients_take_turn(struct clients *clients);
void clients_note_turn(struct master_client *client);

/* Whether to leave the connection unread. If so, its sessions are excused for late renewals. */
bool clients_must_wait_for_log(const struct clients *clients,
                               const struct client_connection *connection);
