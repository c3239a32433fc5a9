/* client/library/shared_input.h: lets the callbacks' thread read the client's sockets while it has
 * no callback to run, so that an answer wakes one thread and not two.
 *
 * The sockets are in one epoll set. The I/O thread sees that set through a gate, which is open
 * whenever the other thread may be in the program's code. It also reads the set each time that it
 * wakes, before it acts on the time. So a reader that stalls cannot cost a lease.
 *
 * All functions but the wait, the ring and the finish need the client's mutex. */
#pragma once

#include "client/loop/loop.h"

#include <ev.h>
#include <sys/epoll.h>

/* Starts zeroed. */
struct shared_input {
    struct client_driver *driver; /* NULL until it has started. */
    int sockets;                  /* An epoll set of the sockets and the bell. */
    int bell;                     /* An eventfd that is never read: each write is an edge. */
    ev_io gate;                   /* An epoll set that holds only `sockets`. */
    bool is_taken;                /* The gate is shut. */
    ev_check after_poll;
};

/* What one wait found. */
struct ready_input {
    int count;
    struct epoll_event events[16];
};

/* For a running driver. If descriptors are short it does not start, and the loop reads alone. */
void shared_input_start(struct shared_input *input, struct client_driver *driver);
/* After the loop has gone. Accepts one that did not start. */
void shared_input_finish(struct shared_input *input);

/* Shuts the gate, or opens it. Accepts one that did not start. */
void shared_input_set_taken(struct shared_input *input, bool is_taken);
/* With the gate shut and without the mutex: sleeps until there is input, or the bell rings. */
void shared_input_wait(const struct shared_input *input, struct ready_input *ready);
/* Gives that input to the core, and flushes it. */
void shared_input_read(const struct shared_input *input, const struct ready_input *ready);
void shared_input_ring(const struct shared_input *input);

static inline bool shared_input_has_started(const struct shared_input *input)
{
    return input->driver != NULL;
}
