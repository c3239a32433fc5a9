/* A call's memory, its deadline, and telling its caller exactly once. */
#include "client/core/state.h"
#include "common/base/invariant.h"

#include <stdlib.h>

/* A session's requests start with four fields that are known only when they are sent. */
#define SESSION_FIELDS 4
#define SCRATCH_KEPT_BYTES ((size_t)64 * 1024)

struct failure client_failure(enum pawl_status status, const char *message)
{
    return (struct failure){
        .status = status,
        .message = text_of(message != NULL ? message : status_description(status)),
    };
}

static void on_deadline(struct client_timer *timer)
{
    struct client_call *call = CONTAINER_OF(timer, struct client_call, timer);
    struct client_session *session = call->session;
    if (call->survey != NULL)
        client_survey_finish(call);
    else if (session == NULL)
        client_operation_on_deadline(call);
    else if (call == session->opening || call == session->closing)
        client_session_give_up(session);
    else if (call->watch != NULL && call == call->watch->waiter)
        client_watch_on_deadline(call);
    else
        client_queue_on_deadline(call);
}

void client_cancel(struct client *client, struct client_call *call, uint64_t now_ms)
{
    client->now_ms = now_ms;
    client_timer_stop(client, &call->timer);
    on_deadline(&call->timer);
}

/* Encoding the request is also how it is copied. Returns how many fields it has. */
static uint32_t encode_fields(struct buffer *out, const struct request *request)
{
    size_t skipped = methods[request->method].class == CLASS_CALL ? 0 : SESSION_FIELDS;
    struct schema rest = method_schemas[request->method].parameters;
    rest.form = SCHEMA_BARE;
    rest.fields += skipped;
    rest.field_count -= skipped;
    codec_encode(out, &rest, request);
    return (uint32_t)rest.field_count;
}

struct client_call *client_call_create(struct client *client, enum method method,
                                       const struct request *request, struct text child,
                                       struct client_ticket ticket)
{
    struct buffer *fields = &client->scratch;
    uint32_t field_count = request != NULL ? encode_fields(fields, request) : 0;
    buffer_append(fields, child.data, child.size);
    struct client_call *call = memory_allocate(sizeof *call + fields->size);
    *call = (struct client_call){
        .timer.fire = on_deadline,
        .client = client,
        .ticket = ticket,
        .method = method,
        .field_count = field_count,
        .size = (uint32_t)(fields->size - child.size),
        .child_size = (uint32_t)child.size,
    };
    if (fields->size > 0) memcpy(call->fields, fields->data, fields->size);
    buffer_clear(fields, SCRATCH_KEPT_BYTES);
    if (ticket.call != NULL) *ticket.call = call;
    if (ticket.deadline_ms != 0) client_timer_set(client, &call->timer, ticket.deadline_ms);
    return call;
}

void client_ticket_finish(struct client *client, struct client_ticket ticket,
                          const struct client_outcome *outcome)
{
    if (ticket.call != NULL) *ticket.call = NULL;
    if (ticket.context != NULL)
        client->effects.complete(client->effects.context, ticket.context, outcome);
}

void client_ticket_fail(struct client *client, struct client_ticket ticket, struct failure failure)
{
    client_ticket_finish(client, ticket, &(struct client_outcome){.failure = failure});
}

void client_call_finish(struct client_call *call, const struct client_outcome *outcome)
{
    if (!call->finished) {
        call->finished = true;
        client_timer_stop(call->client, &call->timer);
        client_ticket_finish(call->client, call->ticket, outcome);
    }
    if (call->listed) return;
    INVARIANT(call->exchange == 0 && call->early.data == NULL);
    free(call);
}

void client_call_fail(struct client_call *call, struct failure failure)
{
    client_call_finish(call, &(struct client_outcome){.method = call->method, .failure = failure});
}
