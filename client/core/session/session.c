/* A session's beginning and end, as its caller sees them. */
#include "client/core/state.h"
#include "common/api/methods.h"

#include <stdlib.h>

static int compare_sessions(const struct client_session *left, const struct client_session *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE(client_session_ids, client_session, node, compare_sessions)

void client_session_emit(struct client_session *session, enum pawl_event_type type,
                         enum pawl_status status)
{
    if (session->released) return;
    const struct client_effects *effects = &session->client->effects;
    struct client_event event = {
        .type = type, .status = status, .session_context = session->context};
    effects->event(effects->context, &event);
}

static struct client_session *create_session(struct client *client,
                                             const struct session_settings *settings)
{
    struct client_session *session = memory_zeroed(sizeof *session);
    session->client = client;
    session->context = settings->context;
    session->timer.fire = client_lease_on_timer;
    session->lease_ms = settings->lease_ms != 0 ? settings->lease_ms : PAWL_DEFAULT_LEASE_MS;
    session->grace_ms = settings->grace_ms != 0 ? settings->grace_ms : PAWL_DEFAULT_GRACE_MS;
    session->label = text_copy(settings->label);
    client_lease_draw_nonce(session);
    session->numbered = session->last_sent = session->confirmed = settings->number;
    TAILQ_INIT(&session->queue);
    TAILQ_INSERT_TAIL(&client->sessions, session, entry);
    return session;
}

struct client_session *client_session_open(struct client *client,
                                           const struct session_settings *settings,
                                           struct client_ticket ticket, uint64_t now_ms)
{
    client->now_ms = now_ms;
    struct client_session *session = create_session(client, settings);
    session->opening = client_call_create(client, METHOD_CREATE_SESSION, NULL, TEXT(""), ticket);
    session->opening->session = session;

    struct refusal refusal;
    struct request request = {.method = METHOD_CREATE_SESSION,
                              .create_session.nonce =
                                  bytes_of(session->nonce, sizeof session->nonce),
                              .create_session.lease_ms = session->lease_ms,
                              .create_session.origin.label = settings->label};
    if (request_validate(&request, &refusal) != PAWL_OK) {
        client_session_end(session, refusal.failure);
        return session;
    }
    if (session->lease_ms < client->shortest_lease_ms)
        client->shortest_lease_ms = session->lease_ms;
    client_lease_renew_soon(session);
    return session;
}

struct session_identity client_session_identity(const struct client_session *session)
{
    return (struct session_identity){session->client->cell, session->id, session->confirmed,
                                     session->lease_ms};
}

struct client_session *client_session_take_over(struct client *client,
                                                struct session_identity identity, void *context,
                                                uint64_t now_ms)
{
    client->now_ms = now_ms;
    struct client_session *session =
        create_session(client, &(struct session_settings){.context = context,
                                                          .lease_ms = identity.lease_ms,
                                                          .grace_ms = UINT32_MAX,
                                                          .number = identity.number});
    client->cell = identity.cell;
    session->id = identity.id;
    session->phase = SESSION_JEOPARDY;
    session->lease_end_ms = now_ms;
    RB_INSERT(client_session_ids, &client->session_ids, session);
    if (session->lease_ms < client->shortest_lease_ms)
        client->shortest_lease_ms = session->lease_ms;
    client_lease_renew_soon(session);
    return session;
}

void client_session_on_opened(struct client_session *session, const struct result *result)
{
    struct client *client = session->client;
    session->id = result->session;
    if (session->id == 0 || RB_INSERT(client_session_ids, &client->session_ids, session) != NULL) {
        session->id = 0;
        client_session_end(session, client_failure(PAWL_INVALID, "the cell gave a bad session id"));
        return;
    }
    session->phase = SESSION_SAFE;
    session->epoch = client->epoch;
    /* A retry that was not renewed leaves a session that starts in jeopardy. */
    if (session->lease_end_ms == 0) session->lease_end_ms = client->now_ms;
    /* After a retry, the first copy may yet arrive and claim the session for its connection. */
    session->attached = session->opening->sends == 1;
    if (!session->attached) client_lease_renew_soon(session);
    struct client_call *call = session->opening;
    session->opening = NULL;
    client_call_finish(call, &(struct client_outcome){.method = call->method, .result = *result});
    client_queue_wake(session);
}

static void leave_lists(struct client_session *session)
{
    struct client *client = session->client;
    client_timer_stop(client, &session->timer);
    if (session->id != 0) RB_REMOVE(client_session_ids, &client->session_ids, session);
    if (session->renewing) TAILQ_REMOVE(&client->renewing, session, renewing_entry);
    if (session->sending) TAILQ_REMOVE(&client->sending, session, sending_entry);
    session->renewing = session->sending = false;
    TAILQ_REMOVE(&client->sessions, session, entry);
    TAILQ_INSERT_TAIL(&client->ended, session, entry);
    client->needs_flush = true;
}

void client_session_end(struct client_session *session, struct failure cause)
{
    session->phase = SESSION_ENDED;
    session->attached = false;
    session->why_ended = text_copy(cause.message);
    leave_lists(session);
    /* What waited for a session that never opened fails for the same cause. */
    struct failure failure = cause;
    if (session->opening != NULL) {
        client_call_fail(session->opening, cause);
        session->opening = NULL;
    } else {
        failure = client_failure(PAWL_SESSION_EXPIRED, session->why_ended);
        client_session_emit(session, PAWL_EVENT_EXPIRED, PAWL_SESSION_EXPIRED);
    }
    struct client_call *closing = session->closing;
    session->closing = NULL;
    client_watches_end(session, failure);
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &session->handles)
        client_handle_invalidate(handle, failure);
    /* To one who is closing it, a session that the cell has ended is a success. */
    if (closing != NULL)
        client_call_fail(closing,
                         cause.status == PAWL_SESSION_EXPIRED ? (struct failure){0} : cause);
    client_queue_end(session, failure);
    client_session_retire(session);
}

