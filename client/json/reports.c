#include "client/json/reports.h"

#include "common/base/memory.h"
#include "common/base/words.h"

bool claim_is_freeze(const struct pawl_claim *claim)
{
    return claim->state == PAWL_CLAIM_DELAY && claim->session == 0;
}

/* The fields that a claim and a session both end with. */
struct owner {
    uint64_t session;
    const char *principal;
    const char *host;
    uint64_t pid;
    uint64_t since_ms;
    const char *label;
};

static json_t *with_owner(json_t *object, struct owner owner, uint64_t wall_ms)
{
    json_put_number(object, "session", owner.session);
    json_put_text(object, "principal", owner.principal);
    json_put_text(object, "host", owner.host);
    json_put_number(object, "pid", owner.pid);
    json_put_number(object, "age_ms",
                    owner.since_ms != 0 && wall_ms > owner.since_ms ? wall_ms - owner.since_ms : 0);
    json_put_text(object, "label", owner.label);
    return object;
}

static const char *mode_name(uint32_t mode)
{
    return mode == PAWL_SHARED ? "shared" : "exclusive";
}

static const char *state_name(const struct pawl_claim *claim)
{
    if (claim->state == PAWL_CLAIM_DELAY) return claim_is_freeze(claim) ? "frozen" : "delayed";
    return claim->state == PAWL_CLAIM_WAITING ? "waiting" : "holding";
}

json_t *claim_json(const struct pawl_claim *claim, uint64_t wall_ms)
{
    json_t *object = json_object();
    json_put_text(object, "path", claim->path);
    json_put_text(object, "state", state_name(claim));
    json_put_text(object, "mode", mode_name(claim->mode));
    json_put_number(object, "limit", claim->limit);
    json_put_number(object, "token", claim->token);
    json_put_number(object, "delay_left_ms", claim->delay_left_ms);
    return with_owner(object,
                      (struct owner){claim->session, claim->principal, claim->host, claim->pid,
                                     claim->since_ms, claim->label},
                      wall_ms);
}

json_t *session_json(const struct pawl_session_entry *entry, uint64_t wall_ms)
{
    json_t *object = json_object();
    json_put_flag(object, "evicted", entry->evicted);
    json_put_number(object, "lease_ms", entry->lease_ms);
    json_put_number(object, "lease_left_ms", entry->lease_left_ms);
    json_put_number(object, "handles", entry->handles);
    if (entry->gateway[0] != '\0') json_put_text(object, "gateway", entry->gateway);
    return with_owner(object,
                      (struct owner){entry->session, entry->principal, entry->host, entry->pid,
                                     entry->since_ms, entry->label},
                      wall_ms);
}

static json_t *quota_json(const struct pawl_quota *quota)
{
    json_t *object = json_object();
    json_put_number(object, "nodes", quota->nodes);
    json_put_number(object, "bytes", quota->bytes);
    json_put_number(object, "sessions", quota->sessions);
    json_put_number(object, "handles", quota->handles);
    json_put_number(object, "watches", quota->watches);
    json_put_number(object, "connections", quota->connections);
    return object;
}

json_t *account_json(const struct pawl_account *account)
{
    json_t *object = json_object();
    json_put_text(object, "principal", account->principal);
    json_object_set_new(object, "used", quota_json(&account->used));
    json_object_set_new(object, "limit", quota_json(&account->limit));
    return object;
}

json_t *whoami_json(const struct pawl_account *account)
{
    json_t *roles = json_array();
    for (const char *role = account->roles; *role != '\0'; role += *role == ' ') {
        size_t size = strcspn(role, " ");
        json_array_append_new(roles, json_stringn(role, size));
        role += size;
    }
    json_t *object = json_object(), *quota = account_json(account);
    json_object_del(quota, "principal");
    json_put_text(object, "principal", account->principal);
    json_put_text(object, "certificate_expires_at",
                  time_words(account->certificate_expires_s).text);
    json_object_set_new(object, "roles", roles);
    json_object_set_new(object, "quota", quota);
    return object;
}

static const char *type_name(uint32_t type)
{
    static const char *const names[] = {
        [PAWL_AUDIT_CREATED] = "created", [PAWL_AUDIT_CHANGED] = "changed",
        [PAWL_AUDIT_DELETED] = "deleted", [PAWL_AUDIT_ACL] = "acl",
        [PAWL_AUDIT_GRANTED] = "granted", [PAWL_AUDIT_RELEASED] = "released",
        [PAWL_AUDIT_EXPIRED] = "expired", [PAWL_AUDIT_EVICTED] = "evicted",
        [PAWL_AUDIT_QUOTA] = "quota",     [PAWL_AUDIT_REVOKED] = "revoked",
        [PAWL_AUDIT_ADDED] = "added",     [PAWL_AUDIT_REMOVED] = "removed",
    };
    return type < COUNT_OF(names) ? names[type] : "unknown";
}

static void put_time(json_t *object, uint64_t time_ms)
{
    struct words seconds = time_words(time_ms / 1000);
    char text[sizeof seconds.text + 8];
    snprintf(text, sizeof text, "%.*s.%03uZ", (int)strcspn(seconds.text, "Z"), seconds.text,
             (unsigned)(time_ms % 1000));
    json_put_text(object, "time", text);
}

json_t *audit_event_json(const struct pawl_audit_event *event)
{
    json_t *object = json_object();
    json_put_number(object, "revision", event->revision);
    json_put_text(object, "type", type_name(event->type));
    json_put_text(object, "path", event->path);
    json_put_text(object, "principal", event->principal);
    if (event->session != 0) json_put_number(object, "session", event->session);
    if (event->time_ms != 0) put_time(object, event->time_ms);
    if (event->token != 0) {
        json_put_number(object, "token", event->token);
        json_put_text(object, "mode", mode_name(event->mode));
    }
    if (event->subject[0] != '\0') json_put_text(object, "subject", event->subject);
    if (event->subject_session != 0)
        json_put_number(object, "subject_session", event->subject_session);
    if (event->acl != NULL) {
        json_put_text(object, "read", event->acl->read);
        json_put_text(object, "write", event->acl->write);
        json_put_text(object, "change", event->acl->change);
    }
    return object;
}
