/* Each change that a client can ask for: its checks, and then its edits. */
#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/history/editor.h"
#include "handles/locks/handle_table.h"
#include "handles/locks/locks.h"
#include "handles/operations/edit_acls.h"
#include "handles/operations/files.h"
#include "handles/operations/transaction.h"
#include "handles/tree/denial.h"
#include "handles/tree/tree.h"

#include <inttypes.h>

#define HANDLE_FLAGS (PAWL_READ | PAWL_WRITE | PAWL_CHANGE_ACL | PAWL_CACHE | PAWL_CONFLICTS)
#define CREATING_FLAGS (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_SEQUENTIAL)

static struct operation operation_of(const struct request *request)
{
    return (struct operation){
        .path = request->path,
        .flags = request->flags,
        .lifetime = request->lifetime,
        .contents = request->contents,
    };
}

static enum pawl_status admit(const struct change *change)
{
    return account_admit(change, (struct usage){0});
}

static enum pawl_status use_handle(const struct change *change, const struct request *request,
                                   uint32_t mode, struct handle **handle)
{
    RETURN_IF_REFUSED(tenant_use_handle(change->handles, change->caller->session, request->handle,
                                        mode, handle, change->refusal));
    bool must_hold = request->method != METHOD_ACQUIRE &&
                     (request->flags & (PAWL_IF_HOLDING | PAWL_PUBLISH)) != 0;
    if (!must_hold || (*handle)->claim.state == CLAIM_HOLDING) return PAWL_OK;
    return refuse(change->refusal, PAWL_NOT_HOLDER,
                  "the handle does not hold the lock on %.*s: acquire it first",
                  TEXT_ARGUMENTS((*handle)->node->path));
}

/* The node of the request's handle or, leaving `handle` NULL, at its path. */
static enum pawl_status find_target(const struct change *change, const struct request *request,
                                    uint32_t mode, struct handle **handle, struct node **node)
{
    *handle = NULL;
    if (request->handle != 0) {
        RETURN_IF_REFUSED(use_handle(change, request, mode, handle));
        *node = (*handle)->node;
        return PAWL_OK;
    }
    *node = tree_find(change->handles, request->path);
    if (*node != NULL) return PAWL_OK;
    if (request->method == METHOD_DELETE)
        return files_refuse_absent_deletion(change, request->path);
    return denial_or_missing(change, RIGHT_CHANGE, request->path, request->path);
}

static enum pawl_status check_modes(const struct change *change, const struct node *node,
                                    uint32_t flags)
{
    /* A grant to write lets it read too, so that denial comes first. */
    if (change->handles->cell_version >= CELL_VERSION_2 && (flags & PAWL_WRITE) != 0)
        RETURN_IF_REFUSED(files_require(change, node, RIGHT_WRITE));
    /* Even a handle that is for nothing keeps an ephemeral node, and learns of its deletion. */
    if ((flags & PAWL_READ) != 0 || (flags & (PAWL_WRITE | PAWL_CHANGE_ACL)) == 0)
        RETURN_IF_REFUSED(files_require(change, node, RIGHT_READ));
    if ((flags & PAWL_WRITE) != 0) RETURN_IF_REFUSED(files_require(change, node, RIGHT_WRITE));
    return (flags & PAWL_CHANGE_ACL) != 0 ? files_require(change, node, RIGHT_CHANGE) : PAWL_OK;
}

/* An open that would have made a permanent node is a mkdir too, if its caller may write there. */
static bool asks_for_permanence(const struct change *change, const struct request *request,
                                const struct node *node)
{
    return (request->flags & PAWL_CREATE) != 0 && request->lifetime == PAWL_PERMANENT &&
           edit_can_make_permanent(change->handles, node) &&
           acl_allows(change->handles, node->now.acl, RIGHT_WRITE, change->caller->principal);
}

