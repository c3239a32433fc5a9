/* The one file that knows all the master's parts. It routes requests and applied entries to them,
 * and keeps the queues of sessions that have something waiting. */
#include "cell/core/master/master.h"

#include "cell/core/master/audit_trail.h"
#include "cell/core/master/callers.h"
#include "cell/core/master/creations.h"
#include "cell/core/master/follow_ups.h"
#include "cell/core/master/lapses.h"
#include "cell/core/master/master_session.h"
#include "common/api/carried.h"
#include "common/api/secret.h"
#include "common/base/invariant.h"

#include <stdlib.h>
#include <sys/param.h>

#define DEFAULT_GATHER_MS 3
#define DEFAULT_BATCH_BYTES ((size_t)256 * 1024)
#define DEFAULT_PIPELINE_BYTES ((size_t)1024 * 1024)
#define DEFAULT_SWEEP_BUDGET 128
#define EXPIRIES_PER_TURN 1024
/* In the units of watches.h. It takes a few milliseconds. */
#define EFFORT_PER_TURN ((size_t)2 * 1024 * 1024)

struct session_queue {
    TAILQ_HEAD(, session_place) places;
    size_t count;
    bool due; /* Something has happened that may let one of them go on. */
};

struct master {
    struct master_context context;
    uint64_t epoch;
    struct machine_observer observer;
    size_t session_count;
    uint64_t last_taken_over; /* A session's id, as is the next. */
    uint64_t last_checked;

    /* The parts. Each uses only those above it. */
    struct batches batches;
    struct read_barrier barrier;
    struct timers timers;
    struct cache *cache;
    struct clients clients;
    struct leases leases;
    struct delay_timers delays;
    struct cleanup cleanup;
    struct lapses lapses;
    struct follow_ups follow_ups;
    struct creations creations;
    struct carriers carriers;
    struct renewals renewals;
    struct changes changes;
    struct watches watches;
    struct reports reports;
    struct reads reads;
    struct order order;

    struct session_queue blocked; /* Those whose next change or sweep may not be entered yet. */
    struct session_queue sending; /* Those for which order_has_output. */
    uint64_t cache_progress;      /* As it was when the blocked were last tried. */
    struct session_queue acting;  /* Those that are attached, and that gateways hold for callers. */
    uint64_t callers_stamp;       /* As it was when those were last reviewed. */
};

static uint64_t now(const struct master *master)
{
    return master->context.runtime->now_ms;
}

static void set_queued(struct session_queue *queue, struct session_place *place, bool queued)
{
    if (place->queued == queued) return;
    place->queued = queued;
    queue->count += queued ? 1 : -1;
    if (queued)
        TAILQ_INSERT_TAIL(&queue->places, place, in_queue);
    else
        TAILQ_REMOVE(&queue->places, place, in_queue);
}

static void wake(struct session_queue *queue)
{
    if (queue->count > 0) queue->due = true;
}

/* Call after anything that may have changed what a session that has not ended is waiting for. */
static void requeue(struct master *master, struct master_session *own)
{
    set_queued(&master->blocked, &own->blocked, own->order.changes.blocked_count > 0);
    set_queued(&master->sending, &own->sending, order_has_output(&own->order));
}

/* Call in place of requeue if the session may have been sent an answer. */
static void requeue_after_answer(struct master *master, struct master_session *own)
{
    watches_note_output(&own->order.watches);
    requeue(master, own);
    if (own->order.watches.owes_watched) wake(&master->sending);
}

/* Sessions. */

static struct master_session *add_session(struct master *master, struct session *session)
{
    master->session_count++;
    return master_session_create(&master->context, &master->leases, session);
}

/* Refuses its unanswered requests with `status`, or with PAWL_OK forgets them. */
static void drop_requests(struct master *master, struct master_session *own,
                          enum pawl_status status)
{
    if (own->mailbox.client == NULL) return;
    if (own->order.changes.blocked_count > 0) set_queued(&master->blocked, &own->blocked, false);
    set_queued(&master->sending, &own->sending, false);
    order_drop(&master->order, &own->order, status);
    renewals_drop(&master->renewals, &own->renewals, status);
}

