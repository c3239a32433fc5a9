#include "client/core/session/queue.h"

#include "client/core/session/older_cell.h"
#include "common/base/invariant.h"

#include <stdlib.h>

/* More than a request's envelope and a session's four fields can take. */
#define ENVELOPE_BYTES 80
/* Each may have 4 MiB of result, which the cell keeps until it is confirmed. */
#define MOST_LARGE_RESULTS 2
/* The cell keeps every other transaction's result too. An operation's share of that result can be
 * this much larger than its share of the request. */
#define OPERATION_RESULT_BYTES ((size_t)160)
/* An answer that takes longer shows that calls are waiting for room in the log. */
#define PROMPT_MS 250

static bool is_change(const struct queued_call *call)
{
    return methods[call->call.method].class == CLASS_CHANGE;
}

/* A carried session outlives its carrier, so what it gives up is an ordinary change here. */
static bool lets_go(const struct queued_call *call)
{
    enum method method = call->call.method;
    return methods[method].lets_go && method != METHOD_UNLOCK && method != METHOD_END;
}

void client_queue_init(struct call_queue *queue, struct call_queues *queues, uint64_t number)
{
    *queue = (struct call_queue){.queues = queues};
    TAILQ_INIT(&queue->calls);
    client_queue_renumber(queue, number);
}

void client_queue_renumber(struct call_queue *queue, uint64_t number)
{
    INVARIANT(queue->window.calls == 0);
    queue->numbered = queue->last_sent = queue->confirmed = number;
}

bool client_queue_is_empty(const struct call_queue *queue)
{
    return TAILQ_EMPTY(&queue->calls);
}

bool client_queue_is_repeating(const struct call_queue *queue)
{
    /* Such calls come first. One that nobody wants may be dropped with no word from the master. */
    const struct queued_call *call = TAILQ_FIRST(&queue->calls);
    while (call != NULL && call->repeats && call->call.finished) call = TAILQ_NEXT(call, entry);
    return call != NULL && call->repeats;
}

void client_queue_wake(struct call_queue *queue)
{
    if (queue->ready || queue->unsent == NULL || queue->stopped) return;
    queue->ready = true;
    TAILQ_INSERT_TAIL(&queue->queues->ready, queue, ready_entry);
    queue->queues->locator->runtime->needs_flush = true;
}

static void leave_ready_list(struct call_queue *queue)
{
    if (queue->ready) TAILQ_REMOVE(&queue->queues->ready, queue, ready_entry);
    queue->ready = false;
}

struct call_queue *client_queues_take_ready(struct call_queues *queues)
{
    struct call_queue *queue = TAILQ_FIRST(&queues->ready);
    if (queue != NULL) leave_ready_list(queue);
    return queue;
}

void client_queue_insert(struct call_queue *queue, struct queued_call *call, enum queue_place place)
{
    INVARIANT(!queue->stopped && (place != QUEUE_FIRST || queue->window.calls == 0));
    call->queue = queue;
    call->call.queued = true;
    call->repeats = place == QUEUE_FIRST;
    call->call.on_deadline = client_queue_on_deadline;
    call->window_bytes += ENVELOPE_BYTES + call->call.fields.size;
    queue->queues->call_count++;
    if (place == QUEUE_UPKEEP && queue->last_upkeep != NULL) {
        /* Upkeep calls are reads, and a change waits for the reads before it. If they went last, a
         * run of opens or closes would alternate with them, and take a round trip each. */
        TAILQ_INSERT_AFTER(&queue->calls, queue->last_upkeep, call, entry);
    } else {
        if (place == QUEUE_FIRST)
            TAILQ_INSERT_HEAD(&queue->calls, call, entry);
        else
            TAILQ_INSERT_TAIL(&queue->calls, call, entry);
        if (place == QUEUE_FIRST || queue->unsent == NULL) queue->unsent = call;
        client_queue_wake(queue);
    }
    if (place == QUEUE_UPKEEP) queue->last_upkeep = call;
}

static void count_operations(struct queued_call *call, operation_array operations)
{
    call->window_bytes += operations.count * OPERATION_RESULT_BYTES;
    for (size_t i = 0; i < operations.count; i++)
        if (operations.items[i].type == PAWL_DO_GET) call->large_result = true;
}