void client_session_give_up(struct client_session *session)
{
    struct refusal refusal;
    client_peers_explain(session->client, &refusal);
    if (session->closing != NULL && session->closing->sends > 0)
        refuse(&refusal, PAWL_OUTCOME_UNKNOWN,
               "the cell did not answer in time; the session ends with its lease at the latest");
    client_session_end(session, refusal.failure);
}

static void free_contents(struct client_session *session)
{
    while (!RB_EMPTY(&session->handles)) client_handle_free(RB_ROOT(&session->handles));
    client_watches_free(session);
}

void client_session_close(struct client_session *session, struct client_ticket ticket,
                          uint64_t now_ms)
{
    session->client->now_ms = now_ms;
    client_lease_judge(session);
    if (session->phase == SESSION_OPENING && TAILQ_EMPTY(&session->queue))
        client_session_end(session, client_failure(PAWL_NOT_SENT, "the session was closed"));
    session->released = true;
    free_contents(session);
    if (session->phase == SESSION_ENDED) {
        client_ticket_fail(session->client, ticket, (struct failure){0});
        client_session_retire(session);
        return;
    }
    struct request request = {.method = METHOD_CLOSE_SESSION};
    session->closing = client_queue_add(session, &request, TEXT(""), ticket);
}

void client_session_retire(struct client_session *session)
{
    if (session->phase != SESSION_ENDED || !session->released || session->renewals > 0) return;
    TAILQ_REMOVE(&session->client->ended, session, entry);
    TAILQ_INSERT_TAIL(&session->client->spent, session, entry);
}

void client_sessions_free(struct client_sessions *sessions)
{
    struct client_session *session;
    while ((session = TAILQ_FIRST(sessions)) != NULL) {
        TAILQ_REMOVE(sessions, session, entry);
        free_contents(session);
        free(session->why_ended);
        free(session->label);
        free(session);
    }
}

void client_session_poison(struct client_session *session, uint64_t now_ms)
{
    session->client->now_ms = now_ms;
    session->poisoned = true;
    struct failure failure = client_failure(PAWL_POISONED, "the session was poisoned");
    client_watches_end(session, failure);
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &session->handles) client_lock_give_up(handle, failure);
    client_queue_poison(session, 0);
    if (session->phase == SESSION_OPENING) client_session_end(session, failure);
}

struct failure client_session_obstacle(struct client_session *session)
{
    client_lease_judge(session);
    if (session->poisoned) return client_failure(PAWL_POISONED, "the session was poisoned");
    if (session->phase != SESSION_ENDED) return (struct failure){0};
    return client_failure(PAWL_SESSION_EXPIRED, session->why_ended);
}

enum pawl_status client_session_state(struct client_session *session, const char **why,
                                      uint64_t now_ms)
{
    static const enum pawl_status statuses[] = {
        [SESSION_OPENING] = PAWL_PENDING,
        [SESSION_SAFE] = PAWL_OK,
        [SESSION_JEOPARDY] = PAWL_IN_DOUBT,
        [SESSION_ENDED] = PAWL_SESSION_EXPIRED,
    };
    session->client->now_ms = now_ms;
    client_lease_judge(session);
    enum pawl_status status = statuses[session->phase];
    if (status == PAWL_OK && session->evicted) status = PAWL_SESSION_EVICTED;
    if (why != NULL)
        *why = session->why_ended != NULL ? session->why_ended : status_description(status);
    return status;
}

uint64_t client_session_lease_end_ms(const struct client_session *session)
{
    return session->phase == SESSION_ENDED ? 0 : session->lease_end_ms;
}

uint64_t client_session_id(const struct client_session *session)
{
    return session->id;
}

static void on_handle_notice(struct client_session *session, const struct notice *notice)
{
    struct client_handle *handle = client_handle_find(session, notice->handle);
    if (handle == NULL) return;
    if (notice->type == NOTICE_INVALID)
        client_handle_invalidate(handle, client_failure(PAWL_NODE_DELETED, NULL));
    else
        client_lock_on_notice(handle, notice);
}

void client_session_on_notice(struct client *client, const struct notice *notice)
{
    struct client_session key;
    key.id = notice->session;
    struct client_session *session = RB_FIND(client_session_ids, &client->session_ids, &key);
    if (session == NULL) return;
    client_lease_judge(session);
    if (session->phase == SESSION_ENDED) return;
    if (notice->type == NOTICE_CHANGES)
        client_watch_on_notice(session, notice);
    else if (notice->type == NOTICE_INVALIDATE)
        client_caches_on_notice(session, notice);
    else if (notice->type == NOTICE_CURRENT)
        session->cache_revision = notice->revision;
    else if (notice->type != NOTICE_ENDED)
        on_handle_notice(session, notice);
    else if (notice->status == PAWL_SESSION_EVICTED)
        client_lease_on_evicted(session);
    else
        client_session_end(session, client_failure(PAWL_SESSION_EXPIRED,
                                                   "the session expired: its lease ran out"));
}
