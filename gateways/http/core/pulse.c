#include "gateways/http/core/pulse.h"

#include <stdlib.h>

/* Longer than a change of master. */
#define LEASE_MS 5000
#define REOPEN_MS 1000

static void on_event(struct http_listener *listener, const struct client_event *event)
{
    (void)event;
    task_wake(&CONTAINER_OF(listener, struct http_pulse, listener)->task);
}

static void on_opened(struct http_call *call, const struct client_outcome *outcome)
{
    (void)outcome;
    struct http_pulse *pulse = CONTAINER_OF(call, struct http_pulse, opening);
    pulse->is_opening = false;
    task_wake(&pulse->task);
}

static void judge_session(struct http_pulse *pulse)
{
    uint64_t now_ms = pulse->context->now_ms;
    const char *why = NULL;
    enum pawl_status status = client_session_state(pulse->session, &why, now_ms);
    pulse->state = status == PAWL_OK ? PAWL_OK : PAWL_PENDING;
    pulse->has_served |= status == PAWL_OK;
    if (status == PAWL_PENDING || status == PAWL_IN_DOUBT) return;
    free(pulse->why);
    pulse->why = status == PAWL_OK ? NULL : text_copy(text_of(why));
    if (status == PAWL_OK) return;
    if (!pulse->has_served &&
        (status == PAWL_DENIED || status == PAWL_BAD_CERTIFICATE || status == PAWL_WRONG_CELL))
        pulse->state = status;
    client_session_close(pulse->session, (struct client_ticket){0}, now_ms);
    pulse->session = NULL;
}

static void run(struct task *task)
{
    struct http_pulse *pulse = CONTAINER_OF(task, struct http_pulse, task);
    struct http_context *context = pulse->context;
    if (pulse->session != NULL) judge_session(pulse);
    if (pulse->session != NULL || pulse->state != PAWL_PENDING) return;
    if (context->now_ms < pulse->reopen_ms) {
        task_wake_at(task, pulse->reopen_ms);
        return;
    }
    struct session_settings settings = {&pulse->listener, LEASE_MS, .label = TEXT("http gateway")};
    pulse->reopen_ms = context->now_ms + REOPEN_MS;
    pulse->is_opening = true;
    pulse->session = client_session_open(context->settings.client, &settings,
                                         (struct client_ticket){&pulse->opening}, context->now_ms);
}

void http_pulse_init(struct http_pulse *pulse, struct http_context *context)
{
    *pulse = (struct http_pulse){
        context, {&context->tasks, run}, {on_event}, {on_opened}, .state = PAWL_PENDING};
    task_wake(&pulse->task);
}

void http_pulse_free(struct http_pulse *pulse)
{
    uint64_t now_ms = pulse->context->now_ms;
    /* A close would leave the opening to complete later. */
    if (pulse->session != NULL && pulse->is_opening)
        client_session_abandon(pulse->session, now_ms);
    else if (pulse->session != NULL)
        client_session_close(pulse->session, (struct client_ticket){0}, now_ms);
    task_cancel(&pulse->task);
    free(pulse->why);
}
