/* A session's calls, from when they are made until they are answered. They leave in order, again
 * after each attach, and their callers are told in order. A change gets its number only when it
 * first leaves, so until then it can be withdrawn without a gap. */
#include "client/core/state.h"

#include <stdlib.h>

/* More than a request's envelope and a session's four fields can take. */
#define ENVELOPE_BYTES 80
/* Each may have 4 MiB of result, which the cell keeps until it is confirmed. */
#define MOST_LARGE_RESULTS 2
/* The cell keeps every other transaction's result too, and each operation may add this much more
 * to that than it did to the request. */
#define OPERATION_RESULT_BYTES ((size_t)160)

static bool is_change(const struct client_call *call)
{
    return methods[call->method].class == CLASS_CHANGE;
}

/* These give something up, and the client has already acted as if they had been done. */
static bool is_binding(const struct client_call *call)
{
    return call->method == METHOD_RELEASE || call->method == METHOD_CLOSE ||
           call->method == METHOD_UNWATCH || call->method == METHOD_CLOSE_SESSION;
}

void client_queue_wake(struct client_session *session)
{
    if (session->sending || session->unsent == NULL || session->phase == SESSION_ENDED) return;
    session->sending = true;
    TAILQ_INSERT_TAIL(&session->client->sending, session, sending_entry);
    session->client->needs_flush = true;
}

/* Only a queue that has been rewound takes a call `first`. */
void client_queue_insert(struct client_session *session, struct client_call *call, bool first)
{
    call->session = session;
    call->listed = true;
    if (first)
        TAILQ_INSERT_HEAD(&session->queue, call, entry);
    else
        TAILQ_INSERT_TAIL(&session->queue, call, entry);
    if (first || session->unsent == NULL) session->unsent = call;
    client_queue_wake(session);
}

/* A change waits for the reads before it. If these calls went to the end of the queue, a run of
 * opens or closes of handles with events would alternate with them, and take a round trip each. */
void client_queue_insert_upkeep(struct client_session *session, struct client_call *call)
{
    if (session->last_upkeep == NULL) {
        client_queue_insert(session, call, false);
    } else {
        call->session = session;
        call->listed = true;
        TAILQ_INSERT_AFTER(&session->queue, session->last_upkeep, call, entry);
    }
    session->last_upkeep = call;
}

static bool has_get(operation_array operations)
{
    for (size_t i = 0; i < operations.count; i++)
        if (operations.items[i].type == PAWL_DO_GET) return true;
    return false;
}

struct client_call *client_queue_add(struct client_session *session, const struct request *request,
                                     struct text child, struct client_ticket ticket)
{
    struct client_call *call =
        client_call_create(session->client, request->method, request, child, ticket);
    call->handle = request->handle;
    if (request->method == METHOD_TRANSACT) {
        call->with_reads = has_get(request->transact.then) || has_get(request->transact.otherwise);
        call->operations =
            (uint32_t)(request->transact.then.count + request->transact.otherwise.count);
    }
    client_queue_insert(session, call, false);
    return call;
}

static size_t window_size(const struct client_call *call)
{
    return ENVELOPE_BYTES + (call->method == METHOD_WATCH ? PAWL_MAX_PATH : call->size) +
           call->operations * OPERATION_RESULT_BYTES;
}

static bool may_send(const struct client_session *session, const struct client_call *call)
{
    if (session->window.calls == 0) return true;
    /* A read that had to be sent again would see the later change. And once the session has
     * closed, no result can be asked for again. */
    if (is_change(call) && session->window.reads > 0) return false;
    if (call->method == METHOD_CLOSE_SESSION) return false;
    if (call->with_reads && session->window.large_results == MOST_LARGE_RESULTS) return false;
    return session->window.calls < WINDOW_REQUESTS &&
           session->window.bytes + window_size(call) <= WINDOW_BYTES;
}

static void give_number(struct client_session *session, struct client_call *call)
{
    call->number = ++session->numbered;
    if (call->method != METHOD_DELETE) return;
    struct client_handle *handle = client_handle_find(session, call->handle);
    if (handle != NULL) handle->deletion = call->number;
}

