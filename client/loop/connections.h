/* client/loop/connections.h: the TLS connections of a loop's cores; private to this folder.
 *
 * It carries out a core's dial, send and close effects, and tells the core what happens to each
 * connection. A send happens at once, on whichever thread flushes. Dials and closes are queued for
 * the loop's thread, since a descriptor must not close while that thread polls it. */
#pragma once

#include "client/core/client.h"

#include <bsd/sys/queue.h>
#include <ev.h>

struct tls;

struct connections_callbacks {
    void *context; /* For the next two, which are those of struct client_loop_hooks. */
    void (*wake)(void *context);
    const char *(*refuse_input)(void *context);
    /* A connection's core has been told something, and needs a flush. */
    void (*on_core_changed)(void *owner);
};

struct loop_connections {
    struct ev_loop *events;
    struct tls *tls;
    struct connections_callbacks callbacks;
    STAILQ_HEAD(, loop_connection) queued;          /* To be dialled, or freed if closed. */
    STAILQ_HEAD(, loop_connection) awaiting_reload; /* Of the certificate files, to be dialled. */
    ev_timer reload_patience;
    LIST_HEAD(, loop_connection) open; /* Those that have a stream and a link. */
    int epoll;                         /* Of client_loop_share_input, or -1. */
};

void connections_init(struct loop_connections *connections, struct ev_loop *events, struct tls *tls,
                      struct connections_callbacks callbacks);
/* On the loop's thread: works through the queue. */
void connections_dial_and_close(struct loop_connections *connections);
/* On the loop's thread, after the cores have closed every connection. */
void connections_finish(struct loop_connections *connections);
/* As client_loop_share_input and client_loop_read. */
void connections_share_input(struct loop_connections *connections, int epoll);
void connections_read(struct loop_connections *connections, int descriptor);

/* The core's dial effect. `owner` is for on_core_changed. */
void *connections_add(struct loop_connections *connections, struct client *core,
                      struct client_link *link, const char *address, void *owner);
/* The core's other effects on connections. They ignore `context`. */
size_t connections_on_send(void *context, void *connection, struct bytes bytes);
void connections_on_close(void *context, void *connection);
void connections_on_may_dial(void *context, const char *address);
