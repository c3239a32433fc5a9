#include "cell/core/master/renewals.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/watches.h"

#include <stdlib.h>

/* An idle session's results are worth a log entry to forget once they are this large. */
#define IDLE_OUTCOME_BYTES 4096
/* Thousands of clients can take longer than a lease to connect to a new master. It expires nobody
 * until they have stopped coming for a while, or those that come have used up the default grace.
 * The while grows by a millisecond with each connection, since a larger crowd comes in fits. */
#define RETURN_GAP_MS 1000
/* A steady trickle of keepalives would otherwise keep every replica busy with rounds. */
#define ROUND_INTERVAL_MS 10

struct renewal {
    TAILQ_ENTRY(renewal) link;
    LIST_ENTRY(renewal) attachment_link;
    struct attachment *attachment;
    uint64_t ticket;
    uint32_t id;
    enum method method;
    uint32_t lease_ms;
};

uint32_t renewals_extend(struct service *service, struct attachment *attachment)
{
    const struct session *session = attachment->session;
    bool renewed =
        session->state == SESSION_LIVE &&
        lease_renew(&service->leases, &attachment->lease, session->lease_ms, service->now_ms);
    return renewed ? session->lease_ms : 0;
}

static void confirm_results(struct service *service, struct attachment *attachment, uint64_t number)
{
    const struct result_cache *results = &attachment->session->results;
    if (number <= results->confirmed || number > results->applied ||
        number <= attachment->confirming)
        return;
    /* A held change may be waiting for just this. */
    if (result_cache_kept(results).size < IDLE_OUTCOME_BYTES && attachment->held_count == 0) return;
    attachment->confirming = number;
    batches_enter(
        &service->batches,
        &(struct entry){ENTRY_CONFIRM, .session = attachment->session->id, .number = number});
}

static void renew(struct service *service, struct attachment *attachment, uint32_t id,
                  const struct request *request)
{
    struct renewal *renewal = memory_allocate(sizeof *renewal);
    *renewal = (struct renewal){
        .attachment = attachment,
        .ticket = rounds_next_ticket(&service->rounds),
        .id = id,
        .method = request->method,
        .lease_ms = renewals_extend(service, attachment),
    };
    TAILQ_INSERT_TAIL(&service->renewals, renewal, link);
    LIST_INSERT_HEAD(&attachment->renewals, renewal, attachment_link);
    buffers_charge(attachment->guest->client, sizeof *renewal);
    confirm_results(service, attachment, request->confirmed);
    service->statistics.keepalives++;
}

void renewals_on_attach(struct service *service, struct attachment *attachment, struct guest *guest,
                        uint32_t id, const struct request *request)
{
    if (request->attach.attempt <= attachment->attempt) {
        struct refusal refusal;
        refuse(&refusal, PAWL_NOT_ATTACHED, "a later attach has been seen: raise the attempt");
        refusal.failure.detail = attachment->attempt;
        reply_refusal(guest->client, id, &refusal.failure);
        return;
    }
    uint64_t latest_ms = service->began_ms + attachment->session->lease_ms + PAWL_DEFAULT_GRACE_MS;
    uint64_t until_ms =
        service->now_ms + RETURN_GAP_MS + service->frontend->admission.statistics.admitted;
    if (attachment->attempt == 0)
        leases_defer_lapses(&service->leases, until_ms < latest_ms ? until_ms : latest_ms);
    attachment->attempt = request->attach.attempt;
    attachment_attach(service, attachment, guest);
    cache_forget(service, attachment);
    renew(service, attachment, id, request);
    service->rounds.wanted = true;
}

void renewals_on_keepalive(struct service *service, struct attachment *attachment, uint32_t id,
                           const struct request *request)
{
    cache_on_acknowledged(service, attachment, request->keepalive.invalidation);
    renew(service, attachment, id, request);
}

uint64_t renewals_deadline_ms(const struct service *service)
{
    const struct renewal *last = TAILQ_LAST(&service->renewals, renewal_queue);
    bool lacks_round =
        last != NULL && last->ticket > service->rounds.started && !service->rounds.wanted;
    return lacks_round ? service->renewal_round_ms : UINT64_MAX;
}

void renewals_on_time(struct service *service)
{
    if (service->now_ms < renewals_deadline_ms(service)) return;
    service->rounds.wanted = true;
    service->renewal_round_ms = service->now_ms + ROUND_INTERVAL_MS;
}

static void remove_renewal(struct service *service, struct renewal *renewal)
{
    buffers_refund(renewal->attachment->guest->client, sizeof *renewal);
    TAILQ_REMOVE(&service->renewals, renewal, link);
    LIST_REMOVE(renewal, attachment_link);
    free(renewal);
}

static void repeat_notices(struct service *service, struct attachment *attachment)
{
    attachment->unreported = 1;
    attachment_continue_report(service, attachment);
    if (attachment->unreported == 0) return;
    attachment_set_asking(service, attachment, true);
    service->asking_may_move = true;
}

void renewals_answer(struct service *service)
{
    struct renewal *renewal = NULL;
    struct renewal *next = NULL;
    TAILQ_FOREACH_SAFE (renewal, &service->renewals, link, next) {
        if (!rounds_honour(&service->rounds, renewal->ticket)) break;
        struct attachment *attachment = renewal->attachment;
        struct result result = {.lease_ms = renewal->lease_ms,
                                .member_changes = service->member_changes,
                                .evicted = attachment->session->state == SESSION_EVICTED};
        /* However late this answer is, the client must have time to send its next. */
        if (renewal->lease_ms != 0) renewals_extend(service, attachment);
        watches_report_progress(service, attachment);
        reply_result(attachment->guest->client, renewal->id, renewal->method, &result);
        if (renewal->method == METHOD_ATTACH) repeat_notices(service, attachment);
        remove_renewal(service, renewal);
    }
}

void renewals_drop(struct service *service, struct attachment *attachment, enum pawl_status status)
{
    struct renewal *renewal = NULL;
    struct renewal *next = NULL;
    LIST_FOREACH_SAFE (renewal, &attachment->renewals, attachment_link, next) {
        if (status != PAWL_OK) reply_status(attachment->guest->client, renewal->id, status, 0);
        remove_renewal(service, renewal);
    }
}
