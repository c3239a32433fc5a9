#include "gateways/http/core/base/lanes.h"

#include "common/api/methods.h"
#include "common/base/hash.h"

#include <stdlib.h>
#include <sys/param.h>

#define IDLE_MS 60000
#define WRITE_LANES 8
/* A write that has waited so long is probably held back, with all that follow it. */
#define STALL_MS 100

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
    TAILQ_HEAD(, http_exchange) queue; /* Its users, the oldest first. */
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

static struct lane_key key_of(const struct http_exchange *exchange, uint64_t kind)
{
    const struct http_caller *caller = &exchange->caller;
    struct lane_key key = {caller->issued_us, kind};
    memcpy(key.principal, caller->principal.data, MIN(caller->principal.size, PAWL_MAX_NAME));
    return key;
}

static struct http_lane *find_lane(const struct http_exchange *exchange, uint64_t kind)
{
    struct lane_key key = key_of(exchange, kind);
    struct http_lane *lane;
    HASH_FIND(hh, exchange->context->lanes, &key, sizeof key, lane);
    return lane;
}

static struct http_lane *open_lane(const struct http_exchange *exchange, uint64_t kind)
{
    static const char *const labels[] = {
        [HTTP_LANE_READS] = "http gateway: reads",   [HTTP_LANE_WATCHES] = "http gateway: watches",
        [HTTP_LANE_LEASES] = "http gateway: leases", [HTTP_LANE_CHANGES] = "http gateway: changes",
        [HTTP_LANE_WRITES] = "http gateway: writes",
    };
    struct http_context *context = exchange->context;
    struct session_settings settings = http_session_settings(&exchange->caller);
    settings.label = text_of(labels[MIN(kind, HTTP_LANE_WRITES)]);
    if (kind == HTTP_LANE_LEASES) settings.context = context->leases_listener;
    struct http_lane *lane = memory_allocate(sizeof *lane);
    *lane = (struct http_lane){key_of(exchange, kind), context,
                               client_session_open(context->settings.client, &settings,
                                                   (struct client_ticket){0}, context->now_ms),
                               .task = {&context->tasks, close_if_idle}};
    TAILQ_INIT(&lane->queue);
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
    TAILQ_REMOVE(&lane->queue, exchange, lane_entry);
    lane->last_use_ms = lane->context->now_ms;
    if (--lane->users == 0 && lane->is_spent) close_lane(lane);
}

struct client_session *http_lane_session(struct http_exchange *exchange, enum http_lane_kind kind)
{
    http_lane_leave(exchange);
    struct http_lane *lane = find_lane(exchange, kind);
    if (lane != NULL && !is_usable(lane)) {
        (lane->users > 0 ? retire : close_lane)(lane);
        lane = NULL;
    }
    exchange->lane = lane != NULL ? lane : open_lane(exchange, kind);
    exchange->lane_ms = exchange->context->now_ms;
    TAILQ_INSERT_TAIL(&exchange->lane->queue, exchange, lane_entry);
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

/* What a write must expect to wait in the lane; less is better. Writes of one path stay together,
 * or those of a path that is held back would fill every lane. */
static size_t delay_in(const struct http_lane *lane, struct text subject)
{
    const struct http_exchange *first = TAILQ_FIRST(&lane->queue);
    if (first == NULL) return 1;
    if (text_equal(first->subject, subject)) return 0;
    bool is_stalled = lane->context->now_ms >= first->lane_ms + STALL_MS;
    return (is_stalled ? SIZE_MAX / 2 : 1) + lane->users;
}

/* Lanes after the first open ahead of need, and are chosen only once they serve. So no write fails
 * because a quota has refused one, which stays in the table until it has been idle long enough. */
void http_submit_write(struct http_exchange *exchange, struct text subject,
                       const struct request *request, http_outcome_handler *on_outcome)
{
    enum http_lane_kind best = HTTP_LANE_WRITES, missing = HTTP_LANE_WRITES;
    size_t least = SIZE_MAX;
    unsigned idle = 0; /* A bit for each kind. */
    for (unsigned kind = HTTP_LANE_WRITES; kind < HTTP_LANE_WRITES + WRITE_LANES; kind++) {
        const struct http_lane *lane = find_lane(exchange, kind);
        if (lane == NULL) missing = kind;
        if (lane == NULL || !is_usable(lane)) continue;
        if (lane->users == 0) idle |= 1U << kind;
        if (client_session_id(lane->session) == 0 && kind != HTTP_LANE_WRITES) continue;
        size_t delay = delay_in(lane, subject);
        if (delay < least) best = kind;
        least = MIN(least, delay);
    }
    exchange->subject = subject;
    http_submit_in(exchange, best, request, on_outcome);
    if ((idle & ~(1U << best)) == 0 && find_lane(exchange, missing) == NULL)
        open_lane(exchange, missing);
}

/* Only an exchange whose change is overdue still has a lane. A close would leave that change to
 * complete later. */
static void abandon(struct http_lane *lane)
{
    struct http_exchange *exchange;
    TAILQ_FOREACH (exchange, &lane->queue, lane_entry) exchange->lane = NULL;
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
