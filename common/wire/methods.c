#include "common/wire/methods.h"

_Static_assert(offsetof(struct pawl_stat, writer_size) - offsetof(struct pawl_stat, writer) ==
                   offsetof(struct text, size),
               "a stat's writer must be laid out as a text");

const struct schema stat_schema =
    SCHEMA(SCHEMA_OPEN, struct pawl_stat, FIELD(struct pawl_stat, kind),
           FIELD(struct pawl_stat, lifetime), FIELD(struct pawl_stat, owner),
           FIELD(struct pawl_stat, instance), FIELD(struct pawl_stat, revision),
           FIELD(struct pawl_stat, children_revision), FIELD(struct pawl_stat, content_generation),
           FIELD(struct pawl_stat, lock_generation), FIELD(struct pawl_stat, acl_generation),
           FIELD(struct pawl_stat, length), FIELD(struct pawl_stat, checksum),
           FIELD(struct pawl_stat, child_count), FIELD(struct pawl_stat, children_created),
           FIELD(struct pawl_stat, created_ms), FIELD(struct pawl_stat, modified_ms),
           OPTIONAL_FIELD(struct pawl_stat, marks), OPTIONAL_FIELD(struct pawl_stat, ttl_ms),
           {FIELD_TEXT, offsetof(struct pawl_stat, writer), .optional = true});

const struct schema quota_schema =
    SCHEMA(SCHEMA_OPEN, struct pawl_quota, FIELD(struct pawl_quota, nodes),
           FIELD(struct pawl_quota, bytes), FIELD(struct pawl_quota, sessions),
           FIELD(struct pawl_quota, handles), FIELD(struct pawl_quota, watches),
           FIELD(struct pawl_quota, connections));

const struct schema origin_schema =
    SCHEMA(SCHEMA_OPEN, struct origin, FIELD(struct origin, principal), FIELD(struct origin, host),
           FIELD(struct origin, pid), FIELD(struct origin, label),
           OPTIONAL_FIELD(struct origin, gateway), OPTIONAL_FIELD(struct origin, issued_us));

const struct schema acl_schema =
    SCHEMA(SCHEMA_OPEN, struct acl_names, FIELD(struct acl_names, read),
           FIELD(struct acl_names, write), FIELD(struct acl_names, change));

const struct schema acl_entry_schema =
    SCHEMA(SCHEMA_CLOSED, struct acl_entry, FIELD(struct acl_entry, rights),
           FIELD(struct acl_entry, scheme), FIELD(struct acl_entry, id));

const struct schema credential_schema =
    SCHEMA(SCHEMA_CLOSED, struct credential, FIELD(struct credential, scheme),
           FIELD(struct credential, id));

static const struct schema counters_schema = SCHEMA(
    SCHEMA_CLOSED, struct node_counters, FIELD(struct node_counters, content_generation),
    FIELD(struct node_counters, acl_generation), FIELD(struct node_counters, children_created),
    FIELD(struct node_counters, created_ms), FIELD(struct node_counters, modified_ms));

static const struct schema carried_schema = SCHEMA(
    SCHEMA_CLOSED, struct carried, FIELD(struct carried, session), FIELD(struct carried, secret),
    OPTIONAL_FIELD(struct carried, key), OPTIONAL_FIELD(struct carried, provisional));

static const struct schema condition_schema =
    SCHEMA(SCHEMA_CLOSED, struct condition, FIELD(struct condition, type),
           FIELD(struct condition, path), FIELD(struct condition, revision),
           FIELD(struct condition, contents), FIELD(struct condition, sequencer));

static const struct schema operation_schema =
    SCHEMA(SCHEMA_CLOSED, struct operation, FIELD(struct operation, type),
           FIELD(struct operation, path), FIELD(struct operation, flags),
           FIELD(struct operation, lifetime), FIELD(struct operation, contents),
           OPTIONAL_FIELD(struct operation, generation), OPTIONAL_FIELD(struct operation, ttl_ms),
           OPTIONAL_ARRAY_FIELD(struct operation, acl_list, acl_entry_schema));

static const struct schema member_schema =
    SCHEMA(SCHEMA_OPEN, struct member_entry, FIELD(struct member_entry, id),
           FIELD(struct member_entry, address), FIELD(struct member_entry, voting),
           FIELD(struct member_entry, replaces), FIELD(struct member_entry, linked),
           FIELD(struct member_entry, slot), FIELD(struct member_entry, behind));