/* The client sends its unanswered requests again after its next attach. */
static void detach(struct master *master, struct master_session *own)
{
    if (own->mailbox.client == NULL) return;
    drop_requests(master, own, PAWL_OK);
    own->closing = false;
    set_queued(&master->acting, &own->acting, false);
    mailbox_detach(&own->mailbox);
}

static void attach(struct master *master, struct master_session *own, struct master_client *client)
{
    detach(master, own);
    mailbox_attach(&own->mailbox, client);
    if (own->mailbox.session->origin.gateway.size == 0) return;
    set_queued(&master->acting, &own->acting, true);
    /* Unless the session has ended, it has just passed callers_check. */
    if (own->mailbox.session->state != SESSION_ENDED)
        own->mailbox.principal->usage->is_known = true;
}

/* Cuts off each session whose gateway may no longer act for its caller. Like that of a revoked
 * certificate, it cannot attach again, and keeps its locks until its lease ends. */
static void review_callers(struct master *master)
{
    master->callers_stamp = callers_stamp(&master->context);
    struct session_place *place = NULL;
    struct session_place *next = NULL;
    TAILQ_FOREACH_SAFE (place, &master->acting.places, in_queue, next) {
        struct master_session *own = OWNER(place, acting);
        const struct session *session = own->mailbox.session;
        if (session->state == SESSION_ENDED || callers_may_stay(&own->mailbox)) continue;
        struct client_connection *connection = mailbox_connection(&own->mailbox);
        detach(master, own);
        reply_notice(
            connection,
            &(struct notice){.type = NOTICE_ENDED, .session = session->id, .status = PAWL_DENIED});
    }
}

static void review_callers_if_due(struct master *master)
{
    if (master->callers_stamp != callers_stamp(&master->context)) review_callers(master);
}

static void remove_session(struct master *master, struct master_session *own)
{
    detach(master, own);
    lease_cancel(&master->leases, &own->lease);
    cache_forget(master->cache, &own->copies);
    cleanup_forget(&master->cleanup, &own->cleanup);
    carriers_forget(&master->carriers, own->mailbox.session);
    set_queued(&master->blocked, &own->blocked, false);
    session_changes_free(&master->changes, &own->order.changes);
    own->mailbox.session->lease = NULL;
    master->session_count--;
    free(own);
}

/* The entry that ends the session has just been entered. */
static void follow_end(struct master *master, struct master_session *own)
{
    if (!own->blocked.queued) cleanup_follow_end(&master->cleanup, &own->cleanup);
}

/* Requests. */

static void on_renewal(struct master *master, struct master_session *own, uint32_t id,
                       const struct request *request)
{
    uint32_t lease_ms = lease_extend(&master->leases, &own->lease, now(master));
    renewals_add(&master->renewals,
                 (struct lease_renewal){&own->renewals, id, request->method, lease_ms});
    changes_on_confirmed(&master->changes, &own->order.changes, request->confirmed);
}

static bool has_secret(const struct session *session, struct bytes shown)
{
    uint8_t hash[PAWL_SECRET_SIZE];
    return !session->carried && secrets_are_equal(session->secret, secret_hash(shown, hash));
}

static enum pawl_status check_tenant(const struct session *session, const struct request *attach)
{
    if (!has_secret(session, attach->attach.secret)) return PAWL_SESSION_EXPIRED;
    /* A late copy of a resume can bring its tenancy back, but never that tenancy's numbers. */
    bool is_current = attach->attach.tenancy == session->tenancy.id &&
                      attach->confirmed >= session->tenancy.number;
    return is_current ? PAWL_OK : PAWL_SESSION_MOVED;
}

static void on_attach(struct master *master, struct master_session *own,
                      struct master_client *client, uint32_t id, const struct request *request)
{
    enum pawl_status status = check_tenant(own->mailbox.session, request);
    if (status != PAWL_OK) {
        reply_status(client->connection, id, status, 0);
        return;
    }
    if (request->attach.attempt <= own->attempt) {
        struct refusal refusal;
        refuse(&refusal, PAWL_NOT_ATTACHED, "a later attach has been seen: raise the attempt");
        refusal.failure.detail = own->attempt;
        reply_refusal(client->connection, id, &refusal.failure);
        return;
    }
    if (own->attempt == 0)
        leases_on_arrival(&master->leases, &own->lease,
                          master->context.frontend->admission.statistics.admitted, now(master));
    own->attempt = request->attach.attempt;
    attach(master, own, client);
    /* A client empties its cache before it attaches. */
    cache_forget(master->cache, &own->copies);
    on_renewal(master, own, id, request);
}

