/* client/library/call.h: the object behind one request: its result, and sleeping until it has one.
 *
 * A call is counted, and may outlive its client. Its result is written once, under the client's
 * mutex, and can be read without that once the call is done. Waiters sleep on a futex, so they
 * never contend with the I/O thread. */
#pragma once

#include "client/library/callback_queue.h"
#include "client/library/object.h"
#include "client/results/result.h"

enum pawl_call_state {
    CALL_DONE = 1 << 0,
    CALL_OVERDUE = 1 << 1, /* Its deadline passed after it had left, and it goes on. */
    CALL_AWAITED = 1 << 2, /* Someone may be asleep on it. */
};

struct pawl_call {
    atomic_uint state; /* enum pawl_call_state */
    atomic_uint references;
    struct library_object *owner; /* What it was made on; NULL if it was refused before that. */
    struct client_call *core;     /* While the core has it. */
    pawl_done_callback *on_done;
    void *context;
    bool starting;       /* The function that makes it still holds the mutex. */
    bool wants_result;   /* The program can see more of the outcome than its status. */
    bool closes_session; /* So pawl_client_close waits for it. */
    bool logs_in;        /* To the program it opens a session; to the core it is the login. */
    struct pawl_call *next_to_wake;
    struct queued_callback callback;
    struct library_result result;
};

/* Every call that is refused for lack of memory is this one, so that refusals keep none. */
extern struct pawl_call library_out_of_memory_call;

/* With one reference, which pawl_call_free drops. */
struct pawl_call *library_call_create(const struct pawl_options *options, bool is_handed_out);
/* Makes it done. If it has waiters it is added to the list `*to_wake`, which holds it. */
void library_call_end(struct pawl_call *call, const struct client_outcome *outcome,
                      struct pawl_call **to_wake);
/* Wakes the waiters of such a list, and lets go of its calls. */
void library_call_wake_all(struct pawl_call *to_wake);
void library_call_set_overdue(struct pawl_call *call);

/* Without the mutex: sleeps until it has one of `states`, or until the deadline. */
void library_call_sleep(struct pawl_call *call, unsigned states, uint64_t deadline_ms);
/* Its status so far. A failure also becomes this thread's message. */
enum pawl_status library_call_outcome(const struct pawl_call *call);

static inline bool library_call_is_done(const struct pawl_call *call)
{
    return (atomic_load_explicit(&call->state, memory_order_acquire) & CALL_DONE) != 0;
}
