#include "common/api/validate.h"

#include "common/api/cell_version.h"
#include "common/api/path.h"
#include "common/api/sequencer.h"

bool name_is_valid(struct text name)
{
    if (name.size == 0 || name.size > PAWL_MAX_NAME) return false;
    for (size_t i = 0; i < name.size; i++) {
        char byte = name.data[i];
        bool plain = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
                     (byte >= '0' && byte <= '9') || byte == '_' || byte == '@';
        if (!plain && (i == 0 || (byte != '.' && byte != '-'))) return false;
    }
    return true;
}

static enum pawl_status check_name(struct text name, bool optional, struct refusal *refusal)
{
    if ((optional && name.size == 0) || name_is_valid(name)) return PAWL_OK;
    return refuse(refusal, PAWL_INVALID,
                  "a principal's or an ACL's name is 1 to %d letters, digits and \"._@-\", and "
                  "does not start with \".\" or \"-\"",
                  PAWL_MAX_NAME);
}

static enum pawl_status check_path(struct text path, uint32_t flags, struct refusal *refusal)
{
    const char *problem = path_problem(path, (flags & PAWL_SEQUENTIAL) != 0);
    if (problem == NULL) return PAWL_OK;
    if (path.size > PAWL_MAX_PATH) return refuse(refusal, PAWL_OVER_LIMIT, "the path %s", problem);
    if (!text_is_printable(path)) return refuse(refusal, PAWL_INVALID, "the path %s", problem);
    return refuse(refusal, PAWL_INVALID, "the path \"%.*s\" %s", TEXT_ARGUMENTS(path), problem);
}

static enum pawl_status check_sequencer(struct text text, struct refusal *refusal)
{
    struct sequencer sequencer;
    char path[PAWL_MAX_PATH];
    if (sequencer_parse(text, &sequencer, path)) return PAWL_OK;
    return refuse(refusal, PAWL_INVALID,
                  "that is not a sequencer: pass the whole text that came with the grant, which "
                  "starts with \"pawl1:\"");
}

static enum pawl_status check_contents(struct bytes contents, struct refusal *refusal)
{
    if (contents.size <= PAWL_MAX_CONTENTS) return PAWL_OK;
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "contents of %zu bytes are over the limit of 1 MiB: split them, or store them "
                  "elsewhere and keep a pointer here",
                  contents.size);
}

static enum pawl_status check_flags(uint32_t flags, uint32_t accepted, enum pawl_lifetime lifetime,
                                    struct refusal *refusal)
{
    if ((flags & ~accepted) != 0)
        return refuse(refusal, PAWL_INVALID, "flags 0x%x do not apply to this call",
                      flags & ~accepted);
    if (lifetime > PAWL_WITH_SESSION)
        return refuse(refusal, PAWL_INVALID, "unknown lifetime %u", lifetime);
    if (lifetime == PAWL_WITH_SESSION && (flags & PAWL_DIRECTORY) != 0)
        return refuse(refusal, PAWL_INVALID,
                      "a node that goes with its session cannot be a directory: make it ephemeral");
    return PAWL_OK;
}

static enum pawl_status check_condition(const struct condition *condition, struct refusal *refusal)
{
    if (condition->type > PAWL_IF_SEQUENCER)
        return refuse(refusal, PAWL_INVALID, "unknown condition %u", condition->type);
    if (condition->type == PAWL_IF_SEQUENCER) return check_sequencer(condition->sequencer, refusal);
    RETURN_IF_FAILED(check_path(condition->path, 0, refusal));
    return check_contents(condition->contents, refusal);
}

static enum pawl_status check_operation(const struct operation *operation, uint32_t cell_version,
                                        struct refusal *refusal)
{
    if (operation->type > (cell_version >= CELL_VERSION_2 ? PAWL_DO_RESTRICT : PAWL_DO_GET))
        return refuse(refusal, PAWL_INVALID, "unknown operation %u", operation->type);
    uint32_t accepted = 0;
    if (operation->type == PAWL_DO_CREATE) accepted = NEW_NODE_FLAGS;
    if (operation->type == PAWL_DO_SET) accepted = PAWL_CREATE | PAWL_PARENTS;
    RETURN_IF_FAILED(check_flags(operation->flags, accepted, operation->lifetime, refusal));
    RETURN_IF_FAILED(check_path(operation->path, operation->flags, refusal));
    return check_contents(operation->contents, refusal);
}

