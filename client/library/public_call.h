/* client/library/public_call.h: the steps that every public function takes to ask the cell:
 *
 *     public_call_prepare, then checks of its own, then public_call_begin;
 *     if any of those failed, return public_call_refuse;
 *     give the request to the core with `ticket`, and return public_call_end. */
#pragma once

#include "client/library/client.h"
#include "client/library/message.h"

/* The timeout of a call that names none. */
enum default_timeout {
    TIMEOUT_SESSION, /* The client's, or else as long as the session lives. */
    TIMEOUT_BOUNDED, /* The client's, or else 10 s. */
    TIMEOUT_NONE,    /* No limit, whatever the client has. */
};

/* On the public function's stack. */
struct public_call {
    struct pawl_options options;
    struct pawl_call *call;
    struct pawl_call **out; /* Where the program wants the call, or NULL. */
    struct client_ticket ticket;
    uint64_t now_ms; /* Read under the mutex. */
    bool blocks;
    bool lets_go; /* It closes or releases something, so it goes ahead even if memory is short. */
};

/* Reads the options and makes the call's object, even if the options are bad. */
enum pawl_status public_call_prepare(struct public_call *start, const struct pawl_options *options,
                                     struct pawl_call **out);
/* After PAWL_OK the mutex is held, and `ticket` and `now_ms` are set. */
enum pawl_status public_call_begin(struct public_call *start, struct library_object *owner,
                                   enum default_timeout timeout);
/* Flushes, unlocks, and waits if the call blocks. */
enum pawl_status public_call_end(struct public_call *start);
/* Ends a call that has not begun, with this thread's message. Returns `status`. */
enum pawl_status public_call_refuse(struct public_call *start, enum pawl_status status);
/* Whether, with that status from public_call_end, the program gets the object that it opened. */
bool public_call_keeps_object(const struct public_call *start, enum pawl_status status);
