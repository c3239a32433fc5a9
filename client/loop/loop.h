/* client/loop/loop.h: runs client cores on the caller's libev loop. It dials and keeps their
 * connections, feeds them input, and flushes each one after its input and at its deadline.
 *
 * A `client_loop` holds the credentials and one timer, for any number of drivers. A `client_driver`
 * holds one core. Make calls on `driver->core` through client/core/client.h, and follow them with
 * one of the three flushes below.
 *
 * Nothing here blocks after client_loop_open, or takes a lock. Only name look-ups and re-reads of
 * the certificate files use other threads (common/net/job.h). An owner that calls from several
 * threads must hold one lock around its calls and the loop's turns, and supply `wake`. */
#pragma once

#include "client/core/client.h"
#include "client/loop/config.h"
#include "common/base/deadlines.h"

#include <bsd/sys/queue.h>
#include <stdatomic.h>

struct client_loop;
struct ev_loop;

/* Each is optional. */
struct client_loop_hooks {
    void *context;
    /* A flush has left work for the loop, so a poll that is under way must end. */
    void (*wake)(void *context);
    /* Asked when input arrives. NULL to accept it, or else why its connection must be closed. */
    const char *(*refuse_input)(void *context);
    /* The turn's flushes are over, and the loop is about to poll. */
    void (*flushed)(void *context);
};

/* Reads the certificate files. Returns NULL with errno set on failure; if the files are at fault it
 * also sets `*problem`, for the caller to free. */
struct client_loop *client_loop_open(struct ev_loop *events, const struct client_config *config,
                                     const struct client_loop_hooks *hooks, char **problem);
/* On the loop's thread, after every driver has stopped and before `events` is destroyed. */
void client_loop_close(struct client_loop *loop);
struct ev_loop *client_loop_events(const struct client_loop *loop);

/* From now on the sockets' input is watched by the owner's epoll set, which must outlive the loop.
 * An event's data is its descriptor. */
void client_loop_share_input(struct client_loop *loop, int epoll);
/* On any thread, after such an event, even a stale one. A flush must follow, or the turn's end. */
void client_loop_read(struct client_loop *loop, int descriptor);

/* The owner embeds it, and may read the first two fields. */
struct client_driver {
    struct client *core; /* NULL before the start and after the stop. */
    /* Calls are waiting after client_driver_flush_soon. Can be read without the owner's lock. */
    atomic_bool lingering;

    struct client_loop *loop;
    struct deadline deadline; /* The core's, as of its last flush. */
    bool is_due;              /* To be flushed before the loop next polls. */
    TAILQ_ENTRY(client_driver) due;
};

/* Of `effects` it takes complete, overdue, event and events_ready, whose context will be `driver`.
 * Returns 0 or an errno value. */
int client_driver_start(struct client_driver *driver, struct client_loop *loop,
                        const struct client_config *config, struct client_effects effects);
/* Destroys the core, which ends its calls. Not from inside one of its effects. */
void client_driver_stop(struct client_driver *driver);

/* Sends now, from the calling thread. Like the next, it accepts a driver that has stopped. */
void client_driver_flush(struct client_driver *driver);
/* Sends within 200 microseconds, so that calls that follow can share the write. A lone call on an
 * idle client leaves at once, unless `more_follow`. */
void client_driver_flush_soon(struct client_driver *driver, bool more_follow);
/* On the loop's thread: sends before the loop next polls, with all else that this turn brings. */
void client_driver_flush_after_turn(struct client_driver *driver);