/* The session must not expire while its resume is on the way through the log. */
static void renew_for_resume(struct master *master, const struct master_client *client,
                             const struct request *request)
{
    const struct session *session = sessions_find(master->context.sessions, request->session);
    struct origin origin = callers_origin(client->connection, request->resume.origin);
    struct refusal refusal;
    if (session != NULL && session->secret.size > 0 &&
        has_secret(session, request->resume.secret) &&
        text_equal(session->origin.principal, origin.principal) &&
        (session->origin.gateway.size > 0 || origin.gateway.size == 0) &&
        callers_check(&master->context, client->connection, &origin, &refusal) == PAWL_OK)
        lease_extend(&master->leases, session->lease, now(master));
}

/* A close that finds its session ended waits for the last sweep too, so that a caller who lost the
 * first reply still finds its locks and nodes gone. One waits at most: that of the newest
 * connection. */
static bool await_sweep(struct master *master, const struct session *session,
                        struct master_client *client, uint32_t id)
{
    struct master_session *own = master_session_of(session);
    if (!text_equal(acting_holder(&session->origin),
                    client_connection_principal(client->connection)))
        return false;
    if (own->closing) {
        struct client_connection *waiting = mailbox_connection(&own->mailbox);
        if (waiting->serial >= client->connection->serial) return false;
        reply_status(waiting, own->closing_id, PAWL_SESSION_EXPIRED, 0);
    }
    attach(master, own, client);
    own->closing = own->closed_late = true;
    own->closing_id = id;
    return true;
}

/* The session that the request may act for; or NULL, having seen to its refusal. */
static struct master_session *session_for(struct master *master, struct master_client *client,
                                          uint32_t id, const struct request *request)
{
    /* Saying that a session is gone needs no barrier. The request names our epoch, so the session
     * cannot be one that a later master has made. */
    const struct session *session = sessions_find(master->context.sessions, request->session);
    if (session == NULL || session->state == SESSION_ENDED) {
        bool closes = session != NULL && request->method == METHOD_CLOSE_SESSION;
        if (!closes || !await_sweep(master, session, client, id))
            reply_status(client->connection, id, PAWL_SESSION_EXPIRED, 0);
        return NULL;
    }
    struct master_session *own = master_session_of(session);
    if (own->mailbox.client == client) return own;
    /* A caller may have resumed a session that a gateway held. That gateway is told of the move. */
    if (request->method == METHOD_ATTACH && session->secret.size > 0 &&
        check_tenant(session, request) == PAWL_SESSION_MOVED)
        return own;
    struct refusal refusal;
    if (callers_check(&master->context, client->connection, &session->origin, &refusal) !=
        PAWL_OK) {
        reply_refusal(client->connection, id, &refusal.failure);
        return NULL;
    }
    if (request->method == METHOD_ATTACH) return own;
    reply_status(client->connection, id, PAWL_NOT_ATTACHED, 0);
    return NULL;
}

void master_on_request(struct master *master, struct client_connection *connection,
                       const struct rpc_message *message, const struct request *request)
{
    struct master_client *client =
        master_client_of(&master->context.frontend->admission, connection);
    if (request->epoch != master->epoch) {
        reply_status(connection, message->id, PAWL_WRONG_EPOCH, master->epoch);
        return;
    }
    if (request->method == METHOD_RESUME) renew_for_resume(master, client, request);
    if (request->method == METHOD_CREATE_SESSION || request->method == METHOD_RESUME) {
        creations_on_request(&master->creations, client, message->id, request);
        return;
    }
    struct master_session *own = session_for(master, client, message->id, request);
    if (own == NULL) return;
    if (methods[request->method].class == CLASS_CHANGE) {
        bool entered = order_on_change(&master->order, &own->order, message, request);
        if (entered && request->method == METHOD_CLOSE_SESSION) follow_end(master, own);
        if (request->number <= own->mailbox.session->results.applied)
            requeue_after_answer(master, own);
    } else if (methods[request->method].class == CLASS_READ) {
        if (request->method == METHOD_RENEW)
            carriers_on_renewal(&master->carriers, own->mailbox.session, request);
        order_on_read(&master->order, &own->order, message, request);
    } else if (request->method == METHOD_ATTACH) {
        on_attach(master, own, client, message->id, request);
    } else {
        cache_on_acknowledged(master->cache, &own->copies, request->keepalive.invalidation);
        on_renewal(master, own, message->id, request);
    }
    requeue(master, own);
}

