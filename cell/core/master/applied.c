#include "cell/core/master/applied.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/changes.h"
#include "cell/core/master/cleanup.h"
#include "cell/core/master/creations.h"
#include "cell/core/master/delays.h"

#include <inttypes.h>

/* NULL unless it is master. */
static struct service *master_of(struct machine_observer *observer)
{
    struct service *service = CONTAINER_OF(observer, struct service, observer);
    return service->epoch != 0 ? service : NULL;
}

static void on_created(struct machine_observer *observer, struct session *session,
                       const struct failure *failure)
{
    struct service *service = master_of(observer);
    if (service != NULL) creations_on_applied(service, session, failure);
}

static void on_caused(struct machine_observer *observer, struct consequences consequences)
{
    struct service *service = master_of(observer);
    if (service == NULL) return;
    delays_start(service, consequences);
    for (size_t i = 0; i < consequences.notices.count; i++) {
        const struct notice *notice = &consequences.notices.items[i];
        struct session *session = sessions_find(service->sessions, notice->session);
        if (notice->type == NOTICE_GRANTED) service->statistics.lock_grants++;
        if (session != NULL && session->state != SESSION_ENDED)
            attachment_notify(session->attachment, *notice);
    }
}

/* Only for the first page, so that a large subtree does not crowd out other lines. */
static void log_acl_edit(struct service *service, struct text by, const struct request *request)
{
    if (request->after.size > 0) return;
    if (request->edit_acls.edit == ACL_EDIT_SET)
        audit_log(&service->frontend->runtime->audit, AUDIT_ADMINISTRATION, service->now_ms,
                  "%.*s set the ACLs of %.*s and all beneath it", TEXT_ARGUMENTS(by),
                  TEXT_ARGUMENTS(request->path));
    else
        audit_log(&service->frontend->runtime->audit, AUDIT_ADMINISTRATION, service->now_ms,
                  "%.*s %s the access of %.*s to %.*s", TEXT_ARGUMENTS(by),
                  request->edit_acls.edit == ACL_EDIT_GRANT ? "granted" : "revoked",
                  TEXT_ARGUMENTS(request->edit_acls.names.read), TEXT_ARGUMENTS(request->path));
}

static void log_administration(struct service *service, struct text by,
                               const struct request *request)
{
    struct audit *audit = &service->frontend->runtime->audit;
    uint64_t now_ms = service->now_ms;
    if (request->method == METHOD_EVICT)
        audit_log(audit, AUDIT_ADMINISTRATION, now_ms, "%.*s evicted session %" PRIu64,
                  TEXT_ARGUMENTS(by), request->evict.session);
    else if (request->method == METHOD_SET_QUOTA)
        audit_log(audit, AUDIT_ADMINISTRATION, now_ms, "%.*s set the quota of %.*s",
                  TEXT_ARGUMENTS(by), TEXT_ARGUMENTS(request->principal));
    else if (request->method == METHOD_REVOKE)
        audit_log(audit, AUDIT_ADMINISTRATION, now_ms, "%.*s revoked the certificates of %.*s",
                  TEXT_ARGUMENTS(by), TEXT_ARGUMENTS(request->principal));
    else if (request->method == METHOD_SET_ACL)
        audit_log(audit, AUDIT_ADMINISTRATION, now_ms, "%.*s set the ACLs of %s%.*s",
                  TEXT_ARGUMENTS(by), request->handle != 0 ? "an open node" : "",
                  TEXT_ARGUMENTS(request->path));
    else if (request->method == METHOD_EDIT_ACLS)
        log_acl_edit(service, by, request);
    else if (bytes_start_with(text_bytes(request->path), text_bytes(TEXT("/pawl/acl/"))))
        audit_log(audit, AUDIT_ADMINISTRATION, now_ms, "%.*s did %.*s on %.*s", TEXT_ARGUMENTS(by),
                  TEXT_ARGUMENTS(methods[request->method].name), TEXT_ARGUMENTS(request->path));
}

static void note_change(struct service *service, const struct applied_change *change)
{
    struct text principal = change->session->origin.principal;
    service->statistics.changes++;
    if (change->result == NULL)
        note_refusal(service->frontend->runtime, principal, change->failure);
    else if (change->request->method != METHOD_ACQUIRE)
        log_administration(service, principal, change->request);
    else if (change->result->token != 0)
        service->statistics.lock_grants++;
    else
        service->statistics.lock_waits++;
}

static void on_changed(struct machine_observer *observer, const struct applied_change *change)
{
    struct service *service = CONTAINER_OF(observer, struct service, observer);
    if (service->epoch != 0) {
        note_change(service, change);
        changes_on_applied(service, change);
    }
    if (change->request->method == METHOD_REVOKE && change->result != NULL)
        admission_close_revoked(&service->frontend->admission);
}

static void on_evicted(struct machine_observer *observer, struct session *session)
{
    if (master_of(observer) != NULL)
        attachment_notify(session->attachment,
                          (struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EVICTED});
}

static void on_ended(struct machine_observer *observer, struct session *session, bool expired)
{
    struct service *service = master_of(observer);
    if (service != NULL) cleanup_on_ended(service, session->attachment, expired);
}

static void on_swept(struct machine_observer *observer, struct session *session, bool finished)
{
    struct service *service = master_of(observer);
    if (service != NULL) cleanup_on_swept(service, session->attachment, finished);
}

const struct machine_observer service_observer = {
    .created = on_created,
    .caused = on_caused,
    .changed = on_changed,
    .evicted = on_evicted,
    .ended = on_ended,
    .swept = on_swept,
};
