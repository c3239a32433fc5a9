/* client/library/shell.h: what surrounds the core in libpawl.
 *
 * One mutex for each client guards its core, its event loop and its objects. The I/O thread holds
 * it except while it polls. A caller takes it to start a call, and one that is about to block also
 * writes to the socket itself, which saves a thread hop. Callbacks run without it.
 *
 * Objects are counted: a call holds the handle, watch, session or client that it was made on, and
 * each of those holds its parent. So a callback that runs late finds them closed, not freed. */
#pragma once

#include "client/core/client.h"
#include "client/include/pawl.h"
#include "client/loop/config.h"

#include <bsd/sys/queue.h>
#include <ev.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

struct shell_object {
    atomic_size_t references;
    struct shell_object *parent;
    struct pawl_client *client;
    struct pawl_session *session;
    LIST_HEAD(, shell_object) children; /* Those that are open. */
    LIST_ENTRY(shell_object) entry;
    bool closed;
    pawl_event_callback *on_event;
    void *event_context;
    uint64_t events;
    uint64_t events_waiting; /* Of the kinds that are merged. */
};

struct pawl_session {
    struct shell_object object;
    struct client_session *core;
    bool owns_client;
};

struct pawl_handle {
    struct shell_object object;
    struct client_handle *core;
};

struct pawl_watch {
    struct shell_object object;
    struct client_watch *core;
};

/* A callback that is owed: a call's, or an event's. */
struct delivery {
    STAILQ_ENTRY(delivery) entry;
    bool is_call;
};

STAILQ_HEAD(deliveries, delivery);

struct pawl_client {
    struct shell_object object;
    pthread_mutex_t mutex;
    unsigned forks; /* How many lay behind the process that made it. */
    uint64_t timeout_ms;
    struct client *core;
    size_t closing_sessions;
    pthread_cond_t changed;    /* A session has closed, or a callback has returned. */
    struct pawl_call *to_wake; /* Their waiters are woken once the mutex is free. */

    struct {
        struct tls *tls;
        struct ev_loop *loop;
        pthread_t thread;
        bool started;
        bool stopping;
        ev_io wake; /* An eventfd. */
        ev_prepare turn;
        ev_io alarm; /* A timerfd: any thread can set it, and it counts through a suspend. */
        uint64_t alarm_us;
        atomic_bool lingering; /* Pipelined calls are waiting for more to leave with. */
        STAILQ_HEAD(, shell_connection) errands; /* To be dialled or closed by the I/O thread. */
        STAILQ_HEAD(, shell_connection) awaiting_reload;
        ev_timer reload_patience;
    } io;

    struct {
        struct deliveries owed;
        int descriptor; /* With manual dispatch; else -1. */
        bool announced;
        sem_t arrived; /* A condition variable would cost a second system call a wake-up. */
        pthread_t thread;
        bool started;
        bool stopping;
        bool running; /* `runner` is running callbacks, and one is for `listener`. */
        pthread_t runner;
        atomic_bool more_follow; /* Callbacks are waiting behind the one that is running. */
        struct shell_object *listener;
    } dispatch;
};

struct pawl_call {
    atomic_uint state; /* enum call_state; waiters sleep on it. */
    atomic_uint references;
    struct shell_object *owner;
    struct client_call *core;
    pawl_done_callback *on_done;
    void *context;
    bool starting;
    bool wants_result;
    bool closes_session;
    struct pawl_call *next_to_wake;
    struct delivery delivery;
    struct pawl_result result;
    struct result_chunk *chunks; /* What did not fit below. */
    char *spare;
    size_t spare_size;
    _Alignas(uint64_t) char storage[448];
};

/* What a call that names no timeout gets, if its client has none either. */
enum patience {
    PATIENCE_SESSION, /* As long as the session lives. */
    PATIENCE_BOUNDED,
    PATIENCE_WAIT, /* No limit, whatever the client has. */
};

/* A public function's call, between shell_begin and shell_end. */
struct shell_call {
    struct pawl_options options;
    struct pawl_call *call;
    struct pawl_call **out;
    struct client_ticket ticket;
    uint64_t now_ms;
    bool blocks;
    bool lets_go; /* It closes or releases something, so it goes ahead even if memory is short. */
};

/* object.c */
void shell_object_init(struct shell_object *object, struct shell_object *parent);
void shell_object_hold(struct shell_object *object);
void shell_object_release(struct shell_object *object);
/* With the mutex: marks it and its children closed, and drops the caller's hold on them. */
void shell_object_close(struct shell_object *object);
void shell_lock(struct pawl_client *client);
void shell_unlock(struct pawl_client *client);
/* Takes the mutex and returns PAWL_OK, unless the object is NULL, closed or inherited. */
enum pawl_status shell_enter(struct shell_object *object);
/* How many forks lie behind this process. */
unsigned shell_count_forks(void);
bool shell_is_forked(const struct pawl_client *client);

