/* Keeping a session alive, and knowing by our own clock when it may not be. */
#include "client/core/state.h"

#define RENEWALS_PER_LEASE 6
/* Clock rates are within 1% of true, and the two ends may err in opposite ways. */
#define DRIFT_DIVISOR 50
/* Renewals fall on a grid this much finer than their period, so that many sessions share a write.
 */
#define RENEWAL_GRID 16

static void set_timer(struct client_session *session)
{
    uint64_t due_ms = session->lease_end_ms;
    if (session->phase == SESSION_JEOPARDY) due_ms += session->grace_ms;
    if (session->attached && session->renewals == 0 && !session->renewing)
        due_ms = earlier_ms(due_ms, session->renew_ms);
    client_timer_set(session->client, &session->timer, due_ms);
}

static void expire(struct client_session *session)
{
    struct refusal why, refusal;
    client_peers_explain(session->client, &why);
    refuse(&refusal, PAWL_SESSION_EXPIRED,
           "the session expired after its lease and its grace period had run out: %s", why.message);
    client_session_end(session, refusal.failure);
}

/* A timer that has not fired proves nothing, since the thread may have been stopped. So every use
 * of a lease starts here. */
void client_lease_judge(struct client_session *session)
{
    uint64_t now_ms = session->client->now_ms;
    if (now_ms < session->lease_end_ms) return;
    if (session->phase == SESSION_SAFE) {
        session->phase = SESSION_JEOPARDY;
        client_caches_drop(session);
        set_timer(session);
        client_session_emit(session, PAWL_EVENT_JEOPARDY, PAWL_IN_DOUBT);
    }
    if (session->phase == SESSION_JEOPARDY && now_ms >= session->lease_end_ms + session->grace_ms)
        expire(session);
}

void client_lease_renew_soon(struct client_session *session)
{
    if (!session->renewing) TAILQ_INSERT_TAIL(&session->client->renewing, session, renewing_entry);
    session->renewing = true;
    session->client->needs_flush = true;
}

void client_lease_on_timer(struct client_timer *timer)
{
    struct client_session *session = CONTAINER_OF(timer, struct client_session, timer);
    client_lease_judge(session);
    if (session->phase == SESSION_ENDED) return;
    if (session->renewals == 0 && session->client->now_ms >= session->renew_ms)
        client_lease_renew_soon(session);
    set_timer(session);
}

void client_lease_on_detached(struct client_session *session)
{
    session->attached = false;
    client_caches_drop(session);
    client_queue_rewind(session);
}

void client_lease_draw_nonce(struct client_session *session)
{
    for (size_t i = 0; i < COUNT_OF(session->nonce); i++)
        session->nonce[i] = client_random(session->client);
}

static void describe_creation(struct client_session *session, struct request *request)
{
    request->method = METHOD_CREATE_SESSION;
    request->create_session.nonce = bytes_of(session->nonce, sizeof session->nonce);
    request->create_session.lease_ms = session->lease_ms;
    request->number = session->confirmed;
    request->create_session.origin = (struct origin){.host = text_of(session->client->host),
                                                     .pid = session->client->pid,
                                                     .label = text_of(session->label)};
    session->opening->sends++;
}

static void send_renewal(struct client_session *session)
{
    struct client *client = session->client;
    struct request request = {
        .session = session->id, .epoch = client->epoch, .confirmed = session->confirmed};
    if (session->phase == SESSION_OPENING) {
        describe_creation(session, &request);
    } else if (session->attached) {
        request.method = METHOD_KEEPALIVE;
        request.keepalive.invalidation = session->invalidation;
    } else {
        request.method = METHOD_ATTACH;
        request.attach.attempt = ++session->attempt;
        session->attached = true;
        session->invalidation = 0;
        client_watches_resume(session);
        client_queue_wake(session);
    }
    session->renewals++;
    client_link_ask(client, client->master, &request, session);
}

void client_leases_send(struct client *client)
{
    struct client_session *session;
    while ((session = TAILQ_FIRST(&client->renewing)) != NULL) {
        TAILQ_REMOVE(&client->renewing, session, renewing_entry);
        session->renewing = false;
        send_renewal(session);
    }
}

static void recover(struct client_session *session)
{
    session->phase = SESSION_SAFE;
    client_session_emit(session, PAWL_EVENT_SAFE, PAWL_OK);
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &session->handles) client_lock_deliver(handle);
    client_queue_wake(session);
}

/* The master counts from when the request arrived. We count from when it left, so our lease ends
 * first however slowly the answer travels. */
static void extend(struct client_session *session, uint64_t sent_ms, uint32_t lease_ms)
{
    uint64_t period_ms = session->lease_ms / RENEWALS_PER_LEASE;
    uint64_t renew_ms = sent_ms + period_ms;
    session->renew_ms = renew_ms - renew_ms % (period_ms / RENEWAL_GRID);
    uint64_t end_ms = sent_ms + lease_ms - lease_ms / DRIFT_DIVISOR;
    if (lease_ms == 0 || end_ms <= session->lease_end_ms) return;
    session->lease_end_ms = end_ms;
    if (session->client->now_ms >= end_ms || session->phase == SESSION_OPENING) return;
    if (session->phase == SESSION_JEOPARDY) recover(session);
    client_session_emit(session, PAWL_EVENT_RENEWED, PAWL_OK);
}

void client_lease_on_evicted(struct client_session *session)
{
    if (session->evicted) return;
    session->evicted = true;
    client_caches_drop(session);
    client_session_emit(session, PAWL_EVENT_EVICTED, PAWL_SESSION_EVICTED);
    struct failure failure = client_failure(PAWL_SESSION_EVICTED, NULL);
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &session->handles) client_lock_give_up(handle, failure);
    client_watches_end(session, failure);
}

static void note_epoch(struct client_session *session)
{
    if (session->epoch == session->client->epoch) return;
    session->epoch = session->client->epoch;
    client_session_emit(session, PAWL_EVENT_FAILED_OVER, PAWL_OK);
    struct client_handle *handle;
    RB_FOREACH (handle, client_handles, &session->handles)
        client_handle_emit(handle, (struct client_event){.type = PAWL_EVENT_FAILED_OVER});
}

void client_lease_on_answer(const struct client_exchange *exchange,
                            const struct client_outcome *outcome)
{
    struct client_session *session = exchange->session;
    client_lease_judge(session);
    session->renewals--;
    if (session->phase == SESSION_ENDED) {
        client_session_retire(session);
        return;
    }
    /* An earlier try made a session that expired before we heard of it. It held nothing. */
    if (session->phase == SESSION_OPENING && outcome->failure.status == PAWL_SESSION_EXPIRED) {
        client_lease_draw_nonce(session);
        client_lease_renew_soon(session);
        return;
    }
    if (outcome->failure.status != PAWL_OK) {
        client_session_end(session, outcome->failure);
        return;
    }
    extend(session, exchange->sent_ms, outcome->result.lease_ms);
    if (session->phase == SESSION_OPENING) client_session_on_opened(session, &outcome->result);
    if (session->phase == SESSION_ENDED) return;
    note_epoch(session);
    if (outcome->result.evicted) client_lease_on_evicted(session);
    set_timer(session);
}
