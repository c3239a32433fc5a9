#include "common/api/methods.h"

#include "common/api/carried.h"

#define HANDLE_USE_FLAGS (PAWL_READ | PAWL_WRITE | PAWL_CHANGE_ACL | PAWL_CACHE | PAWL_CONFLICTS)

const struct method_info methods[METHOD_COUNT] = {
    [METHOD_HELLO] = {WIRE_NAME("hello"), CLASS_CALL},
    [METHOD_LOCATE] = {WIRE_NAME("locate"), CLASS_CALL},
    [METHOD_STATUS] = {WIRE_NAME("status"), CLASS_CALL},
    [METHOD_ADD_MEMBER] = {WIRE_NAME("add_member"), CLASS_CALL, .reconfigures = true},
    [METHOD_REJOIN] = {WIRE_NAME("rejoin"), CLASS_CALL, .reconfigures = true},
    [METHOD_REMOVE_MEMBER] = {WIRE_NAME("remove_member"), CLASS_CALL, .reconfigures = true},
    [METHOD_HANDOVER] = {WIRE_NAME("handover"), CLASS_CALL, .reconfigures = true},
    [METHOD_VERIFY] = {WIRE_NAME("verify"), CLASS_CALL},
    [METHOD_CHECKSUM] = {WIRE_NAME("checksum"), CLASS_CALL},
    [METHOD_BACKUP] = {WIRE_NAME("backup"), CLASS_CALL},
    [METHOD_REVOCATION] = {WIRE_NAME("revocation"), CLASS_CALL, validate_principal},

    [METHOD_CREATE_SESSION] = {WIRE_NAME("create_session"), CLASS_LEASE, validate_create_session},
    [METHOD_ATTACH] = {WIRE_NAME("attach"), CLASS_LEASE},
    [METHOD_KEEPALIVE] = {WIRE_NAME("keepalive"), CLASS_LEASE},
    [METHOD_RESUME] = {WIRE_NAME("resume"), CLASS_LEASE, .least_version = CELL_VERSION_2},

    [METHOD_CLOSE_SESSION] = {WIRE_NAME("close_session"), CLASS_CHANGE, .lets_go = true},
    [METHOD_OPEN] = {WIRE_NAME("open"), CLASS_CHANGE, validate_open,
                     HANDLE_USE_FLAGS | NEW_NODE_FLAGS | VERSION_2_OPEN_FLAGS,
                     VERSION_2_OPEN_FLAGS},
    [METHOD_CLOSE] = {WIRE_NAME("close"), CLASS_CHANGE, .lets_go = true},
    [METHOD_CREATE] = {WIRE_NAME("create"), CLASS_CHANGE, validate_create,
                       NEW_NODE_FLAGS | VERSION_2_CREATE_FLAGS, VERSION_2_CREATE_FLAGS},
    [METHOD_SET] = {WIRE_NAME("set"), CLASS_CHANGE, validate_node,
                    PAWL_CREATE | PAWL_PARENTS | PAWL_IF_HOLDING | PAWL_PUBLISH |
                        VERSION_2_SET_FLAGS,
                    VERSION_2_SET_FLAGS},
    [METHOD_DELETE] = {WIRE_NAME("delete"), CLASS_CHANGE, validate_node,
                       PAWL_IF_HOLDING | PAWL_IF_GENERATION, PAWL_IF_GENERATION},
    [METHOD_ACQUIRE] = {WIRE_NAME("acquire"), CLASS_CHANGE, validate_acquire,
                        PAWL_TRY | PAWL_PUBLISH},
    [METHOD_RELEASE] = {WIRE_NAME("release"), CLASS_CHANGE, .lets_go = true},
    [METHOD_SET_SEQUENCER] = {WIRE_NAME("set_sequencer"), CLASS_CHANGE},
    [METHOD_SET_ACL] = {WIRE_NAME("set_acl"), CLASS_CHANGE, validate_set_acl},
    [METHOD_TRANSACT] = {WIRE_NAME("transact"), CLASS_CHANGE, validate_transact},
    [METHOD_EVICT] = {WIRE_NAME("evict"), CLASS_CHANGE},
    [METHOD_SET_QUOTA] = {WIRE_NAME("set_quota"), CLASS_CHANGE, validate_set_quota, PAWL_RESET,
                          PAWL_RESET},
    [METHOD_REVOKE] = {WIRE_NAME("revoke"), CLASS_CHANGE, validate_principal},
    [METHOD_EDIT_ACLS] = {WIRE_NAME("edit_acls"), CLASS_CHANGE, validate_edit_acls,
                          .least_version = CELL_VERSION_2},
    [METHOD_WITHDRAW] = {WIRE_NAME("withdraw"), CLASS_CHANGE, validate_grant,
                         .least_version = CELL_VERSION_2},
    [METHOD_IDENTIFY] = {WIRE_NAME("identify"), CLASS_CHANGE, validate_identify,
                         .least_version = CELL_VERSION_2},
    [METHOD_SET_COUNTERS] = {WIRE_NAME("set_counters"), CLASS_CHANGE, validate_set_counters,
                             .least_version = CELL_VERSION_2},
    [METHOD_BEGIN] = {WIRE_NAME("begin"), CLASS_CHANGE, validate_begin,
                      .least_version = CELL_VERSION_2},
    [METHOD_END] = {WIRE_NAME("end"), CLASS_CHANGE, validate_carried,
                    .least_version = CELL_VERSION_2, .lets_go = true},
    [METHOD_LOCK] = {WIRE_NAME("lock"), CLASS_CHANGE, validate_lock, PAWL_TRY | PAWL_PUBLISH,
                     .least_version = CELL_VERSION_2},
    [METHOD_UNLOCK] = {WIRE_NAME("unlock"), CLASS_CHANGE, validate_carried_path,
                       .least_version = CELL_VERSION_2, .lets_go = true},

    [METHOD_RENEW] = {WIRE_NAME("renew"), CLASS_READ, validate_carried,
                      .least_version = CELL_VERSION_2},
    [METHOD_CLAIM] = {WIRE_NAME("claim"), CLASS_READ, validate_carried_path,
                      .least_version = CELL_VERSION_2},
    [METHOD_READ] = {WIRE_NAME("read"), CLASS_READ, validate_read, .least_version = CELL_VERSION_2},
    [METHOD_GET] = {WIRE_NAME("get"), CLASS_READ, validate_node, PAWL_CACHE},
    [METHOD_STAT] = {WIRE_NAME("stat"), CLASS_READ, validate_node, PAWL_CACHE},
    [METHOD_LIST] = {WIRE_NAME("list"), CLASS_READ, validate_node,
                     PAWL_CACHE | PAWL_RECURSIVE | PAWL_WITH_CONTENTS | PAWL_WITH_STAT,
                     PAWL_WITH_STAT, .paged = true},
    [METHOD_GET_ACL] = {WIRE_NAME("get_acl"), CLASS_READ, validate_node},
    [METHOD_CHECK] = {WIRE_NAME("check"), CLASS_READ, validate_grant},
    [METHOD_LEADER] = {WIRE_NAME("leader"), CLASS_READ, validate_path},
    [METHOD_LOCKS] = {WIRE_NAME("locks"), CLASS_READ, validate_path, PAWL_RECURSIVE, .paged = true},
    [METHOD_SESSIONS] = {WIRE_NAME("sessions"), CLASS_READ, .paged = true},
    [METHOD_QUOTAS] = {WIRE_NAME("quotas"), CLASS_READ, validate_quotas, .paged = true},
    [METHOD_WATCH] = {WIRE_NAME("watch"), CLASS_READ, validate_watch,
                      PAWL_CHILDREN | PAWL_RECURSIVE | PAWL_WITH_CONTENTS | PAWL_LEADERS |
                          PAWL_IN_ORDER | PAWL_CACHE,
                      PAWL_IN_ORDER | PAWL_CACHE},
    [METHOD_UNWATCH] = {WIRE_NAME("unwatch"), CLASS_READ, .lets_go = true},
    [METHOD_AUDIT] = {WIRE_NAME("audit"), CLASS_READ, validate_path,
                      .least_version = CELL_VERSION_2, .paged = true},
    [METHOD_WHOAMI] = {WIRE_NAME("whoami"), CLASS_READ, .least_version = CELL_VERSION_2},
};