/* message.c. These set this thread's message, and return `status`. */
__attribute__((format(printf, 2, 3))) enum pawl_status shell_fail(enum pawl_status status,
                                                                  const char *format, ...);
enum pawl_status shell_fail_with(enum pawl_status status, const char *message);
/* A client cannot start: for lack of what the errno value names; or because its files cannot be
 * used, which `error`, the last errno value, may show to be such a lack too. */
enum pawl_status shell_fail_to_start(int error);
enum pawl_status shell_fail_to_read(const char *problem, int error);
/* Reads a struct that starts with its size, and may be NULL, older or newer. */
enum pawl_status shell_read_options(void *copy, size_t size, const void *options);

/* call.c */
/* Makes the call's object and reads its options. */
enum pawl_status shell_prepare(struct shell_call *start, const struct pawl_options *options,
                               struct pawl_call **out);
/* Takes the mutex and makes the ticket. After PAWL_OK, give that to the core and call shell_end. */
enum pawl_status shell_begin(struct shell_call *start, struct shell_object *owner,
                             enum patience patience);
/* Releases the mutex, and waits if the call blocks. Returns what the public function does. */
enum pawl_status shell_end(struct shell_call *start);
/* Waits for a pipelined call as if it had been a blocking one, so pawl_call_cancel ends the wait.
 */
enum pawl_status shell_block_on(struct pawl_call *call);
/* Ends a call that was not begun, with this thread's message. */
enum pawl_status shell_refuse(struct shell_call *start, enum pawl_status status);
/* Whether an object that the call opened is now its caller's. */
bool shell_keeps_object(const struct shell_call *start, enum pawl_status status);
void shell_on_complete(void *context, void *call_context, const struct client_outcome *outcome);
void shell_on_overdue(void *context, void *call_context);
void shell_wake_waiters(struct pawl_call *calls);

/* request.c */
/* Adds the options to the request, refusing those that its method would ignore. */
enum pawl_status shell_apply_options(struct request *request, const struct pawl_options *options);
/* The same for a call that takes none of those. */
enum pawl_status shell_refuse_options(struct pawl_options options, uint32_t honoured_flags);
/* The whole of a plain call: on a handle, on a session, or for an operator on a client. */
enum pawl_status shell_ask_handle(struct pawl_handle *handle, struct request *request,
                                  const struct pawl_options *options, struct pawl_call **call);
enum pawl_status shell_ask_session(struct pawl_session *session, struct request *request,
                                   const struct pawl_options *options, struct pawl_call **call);
enum pawl_status shell_ask_cell(struct pawl_client *client, struct request *request,
                                const struct pawl_options *options, struct pawl_call **call);
struct acl_names shell_acl_names(const struct pawl_acl *acl);

/* result.c */
extern const struct pawl_result shell_pending_result;
void shell_result_fill(struct pawl_call *call, const struct client_outcome *outcome);
void shell_result_free(struct pawl_call *call);

/* io.c. All but the first two need the mutex. */
enum pawl_status shell_io_start(struct pawl_client *client, const struct client_config *config);
/* Destroys the core too. Accepts a client that did not start. */
void shell_io_stop(struct pawl_client *client);
/* If the core has work: does it now, or has it done very soon, together with what follows. */
void shell_flush(struct pawl_client *client);
void shell_flush_soon(struct pawl_client *client);
/* Has the loop take a turn. On the I/O thread one follows anyway. */
void shell_io_wake(struct pawl_client *client);

/* connections.c. All need the mutex, and the last two the I/O thread. */
void *shell_on_dial(void *context, struct client_link *link, const char *address);
size_t shell_on_send(void *context, void *connection, struct bytes bytes);
void shell_on_close(void *context, void *connection);
void shell_on_may_dial(void *context, const char *address);
void shell_run_errands(struct pawl_client *client);
/* After the core has closed them all. */
void shell_free_connections(struct pawl_client *client);

/* dispatch.c. All but the stop need the mutex. */
enum pawl_status shell_dispatch_start(struct pawl_client *client);
/* Runs what is owed, unless this is a callback, in which case that follows its return. */
void shell_dispatch_stop(struct pawl_client *client);
void shell_dispatch_post(struct pawl_client *client, struct delivery *delivery);
/* Tells the dispatcher of what has been posted; true if its thread must then be signalled. */
bool shell_dispatch_announce(struct pawl_client *client);
/* Waits until no other thread is in an event callback of this closed object or its children. */
void shell_dispatch_await(struct shell_object *object);
void shell_on_event(void *context, const struct client_event *event);
void shell_on_events_ready(void *context, void *handle_context);
