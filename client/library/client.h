/* client/library/client.h: a client of libpawl, which joins the parts of this folder.
 *
 * A public function takes the mutex and calls the core on its caller's thread. If it is about to
 * block it also writes to the socket there, which saves a hop to the I/O thread. That thread reads
 * the answer and ends the call, and the dispatcher runs any callback. While the dispatcher's thread
 * is idle it reads instead (shared_input.h). */
#pragma once

#include "client/library/dispatcher.h"
#include "client/library/io_thread.h"
#include "client/library/login.h"

struct pawl_client {
    struct library_object object;
    struct library_mutex mutex;
    struct callback_queue callbacks;
    struct client_driver driver;
    struct io_thread io;
    struct dispatcher dispatcher;
    struct login login;
    uint64_t timeout_ms;     /* For calls that name none, or zero. */
    size_t closing_sessions; /* Those whose close has not ended. */
};

/* Without the mutex, once every session's close has begun. Waits for those, ends all other calls,
 * runs the callbacks that are owed, and drops the program's hold on the client. */
void library_client_stop(struct pawl_client *client);
/* Takes the mutex of the object's client and returns PAWL_OK, unless the object is NULL, closed or
 * inherited. */
enum pawl_status library_enter(struct library_object *object);
/* Readies the object's client to run callbacks. Fails as library_enter does, or for lack of a
 * thread. */
enum pawl_status library_expect_callbacks(struct library_object *object);