static enum pawl_status apply_open(struct change *change, const struct request *request,
                                   struct result *result)
{
    struct handles *handles = change->handles;
    struct tenant *tenant = tenant_of(handles, change->caller->session);
    if (request->handle <= tenant->last_handle)
        return refuse(change->refusal, PAWL_INVALID,
                      "a session's handle numbers must rise: use one above %" PRIu64,
                      tenant->last_handle);
    bool must_create = (request->flags & (PAWL_MUST_CREATE | PAWL_SEQUENTIAL)) != 0;
    struct node *node = must_create ? NULL : tree_find(handles, request->path);
    result->created = node == NULL;
    if (node == NULL) {
        if ((request->flags & CREATING_FLAGS) == 0)
            return denial_or_missing(change,
                                     (request->flags & PAWL_WRITE) != 0 ? RIGHT_WRITE : RIGHT_READ,
                                     request->path, request->path);
        struct operation operation = operation_of(request);
        RETURN_IF_REFUSED(files_create(change, &operation, request->if_revision, &node));
    }
    RETURN_IF_REFUSED(check_modes(change, node, request->flags));
    if (!result->created) {
        RETURN_IF_REFUSED(files_check_revision(node, request->if_revision, change->refusal));
        if (asks_for_permanence(change, request, node)) edit_make_permanent(handles, node);
    }
    RETURN_IF_REFUSED(account_admit(change, (struct usage){.handles = 1}));

    if (tenant->account == NULL) tenant->account = change->account;
    tenant->last_handle = request->handle;
    unsaved_mark(handles, &tenant->record, 0);
    struct handle plan = {
        .number = request->handle,
        .tenant = tenant,
        .node = node,
        .flags = request->flags & HANDLE_FLAGS,
        .lock_delay_ms = request->open.lock_delay_ms,
        .opened = handles->revision,
    };
    unsaved_mark_handle(handles, tenant_add_handle(handles, &plan), true);
    result->path = node->path;
    if (acl_allows(handles, node->now.acl, RIGHT_READ, change->caller->principal))
        result->stat = tree_stat(node, &node->now);
    return PAWL_OK;
}

static enum pawl_status apply_close(struct change *change, const struct request *request)
{
    struct handle *handle;
    RETURN_IF_REFUSED(tenant_require_handle(change->handles, change->caller->session,
                                            request->handle, true, &handle, change->refusal));
    tenant_close_handle(change->handles, handle);
    return PAWL_OK;
}

static enum pawl_status apply_create(struct change *change, const struct request *request,
                                     struct result *result)
{
    if (request->lifetime == PAWL_EPHEMERAL)
        return refuse(change->refusal, PAWL_INVALID,
                      "an ephemeral node with no handle would go at once: create it by opening it");
    struct operation operation = operation_of(request);
    struct node *node;
    RETURN_IF_REFUSED(files_create(change, &operation, request->if_revision, &node));
    result->path = node->path;
    result->created = true;
    return admit(change);
}

static enum pawl_status write_and_publish(struct change *change, struct handle *holder,
                                          const struct request *request)
{
    if (holder->claim.mode != PAWL_EXCLUSIVE || holder->node->is_acl_file)
        return refuse(change->refusal, PAWL_INVALID,
                      "only an exclusive holder can publish a value, and not in an ACL file");
    RETURN_IF_REFUSED(
        files_write_published(change, holder->node, request->contents, request->if_revision));
    /* This wraps round when the value shrinks, and so does the sum that it goes into. */
    uint64_t growth = (uint64_t)request->contents.size - contents_size(holder->claim.value);
    RETURN_IF_REFUSED(account_admit(change, (struct usage){.bytes = growth}));
    claim_publish(change->handles, holder);
    return PAWL_OK;
}

static enum pawl_status apply_set(struct change *change, const struct request *request,
                                  struct result *result)
{
    if (request->handle == 0) {
        struct operation operation = operation_of(request);
        RETURN_IF_REFUSED(files_set(change, &operation, request->if_revision, &result->created));
        return admit(change);
    }
    struct handle *handle;
    RETURN_IF_REFUSED(use_handle(change, request, PAWL_WRITE, &handle));
    if ((request->flags & PAWL_PUBLISH) != 0) return write_and_publish(change, handle, request);
    RETURN_IF_REFUSED(files_write(change, handle->node, request->contents, request->if_revision));
    return admit(change);
}

static enum pawl_status apply_delete(struct change *change, const struct request *request)
{
    struct handle *handle;
    struct node *node;
    RETURN_IF_REFUSED(find_target(change, request, PAWL_WRITE, &handle, &node));
    return files_delete(change, node, handle, request->if_revision);
}

static enum pawl_status apply_acquire(struct change *change, const struct request *request,
                                      struct result *result)
{
    struct handle *handle;
    RETURN_IF_REFUSED(use_handle(change, request, PAWL_WRITE, &handle));
    RETURN_IF_REFUSED(files_require(change, handle->node, RIGHT_WRITE));
    return claim_acquire(change, handle, request, result);
}