static const struct schema view_schema = SCHEMA(
    SCHEMA_OPEN, struct cell_view, FIELD(struct cell_view, version), FIELD(struct cell_view, cell),
    FIELD(struct cell_view, lineage), FIELD(struct cell_view, replica),
    FIELD(struct cell_view, master), FIELD(struct cell_view, epoch),
    ARRAY_FIELD(struct cell_view, members, member_schema), FIELD(struct cell_view, heir));

static const struct schema traffic_schema =
    SCHEMA(SCHEMA_OPEN, struct replica_traffic, FIELD(struct replica_traffic, changes),
           FIELD(struct replica_traffic, reads), FIELD(struct replica_traffic, lock_grants),
           FIELD(struct replica_traffic, latency_sum_ms),
           ARRAY_FIELD(struct replica_traffic, latency_counts, u64_schema));

static const struct schema report_schema = SCHEMA(
    SCHEMA_OPEN, struct replica_report, FIELD(struct replica_report, role),
    FIELD(struct replica_report, slot), FIELD(struct replica_report, revision),
    FIELD(struct replica_report, sessions), FIELD(struct replica_report, nodes),
    FIELD(struct replica_report, cell_version), FIELD(struct replica_report, supported_version),
    FIELD(struct replica_report, release), FIELD(struct replica_report, certificate_expires_s),
    FIELD(struct replica_report, authority_expires_s), FIELD(struct replica_report, changing),
    FIELD(struct replica_report, freeze_left_ms), FIELD(struct replica_report, root_openness),
    FIELD(struct replica_report, budget_bytes), FIELD(struct replica_report, budget_used_bytes),
    FIELD(struct replica_report, budget_replica),
    OPTIONAL_FIELD(struct replica_report, certificate_due_s),
    OPTIONAL_STRUCT_FIELD(struct replica_report, traffic, traffic_schema));

static const struct schema node_schema =
    SCHEMA(SCHEMA_OPEN, struct node_entry, FIELD(struct node_entry, path),
           STRUCT_FIELD(struct node_entry, stat, stat_schema), FIELD(struct node_entry, contents),
           OPTIONAL_FIELD(struct node_entry, status), OPTIONAL_FIELD(struct node_entry, count),
           OPTIONAL_ARRAY_FIELD(struct node_entry, acl_list, acl_entry_schema));

static const struct schema claim_schema = SCHEMA(
    SCHEMA_OPEN, struct claim_entry, FIELD(struct claim_entry, path),
    FIELD(struct claim_entry, state), FIELD(struct claim_entry, mode),
    FIELD(struct claim_entry, limit), FIELD(struct claim_entry, token),
    FIELD(struct claim_entry, session), STRUCT_FIELD(struct claim_entry, origin, origin_schema),
    FIELD(struct claim_entry, since_ms), FIELD(struct claim_entry, delay_left_ms));

static const struct schema session_schema =
    SCHEMA(SCHEMA_OPEN, struct session_entry, FIELD(struct session_entry, session),
           STRUCT_FIELD(struct session_entry, origin, origin_schema),
           FIELD(struct session_entry, since_ms), FIELD(struct session_entry, lease_ms),
           FIELD(struct session_entry, lease_left_ms), FIELD(struct session_entry, handles),
           FIELD(struct session_entry, evicted));

static const struct schema account_schema = SCHEMA(
    SCHEMA_OPEN, struct quota_entry, FIELD(struct quota_entry, principal),
    STRUCT_FIELD(struct quota_entry, limit, quota_schema),
    STRUCT_FIELD(struct quota_entry, used, quota_schema), OPTIONAL_FIELD(struct quota_entry, roles),
    OPTIONAL_FIELD(struct quota_entry, certificate_expires_s));

static const struct schema audit_schema =
    SCHEMA(SCHEMA_OPEN, struct audit_entry, FIELD(struct audit_entry, revision),
           FIELD(struct audit_entry, type), FIELD(struct audit_entry, path),
           FIELD(struct audit_entry, principal), FIELD(struct audit_entry, session),
           FIELD(struct audit_entry, time_ms), OPTIONAL_FIELD(struct audit_entry, token),
           OPTIONAL_FIELD(struct audit_entry, mode), OPTIONAL_FIELD(struct audit_entry, subject),
           OPTIONAL_FIELD(struct audit_entry, subject_session),
           OPTIONAL_STRUCT_FIELD(struct audit_entry, acl, acl_schema));