struct queued_call *client_queue_add(struct call_queue *queue, const struct request *request,
                                     struct text note, struct client_ticket ticket)
{
    struct queued_call *call = client_call_create(queue->queues->locator->runtime, sizeof *call,
                                                  request->method, request, note, ticket);
    call->handle = request->handle;
    if (request->method == METHOD_TRANSACT) {
        count_operations(call, request->transact.then);
        count_operations(call, request->transact.otherwise);
    }
    client_queue_insert(queue, call, QUEUE_LAST);
    return call;
}

static bool may_send(const struct call_queue *queue, const struct queued_call *call)
{
    if (queue->window.calls == 0) return true;
    /* A change waits for earlier reads: a read that had to be sent again would see the change. */
    if (is_change(call) && queue->window.reads > 0) return false;
    /* A close waits for everything: after it, no lost result could be asked for again. */
    if (call->call.method == METHOD_CLOSE_SESSION) return false;
    if (call->large_result && queue->window.large_results == MOST_LARGE_RESULTS) return false;
    return queue->window.calls < WINDOW_REQUESTS &&
           queue->window.bytes + call->window_bytes <= LEAST_WINDOW_BYTES + queue->earned_bytes;
}

static void send_call(struct call_queue *queue, struct queued_call *call, uint64_t session)
{
    if (is_change(call)) {
        if (call->number == 0) call->number = ++queue->numbered;
        queue->last_sent = call->number;
    }
    call->sent = true;
    call->call.sends++;
    if (queue->last_upkeep == call) queue->last_upkeep = NULL;
    queue->unsent = TAILQ_NEXT(call, entry);
    queue->window.calls++;
    queue->window.reads += !is_change(call);
    queue->window.large_results += call->large_result;
    queue->window.bytes += call->window_bytes;
    const struct locator *locator = queue->queues->locator;
    struct session_header header = {session, locator->cell.epoch, queue->last_sent,
                                    queue->confirmed};
    queue->queues->listener->send(call, locator_master(locator), &header);
}

static void drop_early_answer(struct queued_call *call)
{
    free((void *)call->early.data);
    call->early = (struct bytes){0};
}

static void remove_call(struct call_queue *queue, struct queued_call *call)
{
    if (queue->unsent == call) queue->unsent = TAILQ_NEXT(call, entry);
    if (queue->last_upkeep == call) queue->last_upkeep = NULL;
    TAILQ_REMOVE(&queue->calls, call, entry);
    queue->queues->call_count--;
    client_link_forget(&call->call);
    if (call->sent) {
        queue->window.calls--;
        queue->window.reads -= !is_change(call);
        queue->window.large_results -= call->large_result;
        queue->window.bytes -= call->window_bytes;
    }
    INVARIANT(!client_queue_is_empty(queue) || queue->window.bytes == 0);
    if (client_queue_is_empty(queue)) queue->earned_bytes = 0;
    drop_early_answer(call);
    call->call.queued = false;
    client_queue_wake(queue);
    if (call->call.finished) free(call);
}

void client_queue_send(struct call_queue *queue, uint64_t session)
{
    struct queued_call *call;
    while ((call = queue->unsent) != NULL && may_send(queue, call)) {
        if (client_link_is_congested(locator_master(queue->queues->locator))) {
            client_queue_wake(queue);
            return;
        }
        if (call->call.finished && !is_change(call))
            remove_call(queue, call);
        else
            send_call(queue, call, session);
    }
}

void client_queue_rewind(struct call_queue *queue)
{
    struct queued_call *call;
    for (call = TAILQ_FIRST(&queue->calls); call != queue->unsent; call = TAILQ_NEXT(call, entry)) {
        call->sent = false;
        call->repeats = true;
        drop_early_answer(call);
    }
    queue->unsent = TAILQ_FIRST(&queue->calls);
    queue->last_sent = queue->confirmed;
    memset(&queue->window, 0, sizeof queue->window);
}

static void fail(struct queued_call *call, struct failure failure)
{
    struct client_outcome outcome = {.method = call->call.method, .failure = failure};
    call->queue->queues->listener->settle(call, &outcome);
}

static void deliver(struct call_queue *queue, struct queued_call *call,
                    const struct client_outcome *outcome)
{
    if (is_change(call)) queue->confirmed = call->number;
    if (call->stands_in)
        client_call_fail(&call->call, older_cell_failure());
    else if (outcome->failure.status != PAWL_OK)
        fail(call, older_cell_explain(outcome->failure));
    else
        queue->queues->listener->settle(call, outcome);
    remove_call(queue, call);
}

