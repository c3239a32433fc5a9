#include "cell/core/master/cleanup.h"

#include "cell/core/master/attachments.h"
#include "common/base/invariant.h"

#include <inttypes.h>

#define EXPIRIES_PER_TURN 1024
#define SWEEPS_IN_FLIGHT 64

static enum write_set find_reach(struct service *service, const void *entry, path_visitor *visit,
                                 void *context)
{
    const struct attachment *attachment = entry;
    /* Each operation in flight may delete one of its nodes, and so carry the sweep one further. */
    uint64_t budget =
        service->settings.sweep_budget + service->batches.entered - service->batches.applied;
    handles_visit_sweep(service->handles, attachment->session->id,
                        budget < UINT32_MAX ? (uint32_t)budget : UINT32_MAX, visit, context);
    return WRITE_SET_VISITED;
}

void cleanup_try_sweep(struct service *service, struct attachment *attachment)
{
    bool passed = cache_let_pass(service, &attachment->hold, find_reach, attachment);
    attachment_set_stalled(service, attachment, !passed);
    if (!passed) return;
    batches_enter(&service->batches,
                  &(struct entry){ENTRY_SWEEP, .session = attachment->session->id,
                                  .budget = service->settings.sweep_budget});
    attachment->sweeping = true;
    service->sweeps_in_flight++;
}

void cleanup_follow_end(struct service *service, struct attachment *attachment)
{
    /* What a sweep could touch is known only once the session's last changes have applied. */
    if (cache_is_in_use(service) || attachment->stalled) return;
    if (!attachment->sweeping && service->sweeps_in_flight < SWEEPS_IN_FLIGHT)
        cleanup_try_sweep(service, attachment);
}

void cleanup_enqueue(struct service *service, struct attachment *attachment)
{
    attachment->unswept = true;
    TAILQ_INSERT_TAIL(&service->unswept, attachment, unswept_link);
}

bool cleanup_has_work(const struct service *service)
{
    return !TAILQ_EMPTY(&service->unswept) && service->sweeps_in_flight < SWEEPS_IN_FLIGHT;
}

/* How much longer a lapsed lease should run because the delay may be ours. */
static uint32_t reprieve_ms(const struct service *service, const struct attachment *attachment)
{
    const struct session *session = attachment->session;
    const struct guest *guest = attachment->guest;
    if (session->state != SESSION_LIVE) return 0;
    /* A client that is waiting for our answer sends no other renewal. */
    if (!LIST_EMPTY(&attachment->renewals)) return session->lease_ms;
    /* Its renewal may lie behind changes that we are reading only as fast as the log takes them. */
    if (guest == NULL || guest->held_back_ms == 0) return 0;
    uint64_t since_ms = service->now_ms - guest->held_back_ms;
    return since_ms < session->lease_ms ? session->lease_ms - (uint32_t)since_ms : 0;
}

void cleanup_on_time(struct service *service)
{
    uint64_t heard_until_ms = service->now_ms - service->input_delay_ms;
    for (int i = 0; i < EXPIRIES_PER_TURN; i++) {
        struct lease *lease = leases_take_lapsed(&service->leases, heard_until_ms);
        if (lease == NULL) break;
        struct attachment *attachment = CONTAINER_OF(lease, struct attachment, lease);
        uint32_t longer_ms = reprieve_ms(service, attachment);
        if (longer_ms > 0) {
            lease_start(&service->leases, lease, longer_ms, service->now_ms);
            continue;
        }
        batches_enter(&service->batches,
                      &(struct entry){ENTRY_EXPIRE, .session = attachment->session->id});
        cleanup_follow_end(service, attachment);
    }
    while (cleanup_has_work(service)) {
        struct attachment *attachment = TAILQ_FIRST(&service->unswept);
        TAILQ_REMOVE(&service->unswept, attachment, unswept_link);
        attachment->unswept = false;
        cleanup_try_sweep(service, attachment);
    }
}

static void log_expiry(struct service *service, const struct attachment *attachment)
{
    const struct session *session = attachment->session;
    const struct origin *origin = &session->origin;
    audit_log(&service->frontend->runtime->audit, AUDIT_EXPIRY, service->now_ms,
              "session %" PRIu64 " of %.*s (host %.*s, pid %" PRIu32
              ", label \"%.*s\") expired: not renewed for %" PRIu32 " ms, %s",
              session->id, TEXT_ARGUMENTS(origin->principal), TEXT_ARGUMENTS(origin->host),
              origin->pid, TEXT_ARGUMENTS(origin->label), session->lease_ms,
              attachment->guest != NULL ? "though its connection is open"
                                        : "and it has no connection");
}

void cleanup_on_ended(struct service *service, struct attachment *attachment, bool expired)
{
    if (expired) {
        service->statistics.sessions_expired++;
        log_expiry(service, attachment);
        attachment_notify(attachment,
                          (struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EXPIRED});
    }
    attachment_end(service, attachment);
    if (!attachment->sweeping) cleanup_enqueue(service, attachment);
}

void cleanup_on_swept(struct service *service, struct attachment *attachment, bool finished)
{
    INVARIANT(attachment->sweeping);
    attachment->sweeping = false;
    service->sweeps_in_flight--;
    service->statistics.sweep_steps++;
    if (!finished) {
        cleanup_enqueue(service, attachment);
        return;
    }
    if (attachment->closing) {
        struct result result = {.revision = handles_revision(service->handles)};
        reply_result(attachment->guest->client, attachment->closing_id, METHOD_CLOSE_SESSION,
                     &result);
    }
    attachment_destroy(service, attachment);
}