bool master_wants_input(const struct master *master, const struct client_connection *connection)
{
    return !clients_must_wait_for_log(&master->clients, connection);
}

void master_on_room(struct master *master)
{
    wake(&master->sending);
}

void master_on_closed(struct master *master, struct client_connection *connection)
{
    struct master_client *client = connection->master;
    if (client == NULL) return;
    while (!LIST_EMPTY(&client->mailboxes))
        detach(master, OWNER(LIST_FIRST(&client->mailboxes), mailbox));
    creations_on_client_closed(client);
    master_client_free(client);
}

/* Entries as they apply. */

/* The entry was chosen, so this replica was still master after the request came. The lease that
 * the reply grants therefore needs no barrier. */
static void answer_creator(struct master *master, struct master_session *own,
                           struct creator creator, enum method method)
{
    const struct session *session = own->mailbox.session;
    struct refusal refusal;
    /* A caller may have become a stranger while the entry was in the log. */
    if (callers_check(&master->context, creator.client->connection, &session->origin, &refusal) !=
        PAWL_OK) {
        reply_refusal(creator.client->connection, creator.id, &refusal.failure);
        return;
    }
    /* A late copy of the request, on an older connection, must not take the session back there. */
    const struct master_client *current = own->mailbox.client;
    if (own->attempt == 0 &&
        (current == NULL || current->connection->serial < creator.client->connection->serial))
        attach(master, own, creator.client);
    /* Extend the lease only on the session's current connection. Cache invalidations travel on it,
     * so a renewal on another could let the client keep a stale copy. */
    struct result result = {.session = session->id,
                            .epoch = master->epoch,
                            .position = session->results.applied,
                            .revision = handles_revision(master->context.handles),
                            .last_handle =
                                handles_last_handle(master->context.handles, session->id)};
    if (own->mailbox.client == creator.client)
        result.lease_ms = lease_extend(&master->leases, &own->lease, now(master));
    reply_result(creator.client->connection, creator.id, method, &result);
}

static void on_created(void *context, struct session *session, const struct failure *failure)
{
    struct master *master = context;
    struct creator creator = creations_take_first(&master->creations);
    if (session != NULL && session->lease == NULL) {
        add_session(master, session);
        master->context.statistics->sessions_created++;
    }
    if (creator.client == NULL) return;
    if (session != NULL)
        answer_creator(master, master_session_of(session), creator, METHOD_CREATE_SESSION);
    else
        reply_refusal(creator.client->connection, creator.id, failure);
}

static void dismiss_former_tenant(struct master *master, struct master_session *own)
{
    mailbox_notify(&own->mailbox,
                   (struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_MOVED});
    drop_requests(master, own, PAWL_SESSION_MOVED);
    detach(master, own);
    changes_on_moved(&master->changes, &own->order.changes);
    lease_on_moved(&master->leases, &own->lease, now(master));
    own->attempt = 0;
}

static void on_resumed(void *context, struct session *session, bool moved,
                       const struct failure *failure)
{
    struct master *master = context;
    struct creator creator = creations_take_first(&master->creations);
    if (moved) dismiss_former_tenant(master, master_session_of(session));
    if (creator.client == NULL) return;
    if (session != NULL)
        answer_creator(master, master_session_of(session), creator, METHOD_RESUME);
    else
        reply_refusal(creator.client->connection, creator.id, failure);
}

static void on_began(void *context, struct session *session)
{
    struct master *master = context;
    add_session(master, session);
    master->context.statistics->sessions_created++;
}

/* Passes on news of a carried session's handle, or with none of the session itself. */
static void tell_carriers(struct master *master, uint64_t carried, struct notice notice)
{
    notice.type = NOTICE_CARRIED;
    notice.carried = carried;
    carrier_array listening = carriers_listening(&master->carriers, carried);
    for (size_t i = 0; i < listening.count; i++) {
        const struct session *carrier = sessions_find(master->context.sessions, listening.items[i]);
        if (carrier != NULL && carrier->state != SESSION_ENDED)
            mailbox_notify(&master_session_of(carrier)->mailbox, notice);
    }
}