static const struct schema change_schema =
    SCHEMA(SCHEMA_OPEN, struct change_entry, FIELD(struct change_entry, revision),
           FIELD(struct change_entry, type), FIELD(struct change_entry, path),
           FIELD(struct change_entry, contents), FIELD(struct change_entry, token),
           FIELD(struct change_entry, kind), OPTIONAL_FIELD(struct change_entry, place),
           OPTIONAL_FIELD(struct change_entry, writer));

const struct schema failure_schema =
    SCHEMA(SCHEMA_OPEN, struct failure, FIELD(struct failure, status),
           FIELD(struct failure, message), FIELD(struct failure, detail),
           FIELD(struct failure, master), ARRAY_FIELD(struct failure, members, member_schema),
           FIELD(struct failure, cacheable), OPTIONAL_FIELD(struct failure, revision));

#define IN(member) FIELD(struct request, member)
#define MAYBE(member) OPTIONAL_FIELD(struct request, member)
#define OUT(member) FIELD(struct result, member)
#define TAKES(...) SCHEMA(SCHEMA_CLOSED, struct request, __VA_ARGS__)
#define GIVES(...) SCHEMA(SCHEMA_OPEN, struct result, __VA_ARGS__)
#define SESSION IN(session), IN(epoch), IN(number), IN(confirmed)
#define GUARDS IN(if_revision), IN(sequencer)
#define CARRIED OPTIONAL_STRUCT_FIELD(struct request, carried, carried_schema)
#define STAT STRUCT_FIELD(struct result, stat, stat_schema)
#define MAYBE_STAT OPTIONAL_STRUCT_FIELD(struct result, stat, stat_schema)
#define VIEW STRUCT_FIELD(struct result, view, view_schema)
#define PAGE_OF(member, schema)                                                                    \
    OUT(revision), ARRAY_FIELD(struct result, member, schema), OUT(more), OUT(next)

