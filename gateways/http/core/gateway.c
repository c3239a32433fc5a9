/* The one file that knows all the gateway's parts. It passes the shell's calls and the client
 * core's effects on to them. */
#include "gateways/http/core/gateway.h"

#include "common/base/invariant.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/pulse.h"
#include "gateways/http/core/resources/cell.h"
#include "gateways/http/core/router.h"
#include "gateways/http/core/sessions/waits.h"

#include <stdlib.h>

struct http_gateway {
    struct http_context context;
    struct http_pulse pulse;
};

static void on_complete(void *context, void *call_context, const struct client_outcome *outcome)
{
    (void)context;
    struct http_call *call = call_context;
    call->complete(call, outcome);
}

static void on_overdue(void *context, void *call_context)
{
    (void)context;
    struct http_call *call = call_context;
    if (call->overdue != NULL) call->overdue(call);
}

static void on_event(void *context, const struct client_event *event)
{
    (void)context;
    struct http_listener *listener = event->session_context;
    if (listener != NULL) listener->on_event(listener, event);
}

static void on_carried(void *context, void *session_context, const struct notice *notice)
{
    (void)context;
    struct http_listener *listener = session_context;
    if (listener != NULL && listener->on_carried != NULL) listener->on_carried(listener, notice);
}

struct client_effects http_client_effects(void)
{
    return (struct client_effects){
        .complete = on_complete, .overdue = on_overdue, .event = on_event, .carried = on_carried};
}

struct http_gateway *http_gateway_create(const struct http_settings *settings, uint64_t now_ms)
{
    struct http_gateway *gateway = memory_allocate(sizeof *gateway);
    http_context_init(&gateway->context, settings);
    gateway->context.now_ms = now_ms;
    http_waits_open(&gateway->context);
    http_pulse_init(&gateway->pulse, &gateway->context);
    return gateway;
}

/* A cancelled call answers for itself, and says whether its change may have taken effect. */
static void dismiss(struct http_exchange *exchange)
{
    struct http_context *context = exchange->context;
    if (http_is_over(exchange)) return;
    if (exchange->client_call != NULL)
        client_cancel(context->settings.client, exchange->client_call, context->now_ms);
    if (exchange->is_stream)
        http_stream_finish(exchange);
    else
        http_refuse(exchange, exchange->has_had_effect ? PAWL_OUTCOME_UNKNOWN : PAWL_NOT_SENT,
                    "the gateway is stopping; ask another");
}

void http_gateway_destroy(struct http_gateway *gateway, uint64_t now_ms)
{
    struct http_context *context = &gateway->context;
    context->now_ms = now_ms;
    context->is_stopping = true;
    http_pulse_free(&gateway->pulse);
    struct http_exchange *exchange;
    TAILQ_FOREACH (exchange, &context->exchanges, entry) dismiss(exchange);
    tasks_run(&context->tasks, now_ms);
    http_survey_close(context);
    http_lanes_close(context);
    tasks_run(&context->tasks, now_ms);
    INVARIANT(TAILQ_EMPTY(&context->exchanges));
    http_waits_close(context);
    http_context_free(context);
    free(gateway);
}

struct http_exchange *http_gateway_take(struct http_gateway *gateway, void *socket,
                                        const struct http_request *request, uint64_t now_ms)
{
    gateway->context.now_ms = now_ms;
    struct http_exchange *exchange = http_exchange_create(&gateway->context, socket, request);
    http_route(exchange, request->method, request->target);
    exchange->body = (struct bytes){0};
    return http_is_over(exchange) ? NULL : exchange;
}

void http_on_drained(struct http_exchange *exchange, uint64_t now_ms)
{
    exchange->context->now_ms = now_ms;
    exchange->has_drained = true;
    task_wake(&exchange->task);
}

void http_on_closed(struct http_exchange *exchange, uint64_t now_ms)
{
    exchange->context->now_ms = now_ms;
    http_exchange_end(exchange);
}

void http_gateway_flush(struct http_gateway *gateway, uint64_t now_ms)
{
    gateway->context.now_ms = now_ms;
    tasks_run(&gateway->context.tasks, now_ms);
}

bool http_gateway_needs_flush(const struct http_gateway *gateway)
{
    return gateway->context.tasks.awake_count > 0;
}

uint64_t http_gateway_deadline_ms(const struct http_gateway *gateway)
{
    return deadlines_next_ms(&gateway->context.tasks.deadlines);
}

enum pawl_status http_gateway_state(const struct http_gateway *gateway, const char **why)
{
    const struct http_pulse *pulse = &gateway->pulse;
    if (why != NULL && pulse->state == PAWL_OK)
        *why = "serving";
    else if (why != NULL)
        *why = pulse->why != NULL ? pulse->why : "the cell does not answer";
    return pulse->state;
}

const struct http_statistics *http_gateway_statistics(const struct http_gateway *gateway)
{
    return &gateway->context.statistics;
}

char *http_error_body(const char *error, const char *message)
{
    struct buffer body = {0};
    http_write_json(&body, http_error_json(error, text_of(message)));
    buffer_format(&body, "\n");
    return (char *)body.data;
}