static enum pawl_status check_operations(operation_array operations, uint32_t cell_version,
                                         size_t *size, struct refusal *refusal)
{
    for (size_t i = 0; i < operations.count; i++) {
        *size += operations.items[i].path.size + operations.items[i].contents.size;
        if (check_operation(&operations.items[i], cell_version, refusal) == PAWL_OK) continue;
        refusal->failure.detail = i + 1;
        return refusal->failure.status;
    }
    return PAWL_OK;
}

enum pawl_status validate_transact(const struct request *request, uint32_t cell_version,
                                   struct refusal *refusal)
{
    size_t count = request->transact.conditions.count + request->transact.then.count +
                   request->transact.otherwise.count;
    if (count > PAWL_MAX_TRANSACTION_OPERATIONS)
        return refuse(
            refusal, PAWL_OVER_LIMIT,
            "a transaction of %zu conditions and operations is over the limit of %d: split it",
            count, PAWL_MAX_TRANSACTION_OPERATIONS);
    size_t size = 0;
    for (size_t i = 0; i < request->transact.conditions.count; i++) {
        const struct condition *condition = &request->transact.conditions.items[i];
        size += condition->path.size + condition->contents.size + condition->sequencer.size;
        RETURN_IF_FAILED(check_condition(condition, refusal));
    }
    RETURN_IF_FAILED(check_operations(request->transact.then, cell_version, &size, refusal));
    RETURN_IF_FAILED(check_operations(request->transact.otherwise, cell_version, &size, refusal));
    if (size <= PAWL_MAX_TRANSACTION_BYTES) return PAWL_OK;
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "a transaction of %zu bytes is over the limit of 4 MiB: split it", size);
}

enum pawl_status validate_create_session(const struct request *request, uint32_t cell_version,
                                         struct refusal *refusal)
{
    (void)cell_version;
    const struct origin *origin = &request->create_session.origin;
    if (request->create_session.nonce.size != NONCE_SIZE)
        return refuse(refusal, PAWL_INVALID, "a session's nonce is %d random bytes", NONCE_SIZE);
    if (request->number > INT64_MAX)
        return refuse(refusal, PAWL_INVALID, "a session's numbers must start below 2^63");
    if (request->create_session.lease_ms != 0 &&
        (request->create_session.lease_ms < PAWL_MIN_LEASE_MS ||
         request->create_session.lease_ms > PAWL_MAX_LEASE_MS))
        return refuse(refusal, PAWL_INVALID, "a lease is between 1s and 60s");
    if (origin->host.size > PAWL_MAX_LABEL || origin->label.size > PAWL_MAX_LABEL)
        return refuse(refusal, PAWL_OVER_LIMIT, "a label or a host name is at most %d bytes",
                      PAWL_MAX_LABEL);
    if (!text_is_utf8(origin->host) || !text_is_utf8(origin->label))
        return refuse(refusal, PAWL_INVALID, "a label or a host name must be UTF-8");
    return PAWL_OK;
}

enum pawl_status validate_open(const struct request *request, uint32_t cell_version,
                               struct refusal *refusal)
{
    (void)cell_version;
    if (request->handle == 0) return refuse(refusal, PAWL_INVALID, "handle numbers start at 1");
    if (request->open.lock_delay_ms > PAWL_MAX_LOCK_DELAY_MS)
        return refuse(refusal, PAWL_INVALID, "a lock-delay is at most 60s");
    return check_path(request->path, request->flags, refusal);
}

enum pawl_status validate_acquire(const struct request *request, uint32_t cell_version,
                                  struct refusal *refusal)
{
    (void)cell_version;
    if (request->acquire.mode > PAWL_SHARED)
        return refuse(refusal, PAWL_INVALID, "unknown lock mode %u", request->acquire.mode);
    if (request->acquire.mode == PAWL_EXCLUSIVE && request->acquire.limit != 0)
        return refuse(refusal, PAWL_INVALID, "only a shared lock can have a limit");
    if (request->acquire.mode == PAWL_SHARED && (request->flags & PAWL_PUBLISH) != 0)
        return refuse(refusal, PAWL_INVALID, "only an exclusive holder can publish a value");
    return PAWL_OK;
}

