#include "gateways/http/core/base/lanes.h"

#include "common/api/methods.h"
#include "common/base/hash.h"

#include <stdlib.h>
#include <sys/param.h>

#define IDLE_MS 60000

/* It is hashed as bytes, so it has no padding. */
struct lane_key {
    uint64_t issued_us;
    uint64_t kind;
    char principal[PAWL_MAX_NAME];
};

struct http_lane {
    struct lane_key key;
    struct http_context *context;
    struct client_session *session;
    struct task task;
    size_t users;
    uint64_t last_use_ms;
    bool is_spent; /* Its session has ended, so it has left the table. */
    UT_hash_handle hh;
};

struct session_settings http_session_settings(const struct http_caller *caller)
{
    return (struct session_settings){.caller = caller->principal,
                                     .caller_issued_us = caller->issued_us};
}

static void retire(struct http_lane *lane)
{
    if (!lane->is_spent) HASH_DEL(lane->context->lanes, lane);
    lane->is_spent = true;
}

static void close_lane(struct http_lane *lane)
{
    retire(lane);
    client_session_close(lane->session, (struct client_ticket){0}, lane->context->now_ms);
    task_cancel(&lane->task);
    free(lane);
}

static void close_if_idle(struct task *task)
{
    struct http_lane *lane = CONTAINER_OF(task, struct http_lane, task);
    uint64_t now_ms = lane->context->now_ms;
    if (lane->users > 0)
        task_wake_at(task, now_ms + IDLE_MS);
    else if (now_ms < lane->last_use_ms + IDLE_MS)
        task_wake_at(task, lane->last_use_ms + IDLE_MS);
    else
        close_lane(lane);
}

static struct http_lane *open_lane(const struct http_exchange *exchange, const struct lane_key *key)
{
    static const char *const labels[] = {
        [HTTP_LANE_READS] = "http gateway: reads",
        [HTTP_LANE_CHANGES] = "http gateway: changes",
        [HTTP_LANE_LEASES] = "http gateway: leases",
    };
    struct http_context *context = exchange->context;
    struct session_settings settings = http_session_settings(&exchange->caller);
    settings.label = text_of(labels[key->kind]);
    if (key->kind == HTTP_LANE_LEASES) settings.context = context->leases_listener;
    struct http_lane *lane = memory_allocate(sizeof *lane);
    *lane = (struct http_lane){*key, context,
                               client_session_open(context->settings.client, &settings,
                                                   (struct client_ticket){0}, context->now_ms),
                               .task = {&context->tasks, close_if_idle}};
    task_wake_at(&lane->task, context->now_ms + IDLE_MS);
    HASH_ADD(hh, context->lanes, key, sizeof lane->key, lane);
    return lane;
}

static bool is_usable(const struct http_lane *lane)
{
    enum pawl_status state = client_session_state(lane->session, NULL, lane->context->now_ms);
    return state == PAWL_OK || state == PAWL_PENDING || state == PAWL_IN_DOUBT;
}

void http_lane_leave(struct http_exchange *exchange)
{
    struct http_lane *lane = exchange->lane;
    if (lane == NULL) return;
    exchange->lane = NULL;
    lane->last_use_ms = lane->context->now_ms;
    if (--lane->users == 0 && lane->is_spent) close_lane(lane);
}

struct client_session *http_lane_session(struct http_exchange *exchange, enum http_lane_kind kind)
{
    http_lane_leave(exchange);
    const struct http_caller *caller = &exchange->caller;
    struct lane_key key = {caller->issued_us, kind};
    memcpy(key.principal, caller->principal.data, MIN(caller->principal.size, PAWL_MAX_NAME));
    struct http_lane *lane;
    HASH_FIND(hh, exchange->context->lanes, &key, sizeof key, lane);
    if (lane != NULL && !is_usable(lane)) {
        (lane->users > 0 ? retire : close_lane)(lane);
        lane = NULL;
    }
    exchange->lane = lane != NULL ? lane : open_lane(exchange, &key);
    exchange->lane->users++;
    return exchange->lane->session;
}

struct client_ticket http_lane_ticket(struct http_exchange *exchange,
                                      http_outcome_handler *on_outcome, uint64_t deadline_ms)
{
    struct client_ticket ticket = http_ticket(exchange, on_outcome, deadline_ms);
    exchange->is_calling_lane = true;
    return ticket;
}

void http_submit_in(struct http_exchange *exchange, enum http_lane_kind kind,
                    const struct request *request, http_outcome_handler *on_outcome)
{
    struct client_session *session = http_lane_session(exchange, kind);
    client_submit(session, NULL, request,
                  http_lane_ticket(exchange, on_outcome, http_patience_end_ms(exchange)),
                  exchange->context->now_ms);
}

void http_submit(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome)
{
    bool is_change = methods[request->method].class == CLASS_CHANGE;
    http_submit_in(exchange, is_change ? HTTP_LANE_CHANGES : HTTP_LANE_READS, request, on_outcome);
}

/* Only an exchange whose change is overdue still has a lane. A close would leave that change to
 * complete later. */
static void abandon(struct http_lane *lane)
{
    struct http_exchange *exchange;
    TAILQ_FOREACH (exchange, &lane->context->exchanges, entry)
        if (exchange->lane == lane) exchange->lane = NULL;
    retire(lane);
    client_session_abandon(lane->session, lane->context->now_ms);
    task_cancel(&lane->task);
    free(lane);
}

void http_lanes_close(struct http_context *context)
{
    struct http_exchange *exchange;
    TAILQ_FOREACH (exchange, &context->exchanges, entry)
        if (exchange->lane != NULL) abandon(exchange->lane);
    struct http_lane *lane, *next;
    HASH_ITER (hh, context->lanes, lane, next) close_lane(lane);
}
