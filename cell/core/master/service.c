/* The service's life, its epochs and its turns; and the routing of requests to the other files. */
#include "cell/core/master/applied.h"
#include "cell/core/master/attachments.h"
#include "cell/core/master/changes.h"
#include "cell/core/master/cleanup.h"
#include "cell/core/master/creations.h"
#include "cell/core/master/delays.h"
#include "cell/core/master/reads.h"
#include "cell/core/master/renewals.h"
#include "cell/core/master/reports.h"
#include "cell/core/master/watches.h"
#include "common/base/invariant.h"

#include <stdlib.h>

#define DEFAULT_BATCH_BYTES ((size_t)256 * 1024)
#define DEFAULT_SWEEP_BUDGET 128

struct service *service_create(const struct service_settings *settings, struct machine *machine,
                               struct frontend *frontend)
{
    struct service *service = memory_zeroed(sizeof *service);
    service->settings = *settings;
    if (settings->batch_bytes == 0) service->settings.batch_bytes = DEFAULT_BATCH_BYTES;
    if (settings->sweep_budget == 0) service->settings.sweep_budget = DEFAULT_SWEEP_BUDGET;
    service->observer = service_observer;
    service->frontend = frontend;
    decoder_init(&service->decoder);
    batches_init(&service->batches, service->settings.batch_bytes);
    TAILQ_INIT(&service->guests);
    TAILQ_INIT(&service->creations);
    TAILQ_INIT(&service->renewals);
    TAILQ_INIT(&service->stalled);
    TAILQ_INIT(&service->asking);
    TAILQ_INIT(&service->unswept);
    TAILQ_INIT(&service->lapsed_delays);
    service_set_machine(service, machine);
    return service;
}

void service_destroy(struct service *service)
{
    if (service == NULL) return;
    INVARIANT(TAILQ_EMPTY(&service->guests));
    service_end(service);
    decoder_free(&service->decoder);
    free(service);
}

void service_set_machine(struct service *service, struct machine *machine)
{
    INVARIANT(service->cache == NULL);
    service->machine = machine;
    service->handles = machine_handles(machine);
    service->sessions = machine_sessions(machine);
}

struct service_statistics service_statistics(const struct service *service)
{
    struct service_statistics statistics = service->statistics;
    statistics.quota_use_percent = reports_quota_use_percent(service);
    return statistics;
}

/* False if some are left. */
static bool inherit_sessions(struct service *service)
{
    for (uint32_t i = 0; i < service->settings.sweep_budget; i++) {
        struct session *session = sessions_after(service->sessions, service->last_inherited);
        if (session == NULL) return true;
        service->last_inherited = session->id;
        struct attachment *attachment = attachment_create(service, session);
        if (session->state == SESSION_ENDED)
            cleanup_enqueue(service, attachment);
        else
            cache_inherit(service, attachment);
    }
    return false;
}

bool service_begin(struct service *service, uint64_t epoch, uint64_t now_ms)
{
    INVARIANT(service->epoch == 0 && epoch != 0);
    service->now_ms = now_ms;
    if (service->cache == NULL) {
        service->began_ms = now_ms;
        cache_begin(service, epoch);
    }
    if (!inherit_sessions(service)) return false;
    if (now_ms > service->began_ms)
        leases_on_pause(&service->leases, now_ms - service->began_ms, now_ms);
    service->epoch = epoch;
    service->watched_revision = handles_revision(service->handles);
    handles_report_delays(service->handles);
    delays_start(service, handles_consequences(service->handles));
    return true;
}

void service_end(struct service *service)
{
    if (service->cache == NULL) return;
    struct session *session = sessions_after(service->sessions, 0);
    for (; session != NULL; session = sessions_after(service->sessions, session->id))
        if (session->attachment != NULL) attachment_destroy(service, session->attachment);
    creations_drop(service);
    delays_drop(service);
    cache_end(service);
    batches_free(&service->batches);
    struct client_connection *client = NULL;
    TAILQ_FOREACH (client, &service->frontend->admission.admitted, admitted_entry) {
        struct guest *guest = client->master;
        if (guest == NULL) continue;
        if (guest->served) connection_close(&guest->client->connection);
        guest->last_position = guest->party->last_position = 0;
    }
    service->rounds = (struct rounds){0};
    service->leases = (struct leases){0};
    service->sweeps_in_flight = 0;
    service->last_inherited = 0;
    service->epoch = 0;
}

/* The session that the request may act for; or NULL, having refused it. */
static struct attachment *attachment_for(struct service *service, struct guest *guest, uint32_t id,
                                         const struct request *request)
{
    /* This needs no round: the epoch matches, so no later master made the session. */
    const struct session *session = sessions_find(service->sessions, request->session);
    if (session == NULL || session->state == SESSION_ENDED) {
        reply_status(guest->client, id, PAWL_SESSION_EXPIRED, 0);
        return NULL;
    }
    if (session->attachment->guest == guest) return session->attachment;
    if (!text_equal(session->origin.principal, guest_principal(guest))) {
        struct refusal refusal;
        refuse(&refusal, PAWL_DENIED, "that session belongs to another principal");
        reply_refusal(guest->client, id, &refusal.failure);
        return NULL;
    }
    if (request->method == METHOD_ATTACH) return session->attachment;
    reply_status(guest->client, id, PAWL_NOT_ATTACHED, 0);
    return NULL;
}

