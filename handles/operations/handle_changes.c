/* The changes that make and alter handles and their claims on locks. */
#include "handles/operations/handle_changes.h"

#include "common/api/queue_paths.h"
#include "handles/operations/files.h"
#include "handles/operations/handlers.h"
#include "handles/operations/limits.h"
#include "handles/tree/denial.h"

#define HANDLE_FLAGS                                                                               \
    (PAWL_READ | PAWL_WRITE | PAWL_CHANGE_ACL | PAWL_CACHE | PAWL_CONFLICTS | PAWL_FOR_ITEMS)

static enum pawl_status check_modes(const struct change *change, const struct node *node,
                                    uint32_t flags)
{
    /* Check writing first: the grant that its denial advises allows reading too. */
    if (change->tree->cell_version >= CELL_VERSION_2 && (flags & PAWL_WRITE) != 0)
        RETURN_IF_FAILED(change_require(change, node, RIGHT_WRITE));
    /* A handle with no mode needs the right to read, since it still keeps an ephemeral node alive
     * and learns of its deletion. */
    bool reads = (flags & PAWL_READ) != 0 || (flags & (PAWL_WRITE | PAWL_CHANGE_ACL)) == 0;
    if (reads) RETURN_IF_FAILED(change_require(change, node, RIGHT_READ));
    if ((flags & PAWL_WRITE) != 0) RETURN_IF_FAILED(change_require(change, node, RIGHT_WRITE));
    if ((flags & PAWL_CHANGE_ACL) != 0)
        RETURN_IF_FAILED(change_require(change, node, RIGHT_CHANGE_ACL));
    if (reads) RETURN_IF_FAILED(change_require_listed(change, node, PAWL_MAY_READ));
    if ((flags & PAWL_WRITE) != 0) return change_require_listed(change, node, PAWL_MAY_WRITE);
    return PAWL_OK;
}

static enum pawl_status open_existing(struct change *change, const struct request *request,
                                      struct node *node)
{
    RETURN_IF_FAILED(check_modes(change, node, request->flags));
    RETURN_IF_FAILED(change_check_revision(change, node, request->if_revision));
    /* The caller asked for a permanent node, and will rely on this one. If it is a lock's ephemeral
     * directory, keep it, as a mkdir would. */
    if ((request->flags & PAWL_CREATE) != 0 && request->lifetime == PAWL_PERMANENT &&
        editor_can_make_permanent(&change->editor, node) &&
        change_allows(change, node, RIGHT_WRITE) &&
        tree_list_allows(change->tree, node, PAWL_MAY_WRITE, &change->asker))
        editor_make_permanent(&change->editor, node);
    return PAWL_OK;
}

enum pawl_status open_find_node(struct change *change, const struct request *request,
                                struct node **node)
{
    bool must_create = (request->flags & (PAWL_MUST_CREATE | PAWL_SEQUENTIAL)) != 0;
    *node = must_create ? NULL : tree_find(change->tree, request->path);
    if (*node != NULL) return open_existing(change, request, *node);
    struct operation operation = files_operation_of(request);
    change->result->created = true;
    if (must_create || (request->flags & PAWL_CREATE) != 0) {
        RETURN_IF_FAILED(files_create(change, &operation, request->if_revision, node));
        return check_modes(change, *node, request->flags);
    }
    enum right right = (request->flags & PAWL_WRITE) != 0 ? RIGHT_WRITE : RIGHT_READ;
    return change_refuse_absent(change, right, request->path, request->path);
}

struct handle *open_add_handle(struct change *change, const struct request *request,
                               struct node *node)
{
    struct handle_table *table = change->locks->table;
    struct session_resources *owner = handle_table_get_session(table, change->caller->session);
    if (owner->account == NULL) owner->account = change->account;
    owner->last_handle = MAX(owner->last_handle, request->handle);
    unsaved_mark(table->unsaved, &owner->record, 0);
    struct handle plan = {
        .number = request->handle,
        .owner = owner,
        .group = group_of_node(node),
        .flags = request->flags & HANDLE_FLAGS,
        .lock_delay_ms = request->open.lock_delay_ms,
        .opened = change->tree->revision,
    };
    struct handle *handle = handle_table_add(table, &plan);
    handle_table_mark_unsaved(table, handle, true);
    return handle;
}

