/* cell/core/connection.h: one authenticated byte stream, to a client or a peer, as the parts of a
 * replica see it. The replica makes and frees them, and at the end of a turn hands each
 * connection's output to the shell in one piece: in a crowd, a client's may wait for a later one.
 */
#pragma once

#include "common/api/identity.h"
#include "common/base/buffer.h"
#include "common/wire/frame.h"

#include <bsd/sys/queue.h>

/* With this much unsent, a client gets no more reads answered or changes pushed. */
#define CONNECTION_CONGESTED_BYTES ((size_t)256 * 1024)

TAILQ_HEAD(connection_list, connection);

struct connection {
    struct identity identity;
    struct frame_scanner scanner;
    struct buffer output; /* Not yet handed to the shell. */
    size_t backlog;       /* Handed to the shell, and not yet to the kernel. */
    size_t unconsumed;    /* Input that the shell keeps. */
    bool closing;         /* Takes no more input, and goes once its output has. */
    struct guest *guest;  /* The service's part; NULL until it has admitted the client. */

    struct connection_list *dirty_list;
    TAILQ_ENTRY(connection) dirty_link;
    bool dirty;
};

/* Where to append whole messages. */
static inline struct buffer *connection_output(struct connection *connection)
{
    if (!connection->dirty) TAILQ_INSERT_TAIL(connection->dirty_list, connection, dirty_link);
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