/* clang-format off */
const struct method_schema method_schemas[METHOD_COUNT] = {
    [METHOD_HELLO] = {TAKES(IN(hello.version), IN(hello.lineage)), GIVES(VIEW)},
    [METHOD_LOCATE] = {TAKES(IN(epoch), IN(locate.wait_ms)), GIVES(VIEW)},
    [METHOD_STATUS] = {
        TAKES(IN(flags)), GIVES(VIEW, STRUCT_FIELD(struct result, report, report_schema))},
    [METHOD_ADD_MEMBER] = {
        TAKES(IN(add_member.address), IN(add_member.replaces)), GIVES(VIEW, OUT(replica))},
    [METHOD_REJOIN] = {
        TAKES(IN(rejoin.address), IN(rejoin.lost), IN(rejoin.incarnation)),
        GIVES(VIEW, OUT(replica))},
    [METHOD_REMOVE_MEMBER] = {TAKES(IN(remove_member.replica)), GIVES(VIEW)},
    [METHOD_HANDOVER] = {TAKES(IN(handover.successor)), GIVES(VIEW)},
    [METHOD_VERIFY] = {TAKES(IN(flags)), GIVES(OUT(position), OUT(revision))},
    [METHOD_CHECKSUM] = {
        TAKES(IN(checksum.slot), IN(checksum.wait_ms)),
        GIVES(OUT(position), OUT(revision), OUT(checksum))},
    [METHOD_BACKUP] = {
        TAKES(IN(backup.part)), GIVES(OUT(revision), OUT(contents), OUT(more), OUT(position))},
    [METHOD_REVOCATION] = {TAKES(IN(principal)), GIVES(OUT(position))},
    [METHOD_CREATE_SESSION] = {
        TAKES(IN(epoch), IN(create_session.nonce), IN(create_session.lease_ms),
              IN(create_session.origin.host), IN(create_session.origin.pid),
              IN(create_session.origin.label), IN(number), MAYBE(create_session.secret),
              MAYBE(create_session.origin.principal), MAYBE(create_session.origin.issued_us)),
        GIVES(OUT(session), OUT(epoch), OUT(lease_ms))},
    [METHOD_ATTACH] = {
        TAKES(IN(session), IN(epoch), IN(confirmed), IN(attach.attempt), MAYBE(attach.tenancy),
              MAYBE(attach.secret)),
        GIVES(OUT(lease_ms), OUT(evicted), OUT(member_changes))},
    [METHOD_KEEPALIVE] = {
        TAKES(IN(session), IN(epoch), IN(confirmed), IN(keepalive.invalidation)),
        GIVES(OUT(lease_ms), OUT(evicted), OUT(member_changes))},
    [METHOD_CLOSE_SESSION] = {TAKES(SESSION), GIVES(OUT(revision))},
    [METHOD_OPEN] = {
        TAKES(SESSION, IN(handle), IN(path), IN(flags), IN(lifetime), IN(contents),
              IN(open.lock_delay_ms), GUARDS),
        GIVES(OUT(revision), OUT(path), STAT, OUT(created))},
    [METHOD_CLOSE] = {TAKES(SESSION, IN(handle)), GIVES(OUT(revision))},
    [METHOD_CREATE] = {
        TAKES(SESSION, IN(path), IN(flags), IN(lifetime), IN(contents), GUARDS,
              MAYBE(create.ttl_ms),
              OPTIONAL_ARRAY_FIELD(struct request, create.acl_list, acl_entry_schema), CARRIED),
        GIVES(OUT(revision), OUT(path), MAYBE_STAT)},
    [METHOD_SET] = {
        TAKES(SESSION, IN(handle), IN(path), IN(flags), IN(contents), GUARDS, MAYBE(generation),
              CARRIED),
        GIVES(OUT(revision), OUT(created), MAYBE_STAT)},
    [METHOD_DELETE] = {
        TAKES(SESSION, IN(handle), IN(path), IN(flags), GUARDS, MAYBE(generation), CARRIED),
        GIVES(OUT(revision))},
    [METHOD_ACQUIRE] = {
        TAKES(SESSION, IN(handle), IN(flags), IN(acquire.mode), IN(acquire.limit), IN(contents)),
        GIVES(OUT(token), OUT(sequencer), OUT(position))},
    [METHOD_RELEASE] = {TAKES(SESSION, IN(handle)), GIVES(OUT(revision))},
    [METHOD_SET_SEQUENCER] = {TAKES(SESSION, IN(handle), IN(sequencer)), GIVES(OUT(revision))},
    [METHOD_SET_ACL] = {
        TAKES(SESSION, IN(handle), IN(path),
              STRUCT_FIELD(struct request, set_acl.names, acl_schema), GUARDS),
        GIVES(OUT(revision))},
    [METHOD_TRANSACT] = {
        TAKES(SESSION, ARRAY_FIELD(struct request, transact.conditions, condition_schema),
              ARRAY_FIELD(struct request, transact.then, operation_schema),
              ARRAY_FIELD(struct request, transact.otherwise, operation_schema), IN(sequencer),
              CARRIED),
        GIVES(OUT(revision), OUT(succeeded), OUT(position),
              ARRAY_FIELD(struct result, nodes, node_schema))},
    [METHOD_EVICT] = {TAKES(SESSION, IN(evict.session)), GIVES(OUT(revision))},
    [METHOD_SET_QUOTA] = {
        TAKES(SESSION, IN(principal), STRUCT_FIELD(struct request, set_quota.quota, quota_schema),
              MAYBE(flags)),
        GIVES(OUT(revision))},
    [METHOD_REVOKE] = {
        TAKES(SESSION, IN(principal), IN(revoke.issued_before_us)), GIVES(OUT(revision))},
    [METHOD_GET] = {
        TAKES(SESSION, IN(handle), IN(path), IN(flags), IN(at_revision)),
        GIVES(OUT(revision), STAT, OUT(contents), OUT(cacheable))},
    [METHOD_STAT] = {
        TAKES(SESSION, IN(handle), IN(path), IN(flags), IN(at_revision)),
        GIVES(OUT(revision), STAT, OUT(cacheable))},
    [METHOD_LIST] = {
        TAKES(SESSION, IN(handle), IN(path), IN(flags), IN(at_revision), IN(after), IN(page_limit)),
        GIVES(PAGE_OF(nodes, node_schema), OUT(cacheable), MAYBE_STAT)},
    [METHOD_GET_ACL] = {
        TAKES(SESSION, IN(handle), IN(path), MAYBE(at_revision)),
        GIVES(OUT(revision), STRUCT_FIELD(struct result, acl, acl_schema))},
    [METHOD_CHECK] = {TAKES(SESSION, IN(sequencer)), GIVES(OUT(revision))},
    [METHOD_LEADER] = {
        TAKES(SESSION, IN(path)), GIVES(OUT(revision), OUT(token), OUT(contents), OUT(sequencer))},
    [METHOD_LOCKS] = {
        TAKES(SESSION, IN(path), IN(flags), IN(after), IN(page_limit)),
        GIVES(PAGE_OF(claims, claim_schema))},
    [METHOD_SESSIONS] = {
        TAKES(SESSION, IN(after), IN(page_limit)), GIVES(PAGE_OF(sessions, session_schema))},
    [METHOD_QUOTAS] = {
        TAKES(SESSION, IN(principal), IN(after), IN(page_limit)),
        GIVES(PAGE_OF(quotas, account_schema))},
    [METHOD_WATCH] = {
        TAKES(SESSION, IN(watch.id), IN(path), IN(flags), IN(watch.from_revision)),
        GIVES(OUT(revision))},
    [METHOD_UNWATCH] = {TAKES(SESSION, IN(unwatch.id)), GIVES(OUT(revision))},
    [METHOD_EDIT_ACLS] = {
        TAKES(SESSION, IN(path), IN(edit_acls.edit),
              STRUCT_FIELD(struct request, edit_acls.names, acl_schema), IN(after), GUARDS),
        GIVES(OUT(revision), OUT(position), OUT(more), OUT(next), OUT(created), OUT(path),
              OUT(contents))},
    [METHOD_WITHDRAW] = {TAKES(SESSION, IN(sequencer)), GIVES(OUT(revision))},
    [METHOD_IDENTIFY] = {
        TAKES(SESSION, ARRAY_FIELD(struct request, identify.credentials, credential_schema)),
        GIVES(OUT(revision), OUT(succeeded))},
    [METHOD_SET_COUNTERS] = {
        TAKES(SESSION, IN(path), STRUCT_FIELD(struct request, set_counters.counters, counters_schema),
              IN(set_counters.least_revision)),
        GIVES(OUT(revision))},
    [METHOD_READ] = {
        TAKES(SESSION, ARRAY_FIELD(struct request, read.operations, operation_schema),
              MAYBE(at_revision)),
        GIVES(OUT(revision), ARRAY_FIELD(struct result, nodes, node_schema))},
    [METHOD_AUDIT] = {
        TAKES(SESSION, IN(path), IN(audit.from_revision), IN(after), IN(page_limit)),
        GIVES(PAGE_OF(events, audit_schema), OUT(position))},
    [METHOD_WHOAMI] = {
        TAKES(SESSION), GIVES(OUT(revision), ARRAY_FIELD(struct result, quotas, account_schema))},
    [METHOD_BEGIN] = {
        TAKES(SESSION, IN(carried.secret), IN(begin.lease_ms), IN(begin.origin.host),
              IN(begin.origin.pid), IN(begin.origin.label)),
        GIVES(OUT(session), OUT(lease_ms))},
    [METHOD_END] = {TAKES(SESSION, CARRIED), GIVES(OUT(revision))},
    [METHOD_LOCK] = {
        TAKES(SESSION, IN(path), IN(flags), IN(acquire.mode), IN(acquire.limit), IN(contents),
              IN(acquire.lock_delay_ms), CARRIED),
        GIVES(OUT(revision), OUT(token), OUT(sequencer))},
    [METHOD_UNLOCK] = {
        TAKES(SESSION, IN(path), IN(unlock.token), IN(unlock.ask), CARRIED),
        GIVES(OUT(revision), OUT(token), OUT(sequencer))},
    [METHOD_RENEW] = {
        TAKES(SESSION, IN(carried.session), IN(carried.secret)), GIVES(OUT(revision), OUT(lease_ms))},
    [METHOD_CLAIM] = {
        TAKES(SESSION, IN(carried.session), IN(carried.secret), IN(path)),
        GIVES(OUT(revision), OUT(token), OUT(sequencer), OUT(more))},
    [METHOD_RESUME] = {
        TAKES(IN(session), IN(epoch), IN(resume.secret), IN(resume.tenancy), IN(resume.lease_ms),
              IN(resume.origin.host), IN(resume.origin.pid), IN(resume.origin.label),
              MAYBE(resume.origin.principal), MAYBE(resume.origin.issued_us)),
        GIVES(OUT(session), OUT(epoch), OUT(lease_ms), OUT(position), OUT(revision),
              OUT(last_handle))},
};