static void on_caused(void *context, struct consequences consequences)
{
    struct master *master = context;
    delay_timers_start(&master->delays, consequences);
    follow_ups_add(&master->follow_ups, consequences);
    for (size_t i = 0; i < consequences.notices.count; i++) {
        const struct notice *notice = &consequences.notices.items[i];
        struct session *session = sessions_find(master->context.sessions, notice->session);
        if (notice->type == NOTICE_GRANTED) master->context.statistics->lock_grants++;
        if (session == NULL || session->state == SESSION_ENDED) continue;
        if (session->carried)
            tell_carriers(master, session->id, *notice);
        else
            mailbox_notify(&master_session_of(session)->mailbox, *notice);
    }
}

static void on_changed(void *context, const struct applied_change *change)
{
    struct master *master = context;
    struct master_session *own = master_session_of(change->session);
    enum method method = change->request->method;
    review_callers_if_due(master);
    audit_trail_on_change(&master->context, change);
    if (method == METHOD_CLOSE)
        cache_on_handle_closed(master->cache, &own->copies, change->request->handle);
    /* Another request may share the wait that was given up. */
    if (method == METHOD_UNLOCK && change->result != NULL && change->request->unlock.token == 0)
        tell_carriers(master, change->request->carried.session,
                      (struct notice){.handle = carried_handle(change->request->path)});
    uint32_t id = 0;
    if (!changes_on_applied(&master->changes, &own->order.changes, &id)) return;
    if (method == METHOD_CLOSE_SESSION && change->result != NULL) {
        own->closing = true;
        own->closing_id = id;
        return;
    }
    order_reply_to_change(&master->order, &own->order, id, method, change->outcome);
    requeue_after_answer(master, own);
}

static void on_revoked(void *context)
{
    struct master *master = context;
    admission_close_revoked(&master->context.frontend->admission);
    review_callers(master);
}

static void on_evicted(void *context, struct session *session)
{
    tell_carriers(context, session->id, (struct notice){0});
    mailbox_notify(&master_session_of(session)->mailbox,
                   (struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EVICTED});
}

/* An ended session stays attached until it is swept, for the reply to close_session. */
static void on_ended(void *context, struct session *session, bool expired)
{
    struct master *master = context;
    struct master_session *own = master_session_of(session);
    if (expired) {
        audit_trail_on_expiry(&master->context, session, own->mailbox.client != NULL);
        mailbox_notify(&own->mailbox,
                       (struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EXPIRED});
    }
    tell_carriers(master, session->id, (struct notice){0});
    drop_requests(master, own, PAWL_SESSION_EXPIRED);
    lease_cancel(&master->leases, &own->lease);
    cache_forget(master->cache, &own->copies);
    cleanup_schedule(&master->cleanup, &own->cleanup);
}

static void on_swept(void *context, struct session *session, bool finished)
{
    struct master *master = context;
    struct master_session *own = master_session_of(session);
    cleanup_on_swept(&master->cleanup, &own->cleanup);
    if (session->state != SESSION_ENDED) return;
    if (!finished) {
        cleanup_schedule(&master->cleanup, &own->cleanup);
        return;
    }
    if (own->closing && own->closed_late)
        reply_status(mailbox_connection(&own->mailbox), own->closing_id, PAWL_SESSION_EXPIRED, 0);
    else if (own->closing)
        reply_result(mailbox_connection(&own->mailbox), own->closing_id, METHOD_CLOSE_SESSION,
                     &(struct result){.revision = handles_revision(master->context.handles)});
    remove_session(master, own);
}

bool master_apply(struct master *master, struct bytes batch)
{
    const struct master_context *context = &master->context;
    if (!machine_apply(context->machine, context->version->cell_version, batch, &master->observer))
        return false;
    review_callers_if_due(master);
    batches_on_applied(&master->batches, master->context.runtime->now_ms);
    struct woken_sessions woken;
    watches_wake(&master->watches, &woken);
    struct watch_set *watches = NULL;
    STAILQ_FOREACH (watches, &woken, in_woken) requeue(master, OWNER(watches, order.watches));
    wake(&master->sending);
    wake(&master->blocked);
    return true;
}

/* A turn. */

