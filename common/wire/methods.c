#include "common/wire/methods.h"

const struct schema stat_schema =
    SCHEMA(SCHEMA_OPEN, struct pawl_stat, FIELD(struct pawl_stat, kind),
           FIELD(struct pawl_stat, lifetime), FIELD(struct pawl_stat, owner),
           FIELD(struct pawl_stat, instance), FIELD(struct pawl_stat, revision),
           FIELD(struct pawl_stat, children_revision), FIELD(struct pawl_stat, content_generation),
           FIELD(struct pawl_stat, lock_generation), FIELD(struct pawl_stat, acl_generation),
           FIELD(struct pawl_stat, length), FIELD(struct pawl_stat, checksum),
           FIELD(struct pawl_stat, child_count), FIELD(struct pawl_stat, children_created),
           FIELD(struct pawl_stat, created_ms), FIELD(struct pawl_stat, modified_ms));

const struct schema quota_schema =
    SCHEMA(SCHEMA_OPEN, struct pawl_quota, FIELD(struct pawl_quota, nodes),
           FIELD(struct pawl_quota, bytes), FIELD(struct pawl_quota, sessions),
           FIELD(struct pawl_quota, handles), FIELD(struct pawl_quota, watches),
           FIELD(struct pawl_quota, connections));

const struct schema origin_schema =
    SCHEMA(SCHEMA_OPEN, struct origin, FIELD(struct origin, principal), FIELD(struct origin, host),
           FIELD(struct origin, pid), FIELD(struct origin, label));

const struct schema acl_schema =
    SCHEMA(SCHEMA_OPEN, struct acl_names, FIELD(struct acl_names, read),
           FIELD(struct acl_names, write), FIELD(struct acl_names, change));

static const struct schema condition_schema =
    SCHEMA(SCHEMA_CLOSED, struct condition, FIELD(struct condition, type),
           FIELD(struct condition, path), FIELD(struct condition, revision),
           FIELD(struct condition, contents), FIELD(struct condition, sequencer));

static const struct schema operation_schema =
    SCHEMA(SCHEMA_CLOSED, struct operation, FIELD(struct operation, type),
           FIELD(struct operation, path), FIELD(struct operation, flags),
           FIELD(struct operation, lifetime), FIELD(struct operation, contents));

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

static const struct schema report_schema = SCHEMA(
    SCHEMA_OPEN, struct replica_report, FIELD(struct replica_report, role),
    FIELD(struct replica_report, slot), FIELD(struct replica_report, revision),
    FIELD(struct replica_report, sessions), FIELD(struct replica_report, nodes),
    FIELD(struct replica_report, cell_version), FIELD(struct replica_report, supported_version),
    FIELD(struct replica_report, release), FIELD(struct replica_report, certificate_expires_s),
    FIELD(struct replica_report, authority_expires_s), FIELD(struct replica_report, changing),
    FIELD(struct replica_report, freeze_left_ms), FIELD(struct replica_report, root_openness),
    FIELD(struct replica_report, budget_bytes), FIELD(struct replica_report, budget_used_bytes),
    FIELD(struct replica_report, budget_replica));

static const struct schema node_schema =
    SCHEMA(SCHEMA_OPEN, struct node_entry, FIELD(struct node_entry, path),
           STRUCT_FIELD(struct node_entry, stat, stat_schema), FIELD(struct node_entry, contents));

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

static const struct schema account_schema =
    SCHEMA(SCHEMA_OPEN, struct quota_entry, FIELD(struct quota_entry, principal),
           STRUCT_FIELD(struct quota_entry, limit, quota_schema),
           STRUCT_FIELD(struct quota_entry, used, quota_schema));

static const struct schema change_schema =
    SCHEMA(SCHEMA_OPEN, struct change_entry, FIELD(struct change_entry, revision),
           FIELD(struct change_entry, type), FIELD(struct change_entry, path),
           FIELD(struct change_entry, contents), FIELD(struct change_entry, token),
           FIELD(struct change_entry, kind));

const struct schema failure_schema = SCHEMA(
    SCHEMA_OPEN, struct failure, FIELD(struct failure, status), FIELD(struct failure, message),
    FIELD(struct failure, detail), FIELD(struct failure, master),
    ARRAY_FIELD(struct failure, members, member_schema), FIELD(struct failure, cacheable));