#define SAYS(...) SCHEMA(SCHEMA_OPEN, struct notice, ABOUT(session), __VA_ARGS__)
#define ABOUT(member) FIELD(struct notice, member)

static const struct {
    struct text name;
    struct schema parameters;
} notices[NOTICE_COUNT] = {
    [NOTICE_GRANTED] = {WIRE_NAME("granted"),
        SAYS(ABOUT(handle), ABOUT(number), ABOUT(token), ABOUT(sequencer))},
    [NOTICE_CONFLICT] = {WIRE_NAME("conflict"), SAYS(ABOUT(handle), ABOUT(number))},
    [NOTICE_DENIED] = {WIRE_NAME("denied"), SAYS(ABOUT(handle), ABOUT(number))},
    [NOTICE_INVALID] = {WIRE_NAME("invalid"), SAYS(ABOUT(handle))},
    [NOTICE_ENDED] = {WIRE_NAME("ended"), SAYS(ABOUT(status))},
    [NOTICE_CHANGES] = {WIRE_NAME("changes"),
        SAYS(ABOUT(watch), ABOUT(status), ABOUT(revision),
             ARRAY_FIELD(struct notice, changes, change_schema))},
    [NOTICE_INVALIDATE] = {WIRE_NAME("invalidate"),
        SAYS(ABOUT(invalidation), ARRAY_FIELD(struct notice, paths, text_schema))},
    [NOTICE_CURRENT] = {WIRE_NAME("current"), SAYS(ABOUT(revision))},
    [NOTICE_WATCHED] = {WIRE_NAME("watched"), SAYS(ABOUT(revision))},
    [NOTICE_CARRIED] = {WIRE_NAME("carried"),
        SAYS(ABOUT(carried), ABOUT(handle), ABOUT(token), ABOUT(sequencer))},
};
/* clang-format on */