void service_on_request(struct service *service, struct client_connection *client,
                        const struct rpc_message *message, const struct request *request,
                        uint64_t now_ms)
{
    struct guest *guest = guest_of(service, client);
    INVARIANT(service->epoch != 0 && guest != NULL);
    service->now_ms = now_ms;
    guest->served = true;
    if (request->epoch != service->epoch) {
        reply_status(guest->client, message->id, PAWL_WRONG_EPOCH, service->epoch);
        return;
    }
    if (request->method == METHOD_CREATE_SESSION) {
        creations_on_request(service, guest, message->id, request);
        return;
    }
    struct attachment *attachment = attachment_for(service, guest, message->id, request);
    if (attachment == NULL) return;
    if (methods[request->method].class == CLASS_CHANGE)
        changes_on_request(service, attachment, message, request);
    else if (methods[request->method].class == CLASS_READ)
        reads_on_request(service, attachment, message->id, request);
    else if (request->method == METHOD_ATTACH)
        renewals_on_attach(service, attachment, guest, message->id, request);
    else
        renewals_on_keepalive(service, attachment, message->id, request);
}

void service_set_cell_version(struct service *service, uint32_t cell_version, const char *outdated)
{
    version_gate_set(&service->version, cell_version, outdated);
    handles_set_cell_version(service->handles, cell_version);
}

bool service_apply(struct service *service, struct bytes batch, uint64_t now_ms)
{
    INVARIANT(service->epoch != 0 || service->cache == NULL);
    service->now_ms = now_ms;
    if (!machine_apply(service->machine, service->version.cell_version, batch, &service->observer))
        return false;
    if (service->epoch == 0) return true;
    batches_on_applied(&service->batches);
    watches_wake(service);
    if (service->asking_count > 0) service->asking_may_move = true;
    if (!TAILQ_EMPTY(&service->stalled)) service->stalled_may_move = true;
    return true;
}

void service_set_input_delay(struct service *service, uint64_t delay_ms)
{
    service->input_delay_ms = delay_ms;
}

void service_set_paced(struct service *service, bool paced)
{
    service->paced = paced;
}

void service_on_stall(struct service *service, uint64_t stalled_ms, uint64_t now_ms)
{
    if (service->epoch != 0) leases_on_pause(&service->leases, stalled_ms, now_ms);
}

static void retry_stalled(struct service *service)
{
    service->stalled_may_move = false;
    struct attachment *attachment = NULL;
    struct attachment *next = NULL;
    TAILQ_FOREACH_SAFE (attachment, &service->stalled, stalled_link, next) {
        if (attachment->session->state == SESSION_ENDED)
            cleanup_try_sweep(service, attachment);
        else
            changes_retry(service, attachment);
    }
    delays_retry(service);
}

void service_enter_budget(struct service *service, voter_budget_array voters)
{
    batches_enter(&service->batches, &(struct entry){ENTRY_BUDGET, .voters = voters});
}

void service_on_members_changed(struct service *service)
{
    service->member_changes++;
}

void service_on_time(struct service *service, uint64_t now_ms)
{
    if (service->epoch == 0) return;
    service->now_ms = now_ms;
    renewals_on_time(service);
    cache_on_time(service);
    if (service->stalled_may_move) retry_stalled(service);
    delays_on_time(service);
    cleanup_on_time(service);
}

bool service_has_batch(const struct service *service)
{
    return service->batches.last != NULL;
}

struct bytes service_take_batch(struct service *service, uint64_t wall_ms)
{
    return batches_take(&service->batches, wall_ms);
}

bool service_wants_round(const struct service *service)
{
    return rounds_want_another(&service->rounds);
}

void service_on_round_started(struct service *service, uint64_t round)
{
    rounds_on_started(&service->rounds, round);
}

void service_on_round_confirmed(struct service *service, uint64_t round)
{
    if (rounds_on_confirmed(&service->rounds, round)) service->asking_may_move = true;
}

void service_flush(struct service *service, uint64_t now_ms)
{
    if (service->epoch == 0) return;
    service->now_ms = now_ms;
    renewals_answer(service);
    reads_answer(service);
}

static uint64_t earlier(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

uint64_t service_deadline_ms(const struct service *service)
{
    if (service->epoch == 0) return UINT64_MAX;
    if (service->stalled_may_move || service->asking_may_move || cleanup_has_work(service))
        return 0;
    return earlier(earlier(leases_next_ms(&service->leases), cache_deadline_ms(service)),
                   earlier(deadlines_next_ms(&service->delay_ends), renewals_deadline_ms(service)));
}
