#include "client/core/session/session.h"

#include "common/api/secret.h"
#include "common/base/invariant.h"

#include <stdlib.h>

static int compare_sessions(const struct client_session *left, const struct client_session *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE(client_session_ids, client_session, by_id, compare_sessions)

static int compare_targets(const struct client_session *left, const struct client_session *right)
{
    if (left->target != right->target) return left->target > right->target ? 1 : -1;
    return memcmp(left->secret, right->secret, sizeof left->secret);
}

RB_GENERATE(client_session_targets, client_session, by_target, compare_targets)

void client_sessions_init(struct client_sessions *sessions, struct locator *locator,
                          const struct session_listener *listener, struct text host, uint32_t pid)
{
    *sessions = (struct client_sessions){.runtime = locator->runtime,
                                         .locator = locator,
                                         .listener = listener,
                                         .host = text_copy(host),
                                         .pid = pid,
                                         .queues = {locator, &listener->calls}};
    TAILQ_INIT(&sessions->live);
    TAILQ_INIT(&sessions->ended);
    TAILQ_INIT(&sessions->spent);
    TAILQ_INIT(&sessions->renewing);
    TAILQ_INIT(&sessions->queues.ready);
}

void client_sessions_end(struct client_sessions *sessions, struct failure cause)
{
    struct client_session *session;
    while ((session = TAILQ_FIRST(&sessions->live)) != NULL) {
        session->released = true;
        client_session_end(session, cause);
    }
}

static void free_list(struct client_session_list *list)
{
    struct client_session *session;
    while ((session = TAILQ_FIRST(list)) != NULL) {
        TAILQ_REMOVE(list, session, entry);
        free(session->why_ended);
        free(session->label);
        free(session->host);
        free(session->caller);
        session->sessions->listener->free(session);
    }
}

void client_sessions_free_spent(struct client_sessions *sessions)
{
    free_list(&sessions->spent);
}

void client_sessions_free(struct client_sessions *sessions)
{
    INVARIANT(sessions->opening_count == 0 && sessions->queues.call_count == 0);
    free_list(&sessions->ended);
    free_list(&sessions->spent);
    free(sessions->host);
}

struct client_session *client_sessions_find(struct client_sessions *sessions, uint64_t id)
{
    struct client_session key;
    key.id = id;
    return RB_FIND(client_session_ids, &sessions->by_id, &key);
}

void client_session_emit(struct client_session *session, enum pawl_event_type type,
                         enum pawl_status status)
{
    if (session->released) return;
    const struct client_effects *effects = &session->sessions->runtime->effects;
    struct client_event event = {
        .type = type, .status = status, .session_context = session->context};
    effects->event(effects->context, &event);
}

void client_session_set_timer(struct client_session *session)
{
    uint64_t due_ms = session->lease_end_ms;
    if (session->phase == SESSION_JEOPARDY) due_ms += session->grace_ms;
    if (session->attached && session->renewals == 0 && !session->renewing)
        due_ms = MIN(due_ms, session->renew_ms);
    client_timer_set(session->sessions->runtime, &session->timer, due_ms);
}

static void expire(struct client_session *session)
{
    struct refusal why, refusal;
    locator_explain(session->sessions->locator, &why);
    refuse(&refusal, PAWL_SESSION_EXPIRED,
           "the session expired after its lease and its grace period had run out: %s", why.message);
    client_session_end(session, refusal.failure);
}

void client_session_check_lease(struct client_session *session)
{
    uint64_t now_ms = session->sessions->runtime->now_ms;
    if (now_ms < session->lease_end_ms) return;
    if (session->phase == SESSION_SAFE) {
        session->phase = SESSION_JEOPARDY;
        session->sessions->listener->on_cut_off(session);
        client_session_set_timer(session);
        client_session_emit(session, PAWL_EVENT_JEOPARDY, PAWL_IN_DOUBT);
    }
    if (session->phase == SESSION_JEOPARDY && now_ms >= session->lease_end_ms + session->grace_ms)
        expire(session);
}

void client_session_renew_soon(struct client_session *session)
{
    INVARIANT(session->phase != SESSION_ENDED);
    struct client_sessions *sessions = session->sessions;
    if (!session->renewing) TAILQ_INSERT_TAIL(&sessions->renewing, session, renewing_entry);
    session->renewing = true;
    sessions->runtime->needs_flush = true;
}

void client_session_set_requested(struct client_session *session, enum renewal_request requested)
{
    session->sessions->requested_count -= session->requested != RENEWAL_NONE;
    session->sessions->requested_count += requested != RENEWAL_NONE;
    session->requested = requested;
}

void client_session_renew(struct client_session *session, uint64_t now_ms)
{
    session->sessions->runtime->now_ms = now_ms;
    client_session_check_lease(session);
    if (session->phase == SESSION_ENDED) return;
    client_session_set_requested(session, RENEWAL_UNSENT);
    session->sessions->runtime->needs_flush = true;
    if (session->phase != SESSION_OPENING && session->renewals == 0)
        client_session_renew_soon(session);
}

void client_session_acknowledge(struct client_session *session, uint64_t invalidation)
{
    session->invalidation = MAX(session->invalidation, invalidation);
    client_session_renew_soon(session);
}

static void on_timer(struct client_timer *timer)
{
    struct client_session *session = CONTAINER_OF(timer, struct client_session, timer);
    client_session_check_lease(session);
    if (session->phase == SESSION_ENDED) return;
    if (session->renewals == 0 && session->sessions->runtime->now_ms >= session->renew_ms)
        client_session_renew_soon(session);
    client_session_set_timer(session);
}

/* For the calls that open and close a session. */
static void on_deadline(struct client_call *call)
{
    struct client_session *session = call->owner;
    struct refusal refusal;
    locator_explain(session->sessions->locator, &refusal);
    if (session->closing != NULL && session->closing->sends > 0)
        refuse(&refusal, PAWL_OUTCOME_UNKNOWN,
               "the cell did not answer in time; the session ends with its lease at the latest");
    client_session_end(session, refusal.failure);
}

void client_session_draw_nonce(struct client_session *session)
{
    for (size_t i = 0; i < COUNT_OF(session->nonce); i++)
        session->nonce[i] = client_random(session->sessions->runtime);
}

static void init(struct client_session *session, struct client_sessions *sessions,
                 const struct session_settings *settings)
{
    session->sessions = sessions;
    session->context = settings->context;
    session->timer.fire = on_timer;
    session->lease_ms = settings->lease_ms != 0 ? settings->lease_ms : PAWL_DEFAULT_LEASE_MS;
    session->grace_ms = settings->grace_ms != 0 ? settings->grace_ms : PAWL_DEFAULT_GRACE_MS;
    session->label = text_copy(settings->label);
    session->host = settings->host.size > 0 ? text_copy(settings->host) : NULL;
    session->caller = settings->caller.size > 0 ? text_copy(settings->caller) : NULL;
    session->caller_issued_us = settings->caller_issued_us;
    session->renews_on_request = settings->renews_on_request;
    client_session_draw_nonce(session);
    client_queue_init(&session->queue, &sessions->queues, settings->number);
    TAILQ_INSERT_TAIL(&sessions->live, session, entry);
}

struct bytes client_session_secret(const struct client_session *session)
{
    return bytes_of(session->secret, session->has_secret ? sizeof session->secret : 0);
}

struct request client_session_opening_request(const struct client_session *session)
{
    const struct client_sessions *sessions = session->sessions;
    struct origin origin = {.host = text_of(session->host != NULL ? session->host : sessions->host),
                            .pid = sessions->pid,
                            .label = text_of(session->label)};
    if (session->caller != NULL) {
        origin.principal = text_of(session->caller);
        origin.issued_us = session->caller_issued_us;
    }
    struct bytes secret = client_session_secret(session);
    if (session->tenancy != 0)
        return (struct request){METHOD_RESUME, .session = session->target,
                                .resume = {secret, session->tenancy, session->lease_ms, origin}};
    return (struct request){METHOD_CREATE_SESSION, .number = session->queue.confirmed,
                            .create_session = {bytes_of(session->nonce, sizeof session->nonce),
                                               session->lease_ms, origin, secret}};
}

static enum pawl_status check_settings(const struct client_session *session,
                                       const struct session_settings *settings,
                                       struct refusal *refusal)
{
    struct origin origin = {settings->caller, settings->host, .label = settings->label};
    struct request request = {.method = METHOD_CREATE_SESSION,
                              .create_session = {bytes_of(session->nonce, sizeof session->nonce),
                                                 session->lease_ms, origin, settings->secret}};
    if (settings->resume != 0)
        request = (struct request){METHOD_RESUME, .resume = {settings->secret, session->tenancy,
                                                             session->lease_ms, origin}};
    return secret_validate_request(&request, refusal);
}

/* The master tells tenants apart by their connections, so one client must never be two of them. */
static void aim_at(struct client_session *session, uint64_t target)
{
    struct client_sessions *sessions = session->sessions;
    struct failure moved = client_failure(PAWL_SESSION_MOVED, NULL);
    session->target = target;
    struct client_session *former = RB_FIND(client_session_targets, &sessions->by_target, session);
    if (former != NULL) client_session_end(former, moved);
    former = client_sessions_find(sessions, target);
    if (former != NULL &&
        secrets_are_equal(client_session_secret(former), client_session_secret(session)))
        client_session_end(former, moved);
    RB_INSERT(client_session_targets, &sessions->by_target, session);
}

void client_session_begin(struct client_session *session, struct client_sessions *sessions,
                          const struct session_settings *settings, struct client_ticket ticket)
{
    init(session, sessions, settings);
    enum method method = settings->resume != 0 ? METHOD_RESUME : METHOD_CREATE_SESSION;
    if (settings->resume != 0) session->tenancy = client_random(sessions->runtime) | 1;
    session->opening = client_call_create(sessions->runtime, sizeof *session->opening, method, NULL,
                                          TEXT(""), ticket);
    session->opening->owner = session;
    session->opening->on_deadline = on_deadline;
    sessions->opening_count++;

    struct refusal refusal;
    if (check_settings(session, settings, &refusal) != PAWL_OK) {
        client_session_end(session, refusal.failure);
        return;
    }
    session->has_secret = settings->secret.size > 0;
    if (session->has_secret) memcpy(session->secret, settings->secret.data, sizeof session->secret);
    if (settings->resume != 0) aim_at(session, settings->resume);
    locator_note_lease(sessions->locator, session->lease_ms);
    client_session_renew_soon(session);
}

struct session_identity client_session_identity(const struct client_session *session)
{
    return (struct session_identity){session->sessions->locator->cell.id, session->id,
                                     session->queue.confirmed, session->lease_ms};
}

void client_session_resume(struct client_session *session, struct client_sessions *sessions,
                           struct session_identity identity, void *context)
{
    init(session, sessions,
         &(struct session_settings){.context = context,
                                    .lease_ms = identity.lease_ms,
                                    .grace_ms = UINT32_MAX,
                                    .number = identity.number});
    session->id = identity.id;
    session->phase = SESSION_JEOPARDY;
    session->lease_end_ms = sessions->runtime->now_ms;
    RB_INSERT(client_session_ids, &sessions->by_id, session);
    locator_expect_cell(sessions->locator, identity.cell);
    locator_note_lease(sessions->locator, session->lease_ms);
    client_session_renew_soon(session);
}

static void finish_opening(struct client_session *session, struct client_outcome outcome)
{
    if (session->target != 0)
        RB_REMOVE(client_session_targets, &session->sessions->by_target, session);
    session->target = 0;
    outcome.method = session->opening->method;
    client_call_finish(session->opening, &outcome);
    session->opening = NULL;
    session->sessions->opening_count--;
}

void client_session_on_opened(struct client_session *session, const struct result *result)
{
    struct client_sessions *sessions = session->sessions;
    session->id = result->session;
    if (session->id == 0 || RB_INSERT(client_session_ids, &sessions->by_id, session) != NULL) {
        session->id = 0;
        client_session_end(session, client_failure(PAWL_INVALID, "the cell gave a bad session id"));
        return;
    }
    session->phase = SESSION_SAFE;
    session->epoch = sessions->locator->cell.epoch;
    /* The answer to a repeated creation may bring no lease. The session then starts in jeopardy. */
    if (session->lease_end_ms == 0) session->lease_end_ms = sessions->runtime->now_ms;
    /* If the creation was sent twice, the first copy may yet arrive and claim the session for its
     * own connection. An attach outranks it. */
    session->attached = session->opening->sends == 1;
    if (!session->attached) client_session_renew_soon(session);
    if (session->tenancy != 0) client_queue_renumber(&session->queue, result->position);
    sessions->listener->on_opened(session, result);
    finish_opening(session, (struct client_outcome){.result = *result});
    client_queue_wake(&session->queue);
}

static void move_to_ended(struct client_session *session)
{
    struct client_sessions *sessions = session->sessions;
    client_timer_set(sessions->runtime, &session->timer, CLIENT_NEVER);
    if (session->id != 0) RB_REMOVE(client_session_ids, &sessions->by_id, session);
    if (session->renewing) TAILQ_REMOVE(&sessions->renewing, session, renewing_entry);
    session->renewing = false;
    client_session_set_requested(session, RENEWAL_NONE);
    client_queue_stop(&session->queue);
    TAILQ_REMOVE(&sessions->live, session, entry);
    TAILQ_INSERT_TAIL(&sessions->ended, session, entry);
    sessions->runtime->needs_flush = true;
}

void client_session_end(struct client_session *session, struct failure cause)
{
    INVARIANT(session->phase != SESSION_ENDED);
    session->phase = SESSION_ENDED;
    session->attached = false;
    session->end_status = cause.status == PAWL_SESSION_MOVED ? cause.status : PAWL_SESSION_EXPIRED;
    session->why_ended = text_copy(cause.message);
    move_to_ended(session);
    /* Calls that waited for a session that never opened fail for the same cause. */
    struct failure failure = cause;
    if (session->opening != NULL) {
        finish_opening(session, (struct client_outcome){.failure = cause});
    } else {
        failure = client_failure(session->end_status, session->why_ended);
        client_session_emit(session, PAWL_EVENT_EXPIRED, session->end_status);
    }
    session->sessions->listener->on_end(session, failure);
    /* A close succeeds if the session has expired, since the caller wanted it gone. */
    if (session->closing != NULL)
        client_call_fail(session->closing,
                         cause.status == PAWL_SESSION_EXPIRED ? (struct failure){0} : cause);
    session->closing = NULL;
    client_queue_fail_all(&session->queue, failure);
    client_session_retire(session);
}

void client_session_release(struct client_session *session)
{
    client_session_check_lease(session);
    if (session->phase == SESSION_OPENING && client_queue_is_empty(&session->queue))
        client_session_end(session, client_failure(PAWL_NOT_SENT, "the session was closed"));
    session->released = true;
}

void client_session_send_close(struct client_session *session, struct client_ticket ticket)
{
    if (session->phase == SESSION_ENDED) {
        client_ticket_fail(session->sessions->runtime, ticket, (struct failure){0});
        client_session_retire(session);
        return;
    }
    struct request request = {.method = METHOD_CLOSE_SESSION};
    session->closing = &client_queue_add(&session->queue, &request, TEXT(""), ticket)->call;
    session->closing->owner = session;
    session->closing->on_deadline = on_deadline;
}

void client_session_retire(struct client_session *session)
{
    if (session->phase != SESSION_ENDED || !session->released || session->renewals > 0) return;
    TAILQ_REMOVE(&session->sessions->ended, session, entry);
    TAILQ_INSERT_TAIL(&session->sessions->spent, session, entry);
}

void client_session_poison_calls(struct client_session *session, struct failure failure)
{
    session->poisoned = true;
    client_queue_poison(&session->queue, 0);
    if (session->phase == SESSION_OPENING) client_session_end(session, failure);
}

struct failure client_session_obstacle(struct client_session *session, uint64_t now_ms)
{
    session->sessions->runtime->now_ms = now_ms;
    client_session_check_lease(session);
    if (session->poisoned) return client_failure(PAWL_POISONED, "the session was poisoned");
    if (session->phase != SESSION_ENDED) return (struct failure){0};
    return client_failure(session->end_status, session->why_ended);
}

enum pawl_status client_session_state(struct client_session *session, const char **why,
                                      uint64_t now_ms)
{
    static const enum pawl_status statuses[] = {
        [SESSION_OPENING] = PAWL_PENDING,
        [SESSION_SAFE] = PAWL_OK,
        [SESSION_JEOPARDY] = PAWL_IN_DOUBT,
    };
    session->sessions->runtime->now_ms = now_ms;
    client_session_check_lease(session);
    enum pawl_status status =
        session->phase == SESSION_ENDED ? session->end_status : statuses[session->phase];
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
