#include "cell/core/master/attachments.h"

#include "cell/core/master/changes.h"
#include "cell/core/master/reads.h"
#include "cell/core/master/renewals.h"
#include "cell/core/master/watches.h"

#include <stdlib.h>

struct attachment *attachment_create(struct service *service, struct session *session)
{
    struct attachment *attachment = memory_zeroed(sizeof *attachment);
    attachment->session = session;
    TAILQ_INIT(&attachment->held);
    TAILQ_INIT(&attachment->reads);
    TAILQ_INIT(&attachment->awake);
    TAILQ_INIT(&attachment->cache.invalidated);
    if (session->state != SESSION_ENDED)
        lease_start(&service->leases, &attachment->lease, session->lease_ms, service->now_ms);
    session->attachment = attachment;
    return attachment;
}

void attachment_destroy(struct service *service, struct attachment *attachment)
{
    attachment_detach(service, attachment);
    lease_cancel(&service->leases, &attachment->lease);
    cache_forget(service, attachment);
    cache_release(service, &attachment->hold);
    attachment_set_stalled(service, attachment, false);
    if (attachment->unswept) TAILQ_REMOVE(&service->unswept, attachment, unswept_link);
    service->owed_count -=
        (attachment->owed.size - attachment->owed_start) / sizeof(struct owed_reply);
    buffer_free(&attachment->owed);
    attachment->session->attachment = NULL;
    free(attachment);
}

void attachment_postpone_reply(struct service *service, struct attachment *attachment, uint32_t id,
                               struct bytes outcome)
{
    size_t before = attachment->postponed.size;
    rpc_write_response_start(&attachment->postponed, id);
    buffer_append(&attachment->postponed, outcome.data, outcome.size);
    buffers_charge(attachment->guest->client, attachment->postponed.size - before);
    attachment_set_asking(service, attachment, true);
}

static void forget_postponed(struct attachment *attachment)
{
    buffers_refund(attachment->guest->client, attachment->postponed.size);
    buffer_free(&attachment->postponed);
}

void attachment_send_postponed(struct attachment *attachment)
{
    if (attachment->postponed.size == 0) return;
    reply_messages(attachment->guest->client, buffer_bytes(&attachment->postponed));
    forget_postponed(attachment);
}

/* With PAWL_OK, they go unanswered. */
static void drop_requests(struct service *service, struct attachment *attachment,
                          enum pawl_status status)
{
    if (status != PAWL_OK) attachment_send_postponed(attachment);
    forget_postponed(attachment);
    changes_drop(service, attachment, status);
    reads_drop(attachment, status);
    renewals_drop(service, attachment, status);
    watches_drop(service, attachment);
    attachment->unreported = 0;
    attachment_set_asking(service, attachment, false);
}

void attachment_attach(struct service *service, struct attachment *attachment, struct guest *guest)
{
    attachment_detach(service, attachment);
    attachment->guest = guest;
    LIST_INSERT_HEAD(&guest->attachments, attachment, guest_link);
}

void attachment_detach(struct service *service, struct attachment *attachment)
{
    if (attachment->guest == NULL) return;
    drop_requests(service, attachment, PAWL_OK);
    attachment->closing = false;
    LIST_REMOVE(attachment, guest_link);
    attachment->guest = NULL;
}

void attachment_end(struct service *service, struct attachment *attachment)
{
    if (attachment->guest != NULL) drop_requests(service, attachment, PAWL_SESSION_EXPIRED);
    lease_cancel(&service->leases, &attachment->lease);
    cache_forget(service, attachment);
}

void attachment_notify(struct attachment *attachment, struct notice notice)
{
    notice.session = attachment->session->id;
    if (attachment->guest == NULL) return;
    /* News of a handle or of the session keeps its place among the replies. */
    size_t before = attachment->postponed.size;
    if (before == 0 || notice.type == NOTICE_CHANGES || notice.type == NOTICE_INVALIDATE ||
        notice.type == NOTICE_CURRENT) {
        reply_notice(attachment->guest->client, &notice);
        return;
    }
    notice_write(&attachment->postponed, &notice);
    buffers_charge(attachment->guest->client, attachment->postponed.size - before);
}

void attachment_continue_report(struct service *service, struct attachment *attachment)
{
    while (attachment->unreported != 0 && attachment->postponed.size == 0 &&
           !buffers_are_congested(&service->frontend->buffers, attachment->guest->client)) {
        attachment->unreported = handles_report_session(service->handles, attachment->session->id,
                                                        attachment->unreported);
        struct consequences report = handles_consequences(service->handles);
        for (size_t i = 0; i < report.notices.count; i++)
            attachment_notify(attachment, report.notices.items[i]);
    }
}

void attachment_set_stalled(struct service *service, struct attachment *attachment, bool stalled)
{
    if (attachment->stalled == stalled) return;
    attachment->stalled = stalled;
    if (stalled)
        TAILQ_INSERT_TAIL(&service->stalled, attachment, stalled_link);
    else
        TAILQ_REMOVE(&service->stalled, attachment, stalled_link);
}

void attachment_set_asking(struct service *service, struct attachment *attachment, bool asking)
{
    if (attachment->asking == asking) return;
    attachment->asking = asking;
    if (asking) {
        TAILQ_INSERT_TAIL(&service->asking, attachment, asking_link);
        service->asking_count++;
    } else {
        TAILQ_REMOVE(&service->asking, attachment, asking_link);
        service->asking_count--;
    }
}
