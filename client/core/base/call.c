#include "client/core/base/call.h"

#include "common/base/invariant.h"

#include <stdlib.h>

#define SCRATCH_KEPT_BYTES ((size_t)64 * 1024)

struct failure client_failure(enum pawl_status status, const char *message)
{
    return (struct failure){
        .status = status,
        .message = text_of(message != NULL ? message : status_description(status)),
    };
}

static void on_timer(struct client_timer *timer)
{
    struct client_call *call = CONTAINER_OF(timer, struct client_call, timer);
    call->on_deadline(call);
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
    return (uint32_t)codec_field_count(&rest, request);
}

void *client_call_create(struct client_runtime *runtime, size_t size, enum method method,
                         const struct request *request, struct text note,
                         struct client_ticket ticket)
{
    struct buffer *scratch = &runtime->scratch;
    uint32_t field_count = request != NULL ? encode_fields(scratch, request) : 0;
    size_t fields_size = scratch->size;
    buffer_append(scratch, note.data, note.size);
    struct client_call *call = memset(memory_allocate(size + scratch->size), 0, size);
    char *copy = (char *)call + size;
    if (scratch->size > 0) memcpy(copy, scratch->data, scratch->size);
    buffer_clear(scratch, SCRATCH_KEPT_BYTES);
    *call = (struct client_call){
        .runtime = runtime,
        .ticket = ticket,
        .timer.fire = on_timer,
        .method = method,
        .field_count = field_count,
        .fields = bytes_of(copy, fields_size),
        .note = {copy + fields_size, note.size},
    };
    if (ticket.call != NULL) *ticket.call = call;
    if (ticket.deadline_ms != 0) client_timer_set(runtime, &call->timer, ticket.deadline_ms);
    return call;
}

void client_ticket_finish(struct client_runtime *runtime, struct client_ticket ticket,
                          const struct client_outcome *outcome)
{
    if (ticket.call != NULL) *ticket.call = NULL;
    if (ticket.context != NULL)
        runtime->effects.complete(runtime->effects.context, ticket.context, outcome);
}

void client_ticket_fail(struct client_runtime *runtime, struct client_ticket ticket,
                        struct failure failure)
{
    client_ticket_finish(runtime, ticket, &(struct client_outcome){.failure = failure});
}

void client_call_finish(struct client_call *call, const struct client_outcome *outcome)
{
    if (!call->finished) {
        call->finished = true;
        client_timer_set(call->runtime, &call->timer, CLIENT_NEVER);
        client_ticket_finish(call->runtime, call->ticket, outcome);
    }
    if (call->queued) return;
    INVARIANT(call->link == NULL);
    free(call);
}

void client_call_fail(struct client_call *call, struct failure failure)
{
    client_call_finish(call, &(struct client_outcome){.method = call->method, .failure = failure});
}