static void try_sweep(struct master *master, struct master_session *own)
{
    bool entered = cleanup_try_sweep(&master->cleanup, &own->cleanup);
    set_queued(&master->blocked, &own->blocked, !entered);
}

static bool may_unblock(const struct master *master)
{
    return master->blocked.due || master->follow_ups.has_new ||
           cache_progress(master->cache) != master->cache_progress;
}

static void retry_blocked(struct master *master)
{
    master->blocked.due = false;
    master->cache_progress = cache_progress(master->cache);
    struct session_place *place = NULL;
    struct session_place *next = NULL;
    TAILQ_FOREACH_SAFE (place, &master->blocked.places, in_queue, next) {
        struct master_session *own = OWNER(place, blocked);
        if (own->mailbox.session->state == SESSION_ENDED) {
            try_sweep(master, own);
        } else {
            order_retry_changes(&master->order, &own->order);
            requeue(master, own);
        }
    }
    struct session_changes *changes = NULL;
    while ((changes = changes_take_turn(&master->changes)) != NULL) {
        struct master_session *own = OWNER(changes, order.changes);
        order_retry_changes(&master->order, &own->order);
        requeue(master, own);
    }
    delay_timers_retry(&master->delays);
    follow_ups_try(&master->follow_ups);
}

static void expire_lapsed(struct master *master, uint64_t input_delay_ms)
{
    for (int i = 0; i < EXPIRIES_PER_TURN; i++) {
        struct lease *lease = leases_take_lapsed(&master->leases, input_delay_ms, now(master));
        if (lease == NULL) return;
        struct master_session *own = OWNER(lease, lease);
        struct lease_excuses excuses = {
            .awaits_renewal = !LIST_EMPTY(&own->renewals.waiting),
            .paused_ms = own->mailbox.client != NULL ? own->mailbox.client->paused_ms : 0,
        };
        if (lease_reprieve(&master->leases, lease, excuses, now(master))) continue;
        batches_enter(&master->batches,
                      &(struct entry){ENTRY_EXPIRE, .session = lease->session->id});
        follow_end(master, own);
    }
}

void master_on_time(struct master *master, uint64_t input_delay_ms, bool paced)
{
    master->changes.paced = paced;
    review_callers_if_due(master);
    renewals_on_time(&master->renewals);
    cache_on_time(master->cache, now(master));
    if (leases_end_former(&master->leases, now(master))) wake(&master->blocked);
    if (may_unblock(master)) retry_blocked(master);
    delay_timers_on_time(&master->delays);
    lapses_on_time(&master->lapses);
    expire_lapsed(master, input_delay_ms);
    struct session_cleanup *cleanup = NULL;
    while ((cleanup = cleanup_take_due(&master->cleanup)) != NULL)
        try_sweep(master, OWNER(cleanup, cleanup));
}

static void answer_renewal(struct master *master, struct lease_renewal renewal)
{
    struct master_session *own = OWNER(renewal.owner, renewals);
    /* However late this answer is, the client must have time to send its next renewal. */
    if (renewal.lease_ms != 0) lease_extend(&master->leases, &own->lease, now(master));
    watches_report_progress(&master->watches, &own->order.watches);
    reply_result(mailbox_connection(&own->mailbox), renewal.id, renewal.method,
                 &(struct result){.lease_ms = renewal.lease_ms,
                                  .member_changes = *master->context.member_changes,
                                  .evicted = own->mailbox.session->state == SESSION_EVICTED});
    requeue_after_answer(master, own);
    if (renewal.method != METHOD_ATTACH) return;
    mailbox_start_repeating(&own->mailbox);
    requeue(master, own);
    if (own->mailbox.repeat_from != 0) wake(&master->sending);
}

/* Each session gets a turn, and then goes to the back of the queue if it has more. */
static void send_output(struct master *master)
{
    master->sending.due = false;
    size_t effort = EFFORT_PER_TURN;
    for (size_t left = master->sending.count; left > 0 && effort > 0; left--) {
        struct master_session *own = OWNER(TAILQ_FIRST(&master->sending.places), sending);
        struct client_connection *connection = mailbox_connection(&own->mailbox);
        bool answered = order_send(&master->order, &own->order, &effort);
        if (answered && own->blocked.queued) wake(&master->blocked);
        buffers_weigh(&master->context.frontend->buffers, connection);
        /* The kernel may take this turn's output at once, and then no event says there is room. */
        if (mailbox_is_congested(&own->mailbox) && connection->connection.output.size > 0)
            wake(&master->sending);
        set_queued(&master->sending, &own->sending, false);
        requeue(master, own);
    }
    if (effort == 0) wake(&master->sending);
}