/* A handle or a path. A cached read may give both, to ask after a child of the handle's node. */
enum pawl_status validate_node(const struct request *request, uint32_t cell_version,
                               struct refusal *refusal)
{
    (void)cell_version;
    bool caching = (request->flags & PAWL_CACHE) != 0;
    if (request->handle == 0 &&
        (request->flags & (PAWL_CACHE | PAWL_IF_HOLDING | PAWL_PUBLISH)) != 0)
        return refuse(refusal, PAWL_INVALID, "those flags need a handle");
    if (caching && (request->at_revision != 0 || request->flags != PAWL_CACHE))
        return refuse(refusal, PAWL_INVALID, "only a plain read of the present can be cached");
    if (request->handle != 0 && request->path.size == 0) return PAWL_OK;
    if (request->handle != 0 && (!caching || request->method == METHOD_LIST))
        return refuse(refusal, PAWL_INVALID, "give a handle or a path, not both");
    return check_path(request->path, 0, refusal);
}

enum pawl_status validate_edit_acls(const struct request *request, uint32_t cell_version,
                                    struct refusal *refusal)
{
    (void)cell_version;
    const struct acl_names *acl = &request->edit_acls.names;
    bool sets = request->edit_acls.edit == ACL_EDIT_SET;
    if (request->edit_acls.edit > ACL_EDIT_REVOKE)
        return refuse(refusal, PAWL_INVALID,
                      "unknown edit: give 0 to set, 1 to grant or 2 to revoke");
    RETURN_IF_FAILED(check_name(acl->read, sets, refusal));
    RETURN_IF_FAILED(check_name(acl->write, true, refusal));
    RETURN_IF_FAILED(check_name(acl->change, true, refusal));
    if (!sets &&
        (acl->change.size > 0 || (acl->write.size > 0 && !text_equal(acl->write, acl->read))))
        return refuse(refusal, PAWL_INVALID,
                      "a grant is for one principal, to read or to read and write");
    RETURN_IF_FAILED(check_path(request->path, 0, refusal));
    if (request->after.size > 0 && (path_problem(request->after, false) != NULL ||
                                    !path_is_within(request->after, request->path)))
        return refuse(refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
    return PAWL_OK;
}

enum pawl_status validate_set_acl(const struct request *request, uint32_t cell_version,
                                  struct refusal *refusal)
{
    RETURN_IF_FAILED(check_name(request->set_acl.names.read, true, refusal));
    RETURN_IF_FAILED(check_name(request->set_acl.names.write, true, refusal));
    RETURN_IF_FAILED(check_name(request->set_acl.names.change, true, refusal));
    return validate_node(request, cell_version, refusal);
}

enum pawl_status validate_path(const struct request *request, uint32_t cell_version,
                               struct refusal *refusal)
{
    (void)cell_version;
    return check_path(request->path, request->flags, refusal);
}

enum pawl_status validate_grant(const struct request *request, uint32_t cell_version,
                                struct refusal *refusal)
{
    (void)cell_version;
    return check_sequencer(request->sequencer, refusal);
}

enum pawl_status validate_principal(const struct request *request, uint32_t cell_version,
                                    struct refusal *refusal)
{
    (void)cell_version;
    return check_name(request->principal, false, refusal);
}

enum pawl_status validate_quotas(const struct request *request, uint32_t cell_version,
                                 struct refusal *refusal)
{
    (void)cell_version;
    return check_name(request->principal, true, refusal);
}

enum pawl_status validate_shared(const struct request *request, uint32_t accepted_flags,
                                 struct refusal *refusal)
{
    RETURN_IF_FAILED(check_flags(request->flags, accepted_flags, request->lifetime, refusal));
    RETURN_IF_FAILED(check_contents(request->contents, refusal));
    if (request->sequencer.size > 0) RETURN_IF_FAILED(check_sequencer(request->sequencer, refusal));
    if (request->after.size > (size_t)2 * PAWL_MAX_PATH)
        return refuse(refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
    return PAWL_OK;
}
