/* cell/core/frontend/client_connection.h: a client's connection, what all the connections of one
 * principal use together, and the one way out for replies. */
#pragma once

#include "cell/core/runtime/connection.h"
#include "common/api/status.h"
#include "common/base/hash.h"

TAILQ_HEAD(client_connection_list, client_connection);

/* It exists while the principal has a connection open to this replica, or the master holds it. */
struct principal_usage {
    UT_hash_handle hh;
    char principal[PAWL_MAX_NAME + 1];
    uint64_t open;        /* Connections, whether or not they have said hello. */
    uint64_t connections; /* Those that were admitted, which is what the quota counts. */
    bool is_held;         /* See admission_hold. */
    bool is_known;        /* As admission_close_strangers last found. */

    size_t waiting_bytes;                    /* The sum over its connections. */
    size_t buffered_bytes;                   /* Likewise. */
    struct client_connection_list buffering; /* Those with buffered bytes, the oldest first. */
    uint64_t crowded_ms;                     /* Since when `buffered_bytes` is over the limit. */

    void *master; /* What the master keeps for this principal. The frontend never looks at it. */
};

enum client_connection_state {
    CLIENT_TURNED_AWAY, /* It has no place, and is kept only until its hello can be refused. */
    CLIENT_DOUBTED,     /* A stranger that has said hello, and is about to be refused. */
    CLIENT_OWES_HELLO,
    CLIENT_READING, /* From here on it has been admitted. */
    CLIENT_PAUSED,  /* The shell reads nothing from it. */
};

struct client_connection {
    struct connection connection;
    enum client_connection_state state;
    TAILQ_ENTRY(client_connection) state_entry; /* In the frontend's list for that state. */
    struct principal_usage *usage;              /* NULL if it was turned away, and then: */
    const struct refusal *no_room;              /* the answer to its hello; NULL for a stranger. */
    uint32_t hello_id;                          /* While it is doubted, like the next. */
    uint64_t hello_ms;
    uint64_t serial; /* Those admitted later have higher ones. */
    TAILQ_ENTRY(client_connection) admitted_entry;

    size_t waiting_bytes;  /* Memory that is held for its requests until they are answered. */
    size_t buffered_bytes; /* Unsent output and unconsumed input; zero if that is little. */
    uint64_t buffering_ms; /* Since when that has not been zero. */
    TAILQ_ENTRY(client_connection) buffering_entry;

    LIST_HEAD(, waiting_call) calls; /* See waiting_call.h. */
    size_t call_count;
    bool asked_to_rejoin;

    void *master; /* What the master keeps for this connection. The frontend never looks at it. */
};

struct text client_connection_principal(const struct client_connection *client);
/* Closes the connection of a client that broke a rule, and logs why. */
void client_connection_dismiss(struct client_connection *client, const char *reason);
/* Counts and logs a failure, if it is for want of permission or for passing a limit. */
void note_refusal(struct runtime *runtime, struct text principal, const struct failure *failure);

/* Each of these writes nothing once the connection is closing. So no message ever follows one that
 * was dropped, which keeps a lease renewal from overtaking a cache invalidation. */
void reply_result(struct client_connection *client, uint32_t id, enum method method,
                  const struct result *result);
/* `outcome` is the rest of a response, already encoded. */
void reply_outcome(struct client_connection *client, uint32_t id, struct bytes outcome);
void reply_messages(struct client_connection *client, struct bytes messages);
void reply_notice(struct client_connection *client, const struct notice *notice);
void reply_failure(struct client_connection *client, uint32_t id, const struct failure *failure);
/* A failure, with note_refusal. */
void reply_refusal(struct client_connection *client, uint32_t id, const struct failure *failure);
/* A failure whose status says it all. */
void reply_status(struct client_connection *client, uint32_t id, enum pawl_status status,
                  uint64_t detail);