static enum pawl_status apply_release(struct change *change, const struct request *request)
{
    struct handle *handle;
    RETURN_IF_REFUSED(tenant_require_handle(change->handles, change->caller->session,
                                            request->handle, false, &handle, change->refusal));
    if (handle->claim.state == CLAIM_NONE)
        return refuse(change->refusal, PAWL_NOT_HOLDER,
                      "the handle neither holds nor waits for the lock on %.*s",
                      TEXT_ARGUMENTS(handle->node->path));
    claim_give_up(change->handles, handle);
    return PAWL_OK;
}

/* Any session of the holder's principal may ask, since the holder's own process may have died. */
static enum pawl_status apply_withdraw(struct change *change, const struct request *request)
{
    struct handle *holder = claim_find_grant(change->handles, request->sequencer);
    if (holder == NULL) return claim_refuse_stale(change->refusal);
    if (holder->tenant->account != change->account)
        return refuse(change->refusal, PAWL_DENIED,
                      "only the principal that holds a lock can withdraw its value");
    claim_withdraw(change->handles, holder);
    return PAWL_OK;
}

/* A stale sequencer is attached too. Refusing it would leave unguarded the calls that are already
 * on their way behind this one. */
static enum pawl_status apply_set_sequencer(struct change *change, const struct request *request)
{
    struct handle *handle;
    RETURN_IF_REFUSED(tenant_require_handle(change->handles, change->caller->session,
                                            request->handle, false, &handle, change->refusal));
    handle->fence = (struct fence){0};
    if (request->sequencer.size > 0) {
        const struct handle *holder = claim_find_grant(change->handles, request->sequencer);
        handle->fence.token = UINT64_MAX;
        if (holder != NULL)
            handle->fence =
                (struct fence){holder->claim.ticket, holder->tenant->session, holder->number};
    }
    unsaved_mark_handle(change->handles, handle, false);
    return PAWL_OK;
}

static enum pawl_status apply_set_acl(struct change *change, const struct request *request)
{
    struct handle *handle;
    struct node *node;
    RETURN_IF_REFUSED(find_target(change, request, PAWL_CHANGE_ACL, &handle, &node));
    RETURN_IF_REFUSED(files_require(change, node, RIGHT_CHANGE));
    RETURN_IF_REFUSED(files_check_revision(node, request->if_revision, change->refusal));
    struct acl_names names = acl_names_replacing(node->now.acl, request->set_acl.names);
    edit_set_acl(change->handles, node, acl_make(change->handles, names));
    return account_admit_acls(change);
}

static enum pawl_status apply(struct change *change, const struct request *request,
                              struct result *result)
{
    if (request->method == METHOD_SET_SEQUENCER) return apply_set_sequencer(change, request);
    if (request->sequencer.size > 0 &&
        claim_find_grant(change->handles, request->sequencer) == NULL)
        return claim_refuse_stale(change->refusal);
    switch (request->method) {
    case METHOD_OPEN:
        return apply_open(change, request, result);
    case METHOD_CLOSE:
        return apply_close(change, request);
    case METHOD_CREATE:
        return apply_create(change, request, result);
    case METHOD_SET:
        return apply_set(change, request, result);
    case METHOD_DELETE:
        return apply_delete(change, request);
    case METHOD_ACQUIRE:
        return apply_acquire(change, request, result);
    case METHOD_RELEASE:
        return apply_release(change, request);
    case METHOD_WITHDRAW:
        return apply_withdraw(change, request);
    case METHOD_SET_ACL:
        return apply_set_acl(change, request);
    case METHOD_EDIT_ACLS:
        return acl_tree_apply(change, request, result);
    case METHOD_TRANSACT:
        return transaction_apply(change, request, result);
    case METHOD_SET_QUOTA:
        return account_set_quota(change, request);
    case METHOD_REVOKE:
        return account_revoke(change, request);
    default:
        return refuse(change->refusal, PAWL_UNSUPPORTED, "that method is not a change");
    }
}

enum pawl_status handles_change(struct handles *handles, const struct caller *caller,
                                const struct request *request, struct result *result,
                                struct refusal *refusal)
{
    struct account *account = account_of(handles, caller->principal);
    struct change change = {
        handles, caller, account, account->used, refusal, request, handles->budget.used_bytes};
    edit_begin(handles, caller->time_ms);
    *result = (struct result){.revision = ++handles->revision};
    enum pawl_status status = apply(&change, request, result);
    if (status == PAWL_OK) {
        edit_commit(handles);
    } else {
        edit_roll_back(handles);
        handles->revision--;
        *result = (struct result){0};
    }
    return status;
}
