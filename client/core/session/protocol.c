#include "client/core/session/protocol.h"

#include "client/core/session/older_cell.h"

#define RENEWALS_PER_LEASE 6
/* Clock rates are within 1% of true, and the two ends may err in opposite ways. */
#define DRIFT_DIVISOR 50
/* Renewals fall on a grid this much finer than their period, so that sessions share writes. */
#define RENEWAL_GRID 16

struct locator_demand client_sessions_demand(const struct client_sessions *sessions)
{
    return (struct locator_demand){
        .sessions = !TAILQ_EMPTY(&sessions->live),
        .callers = sessions->opening_count > 0 || sessions->requested_count > 0 ||
                   sessions->queues.call_count > 0,
    };
}

static void send_renewal(struct client_session *session)
{
    const struct client_sessions *sessions = session->sessions;
    struct request request = {.session = session->id, .confirmed = session->queue.confirmed};
    if (session->phase == SESSION_OPENING) {
        request = client_session_opening_request(session);
        session->opening->sends++;
    } else if (session->attached) {
        request.method = METHOD_KEEPALIVE;
        request.keepalive.invalidation = session->invalidation;
    } else {
        request.method = METHOD_ATTACH;
        request.attach.attempt = ++session->attempt;
        request.attach.tenancy = session->tenancy;
        request.attach.secret = client_session_secret(session);
        session->attached = true;
        session->invalidation = 0;
        sessions->listener->on_attach(session);
        client_queue_wake(&session->queue);
    }
    request.epoch = sessions->locator->cell.epoch;
    session->renewals++;
    if (session->phase != SESSION_OPENING && session->requested == RENEWAL_UNSENT)
        client_session_set_requested(session, RENEWAL_SENT);
    if (session->requested != RENEWAL_NONE || session->renews_on_request)
        client_link_ask_for_caller(locator_master(sessions->locator), &request, session);
    else
        client_link_ask(locator_master(sessions->locator), &request, NULL, session);
}

void client_session_leave(struct client_session *session)
{
    if (session->phase == SESSION_ENDED) {
        client_session_retire(session);
        return;
    }
    if (session->requested == RENEWAL_UNSENT && session->phase != SESSION_OPENING &&
        locator_master(session->sessions->locator) != NULL)
        send_renewal(session);
    client_session_end(session, client_failure(PAWL_SESSION_EXPIRED, "the session was abandoned"));
}

void client_sessions_send_renewals(struct client_sessions *sessions)
{
    struct client_session *session;
    while ((session = TAILQ_FIRST(&sessions->renewing)) != NULL) {
        TAILQ_REMOVE(&sessions->renewing, session, renewing_entry);
        session->renewing = false;
        send_renewal(session);
    }
}

bool client_sessions_can_send(const struct client_sessions *sessions)
{
    const struct client_link *master = locator_master(sessions->locator);
    return master != NULL && !TAILQ_EMPTY(&sessions->queues.ready) &&
           !client_link_is_congested(master);
}

void client_sessions_send_calls(struct client_sessions *sessions)
{
    while (client_sessions_can_send(sessions)) {
        struct call_queue *queue = client_queues_take_ready(&sessions->queues);
        const struct client_session *session = CONTAINER_OF(queue, struct client_session, queue);
        /* Calls wait during jeopardy. A close cannot, since an evicted session is never safe. */
        if (session->attached && (session->phase == SESSION_SAFE || session->released))
            client_queue_send(queue, session->id);
    }
}

void client_sessions_on_master(struct client_sessions *sessions)
{
    struct client_session *session;
    TAILQ_FOREACH (session, &sessions->live, entry) client_session_renew_soon(session);
}

void client_sessions_on_master_lost(struct client_sessions *sessions)
{
    struct client_session *session, *next;
    TAILQ_FOREACH (session, &sessions->live, entry) {
        session->renewals = 0;
        session->attached = false;
        sessions->listener->on_cut_off(session);
        client_queue_rewind(&session->queue);
    }
    TAILQ_FOREACH_SAFE (session, &sessions->ended, entry, next) {
        session->renewals = 0;
        client_session_retire(session);
    }
}

void client_sessions_on_new_cell(struct client_sessions *sessions)
{
    struct failure failure = client_failure(
        PAWL_SESSION_EXPIRED, "the session ended when the cell was restored from a backup");
    struct client_session *session, *next;
    TAILQ_FOREACH_SAFE (session, &sessions->live, entry, next)
        if (session->phase != SESSION_OPENING) client_session_end(session, failure);
}

/* Open sessions go on trying until they expire, since a new certificate may end the refusals. */
void client_sessions_on_refused(struct client_sessions *sessions, struct failure failure)
{
    struct client_session *session, *next;
    TAILQ_FOREACH_SAFE (session, &sessions->live, entry, next) {
        if (session->phase == SESSION_OPENING || session->released)
            client_session_end(session, failure);
        else
            client_queue_refuse_unsent(&session->queue, failure);
    }
}

/* An ended session's requests are turned away too, which must not cost the others their link. */
bool client_sessions_on_misdirected(const struct link_answer *answer)
{
    struct client_session *session = answer->exchange.asker;
    const struct failure *failure = &answer->outcome.failure;
    if (session == NULL) return answer->exchange.call != NULL;
    /* Another process has attached this session. The refusal names the attempt to outbid. */
    if (answer->outcome.method == METHOD_ATTACH && failure->status == PAWL_NOT_ATTACHED)
        session->attempt = MAX(session->attempt, failure->detail);
    return session->phase != SESSION_ENDED;
}

/* The master counts a lease from when the request arrived. We count from when it left, so our lease
 * ends first however slowly the answer travels. */