void master_flush(struct master *master)
{
    struct lease_renewal renewal;
    while (renewals_take_ready(&master->renewals, &renewal)) answer_renewal(master, renewal);
    if (master->sending.due) send_output(master);
}

uint64_t master_deadline_ms(const struct master *master)
{
    if (may_unblock(master) || master->sending.due) return 0;
    uint64_t timers_ms = timers_next_ms(&master->timers);
    uint64_t cache_ms = cache_deadline_ms(master->cache);
    uint64_t renewals_ms = renewals_deadline_ms(&master->renewals);
    uint64_t lapses_ms = lapses_deadline_ms(&master->lapses);
    /* A batch that is already due waits for Paxos, whose events bring a turn. */
    uint64_t batch_ms = master_has_batch(master) ? UINT64_MAX : batches_due_ms(&master->batches);
    return MIN(MIN(MIN(timers_ms, lapses_ms), MIN(cache_ms, renewals_ms)), batch_ms);
}

bool master_has_batch(const struct master *master)
{
    return batches_due_ms(&master->batches) <= master->context.runtime->now_ms;
}

struct bytes master_take_batch(struct master *master)
{
    const struct runtime *runtime = master->context.runtime;
    return batches_take(&master->batches, runtime->now_ms, runtime->wall_ms);
}

bool master_wants_barrier(const struct master *master)
{
    return read_barrier_should_start(&master->barrier);
}

void master_on_barrier_started(struct master *master, uint64_t number)
{
    read_barrier_on_started(&master->barrier, number);
}

void master_on_barrier_confirmed(struct master *master, uint64_t number)
{
    if (read_barrier_on_confirmed(&master->barrier, number)) wake(&master->sending);
}

void master_on_stall(struct master *master, uint64_t stalled_ms)
{
    leases_on_stall(&master->leases, stalled_ms, now(master));
}

void master_enter_budget(struct master *master, voter_budget_array voters)
{
    batches_enter(&master->batches, &(struct entry){ENTRY_BUDGET, .voters = voters});
}

void master_enter_backup(struct master *master, uint64_t stored_ms)
{
    batches_enter(&master->batches, &(struct entry){ENTRY_BACKUP, .stored_ms = stored_ms});
}

uint32_t master_freeze_left_ms(const struct master *master)
{
    uint64_t token = handles_freeze_token(master->context.handles);
    if (token == 0) return 0;
    /* Its time may be up while its end is still on the way through the log. */
    uint32_t left_ms = delay_timers_left_ms(&master->delays, token);
    return MAX(left_ms, 1);
}

void master_check(struct master *master)
{
    const struct master_context *context = &master->context;
    const struct batches *batches = &master->batches;
    bool log_is_idle = batches->applied == batches->entered;
    INVARIANT(batches->settled <= batches->applied && batches->applied <= batches->taken &&
              batches->taken <= batches->entered);
    INVARIANT(!log_is_idle ||
              (batches->settled == batches->applied && master->cleanup.in_flight == 0 &&
               STAILQ_EMPTY(&master->creations.in_flight)));
    INVARIANT(!log_is_idle || master->clients.principals.count == 0 || master->blocked.due);
    INVARIANT(master->barrier.started - master->barrier.confirmed <= UNCONFIRMED_BARRIERS);
    INVARIANT(master->watches.revision == handles_revision(context->handles));
    INVARIANT(master->session_count == sessions_count(context->sessions));

    const struct session *session = sessions_after(context->sessions, master->last_checked);
    master->last_checked = session != NULL ? session->id : 0;
    if (session != NULL) master_session_check(master_session_of(session), log_is_idle);
}

/* The beginning and the end. */

static void notify_cache(void *context, struct session_copies *copies, struct notice notice)
{
    (void)context;
    mailbox_notify(&OWNER(copies, copies)->mailbox, notice);
}

static uint64_t lease_end_ms(void *context, struct session_copies *copies)
{
    struct master *master = context;
    return now(master) + lease_left_ms(&master->leases, &OWNER(copies, copies)->lease, now(master));
}

