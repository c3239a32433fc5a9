#include "cell/core/master/audit_trail.h"

#include <inttypes.h>

/* One line about what the principal `by` did. */
#define LOG_ACT(runtime, by, format, ...)                                                          \
    audit_log(&(runtime)->audit, AUDIT_ADMINISTRATION, (runtime)->now_ms, "%.*s " format,          \
              TEXT_ARGUMENTS(by), __VA_ARGS__)

/* Only the first page is logged, so that a large subtree does not crowd out other lines. */
static void log_acl_edit(struct runtime *runtime, struct text by, const struct request *request)
{
    if (request->after.size > 0) return;
    if (request->edit_acls.edit == ACL_EDIT_SET)
        LOG_ACT(runtime, by, "set the ACLs of %.*s and all beneath it",
                TEXT_ARGUMENTS(request->path));
    else
        LOG_ACT(runtime, by, "%s the access of %.*s to %.*s",
                request->edit_acls.edit == ACL_EDIT_GRANT ? "granted" : "revoked",
                TEXT_ARGUMENTS(request->edit_acls.names.read), TEXT_ARGUMENTS(request->path));
}

static void log_administration(struct runtime *runtime, struct text by,
                               const struct request *request)
{
    if (request->method == METHOD_EVICT)
        LOG_ACT(runtime, by, "evicted session %" PRIu64, request->evict.session);
    else if (request->method == METHOD_SET_QUOTA)
        LOG_ACT(runtime, by, "set the quota of %.*s", TEXT_ARGUMENTS(request->principal));
    else if (request->method == METHOD_REVOKE)
        LOG_ACT(runtime, by, "revoked the certificates of %.*s",
                TEXT_ARGUMENTS(request->principal));
    else if (request->method == METHOD_SET_ACL)
        LOG_ACT(runtime, by, "set the ACLs of %s%.*s", request->handle != 0 ? "an open node" : "",
                TEXT_ARGUMENTS(request->path));
    else if (request->method == METHOD_EDIT_ACLS)
        log_acl_edit(runtime, by, request);
    else if (bytes_start_with(text_bytes(request->path), text_bytes(TEXT("/pawl/acl/"))))
        LOG_ACT(runtime, by, "did %.*s on %.*s", TEXT_ARGUMENTS(methods[request->method].name),
                TEXT_ARGUMENTS(request->path));
}

void audit_trail_on_change(const struct master_context *context,
                           const struct applied_change *change)
{
    struct text principal = change->session->origin.principal;
    context->statistics->changes++;
    if (change->result == NULL)
        note_refusal(context->runtime, principal, change->failure);
    else if (change->request->method != METHOD_ACQUIRE && change->request->method != METHOD_LOCK)
        log_administration(context->runtime, principal, change->request);
    else if (change->result->token != 0)
        context->statistics->lock_grants += change->request->method == METHOD_ACQUIRE ||
                                            change->result->token == change->result->revision;
    else
        context->statistics->lock_waits++;
}

void audit_trail_on_expiry(const struct master_context *context, const struct session *session,
                           bool attached)
{
    const struct origin *origin = &session->origin;
    context->statistics->sessions_expired++;
    audit_log(&context->runtime->audit, AUDIT_EXPIRY, context->runtime->now_ms,
              "session %" PRIu64 " of %.*s (host %.*s, pid %" PRIu32
              ", label \"%.*s\") expired: not renewed for %" PRIu32 " ms, %s",
              session->id, TEXT_ARGUMENTS(origin->principal), TEXT_ARGUMENTS(origin->host),
              origin->pid, TEXT_ARGUMENTS(origin->label), session->lease_ms,
              attached ? "though its connection is open" : "and it has no connection");
}