static void send_call(struct client_session *session, struct client_call *call)
{
    if (is_change(call)) {
        if (call->number == 0) give_number(session, call);
        session->last_sent = call->number;
    }
    call->sent = true;
    call->sends++;
    call->stamp = session->cache_drops;
    if (session->last_upkeep == call) session->last_upkeep = NULL;
    session->unsent = TAILQ_NEXT(call, entry);
    session->window.calls++;
    session->window.reads += !is_change(call);
    session->window.large_results += call->with_reads;
    session->window.bytes += window_size(call);
    uint64_t header[] = {session->id, session->client->epoch, session->last_sent,
                         session->confirmed};
    if (call->method != METHOD_WATCH) {
        client_link_send_call(call, header, COUNT_OF(header));
        return;
    }
    client_watch_send(call, &(struct request){.session = header[0],
                                              .epoch = header[1],
                                              .number = header[2],
                                              .confirmed = header[3]});
}

static void remove_call(struct client_session *session, struct client_call *call)
{
    if (session->unsent == call) session->unsent = TAILQ_NEXT(call, entry);
    if (session->last_upkeep == call) session->last_upkeep = NULL;
    TAILQ_REMOVE(&session->queue, call, entry);
    client_link_forget(call);
    if (call->sent) {
        session->window.calls--;
        session->window.reads -= !is_change(call);
        session->window.large_results -= call->with_reads;
        session->window.bytes -= window_size(call);
    }
    free((void *)call->early.data);
    call->early = (struct bytes){0};
    call->listed = false;
    client_queue_wake(session);
    if (call->finished) free(call);
}

/* Calls wait in jeopardy; but a close cannot, since an evicted session never becomes safe. */
static bool may_speak(const struct client_session *session)
{
    return session->attached && (session->phase == SESSION_SAFE || session->released);
}

void client_queues_send(struct client *client)
{
    struct client_session *session;
    while ((session = TAILQ_FIRST(&client->sending)) != NULL &&
           !client_link_is_congested(client->master)) {
        TAILQ_REMOVE(&client->sending, session, sending_entry);
        session->sending = false;
        while (may_speak(session) && session->unsent != NULL &&
               may_send(session, session->unsent)) {
            if (client_link_is_congested(client->master)) {
                client_queue_wake(session);
                break;
            }
            if (session->unsent->finished && !is_change(session->unsent))
                remove_call(session, session->unsent);
            else
                send_call(session, session->unsent);
        }
    }
}

void client_queue_rewind(struct client_session *session)
{
    struct client_call *call;
    for (call = TAILQ_FIRST(&session->queue); call != session->unsent;
         call = TAILQ_NEXT(call, entry)) {
        call->sent = false;
        free((void *)call->early.data);
        call->early = (struct bytes){0};
    }
    session->unsent = TAILQ_FIRST(&session->queue);
    session->last_sent = session->confirmed;
    memset(&session->window, 0, sizeof session->window);
}

/* Afterwards the call is finished, unless it is an acquire that its handle goes on waiting for. */
static void settle(struct client_call *call, const struct client_outcome *outcome)
{
    /* A delete ends its handle's lock whether or not anyone still waits to hear of it. */
    if (call->finished && call->method != METHOD_DELETE) return;
    if (call->method == METHOD_WATCH)
        client_watch_settle(call, outcome);
    else if (call->handle != 0)
        client_handle_settle(call, outcome);
    else
        client_call_finish(call, outcome);
}

static void deliver(struct client_session *session, struct client_call *call,
                    const struct client_outcome *outcome)
{
    if (is_change(call)) session->confirmed = call->number;
    if (call->stands_in)
        client_call_fail(call, client_failure(PAWL_UNSUPPORTED,
                                              "the cell still runs at a version that cannot do "
                                              "this: upgrade and start every replica"));
    else
        settle(call, outcome);
    remove_call(session, call);
}

static void deliver_early(struct client_session *session, struct client_call *call)
{
    struct client_outcome outcome = {.method = call->method};
    client_response_read(session->client, call->early, &outcome);
    deliver(session, call, &outcome);
}