#define IN(member) FIELD(struct request, member)
#define OUT(member) FIELD(struct result, member)
#define TAKES(...) SCHEMA(SCHEMA_CLOSED, struct request, __VA_ARGS__)
#define GIVES(...) SCHEMA(SCHEMA_OPEN, struct result, __VA_ARGS__)
#define HEADER IN(session), IN(epoch), IN(number), IN(confirmed)
#define GUARDS IN(if_revision), IN(sequencer)
#define STAT STRUCT_FIELD(struct result, stat, stat_schema)
#define VIEW STRUCT_FIELD(struct result, view, view_schema)
#define PAGE(member, schema)                                                                       \
    OUT(revision), ARRAY_FIELD(struct result, member, schema), OUT(more), OUT(next)
#define NAME(literal)                                                                              \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

#define MODE_FLAGS (PAWL_READ | PAWL_WRITE | PAWL_CHANGE_ACL | PAWL_CACHE | PAWL_CONFLICTS)
#define CREATE_FLAGS                                                                               \
    (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_DIRECTORY | PAWL_PARENTS | PAWL_SEQUENTIAL)

/* clang-format off */
const struct method_info methods[METHOD_COUNT] = {
    [METHOD_HELLO] = {NAME("hello"), CLASS_CALL, 0,
        TAKES(IN(version), IN(lineage)), GIVES(VIEW)},
    [METHOD_LOCATE] = {NAME("locate"), CLASS_CALL, 0,
        TAKES(IN(epoch), IN(wait_ms)), GIVES(VIEW)},
    [METHOD_STATUS] = {NAME("status"), CLASS_CALL, 0,
        TAKES(IN(flags)), GIVES(VIEW, STRUCT_FIELD(struct result, report, report_schema))},
    [METHOD_ADD_MEMBER] = {NAME("add_member"), CLASS_CALL, 0,
        TAKES(IN(address), IN(target)), GIVES(VIEW, OUT(replica))},
    [METHOD_REMOVE_MEMBER] = {NAME("remove_member"), CLASS_CALL, 0,
        TAKES(IN(target)), GIVES(VIEW)},
    [METHOD_HANDOVER] = {NAME("handover"), CLASS_CALL, 0,
        TAKES(IN(target)), GIVES(VIEW)},
    [METHOD_VERIFY] = {NAME("verify"), CLASS_CALL, 0,
        TAKES(IN(flags)), GIVES(OUT(position), OUT(revision))},
    [METHOD_CHECKSUM] = {NAME("checksum"), CLASS_CALL, 0,
        TAKES(IN(target), IN(wait_ms)), GIVES(OUT(position), OUT(revision), OUT(checksum))},
    [METHOD_BACKUP] = {NAME("backup"), CLASS_CALL, 0,
        TAKES(IN(target)), GIVES(OUT(revision), OUT(contents), OUT(more), OUT(position))},
    [METHOD_CREATE_SESSION] = {NAME("create_session"), CLASS_LEASE, 0,
        TAKES(IN(epoch), IN(nonce), IN(lease_ms), IN(origin.host), IN(origin.pid),
              IN(origin.label), IN(number)),
        GIVES(OUT(session), OUT(epoch), OUT(lease_ms))},
    [METHOD_ATTACH] = {NAME("attach"), CLASS_LEASE, 0,
        TAKES(IN(session), IN(epoch), IN(confirmed), IN(attempt)),
        GIVES(OUT(lease_ms), OUT(evicted), OUT(member_changes))},
    [METHOD_KEEPALIVE] = {NAME("keepalive"), CLASS_LEASE, 0,
        TAKES(IN(session), IN(epoch), IN(confirmed), IN(invalidation)),
        GIVES(OUT(lease_ms), OUT(evicted), OUT(member_changes))},
    [METHOD_CLOSE_SESSION] = {NAME("close_session"), CLASS_CHANGE, 0,
        TAKES(HEADER), GIVES(OUT(revision))},
    [METHOD_OPEN] = {NAME("open"), CLASS_CHANGE, MODE_FLAGS | CREATE_FLAGS,
        TAKES(HEADER, IN(handle), IN(path), IN(flags), IN(lifetime), IN(contents),
              IN(lock_delay_ms), GUARDS),
        GIVES(OUT(revision), OUT(path), STAT, OUT(created))},
    [METHOD_CLOSE] = {NAME("close"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(handle)), GIVES(OUT(revision))},
    [METHOD_CREATE] = {NAME("create"), CLASS_CHANGE, CREATE_FLAGS,
        TAKES(HEADER, IN(path), IN(flags), IN(lifetime), IN(contents), GUARDS),
        GIVES(OUT(revision), OUT(path))},
    [METHOD_SET] = {NAME("set"), CLASS_CHANGE,
        PAWL_CREATE | PAWL_PARENTS | PAWL_IF_HOLDING | PAWL_PUBLISH,
        TAKES(HEADER, IN(handle), IN(path), IN(flags), IN(contents), GUARDS),
        GIVES(OUT(revision), OUT(created))},
    [METHOD_DELETE] = {NAME("delete"), CLASS_CHANGE, PAWL_IF_HOLDING,
        TAKES(HEADER, IN(handle), IN(path), IN(flags), GUARDS), GIVES(OUT(revision))},
    [METHOD_ACQUIRE] = {NAME("acquire"), CLASS_CHANGE, PAWL_TRY | PAWL_PUBLISH,
        TAKES(HEADER, IN(handle), IN(flags), IN(mode), IN(limit), IN(contents)),
        GIVES(OUT(token), OUT(sequencer), OUT(position))},
    [METHOD_RELEASE] = {NAME("release"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(handle)), GIVES(OUT(revision))},
    [METHOD_SET_SEQUENCER] = {NAME("set_sequencer"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(handle), IN(sequencer)), GIVES(OUT(revision))},
    [METHOD_SET_ACL] = {NAME("set_acl"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(handle), IN(path), STRUCT_FIELD(struct request, acl, acl_schema), GUARDS),
        GIVES(OUT(revision))},
    [METHOD_TRANSACT] = {NAME("transact"), CLASS_CHANGE, 0,
        TAKES(HEADER, ARRAY_FIELD(struct request, conditions, condition_schema),
              ARRAY_FIELD(struct request, then, operation_schema),
              ARRAY_FIELD(struct request, otherwise, operation_schema), IN(sequencer)),
        GIVES(OUT(revision), OUT(succeeded), OUT(position),
              ARRAY_FIELD(struct result, nodes, node_schema))},
    [METHOD_EVICT] = {NAME("evict"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(target)), GIVES(OUT(revision))},
    [METHOD_SET_QUOTA] = {NAME("set_quota"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(principal), STRUCT_FIELD(struct request, quota, quota_schema)),
        GIVES(OUT(revision))},
    [METHOD_REVOKE] = {NAME("revoke"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(principal), IN(issued_before_us)), GIVES(OUT(revision))},
    [METHOD_GET] = {NAME("get"), CLASS_READ, PAWL_CACHE,
        TAKES(HEADER, IN(handle), IN(path), IN(flags), IN(revision)),
        GIVES(OUT(revision), STAT, OUT(contents), OUT(cacheable))},
    [METHOD_STAT] = {NAME("stat"), CLASS_READ, PAWL_CACHE,
        TAKES(HEADER, IN(handle), IN(path), IN(flags), IN(revision)),
        GIVES(OUT(revision), STAT, OUT(cacheable))},
    [METHOD_LIST] = {NAME("list"), CLASS_READ, PAWL_CACHE | PAWL_RECURSIVE | PAWL_WITH_CONTENTS,
        TAKES(HEADER, IN(handle), IN(path), IN(flags), IN(revision), IN(after), IN(limit)),
        GIVES(PAGE(nodes, node_schema), OUT(cacheable))},
    [METHOD_GET_ACL] = {NAME("get_acl"), CLASS_READ, 0,
        TAKES(HEADER, IN(handle), IN(path)),
        GIVES(OUT(revision), STRUCT_FIELD(struct result, acl, acl_schema))},
    [METHOD_CHECK] = {NAME("check"), CLASS_READ, 0,
        TAKES(HEADER, IN(sequencer)), GIVES(OUT(revision))},
    [METHOD_LEADER] = {NAME("leader"), CLASS_READ, 0,
        TAKES(HEADER, IN(path)), GIVES(OUT(revision), OUT(token), OUT(contents), OUT(sequencer))},
    [METHOD_LOCKS] = {NAME("locks"), CLASS_READ, PAWL_RECURSIVE,
        TAKES(HEADER, IN(path), IN(flags), IN(after), IN(limit)),
        GIVES(PAGE(claims, claim_schema))},
    [METHOD_SESSIONS] = {NAME("sessions"), CLASS_READ, 0,
        TAKES(HEADER, IN(after), IN(limit)), GIVES(PAGE(sessions, session_schema))},
    [METHOD_QUOTAS] = {NAME("quotas"), CLASS_READ, 0,
        TAKES(HEADER, IN(principal), IN(after), IN(limit)), GIVES(PAGE(quotas, account_schema))},
    [METHOD_WATCH] = {NAME("watch"), CLASS_READ,
        PAWL_CHILDREN | PAWL_RECURSIVE | PAWL_WITH_CONTENTS | PAWL_LEADERS,
        TAKES(HEADER, IN(target), IN(path), IN(flags), IN(revision)), GIVES(OUT(revision))},
    [METHOD_UNWATCH] = {NAME("unwatch"), CLASS_READ, 0,
        TAKES(HEADER, IN(target)), GIVES(OUT(revision))},
    [METHOD_EDIT_ACLS] = {NAME("edit_acls"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(path), IN(target), STRUCT_FIELD(struct request, acl, acl_schema),
              IN(after), GUARDS),
        GIVES(OUT(revision), OUT(position), OUT(more), OUT(next), OUT(created), OUT(path),
              OUT(contents)),
        .least_version = CELL_VERSION_2},
    [METHOD_WITHDRAW] = {NAME("withdraw"), CLASS_CHANGE, 0,
        TAKES(HEADER, IN(sequencer)), GIVES(OUT(revision)), .least_version = CELL_VERSION_2},
};

