#include "common/api/validate.h"

#include "common/api/cell_version.h"
#include "common/api/path.h"
#include "common/api/queue_paths.h"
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
    const char *problem = path_problem_before_digits(path, path_digits_for(flags));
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
                                    bool may_lapse, struct refusal *refusal)
{
    if ((flags & ~accepted) != 0)
        return refuse(refusal, PAWL_INVALID, "flags 0x%x do not apply to this call",
                      flags & ~accepted);
    if (lifetime > (may_lapse ? PAWL_WITH_TTL : PAWL_WITH_SESSION))
        return refuse(refusal, PAWL_INVALID, "unknown lifetime %u", lifetime);
    if (lifetime == PAWL_WITH_SESSION && (flags & PAWL_DIRECTORY) != 0)
        return refuse(refusal, PAWL_INVALID,
                      "a node that goes with its session cannot be a directory: make it ephemeral");
    if ((flags & (PAWL_TEN_DIGITS | PAWL_SEQUENTIAL)) == PAWL_TEN_DIGITS)
        return refuse(refusal, PAWL_INVALID, "PAWL_TEN_DIGITS needs PAWL_SEQUENTIAL");
    return PAWL_OK;
}

/* Checks the fields whose sense depends on a flag. */
static enum pawl_status check_flagged(uint32_t flags, struct bytes contents, uint64_t generation,
                                      struct refusal *refusal)
{
    if ((flags & PAWL_NULL_CONTENTS) != 0 && contents.size > 0)
        return refuse(refusal, PAWL_INVALID, "with PAWL_NULL_CONTENTS, give no contents");
    if ((flags & PAWL_IF_GENERATION) == 0 && generation != 0)
        return refuse(refusal, PAWL_INVALID, "a generation needs the flag PAWL_IF_GENERATION");
    return PAWL_OK;
}

static enum pawl_status check_ttl(bool has_ttl, uint64_t ttl_ms, struct refusal *refusal)
{
    if (!has_ttl && ttl_ms != 0)
        return refuse(refusal, PAWL_INVALID,
                      "a time to live is only for creating a node with PAWL_WITH_TTL");
    if (has_ttl && (ttl_ms == 0 || ttl_ms > MAX_TTL_MS))
        return refuse(refusal, PAWL_INVALID, "a time to live is between 1 ms and 2^40 - 1 ms");
    return PAWL_OK;
}

static size_t acl_list_size(acl_entry_array list)
{
    size_t size = 0;
    for (size_t i = 0; i < list.count; i++)
        size += list.items[i].scheme.size + list.items[i].id.size;
    return size;
}

/* Only its size. The state machine judges what it says, in its turn among a branch's refusals. */
static enum pawl_status check_acl_list(acl_entry_array list, bool accepted, struct refusal *refusal)
{
    if (list.count == 0) return PAWL_OK;
    if (!accepted) return refuse(refusal, PAWL_INVALID, "an ACL list does not apply to this call");
    if (list.count <= PAWL_MAX_ACL_ENTRIES && acl_list_size(list) <= MAX_ACL_LIST_BYTES)
        return PAWL_OK;
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "an ACL list is at most %d entries and 16 KiB: name fewer identities",
                  PAWL_MAX_ACL_ENTRIES);
}

static enum pawl_status check_condition(const struct condition *condition, struct refusal *refusal)
{
    if (condition->type > PAWL_IF_SEQUENCER)
        return refuse(refusal, PAWL_INVALID, "unknown condition %u", condition->type);
    if (condition->type == PAWL_IF_SEQUENCER) return check_sequencer(condition->sequencer, refusal);
    RETURN_IF_FAILED(check_path(condition->path, 0, refusal));
    return check_contents(condition->contents, refusal);
}

static uint32_t flags_of_operation(enum pawl_operation_type type)
{
    switch (type) {
    case PAWL_DO_CREATE:
        return NEW_NODE_FLAGS | VERSION_2_CREATE_FLAGS;
    case PAWL_DO_SET:
        return PAWL_CREATE | PAWL_PARENTS | VERSION_2_SET_FLAGS;
    case PAWL_DO_DELETE:
    case PAWL_DO_CHECK:
        return PAWL_IF_GENERATION;
    case PAWL_DO_SET_ACL_LIST:
        return PAWL_IF_GENERATION | PAWL_WITH_STAT;
    default:
        return 0;
    }
}