/* PAWL_DO_RESTRICT is not among these: the recipes count on version 1's own refusal of it. */
static bool branch_needs_version_2(operation_array branch)
{
    for (size_t i = 0; i < branch.count; i++) {
        const struct operation *operation = &branch.items[i];
        if ((operation->type >= PAWL_DO_CHECK && operation->type <= PAWL_DO_LIST_OWNED) ||
            operation->type == PAWL_DO_TAKE || (operation->flags & VERSION_2_FLAGS) != 0 ||
            lifetime_lapses(operation->lifetime) || operation->generation != 0 ||
            operation->ttl_ms != 0 || operation->acl_list.count > 0)
            return true;
    }
    return false;
}

static bool parameters_need_version_2(const struct request *request)
{
    if ((request->flags & methods[request->method].version_2_flags) != 0 ||
        lifetime_lapses(request->lifetime) || request->generation != 0 ||
        request_is_carried(request))
        return true;
    switch (request->method) {
    case METHOD_CREATE:
        return request->create.ttl_ms != 0 || request->create.acl_list.count > 0;
    case METHOD_TRANSACT:
        return branch_needs_version_2(request->transact.then) ||
               branch_needs_version_2(request->transact.otherwise);
    case METHOD_CREATE_SESSION:
        return request->create_session.secret.size > 0 ||
               request->create_session.origin.principal.size > 0;
    case METHOD_SET_QUOTA:
        return text_equal(request->principal, TEXT(PAWL_DEFAULT_QUOTA));
    case METHOD_ATTACH:
        return request->attach.tenancy != 0 || request->attach.secret.size > 0;
    default:
        return false;
    }
}

uint32_t request_least_version(const struct request *request)
{
    uint32_t of_method = methods[request->method].least_version;
    uint32_t of_parameters = parameters_need_version_2(request) ? CELL_VERSION_2 : CELL_VERSION_1;
    return of_method > of_parameters ? of_method : of_parameters;
}

enum pawl_status request_validate_at(const struct request *request, uint32_t cell_version,
                                     struct refusal *refusal)
{
    const struct method_info *method = &methods[request->method];
    uint32_t accepted = method->flags;
    if (cell_version < CELL_VERSION_2) accepted &= ~method->version_2_flags;
    enum pawl_status status = validate_shared(request, accepted, cell_version, refusal);
    if (status == PAWL_OK && request_is_carried(request) && request->method != METHOD_BEGIN)
        status = validate_carried(request, cell_version, refusal);
    if (status != PAWL_OK || method->validate == NULL) return status;
    return method->validate(request, cell_version, refusal);
}

enum pawl_status request_validate(const struct request *request, struct refusal *refusal)
{
    return request_validate_at(request, CELL_VERSION_LATEST, refusal);
}
