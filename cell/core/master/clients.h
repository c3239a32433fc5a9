/* cell/core/master/clients.h: the connections that have made a request in this epoch, and their
 * principals. When the log is the bottleneck, this decides whose connections are left unread: only
 * those that are filling it, each until its own entries have been proposed. */
#pragma once

#include "cell/core/master/batches.h"
#include "cell/core/master/context.h"

/* It hangs on principal_usage.master. */
struct master_principal {
    size_t clients;
    uint64_t last_position; /* Of its latest entry in the log. */
    uint64_t watches;       /* What watches.c counts against its limits, as is the next. */
    size_t watch_bytes;
};

/* It hangs on client_connection.master. */
struct master_client {
    struct client_connection *connection;
    struct master_principal *principal;
    uint64_t last_position;          /* Of its latest entry in the log. */
    uint64_t paused_ms;              /* When a full log last left it unread; zero for never. */
    LIST_HEAD(, mailbox) mailboxes;  /* Of the sessions that are attached to it. */
    LIST_HEAD(, creation) creations; /* Its requests for a session that are still in the log. */
};

struct clients {
    const struct master_context *context;
    const struct batches *batches;
};

/* Closes and forgets them all, which tells their sessions to look for the next master. */
void clients_close_all(const struct clients *clients);
/* Makes it at the first call. */
struct master_client *master_client_of(struct client_connection *connection);
void master_client_free(struct master_client *client);
/* The entry that has just joined the batches was this client's request. */
void clients_note_entry(const struct clients *clients, struct master_client *client);
bool clients_must_wait_for_log(const struct clients *clients,
                               const struct client_connection *connection);