static enum pawl_status check_operation_fields(const struct operation *operation, bool is_version_2,
                                               struct refusal *refusal)
{
    uint32_t accepted = flags_of_operation(operation->type);
    if (!is_version_2) accepted &= ~(uint32_t)VERSION_2_FLAGS;
    bool creates = is_version_2 && operation->type == PAWL_DO_CREATE;
    RETURN_IF_FAILED(
        check_flags(operation->flags, accepted, operation->lifetime, creates, refusal));
    RETURN_IF_FAILED(
        check_flagged(operation->flags, operation->contents, operation->generation, refusal));
    RETURN_IF_FAILED(check_ttl(operation->lifetime == PAWL_WITH_TTL, operation->ttl_ms, refusal));
    RETURN_IF_FAILED(check_acl_list(operation->acl_list,
                                    creates || operation->type == PAWL_DO_SET_ACL_LIST, refusal));
    RETURN_IF_FAILED(check_path(operation->path, operation->flags, refusal));
    return check_contents(operation->contents, refusal);
}

static enum pawl_status check_take(const struct operation *operation, struct refusal *refusal)
{
    RETURN_IF_FAILED(check_operation_fields(operation, true, refusal));
    if (path_is_items(operation->path) && operation->path.size <= MAX_ITEMS_PATH) return PAWL_OK;
    return refuse(refusal, PAWL_INVALID,
                  "the path of a take ends in \"/" QUEUE_ITEMS "\", and is at most %zu bytes",
                  MAX_ITEMS_PATH);
}

static enum pawl_status check_operation(const struct operation *operation, uint32_t cell_version,
                                        struct refusal *refusal)
{
    if (operation->type == PAWL_DO_TAKE && cell_version >= CELL_VERSION_2)
        return check_take(operation, refusal);
    if (operation->type > (cell_version >= CELL_VERSION_2 ? PAWL_DO_SET_ACL_LIST : PAWL_DO_GET))
        return refuse(refusal, PAWL_INVALID, "unknown operation %u", operation->type);
    return check_operation_fields(operation, cell_version >= CELL_VERSION_2, refusal);
}

static enum pawl_status check_operations(operation_array operations, uint32_t cell_version,
                                         size_t *size, struct refusal *refusal)
{
    for (size_t i = 0; i < operations.count; i++) {
        *size += operations.items[i].path.size + operations.items[i].contents.size +
                 acl_list_size(operations.items[i].acl_list);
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

static enum pawl_status check_read(const struct operation *operation, struct refusal *refusal)
{
    if (operation->type != PAWL_DO_GET &&
        (operation->type < PAWL_DO_STAT || operation->type > PAWL_DO_LIST_OWNED))
        return refuse(refusal, PAWL_INVALID, "operation %u is not a read", operation->type);
    return check_operation_fields(operation, true, refusal);
}

enum pawl_status validate_read(const struct request *request, uint32_t cell_version,
                               struct refusal *refusal)
{
    (void)cell_version;
    operation_array operations = request->read.operations;
    if (operations.count > PAWL_MAX_TRANSACTION_OPERATIONS)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "a read of %zu operations is over the limit of %d: split it",
                      operations.count, PAWL_MAX_TRANSACTION_OPERATIONS);
    size_t size = 0;
    for (size_t i = 0; i < operations.count; i++) {
        size += operations.items[i].path.size + operations.items[i].contents.size;
        if (request->at_revision != 0 && operations.items[i].type != PAWL_DO_GET_ACL_LIST)
            refuse(refusal, PAWL_INVALID,
                   "a read of several paths takes a revision only for ACL lists: get, stat or list "
                   "each path instead");
        else if (check_read(&operations.items[i], refusal) == PAWL_OK)
            continue;
        refusal->failure.detail = i + 1;
        return refusal->failure.status;
    }
    if (size <= PAWL_MAX_TRANSACTION_BYTES) return PAWL_OK;
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "a read of %zu bytes of paths is over the limit of 4 MiB: split it", size);
}

enum pawl_status validate_create(const struct request *request, uint32_t cell_version,
                                 struct refusal *refusal)
{
    RETURN_IF_FAILED(
        check_ttl(request->lifetime == PAWL_WITH_TTL, request->create.ttl_ms, refusal));
    RETURN_IF_FAILED(
        check_acl_list(request->create.acl_list, cell_version >= CELL_VERSION_2, refusal));
    return check_path(request->path, request->flags, refusal);
}