struct master *master_create(const struct master_context *context, uint64_t epoch)
{
    struct master *master = memory_zeroed(sizeof *master);
    master->context = *context;
    context = &master->context;
    struct master_settings *settings = &master->context.settings;
    if (settings->batch_bytes == 0) settings->batch_bytes = DEFAULT_BATCH_BYTES;
    if (settings->gather_ms == 0) settings->gather_ms = DEFAULT_GATHER_MS;
    if (settings->pipeline_bytes == 0)
        settings->pipeline_bytes =
            MIN(DEFAULT_PIPELINE_BYTES, context->frontend->settings.buffer_bytes / 4 + 1);
    if (settings->sweep_budget == 0) settings->sweep_budget = DEFAULT_SWEEP_BUDGET;
    master->epoch = epoch;
    master->observer = (struct machine_observer){
        .context = master,
        .created = on_created,
        .resumed = on_resumed,
        .began = on_began,
        .caused = on_caused,
        .changed = on_changed,
        .revoked = on_revoked,
        .evicted = on_evicted,
        .ended = on_ended,
        .swept = on_swept,
    };
    TAILQ_INIT(&master->blocked.places);
    TAILQ_INIT(&master->sending.places);
    TAILQ_INIT(&master->acting.places);

    struct batches *batches = &master->batches;
    batches_init(batches, settings->batch_bytes, settings->gather_ms);
    master->cache = cache_create(context->handles, epoch,
                                 (struct cache_callbacks){master, notify_cache, lease_end_ms},
                                 &context->statistics->cache);
    master->clients = (struct clients){context, batches};
    master->leases = (struct leases){&master->timers, now(master)};
    delay_timers_init(&master->delays, context, &master->timers, batches, master->cache);
    master->cleanup = (struct cleanup){context, &master->timers, batches, master->cache};
    master->lapses = (struct lapses){context, batches, master->cache};
    follow_ups_init(&master->follow_ups, batches, master->cache);
    creations_init(&master->creations, batches, &master->clients);
    master->carriers = (struct carriers){context, &master->leases};
    renewals_init(&master->renewals, context, &master->barrier);
    changes_init(&master->changes, context, batches, master->cache, &master->clients);
    master->watches = (struct watches){context, .revision = handles_revision(context->handles)};
    master->reports = (struct reports){context, &master->leases, &master->delays};
    master->reads =
        (struct reads){context,          &master->barrier, batches,          master->cache,
                       &master->watches, &master->reports, &master->carriers};
    master->order =
        (struct order){&master->changes, &master->reads, &master->watches, &master->barrier};
    return master;
}

bool master_take_over(struct master *master)
{
    const struct master_context *context = &master->context;
    for (uint32_t taken = 0;; taken++) {
        if (taken == context->settings.sweep_budget) return false;
        struct session *session = sessions_after(context->sessions, master->last_taken_over);
        if (session == NULL) break;
        master->last_taken_over = session->id;
        struct master_session *own = add_session(master, session);
        master->leases.absent += !session->carried;
        if (session->state == SESSION_ENDED)
            cleanup_schedule(&master->cleanup, &own->cleanup);
        else
            cache_inherit(master->cache, &own->copies, session->id);
    }
    /* No renewal was heard meanwhile, so the leases that started first get that time back. */
    uint64_t took_ms = now(master) - master->leases.epoch_began_ms;
    if (took_ms > 0) master_on_stall(master, took_ms);
    handles_report_unfinished(context->handles);
    on_caused(master, handles_consequences(context->handles));
    return true;
}

void master_destroy(struct master *master)
{
    if (master == NULL) return;
    struct sessions *sessions = master->context.sessions;
    struct session *session = sessions_after(sessions, 0);
    for (; session != NULL; session = sessions_after(sessions, session->id))
        if (session->lease != NULL) remove_session(master, master_session_of(session));
    buffer_free(&master->reports.page);
    changes_free(&master->changes);
    creations_free(&master->creations);
    delay_timers_free(&master->delays);
    lapses_free(&master->lapses);
    follow_ups_free(&master->follow_ups);
    clients_close_all(&master->clients);
    cache_destroy(master->cache);
    batches_free(&master->batches);
    free(master);
}
