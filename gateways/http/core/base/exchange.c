#include "gateways/http/core/base/exchange.h"

#include "common/base/invariant.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/lanes.h"

#include <stdlib.h>

void *http_allocate(struct http_exchange *exchange, size_t size)
{
    return decoder_allocate(&exchange->memory, size);
}

struct text http_keep(struct http_exchange *exchange, struct text text)
{
    char *copy = http_allocate(exchange, text.size + 1);
    if (text.size > 0) memcpy(copy, text.data, text.size);
    return (struct text){copy, text.size};
}

static void wind_up(struct http_exchange *exchange)
{
    struct http_context *context = exchange->context;
    if (!exchange->has_ended) {
        exchange->has_ended = true;
        if (exchange->client_call != NULL)
            client_cancel(context->settings.client, exchange->client_call, context->now_ms);
        if (exchange->on_end != NULL) exchange->on_end(exchange);
    }
    if (exchange->is_calling) return;
    http_lane_leave(exchange);
    task_cancel(&exchange->task);
    TAILQ_REMOVE(&context->exchanges, exchange, entry);
    decoder_free(&exchange->memory);
    free(exchange);
}

static void run(struct task *task)
{
    struct http_exchange *exchange = CONTAINER_OF(task, struct http_exchange, task);
    if (http_is_over(exchange)) {
        wind_up(exchange);
        return;
    }
    bool has_drained = exchange->has_drained;
    exchange->has_drained = false;
    if (has_drained && exchange->on_drained != NULL) exchange->on_drained(exchange);
    http_step *step = exchange->next;
    if (step == NULL || exchange->context->now_ms < exchange->next_ms || http_is_over(exchange))
        return;
    exchange->next = NULL;
    step(exchange);
}

static bool is_end_of_session(enum pawl_status status)
{
    return status == PAWL_SESSION_EXPIRED || status == PAWL_SESSION_EVICTED;
}

static void on_complete(struct http_call *call, const struct client_outcome *outcome)
{
    struct http_exchange *exchange = CONTAINER_OF(call, struct http_exchange, call);
    exchange->is_calling = false;
    if (http_is_over(exchange)) {
        task_wake(&exchange->task);
    } else if (exchange->is_calling_lane && is_end_of_session(outcome->failure.status)) {
        /* The caller would take that status for the end of a session of its own. */
        struct failure failure = {PAWL_NOT_SENT,
                                  TEXT("the gateway's session with the cell has ended; ask again")};
        exchange->on_outcome(exchange, &(struct client_outcome){outcome->method, failure});
    } else {
        exchange->on_outcome(exchange, outcome);
    }
}

static void on_overdue(struct http_call *call)
{
    http_refuse(CONTAINER_OF(call, struct http_exchange, call), PAWL_OUTCOME_UNKNOWN,
                "the cell has not answered in time; the request may have taken effect, or may yet");
}

struct http_exchange *http_exchange_create(struct http_context *context, void *socket,
                                           const struct http_request *request)
{
    struct http_exchange *exchange = memory_allocate(sizeof *exchange);
    *exchange = (struct http_exchange){.context = context,
                                       .caller = request->caller,
                                       .is_head = text_equal(request->method, TEXT("HEAD")),
                                       .body = request->body,
                                       .socket = socket,
                                       .task = {&context->tasks, run},
                                       .call = {on_complete, on_overdue}};
    decoder_init(&exchange->memory);
    exchange->caller.principal = http_keep(exchange, request->caller.principal);
    exchange->caller.address = http_keep(exchange, request->caller.address);
    for (size_t i = 0; i < HTTP_HEADER_COUNT; i++)
        if (request->headers[i].data != NULL)
            exchange->headers[i] = http_keep(exchange, request->headers[i]);
    TAILQ_INSERT_TAIL(&context->exchanges, exchange, entry);
    context->statistics.requests++;
    context->statistics.exchanges++;
    return exchange;
}

void http_exchange_end(struct http_exchange *exchange)
{
    if (http_is_over(exchange)) return;
    exchange->socket = NULL;
    exchange->context->statistics.exchanges--;
    exchange->context->statistics.streams -= exchange->is_stream;
    task_wake(&exchange->task);
}

void http_continue(struct http_exchange *exchange, http_step *step)
{
    exchange->next = step;
    exchange->next_ms = 0;
    task_wake(&exchange->task);
}

void http_continue_at(struct http_exchange *exchange, http_step *step, uint64_t due_ms)
{
    exchange->next = step;
    exchange->next_ms = due_ms;
    task_wake_at(&exchange->task, due_ms);
}

uint64_t http_patience_end_ms(const struct http_exchange *exchange)
{
    return exchange->context->now_ms + exchange->context->settings.patience_ms;
}

struct client_ticket http_ticket(struct http_exchange *exchange, http_outcome_handler *on_outcome,
                                 uint64_t deadline_ms)
{
    INVARIANT(!exchange->is_calling);
    exchange->is_calling = true;
    exchange->is_calling_lane = false;
    exchange->on_outcome = on_outcome;
    return (struct client_ticket){&exchange->call, deadline_ms, &exchange->client_call};
}
