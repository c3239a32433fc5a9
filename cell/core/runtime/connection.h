/* cell/core/runtime/connection.h: one authenticated byte stream, to a client or a peer. Output is
 * gathered during a turn and handed to the shell in one piece at its end. The frontend and the
 * peers each embed a connection in a struct of their own, and free that. */
#pragma once

#include "cell/core/runtime/runtime.h"
#include "common/api/identity.h"
#include "common/base/buffer.h"

#include <bsd/sys/queue.h>

/* With this much unsent, a client gets no more reads answered or changes pushed. */
#define CONNECTION_CONGESTED_BYTES ((size_t)256 * 1024)

TAILQ_HEAD(connection_list, connection);

/* All of a replica's open connections. */
struct connections {
    struct runtime *runtime;
    struct connection_list all;
    size_t count;
    struct connection_list dirty; /* Those that have output or are closing, the oldest first. */
};

struct connection {
    struct connections *owner;
    void *stream; /* The shell's name for it. */
    struct identity identity;
    bool is_peer; /* Whether a peer_connection holds it, or a client_connection. */
    struct frame_scanner scanner;
    struct buffer output; /* Not yet handed to the shell. */
    size_t backlog;       /* Bytes that the shell has, and has not yet given to the kernel. */
    size_t unconsumed;    /* Bytes of input that the shell keeps for us. */
    uint64_t opened_ms;
    uint64_t sent_ms; /* When output was last handed to the shell. */
    bool closing;     /* It takes no more input, and is freed once its output has been handed on. */
    bool dirty;
    TAILQ_ENTRY(connection) all_entry;
    TAILQ_ENTRY(connection) dirty_entry;
};

void connections_init(struct connections *connections, struct runtime *runtime);
/* Ends a turn: calls `send` for each dirty connection, which may free it. In a crowd some clients
 * wait for the next turn, which it then asks for. */
void connections_flush(struct connections *connections,
                       void (*send)(void *context, struct connection *connection), void *context);

void connection_init(struct connection *connection, struct connections *owner, void *stream,
                     const struct identity *identity, bool is_peer);
/* Whether its certificate is from an external CA, and names the host of that member's address. */
bool connection_names(const struct connection *connection, const char *address);
void connection_free(struct connection *connection);

/* Handles one message. False if it is malformed. */
typedef bool connection_handler(void *context, struct connection *connection,
                                const struct rpc_message *message);
/* Gives the first message of `input` to `handle`, and returns its size. Returns zero if more must
 * come first; or if the message is malformed or over `limit`, which closes the connection. */
size_t connection_receive(struct connection *connection, struct bytes input, size_t limit,
                          connection_handler *handle, void *context);
/* Hands the output to the shell. True if the connection was congested and some of that left at
 * once: the shell will then report no drain, so the caller must wake whoever was waiting. */
bool connection_send(struct connection *connection);

/* Where to append whole messages. */
static inline struct buffer *connection_output(struct connection *connection)
{
    if (!connection->dirty) TAILQ_INSERT_TAIL(&connection->owner->dirty, connection, dirty_entry);
    connection->dirty = true;
    return &connection->output;
}

static inline size_t connection_unsent(const struct connection *connection)
{
    return connection->output.size + connection->backlog;
}

/* Asks for it to be closed, after a last try at sending its output. */
static inline void connection_close(struct connection *connection)
{
    connection_output(connection);
    connection->closing = true;
}