enum pawl_status apply_open(struct change *change)
{
    const struct request *request = change->request;
    struct handle_table *table = change->locks->table;
    struct session_resources *owner = handle_table_get_session(table, change->caller->session);
    if (request->handle <= owner->last_handle)
        return refuse(change->refusal, PAWL_INVALID,
                      "a session's handle numbers must rise: use one above %" PRIu64,
                      owner->last_handle);
    struct node *node;
    RETURN_IF_FAILED(open_find_node(change, request, &node));
    RETURN_IF_FAILED(limits_check(change, (struct usage){.handles = 1}));

    open_add_handle(change, request, node);
    change->result->path = node_path(node);
    if (change_allows(change, node, RIGHT_READ) &&
        tree_list_allows(change->tree, node, PAWL_MAY_READ, &change->asker))
        change->result->stat = node_stat(change->tree, node);
    return PAWL_OK;
}

enum pawl_status apply_close(struct change *change)
{
    struct handle *handle;
    RETURN_IF_FAILED(change_require_handle(change, true, &handle));
    locks_close_handle(change->locks, &change->editor, handle);
    return PAWL_OK;
}

/* A stale sequencer is attached too, as a fence that fails every call. Refusing it would leave
 * unguarded the calls that are already on their way behind this one. */
enum pawl_status apply_set_sequencer(struct change *change)
{
    struct handle *handle;
    RETURN_IF_FAILED(change_require_handle(change, false, &handle));
    handle->fence = (struct fence){0};
    if (change->request->sequencer.size > 0) {
        const struct handle *holder = locks_find_grant(change->tree, change->request->sequencer);
        handle->fence.token = UINT64_MAX;
        if (holder != NULL)
            handle->fence =
                (struct fence){holder->claim.revision, holder->owner->session, holder->number};
    }
    handle_table_mark_unsaved(change->locks->table, handle, false);
    return PAWL_OK;
}

static enum pawl_status check_acquire(const struct handle *handle, const struct request *request,
                                      struct refusal *refusal)
{
    const struct node *node = handle_node(handle);
    const struct lock *lock = node_lock(node);
    if (handle->owner->barred)
        return refuse(refusal, handle->owner->ended ? PAWL_SESSION_EXPIRED : PAWL_SESSION_EVICTED,
                      "this session can be granted no more locks: start another");
    if (handle->claim.state != CLAIM_NONE)
        return refuse(refusal, PAWL_INVALID,
                      "the handle already holds or waits for the lock: release it first");
    if (node->now.lifetime == PAWL_WITH_SESSION && node_owner(node) != handle->owner->session)
        return refuse(refusal, PAWL_DENIED,
                      "%.*s goes with another session, and only that one may lock it",
                      TEXT_ARGUMENTS(node_path(node)));
    if (node->is_acl_file && (request->flags & PAWL_PUBLISH) != 0)
        return refuse(refusal, PAWL_INVALID, "an ACL file cannot hold a leader's value");
    if (request->acquire.mode != PAWL_SHARED || lock == NULL || lock->shared_count == 0 ||
        lock->limit == request->acquire.limit)
        return PAWL_OK;
    if (lock->limit == 0)
        return refuse(refusal, PAWL_LOCK_MISMATCH, "others share %.*s with no limit: give none",
                      TEXT_ARGUMENTS(node_path(node)));
    return refuse(refusal, PAWL_LOCK_MISMATCH,
                  "others share %.*s with a limit of %u: give the same",
                  TEXT_ARGUMENTS(node_path(node)), lock->limit);
}

/* Refuses an acquire with PAWL_TRY that would have to wait. */
static enum pawl_status check_try(const struct change *change, const struct handle *handle)
{
    const struct node *node = handle_node(handle);
    const struct request *request = change->request;
    const struct delays *delays = change->locks->delays;
    if (locks_is_available(change->locks, handle, request->acquire.mode, request->acquire.limit))
        return PAWL_OK;
    if (delays_freeze(delays) != NULL && change->tree->cell_version >= CELL_VERSION_2)
        return refuse(change->refusal, PAWL_LOCK_HELD,
                      "the lock on %.*s is frozen, as all are for two minutes after a restore: "
                      "wait, or try later",
                      TEXT_ARGUMENTS(node_path(node)));
    return refuse(change->refusal, PAWL_LOCK_HELD, "the lock on %.*s is %s: wait, or try later",
                  TEXT_ARGUMENTS(node_path(node)),
                  delays_block(delays, node_path(node)) ? "in a lock-delay" : "held");
}