/* No refusal quotes an id, which may hold a password. */
enum pawl_status validate_identify(const struct request *request, uint32_t cell_version,
                                   struct refusal *refusal)
{
    (void)cell_version;
    credential_array credentials = request->identify.credentials;
    if (credentials.count > PAWL_MAX_IDENTITIES)
        return refuse(refusal, PAWL_OVER_LIMIT, "a session has at most %d credentials",
                      PAWL_MAX_IDENTITIES);
    for (size_t i = 0; i < credentials.count; i++) {
        struct text scheme = credentials.items[i].scheme;
        if (!text_equal(scheme, TEXT("digest")) && !text_equal(scheme, TEXT("ip")) &&
            !text_equal(scheme, TEXT("x509")))
            return refuse(refusal, PAWL_INVALID, "a credential's scheme is digest, ip or x509");
        if (credentials.items[i].id.size > PAWL_MAX_ID)
            return refuse(refusal, PAWL_OVER_LIMIT, "a credential is at most %d bytes",
                          PAWL_MAX_ID);
    }
    return PAWL_OK;
}

enum pawl_status validate_set_counters(const struct request *request, uint32_t cell_version,
                                       struct refusal *refusal)
{
    (void)cell_version;
    const struct node_counters *counters = &request->set_counters.counters;
    uint64_t all_bits = counters->content_generation | counters->acl_generation |
                        counters->children_created | counters->created_ms | counters->modified_ms;
    if (all_bits >> (NODE_COUNTER_BITS - 1) != 0 || request->set_counters.least_revision >> 62 != 0)
        return refuse(refusal, PAWL_INVALID,
                      "counters and times must be below 2^47, and revisions below 2^62");
    return check_path(request->path, 0, refusal);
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
    if (origin->principal.size > 0 && !name_is_valid(origin->principal))
        return refuse(refusal, PAWL_INVALID,
                      "a caller's name is 1 to %d letters, digits and \"._@-\"", PAWL_MAX_NAME);
    return PAWL_OK;
}

enum pawl_status validate_open(const struct request *request, uint32_t cell_version,
                               struct refusal *refusal)
{
    (void)cell_version;
    if (request->handle == 0) return refuse(refusal, PAWL_INVALID, "handle numbers start at 1");
    if (request->open.lock_delay_ms > PAWL_MAX_LOCK_DELAY_MS)
        return refuse(refusal, PAWL_INVALID, "a lock-delay is at most 60s");
    RETURN_IF_FAILED(check_path(request->path, request->flags, refusal));
    if ((request->flags & PAWL_FOR_ITEMS) == 0 ||
        ((request->flags & PAWL_SEQUENTIAL) == 0 &&
         text_equal(path_name(request->path), TEXT(QUEUE_TAKERS))))
        return PAWL_OK;
    return refuse(refusal, PAWL_INVALID, "PAWL_FOR_ITEMS is for a node named " QUEUE_TAKERS);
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

enum pawl_status validate_watch(const struct request *request, uint32_t cell_version,
                                struct refusal *refusal)
{
    if ((request->flags & PAWL_CACHE) != 0 &&
        (request->flags & ~(uint32_t)PAWL_WITH_CONTENTS) != (PAWL_CACHE | PAWL_RECURSIVE))
        return refuse(refusal, PAWL_INVALID,
                      "a watch with PAWL_CACHE needs PAWL_RECURSIVE, and takes no other flag but "
                      "PAWL_WITH_CONTENTS");
    return validate_path(request, cell_version, refusal);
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

enum pawl_status validate_set_quota(const struct request *request, uint32_t cell_version,
                                    struct refusal *refusal)
{
    if (cell_version >= CELL_VERSION_2 && text_equal(request->principal, TEXT(PAWL_DEFAULT_QUOTA)))
        return PAWL_OK;
    return check_name(request->principal, false, refusal);
}

enum pawl_status validate_quotas(const struct request *request, uint32_t cell_version,
                                 struct refusal *refusal)
{
    if (request->principal.size == 0) return PAWL_OK;
    return validate_set_quota(request, cell_version, refusal);
}

enum pawl_status validate_shared(const struct request *request, uint32_t accepted_flags,
                                 uint32_t cell_version, struct refusal *refusal)
{
    bool may_lapse = cell_version >= CELL_VERSION_2 && request->method == METHOD_CREATE;
    RETURN_IF_FAILED(
        check_flags(request->flags, accepted_flags, request->lifetime, may_lapse, refusal));
    RETURN_IF_FAILED(
        check_flagged(request->flags, request->contents, request->generation, refusal));
    RETURN_IF_FAILED(check_contents(request->contents, refusal));
    if (request->sequencer.size > 0) RETURN_IF_FAILED(check_sequencer(request->sequencer, refusal));
    if (request->after.size > (size_t)2 * PAWL_MAX_PATH)
        return refuse(refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
    return PAWL_OK;
}
