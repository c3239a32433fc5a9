/* cell/core/frontend/buffers.h: bounds the memory that admitted clients can make a replica hold.
 *
 *   buffered bytes   replies that the client has not read, and requests that it has not finished
 *   waiting bytes    whole requests, or their replies, that are kept until they can be answered
 *
 * A principal whose buffered bytes are over its limit is crowded. Its reads and watches then wait,
 * which is enough if its clients are reading. If they are not, connections are closed. */
#pragma once

#include "cell/core/frontend/client_connection.h"

struct buffers {
    const struct runtime *runtime;
    struct principal_usage *const *principals; /* Admission's table. */
    size_t principal_limit;                    /* On one principal's buffered bytes. */
    size_t total_limit;                        /* On those of all principals. */
    size_t total_bytes;
    /* A principal is crowded no longer. */
    void (*on_room)(void *context);
    void *context;
};

/* Counts the client's buffered bytes anew. This may close it, or other connections. */
void buffers_weigh(struct buffers *buffers, struct client_connection *client);
/* Before the client is freed. */
void buffers_forget(struct buffers *buffers, struct client_connection *client);
/* These two add to its waiting bytes, and take from them. */
void buffers_charge(struct client_connection *client, size_t size);
void buffers_refund(struct client_connection *client, size_t size);

/* Whether its reads and watches should wait until it has taken what it was sent. */
bool buffers_are_congested(const struct buffers *buffers, const struct client_connection *client);
/* Whether there is memory to read more requests from it. */
bool buffers_have_room(const struct buffers *buffers, const struct client_connection *client);
