/* client/library/io_thread.h: the thread that runs a client's event loop, and so keeps its leases.
 * It holds the client's mutex except while it polls, and runs none of the program's code. Call both
 * functions without the mutex. */
#pragma once

#include "client/library/mutex.h"
#include "client/loop/loop.h"

#include <ev.h>

/* Starts zeroed. */
struct io_thread {
    struct library_mutex *mutex;
    struct ev_loop *events;
    ev_io wake; /* An eventfd. */
    pthread_t thread;
    bool started;
    bool stopping;
};

/* Starts `driver` on the new thread, and waits for that. A failure sets this thread's message. */
enum pawl_status io_thread_start(struct io_thread *io, struct library_mutex *mutex,
                                 struct client_driver *driver, const struct client_config *config,
                                 struct client_effects effects);
/* Stops the driver too, which ends its calls. Accepts a thread that did not start. */
void io_thread_stop(struct io_thread *io);