/* A grant in a queue's line says that an item is free, which is only for those who may read them.
 */
static enum pawl_status check_may_await_items(const struct change *change,
                                              const struct node *takers)
{
    const struct node *items = node_child(takers->parent, TEXT(QUEUE_ITEMS));
    if (items == NULL) return change_require(change, takers->parent, RIGHT_READ);
    return denial_require_read(change->tree, items, &change->asker, node_path(items),
                               change->refusal);
}

static struct bytes value_of(const struct request *request)
{
    return (request->flags & PAWL_PUBLISH) != 0 ? request->contents : (struct bytes){0};
}

enum pawl_status acquire_check(const struct change *change, const struct handle *handle,
                               uint64_t new_handles)
{
    const struct request *request = change->request;
    RETURN_IF_FAILED(check_acquire(handle, request, change->refusal));
    if ((request->flags & PAWL_TRY) != 0) RETURN_IF_FAILED(check_try(change, handle));
    struct usage cost = claim_cost(handle_path(handle), CLAIM_WAITING, value_of(request).size);
    cost.handles = new_handles;
    return limits_check(change, cost);
}

void acquire_claim(struct change *change, struct handle *handle, uint64_t number)
{
    const struct request *request = change->request;
    struct claim claim = {
        .state = CLAIM_WAITING,
        .mode = request->acquire.mode,
        .limit = request->acquire.limit,
        .publishes = (request->flags & PAWL_PUBLISH) != 0,
        .revision = change->tree->revision,
        .number = number,
        .since_ms = change->caller->time_ms,
        .value = contents_make(value_of(request)),
    };
    locks_acquire(change->locks, &change->editor, handle, &claim);
}

enum pawl_status apply_acquire(struct change *change)
{
    struct handle *handle;
    RETURN_IF_FAILED(change_use_handle(change, PAWL_WRITE, &handle));
    const struct node *node = handle_node(handle);
    RETURN_IF_FAILED(change_require(change, node, RIGHT_WRITE));
    RETURN_IF_FAILED(change_require_listed(change, node, PAWL_MAY_WRITE));
    if ((handle->flags & PAWL_FOR_ITEMS) != 0)
        RETURN_IF_FAILED(check_may_await_items(change, node));
    RETURN_IF_FAILED(acquire_check(change, handle, 0));

    acquire_claim(change, handle, change->request->number);
    struct result *result = change->result;
    if (handle->claim.state == CLAIM_HOLDING) {
        result->token = handle->claim.revision;
        result->sequencer = sequencer_of_holder(change->tree, handle, &change->storage->text);
    } else {
        result->position = node_lock(node)->waiter_count - 1;
    }
    return PAWL_OK;
}

enum pawl_status apply_release(struct change *change)
{
    struct handle *handle;
    RETURN_IF_FAILED(change_require_handle(change, false, &handle));
    if (handle->claim.state == CLAIM_NONE)
        return refuse(change->refusal, PAWL_NOT_HOLDER,
                      "the handle neither holds nor waits for the lock on %.*s",
                      TEXT_ARGUMENTS(node_path(handle_node(handle))));
    locks_release(change->locks, &change->editor, handle);
    return PAWL_OK;
}

/* Any session of the holder's principal may ask, since the holder's own process may have died. */
enum pawl_status apply_withdraw(struct change *change)
{
    struct handle *holder = locks_find_grant(change->tree, change->request->sequencer);
    if (holder == NULL) return refuse_stale_sequencer(change->refusal);
    if (holder->owner->account != change->account)
        return refuse(change->refusal, PAWL_DENIED,
                      "only the principal that holds a lock can withdraw its value");
    locks_withdraw(change->locks, &change->editor, holder);
    return PAWL_OK;
}