static void extend_lease(struct client_session *session, uint64_t sent_ms, uint32_t lease_ms)
{
    uint64_t period_ms = session->lease_ms / RENEWALS_PER_LEASE;
    uint64_t renew_ms = sent_ms + period_ms;
    session->renew_ms = renew_ms - renew_ms % (period_ms / RENEWAL_GRID);
    if (session->renews_on_request) session->renew_ms = CLIENT_NEVER;
    uint64_t end_ms = sent_ms + lease_ms - lease_ms / DRIFT_DIVISOR;
    if (lease_ms == 0 || end_ms < session->lease_end_ms) return;
    /* A caller who asked must hear of it, even within the millisecond of the last renewal. */
    if (end_ms == session->lease_end_ms && session->requested == RENEWAL_NONE) return;
    session->lease_end_ms = end_ms;
    if (session->sessions->runtime->now_ms >= end_ms || session->phase == SESSION_OPENING) return;
    if (session->phase == SESSION_JEOPARDY) {
        session->phase = SESSION_SAFE;
        client_session_emit(session, PAWL_EVENT_SAFE, PAWL_OK);
        session->sessions->listener->on_safe(session);
        client_queue_wake(&session->queue);
    }
    client_session_emit(session, PAWL_EVENT_RENEWED, PAWL_OK);
}

static void on_evicted(struct client_session *session)
{
    if (session->evicted) return;
    session->evicted = true;
    client_session_emit(session, PAWL_EVENT_EVICTED, PAWL_SESSION_EVICTED);
    session->sessions->listener->on_evicted(session);
}

static void note_epoch(struct client_session *session)
{
    uint64_t epoch = session->sessions->locator->cell.epoch;
    if (session->epoch == epoch) return;
    session->epoch = epoch;
    client_session_emit(session, PAWL_EVENT_FAILED_OVER, PAWL_OK);
    session->sessions->listener->on_failed_over(session);
}

static void on_renewal_answer(struct client_session *session, const struct link_answer *answer)
{
    const struct client_outcome *outcome = &answer->outcome;
    client_session_check_lease(session);
    session->renewals--;
    if (session->phase == SESSION_ENDED) {
        client_session_retire(session);
        return;
    }
    /* An earlier try made a session that expired before we heard of it. That session held nothing,
     * so we ask for another. */
    if (outcome->method == METHOD_CREATE_SESSION && session->phase == SESSION_OPENING &&
        outcome->failure.status == PAWL_SESSION_EXPIRED) {
        client_session_draw_nonce(session);
        client_session_renew_soon(session);
        return;
    }
    /* Our own close may have ended it. That is answered once its locks and nodes have gone, so it
     * is awaited even if it has yet to be sent again. */
    if (outcome->failure.status == PAWL_SESSION_EXPIRED && session->closing != NULL &&
        session->closing->sends > 0) {
        session->renew_ms = CLIENT_NEVER;
        client_session_set_requested(session, RENEWAL_NONE);
        return;
    }
    if (outcome->failure.status != PAWL_OK) {
        client_session_end(session, older_cell_explain(outcome->failure));
        return;
    }
    extend_lease(session, answer->exchange.sent_ms, outcome->result.lease_ms);
    if (session->phase == SESSION_OPENING) client_session_on_opened(session, &outcome->result);
    if (session->phase == SESSION_ENDED) return;
    note_epoch(session);
    if (outcome->result.evicted) on_evicted(session);
    if (session->renewals == 0 && session->requested == RENEWAL_SENT)
        client_session_set_requested(session, RENEWAL_NONE);
    if (session->renewals == 0 && session->requested == RENEWAL_UNSENT)
        client_session_renew_soon(session);
    client_session_set_timer(session);
}

static void on_call_answer(struct client_call *call, const struct link_answer *answer)
{
    struct queued_call *queued = CONTAINER_OF(call, struct queued_call, call);
    struct client_session *session = CONTAINER_OF(queued->queue, struct client_session, queue);
    bool expired = answer->outcome.failure.status == PAWL_SESSION_EXPIRED;
    client_session_check_lease(session);
    if (session->phase == SESSION_ENDED) return;
    if (call == session->closing) {
        session->closing = NULL;
        client_call_finish(call, expired ? &(struct client_outcome){.method = call->method}
                                         : &answer->outcome);
        client_session_end(session, client_failure(PAWL_SESSION_EXPIRED, "the session was closed"));
    } else if (expired || answer->outcome.failure.status == PAWL_SESSION_MOVED) {
        client_session_end(session, answer->outcome.failure);
    } else {
        client_queue_on_answer(queued, answer, session->id);
    }
}

void client_sessions_on_answer(const struct link_answer *answer)
{
    if (answer->exchange.asker != NULL)
        on_renewal_answer(answer->exchange.asker, answer);
    else if (answer->exchange.call != NULL)
        on_call_answer(answer->exchange.call, answer);
}

struct client_session *client_sessions_on_notice(struct client_sessions *sessions,
                                                 const struct notice *notice)
{
    struct client_session *session = client_sessions_find(sessions, notice->session);
    if (session == NULL) return NULL;
    client_session_check_lease(session);
    if (session->phase == SESSION_ENDED) return NULL;
    if (notice->type != NOTICE_ENDED) return session;
    if (notice->status == PAWL_SESSION_EVICTED)
        on_evicted(session);
    else if (notice->status == PAWL_SESSION_MOVED)
        client_session_end(session, client_failure(PAWL_SESSION_MOVED, NULL));
    else if (notice->status == PAWL_DENIED)
        client_session_end(
            session,
            client_failure(PAWL_SESSION_EXPIRED, "the gateway may no longer act for this caller"));
    else
        client_session_end(session, client_failure(PAWL_SESSION_EXPIRED,
                                                   "the session expired: its lease ran out"));
    return NULL;
}
