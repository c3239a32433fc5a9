/* client/core/base/call.h: one thing that a caller has asked for: its encoded request, its
 * deadline, and telling the caller exactly once how it ended. A part that needs more fields embeds
 * a call at the start of its own struct. */
#pragma once

#include "client/core/base/runtime.h"
#include "common/api/status.h"

/* A session's requests start with this many fields that are known only when they are sent. */
#define SESSION_FIELDS 4

struct client_call {
    struct client_runtime *runtime;
    struct client_ticket ticket;
    struct client_timer timer;
    /* Whoever has charge of the call sets these two. client_cancel runs on_deadline too. */
    void (*on_deadline)(struct client_call *call);
    void *owner;

    enum method method;
    uint32_t field_count;
    struct bytes fields; /* Encoded, without the SESSION_FIELDS. */
    struct text note;    /* Kept with the call for its owner, and never sent. */

    struct client_link *link; /* Where it awaits an answer, or NULL; and its id there. */
    uint32_t exchange;
    uint32_t sends; /* How often it has left, so that the cell may have acted on it. */
    bool finished;  /* The caller has been told. */
    bool queued;    /* A session's queue has it, and will free it. */
};

/* Allocates a zeroed struct of `size` bytes that starts with a call. With no request, the call has
 * no fields. */
void *client_call_create(struct client_runtime *runtime, size_t size, enum method method,
                         const struct request *request, struct text note,
                         struct client_ticket ticket);
/* Tells the caller, if that has not been done, and frees the call unless it is queued. */
void client_call_finish(struct client_call *call, const struct client_outcome *outcome);
void client_call_fail(struct client_call *call, struct failure failure);
/* These two answer a caller for whom no call was made. */
void client_ticket_finish(struct client_runtime *runtime, struct client_ticket ticket,
                          const struct client_outcome *outcome);
void client_ticket_fail(struct client_runtime *runtime, struct client_ticket ticket,
                        struct failure failure);
/* With no message, the status's description. */
struct failure client_failure(enum pawl_status status, const char *message);