/* A master of an earlier release cannot read the number of a change that it does not know, and so
 * leaves a gap that would stop every later change. Closing no handle fills that at any version. */
static void send_stand_in(struct client_session *session, struct client_call *call)
{
    session->window.bytes -= call->size;
    call->stands_in = true;
    call->method = METHOD_CLOSE;
    call->field_count = call->size = 0;
    uint64_t header[] = {session->id, session->client->epoch, call->number, session->confirmed};
    client_link_send_call(call, header, COUNT_OF(header));
    session->client->needs_flush = true;
}

void client_queue_on_answer(struct client_call *call, const struct client_outcome *outcome,
                            struct bytes frame)
{
    struct client_session *session = call->session;
    client_lease_judge(session);
    if (session->phase == SESSION_ENDED) return;
    if (call == session->closing) {
        session->closing = NULL;
        client_call_finish(call, outcome->failure.status == PAWL_SESSION_EXPIRED
                                     ? &(struct client_outcome){.method = call->method}
                                     : outcome);
        client_session_end(session, client_failure(PAWL_SESSION_EXPIRED, "the session was closed"));
    } else if (outcome->failure.status == PAWL_SESSION_EXPIRED) {
        client_session_end(session, outcome->failure);
    } else if (outcome->failure.status == PAWL_UNSUPPORTED && is_change(call) &&
               methods[call->method].least_version > CELL_VERSION_1) {
        send_stand_in(session, call);
    } else if (call != TAILQ_FIRST(&session->queue)) {
        call->early = text_bytes((struct text){text_copy(bytes_text(frame)), frame.size});
    } else {
        deliver(session, call, outcome);
        while ((call = TAILQ_FIRST(&session->queue)) != NULL && call->early.data != NULL)
            deliver_early(session, call);
    }
}

static void fail(struct client_call *call, struct failure failure)
{
    settle(call, &(struct client_outcome){.method = call->method, .failure = failure});
}

void client_queue_abandon(struct client_call *call, struct failure failure)
{
    fail(call, failure);
    if (!call->sent && call->number == 0 && !is_binding(call)) remove_call(call->session, call);
}

void client_queue_on_deadline(struct client_call *call)
{
    struct client *client = call->client;
    if (call->method == METHOD_ACQUIRE && call->number != 0) {
        struct failure failure = client_failure(PAWL_TIMED_OUT, "the wait for the lock ran out");
        struct client_handle *handle = client_handle_find(call->session, call->handle);
        if (handle != NULL && handle->lock.acquire == call)
            client_lock_give_up(handle, failure);
        else
            client_call_fail(call, failure);
    } else if (call->number != 0 || is_binding(call)) {
        if (call->ticket.context != NULL)
            client->effects.overdue(client->effects.context, call->ticket.context);
    } else {
        struct refusal refusal;
        client_peers_explain(client, &refusal);
        client_queue_abandon(call, refusal.failure);
    }
}

void client_queue_poison(struct client_session *session, uint64_t handle)
{
    struct failure failure =
        client_failure(PAWL_POISONED, handle != 0 ? NULL : "the session was poisoned");
    struct client_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &session->queue, entry, next) {
        if (call->finished || call->ticket.context == NULL) continue;
        if (handle == 0 || call->handle == handle) client_queue_abandon(call, failure);
    }
}

void client_queue_refuse_unsent(struct client_session *session, struct failure failure)
{
    struct client_call *call, *next;
    TAILQ_FOREACH_SAFE (call, &session->queue, entry, next)
        if (call->number == 0 && !is_binding(call) && call->ticket.context != NULL)
            client_queue_abandon(call, failure);
}

void client_queue_end(struct client_session *session, struct failure failure)
{
    struct client_call *call;
    while ((call = TAILQ_FIRST(&session->queue)) != NULL) {
        /* What gives something up, or takes a lock, is moot once the session has gone. */
        bool unknown = call->number != 0 && !is_binding(call) && call->method != METHOD_ACQUIRE;
        fail(call, unknown ? client_failure(PAWL_OUTCOME_UNKNOWN, NULL) : failure);
        remove_call(session, call);
    }
}
