/* client/library/object.h: the lifetime of clients, sessions, handles and watches.
 *
 * They form a tree, and are counted: a call or an event holds the object that it belongs to, and
 * each object holds its parent. So a callback that runs late finds them closed, not freed. Any
 * thread may hold and release. The other fields, once set up, change only under the client's mutex.
 */
#pragma once

#include <bsd/sys/queue.h>
#include <pawl.h>
#include <stdatomic.h>
#include <stdbool.h>

struct library_object {
    atomic_size_t references;
    struct library_object *parent; /* NULL for a client. */
    struct pawl_client *client;
    struct pawl_session *session;         /* Itself or its parent; NULL for a client. */
    LIST_HEAD(, library_object) children; /* Those that are open. */
    LIST_ENTRY(library_object) sibling;
    void (*before_free)(struct library_object *object); /* Optional. */
    unsigned forks; /* How many lay behind the process that made it. */
    bool closed;

    pawl_event_callback *on_event;
    void *event_context;
    uint64_t events;        /* Those that a session asked for. */
    uint64_t queued_events; /* Of the types that are merged, those now waiting for on_event. */
};

struct pawl_session {
    struct library_object object;
    struct client_session *core;
    bool owns_client; /* It came from pawl_connect. */
};

struct pawl_handle {
    struct library_object object;
    struct client_handle *core;
};

struct pawl_watch {
    struct library_object object;
    struct client_watch *core;
};

/* Allocates `size` zeroed bytes that begin with the object. The program holds it until it closes.
 */
void *library_object_create(size_t size, struct library_object *parent);
void library_object_hold(struct library_object *object);
/* Accepts NULL. Does nothing to an inherited object. */
void library_object_release(struct library_object *object);
/* Marks it and its children closed, and drops the program's hold on them. Not for a client. */
void library_object_close(struct library_object *object);
/* Whether it was made before a fork, of which this process is the child. Its threads are then gone,
 * and its mutex may be locked for ever. */
bool library_object_is_inherited(const struct library_object *object);