/* A master of an earlier release cannot read the number of a change that it does not know, and so
 * leaves a gap that would stop every later change. Closing no handle fills that at any version. */
static void send_stand_in(struct call_queue *queue, struct queued_call *call, uint64_t session)
{
    queue->window.bytes -= call->call.fields.size;
    call->window_bytes -= call->call.fields.size;
    call->stands_in = true;
    call->call.method = METHOD_CLOSE;
    call->call.fields.size = call->call.field_count = 0;
    const struct locator *locator = queue->queues->locator;
    struct session_header header = {session, locator->cell.epoch, call->number, queue->confirmed};
    client_link_send_call(locator_master(locator), &call->call, &header);
}

/* What a busy master leaves unread stands in front of the next renewal. So a session sends more
 * than the master always reads only while its answers are prompt. */
static void fit_window(struct call_queue *queue, const struct queued_call *call, uint64_t sent_ms)
{
    bool is_prompt = call->call.runtime->now_ms < sent_ms + PROMPT_MS;
    size_t earned =
        MIN(queue->earned_bytes + call->window_bytes, WINDOW_BYTES - LEAST_WINDOW_BYTES);
    queue->earned_bytes = is_prompt ? earned : 0;
}

void client_queue_on_answer(struct queued_call *call, const struct link_answer *answer,
                            uint64_t session)
{
    struct call_queue *queue = call->queue;
    if (is_change(call) && !call->stands_in && older_cell_could_not_read(&answer->outcome)) {
        send_stand_in(queue, call, session);
        return;
    }
    fit_window(queue, call, answer->exchange.sent_ms);
    if (call != TAILQ_FIRST(&queue->calls)) {
        call->early = bytes_of(text_copy(bytes_text(answer->frame)), answer->frame.size);
        return;
    }
    deliver(queue, call, &answer->outcome);
    while ((call = TAILQ_FIRST(&queue->calls)) != NULL && call->early.data != NULL) {
        struct client_outcome outcome = {.method = call->call.method};
        client_response_read(call->call.runtime, call->early, &outcome);
        deliver(queue, call, &outcome);
    }
}

static bool may_withdraw(const struct queued_call *call)
{
    return call->number == 0 && !lets_go(call);
}

void client_queue_abandon(struct queued_call *call, struct failure failure)
{
    fail(call, failure);
    if (!call->sent && may_withdraw(call)) remove_call(call->queue, call);
}

void client_queue_on_deadline(struct client_call *call)
{
    struct queued_call *queued = CONTAINER_OF(call, struct queued_call, call);
    const struct client_effects *effects = &call->runtime->effects;
    if (may_withdraw(queued)) {
        struct refusal refusal;
        locator_explain(queued->queue->queues->locator, &refusal);
        client_queue_abandon(queued, refusal.failure);
    } else if (call->ticket.context != NULL) {
        effects->overdue(effects->context, call->ticket.context);
    }
}

void client_queue_poison(struct call_queue *queue, uint64_t handle)
{
    struct failure failure =
        client_failure(PAWL_POISONED, handle != 0 ? NULL : "the session was poisoned");
    struct queued_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &queue->calls, entry, next) {
        if (call->call.finished || call->call.ticket.context == NULL) continue;
        if (handle == 0 || call->handle == handle) client_queue_abandon(call, failure);
    }
}

void client_queue_refuse_unsent(struct call_queue *queue, struct failure failure)
{
    struct queued_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &queue->calls, entry, next)
        if (may_withdraw(call) && call->call.ticket.context != NULL)
            client_queue_abandon(call, failure);
}

void client_queue_stop(struct call_queue *queue)
{
    leave_ready_list(queue);
    queue->stopped = true;
}

void client_queue_fail_all(struct call_queue *queue, struct failure failure)
{
    struct queued_call *call;
    while ((call = TAILQ_FIRST(&queue->calls)) != NULL) {
        /* A change that has left may have been applied. That does not matter if it gave something
         * up or took a lock, since an ended session holds nothing either way. */
        bool unknown = call->number != 0 && !lets_go(call) && call->call.method != METHOD_ACQUIRE;
        fail(call, unknown ? client_failure(PAWL_OUTCOME_UNKNOWN, NULL) : failure);
        remove_call(queue, call);
    }
}