bool method_takes(enum method method, size_t offset)
{
    const struct schema *parameters = &method_schemas[method].parameters;
    for (size_t i = 0; i < parameters->field_count; i++)
        if (parameters->fields[i].offset == offset) return true;
    return false;
}

void request_write(struct buffer *out, uint32_t id, const struct request *request)
{
    rpc_write_request(out, id, methods[request->method].name,
                      &method_schemas[request->method].parameters, request);
}

enum pawl_status request_read(struct decoder *decoder, const struct rpc_message *message,
                              struct request *request)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        if (!text_equal(methods[method].name, message->method)) continue;
        bool fits =
            decoder_convert(decoder, &message->body, &method_schemas[method].parameters, request);
        request->method = method;
        return fits ? PAWL_OK : PAWL_INVALID;
    }
    return PAWL_UNSUPPORTED;
}

void result_write(struct buffer *out, uint32_t id, enum method method, const struct result *result)
{
    rpc_write_response_start(out, id);
    rpc_write_outcome(out, false, &method_schemas[method].result, result);
}

void failure_write(struct buffer *out, uint32_t id, const struct failure *failure)
{
    rpc_write_response_start(out, id);
    rpc_write_outcome(out, true, &failure_schema, failure);
}

bool response_read(struct decoder *decoder, const struct rpc_message *message, enum method method,
                   struct result *result, struct failure *failure)
{
    if (message->failed)
        return decoder_convert(decoder, &message->body, &failure_schema, failure) &&
               failure->status != PAWL_OK;
    *failure = (struct failure){0};
    return decoder_convert(decoder, &message->body, &method_schemas[method].result, result);
}

void notice_write(struct buffer *out, const struct notice *notice)
{
    rpc_write_notification(out, notices[notice->type].name, &notices[notice->type].parameters,
                           notice);
}

enum pawl_status notice_read(struct decoder *decoder, const struct rpc_message *message,
                             struct notice *notice)
{
    for (enum notice_type type = 0; type < NOTICE_COUNT; type++) {
        if (!text_equal(notices[type].name, message->method)) continue;
        bool fits = decoder_convert(decoder, &message->body, &notices[type].parameters, notice);
        notice->type = type;
        return fits ? PAWL_OK : PAWL_INVALID;
    }
    return PAWL_UNSUPPORTED;
}