#define SAYS(...) SCHEMA(SCHEMA_OPEN, struct notice, ABOUT(session), __VA_ARGS__)
#define ABOUT(member) FIELD(struct notice, member)

static const struct {
    struct text name;
    struct schema parameters;
} notices[NOTICE_COUNT] = {
    [NOTICE_GRANTED] = {NAME("granted"),
        SAYS(ABOUT(handle), ABOUT(number), ABOUT(token), ABOUT(sequencer))},
    [NOTICE_CONFLICT] = {NAME("conflict"), SAYS(ABOUT(handle), ABOUT(number))},
    [NOTICE_DENIED] = {NAME("denied"), SAYS(ABOUT(handle), ABOUT(number))},
    [NOTICE_INVALID] = {NAME("invalid"), SAYS(ABOUT(handle))},
    [NOTICE_ENDED] = {NAME("ended"), SAYS(ABOUT(status))},
    [NOTICE_CHANGES] = {NAME("changes"),
        SAYS(ABOUT(watch), ABOUT(status), ABOUT(revision),
             ARRAY_FIELD(struct notice, changes, change_schema))},
    [NOTICE_INVALIDATE] = {NAME("invalidate"),
        SAYS(ABOUT(invalidation), ARRAY_FIELD(struct notice, paths, text_schema))},
    [NOTICE_CURRENT] = {NAME("current"), SAYS(ABOUT(revision))},
};
/* clang-format on */

uint32_t request_least_version(const struct request *request)
{
    const struct method_info *method = &methods[request->method];
    uint32_t of_flags =
        (request->flags & method->version_2_flags) != 0 ? CELL_VERSION_2 : CELL_VERSION_1;
    return method->least_version > of_flags ? method->least_version : of_flags;
}

void request_write(struct buffer *out, uint32_t id, const struct request *request)
{
    const struct method_info *method = &methods[request->method];
    rpc_write_request(out, id, method->name, &method->parameters, request);
}

enum pawl_status request_read(struct decoder *decoder, const struct rpc_message *message,
                              struct request *request)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        if (!text_equal(methods[method].name, message->method)) continue;
        bool fits = decoder_convert(decoder, &message->body, &methods[method].parameters, request);
        request->method = method;
        return fits ? PAWL_OK : PAWL_INVALID;
    }
    return PAWL_UNSUPPORTED;
}

void result_write(struct buffer *out, uint32_t id, enum method method, const struct result *result)
{
    rpc_write_response_start(out, id);
    rpc_write_outcome(out, false, &methods[method].result, result);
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
    return decoder_convert(decoder, &message->body, &methods[method].result, result);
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
