#include "handles/locks/locks.h"

#include "common/api/sequencer.h"
#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/history/editor.h"
#include "handles/history/history.h"
#include "handles/locks/delays.h"
#include "handles/locks/handle_table.h"
#include "handles/tree/tree.h"

static int compare_claims(const struct handle *left, const struct handle *right)
{
    return ORDER_OF(left->claim.ticket, right->claim.ticket);
}

static int compare_locks(const struct lock *left, const struct lock *right)
{
    return tree_compare_paths(left->path, right->path);
}

RB_GENERATE(claim_tree, handle, claim_link, compare_claims)
RB_GENERATE(lock_tree, lock, link, compare_locks)

static struct lock *lock_of(struct handles *handles, struct node *node)
{
    if (node->ties->lock != NULL) return node->ties->lock;
    struct lock *lock = memory_allocate(sizeof *lock);
    *lock = (struct lock){.path = node->path, .node = node};
    RB_INSERT(lock_tree, &handles->locks, lock);
    node->ties->lock = lock;
    return lock;
}

static void free_lock(struct handles *handles, struct lock *lock)
{
    lock->node->ties->lock = NULL;
    RB_REMOVE(lock_tree, &handles->locks, lock);
    free(lock);
}

void claim_free_locks(struct handles *handles)
{
    while (!RB_EMPTY(&handles->locks)) free_lock(handles, RB_ROOT(&handles->locks));
}

/* A waiter pays in advance for the copy that its grant will write to the node, so that the grant
 * neither needs a check nor escapes one. */
static struct usage cost_of(struct text path, enum claim_state state, size_t value_size)
{
    return (struct usage){.bytes = (uint64_t)value_size * (state == CLAIM_WAITING ? 2 : 1),
                          .lock_bytes = LOCK_PRICE + path.size};
}

static void enter(struct handles *handles, struct lock *lock, struct handle *handle)
{
    const struct claim *claim = &handle->claim;
    if (claim->state == CLAIM_HOLDING) {
        RB_INSERT(claim_tree, &lock->holders, handle);
        lock->holder_count++;
    } else {
        RB_INSERT(claim_tree, &lock->waiters, handle);
        lock->waiter_count++;
        handles->waiter_count++;
    }
    if (claim->mode == PAWL_SHARED) {
        lock->shared_count++;
        lock->limit = claim->limit;
    }
    usage_charge(handle->tenant->account,
                 cost_of(lock->path, claim->state, contents_size(claim->value)));
}

static void leave(struct handles *handles, struct lock *lock, struct handle *handle)
{
    const struct claim *claim = &handle->claim;
    if (claim->state == CLAIM_HOLDING) {
        RB_REMOVE(claim_tree, &lock->holders, handle);
        lock->holder_count--;
    } else {
        RB_REMOVE(claim_tree, &lock->waiters, handle);
        lock->waiter_count--;
        handles->waiter_count--;
    }
    if (claim->mode == PAWL_SHARED) lock->shared_count--;
    usage_refund(handle->tenant->account,
                 cost_of(lock->path, claim->state, contents_size(claim->value)));
}

static void cancel(struct handles *handles, struct lock *lock, struct handle *handle)
{
    leave(handles, lock, handle);
    contents_drop(handle->claim.value);
    handle->claim = (struct claim){0};
    unsaved_mark_handle(handles, handle, true);
}

static void deny(struct handles *handles, struct lock *lock, struct handle *waiter)
{
    uint64_t number = waiter->claim.number;
    cancel(handles, lock, waiter);
    waiter->claim.number = number;
    tenant_notify(handles, waiter, NOTICE_DENIED);
}

static bool has_room(const struct lock *lock, enum pawl_lock_mode mode, uint32_t limit)
{
    if (lock == NULL || lock->holder_count == 0) return true;
    return mode == PAWL_SHARED && RB_ROOT(&lock->holders)->claim.mode == PAWL_SHARED &&
           (limit == 0 || lock->holder_count < limit);
}

/* The handle is in neither of the lock's trees. The token is the present revision. */
static void grant(struct handles *handles, struct lock *lock, struct handle *handle)
{
    struct node *node = lock->node;
    if (lock->holder_count == 0) {
        events_record(handles, node, EVENT_STAT);
        node->now.lock_generation++;
    }
    handle->claim.state = CLAIM_HOLDING;
    handle->claim.ticket = handles->revision;
    handle->claim.since_ms = handles->time_ms;
    enter(handles, lock, handle);
    unsaved_mark_handle(handles, handle, false);
    if (!handle->claim.publishes) return;
    edit_write(handles, node, contents_share(handle->claim.value));
    events_record(handles, node, EVENT_ELECTED)->token = handle->claim.ticket;
}

static void warn_holders(struct handles *handles, struct lock *lock)
{
    struct handle key;
    key.claim.ticket = lock->warned_token + 1;
    for (struct handle *holder = RB_NFIND(claim_tree, &lock->holders, &key); holder != NULL;
         holder = RB_NEXT(claim_tree, , holder)) {
        lock->warned_token = holder->claim.ticket;
        if ((holder->flags & PAWL_CONFLICTS) == 0) continue;
        holder->claim.warned = true;
        unsaved_mark_handle(handles, holder, false);
        tenant_notify(handles, holder, NOTICE_CONFLICT);
    }
}

void claim_advance(struct handles *handles, struct lock *lock)
{
    struct handle *head;
    while ((head = RB_MIN(claim_tree, &lock->waiters)) != NULL) {
        if (head->tenant->barred) {
            cancel(handles, lock, head);
            continue;
        }
        if (!has_room(lock, head->claim.mode, head->claim.limit) ||
            delay_blocks(handles, lock->path))
            break;
        if (!acl_allows(handles, lock->node->now.acl, RIGHT_WRITE,
                        head->tenant->account->principal)) {
            deny(handles, lock, head);
            continue;
        }
        leave(handles, lock, head);
        handles->revision++;
        grant(handles, lock, head);
        tenant_notify(handles, head, NOTICE_GRANTED);
    }
    if (lock->waiter_count > 0)
        warn_holders(handles, lock);
    else if (lock->holder_count == 0)
        free_lock(handles, lock);
}

static bool has_live_waiter(struct lock *lock)
{
    if (lock == NULL) return false;
    struct handle *waiter;
    RB_FOREACH (waiter, claim_tree, &lock->waiters)
        if (!waiter->tenant->barred) return true;
    return false;
}

static enum pawl_status check_acquire(const struct handle *handle, const struct request *request,
                                      struct refusal *refusal)
{
    const struct node *node = handle->node;
    const struct lock *lock = tree_lock(node);
    if (handle->tenant->barred)
        return refuse(refusal, handle->tenant->ended ? PAWL_SESSION_EXPIRED : PAWL_SESSION_EVICTED,
                      "this session can be granted no more locks: start another");
    if (handle->claim.state != CLAIM_NONE)
        return refuse(refusal, PAWL_INVALID,
                      "the handle already holds or waits for the lock: release it first");
    if (node->now.lifetime == PAWL_WITH_SESSION && tree_owner(node) != handle->tenant->session)
        return refuse(refusal, PAWL_DENIED,
                      "%.*s goes with another session, and only that one may lock it",
                      TEXT_ARGUMENTS(node->path));
    if (node->is_acl_file && (request->flags & PAWL_PUBLISH) != 0)
        return refuse(refusal, PAWL_INVALID, "an ACL file cannot hold a leader's value");
    if (request->acquire.mode != PAWL_SHARED || lock == NULL || lock->shared_count == 0 ||
        lock->limit == request->acquire.limit)
        return PAWL_OK;
    if (lock->limit == 0)
        return refuse(refusal, PAWL_LOCK_MISMATCH, "others share %.*s with no limit: give none",
                      TEXT_ARGUMENTS(node->path));
    return refuse(refusal, PAWL_LOCK_MISMATCH,
                  "others share %.*s with a limit of %u: give the same", TEXT_ARGUMENTS(node->path),
                  lock->limit);
}

enum pawl_status claim_acquire(struct change *change, struct handle *handle,
                               const struct request *request, struct result *result)
{
    struct handles *handles = change->handles;
    struct node *node = handle->node;
    RETURN_IF_REFUSED(check_acquire(handle, request, change->refusal));
    bool delayed = delay_blocks(handles, node->path);
    bool at_once = !delayed &&
                   has_room(tree_lock(node), request->acquire.mode, request->acquire.limit) &&
                   !has_live_waiter(tree_lock(node));
    if ((request->flags & PAWL_TRY) != 0 && delay_pause(handles) != NULL &&
        handles->cell_version >= CELL_VERSION_2)
        return refuse(change->refusal, PAWL_LOCK_HELD,
                      "the lock on %.*s is frozen, as all are for two minutes after a restore: "
                      "wait, or try later",
                      TEXT_ARGUMENTS(node->path));
    if (!at_once && (request->flags & PAWL_TRY) != 0)
        return refuse(change->refusal, PAWL_LOCK_HELD, "the lock on %.*s is %s: wait, or try later",
                      TEXT_ARGUMENTS(node->path), delayed ? "in a lock-delay" : "held");
    bool publishes = (request->flags & PAWL_PUBLISH) != 0;
    struct bytes value = publishes ? request->contents : (struct bytes){0};
    RETURN_IF_REFUSED(account_admit(change, cost_of(node->path, CLAIM_WAITING, value.size)));

    struct lock *lock = lock_of(handles, node);
    handle->claim = (struct claim){
        .state = CLAIM_WAITING,
        .mode = request->acquire.mode,
        .limit = request->acquire.limit,
        .publishes = publishes,
        .ticket = handles->revision,
        .number = request->number,
        .since_ms = handles->time_ms,
        .value = contents_make(value, handle->tenant->account),
    };
    unsaved_mark_handle(handles, handle, true);
    (at_once ? grant : enter)(handles, lock, handle);
    claim_advance(handles, lock);
    if (handle->claim.state == CLAIM_HOLDING) {
        result->token = handle->claim.ticket;
        result->sequencer = claim_sequencer(handles, handle);
    } else {
        result->position = tree_lock(node)->waiter_count - 1;
    }
    return PAWL_OK;
}

void claim_give_up(struct handles *handles, struct handle *handle)
{
    struct lock *lock = tree_lock(handle->node);
    if (handle->claim.state == CLAIM_HOLDING && handle->claim.publishes)
        events_record(handles, handle->node, EVENT_VACATED)->token = handle->claim.ticket;
    cancel(handles, lock, handle);
    claim_advance(handles, lock);
}

void claim_cancel_all(struct handles *handles, struct node *node)
{
    struct lock *lock = tree_lock(node);
    if (lock == NULL) return;
    while (lock->holder_count > 0) cancel(handles, lock, RB_ROOT(&lock->holders));
    while (lock->waiter_count > 0) cancel(handles, lock, RB_ROOT(&lock->waiters));
    free_lock(handles, lock);
}

void claim_publish(struct handles *handles, struct handle *holder)
{
    struct claim *claim = &holder->claim;
    contents_refund(claim->value);
    contents_drop(claim->value);
    claim->value = contents_share(holder->node->now.contents);
    claim->publishes = true;
    contents_charge(claim->value);
    unsaved_mark_handle(handles, holder, true);
    events_record(handles, holder->node, EVENT_ELECTED)->token = claim->ticket;
}

void claim_withdraw(struct handles *handles, struct handle *holder)
{
    struct claim *claim = &holder->claim;
    if (!claim->publishes) return;
    contents_refund(claim->value);
    contents_drop(claim->value);
    claim->value = NULL;
    claim->publishes = false;
    unsaved_mark_handle(handles, holder, true);
    events_record(handles, holder->node, EVENT_VACATED)->token = claim->ticket;
}

bool claim_restore(struct handles *handles, struct handle *handle, const struct claim *claim)
{
    struct lock *lock = lock_of(handles, handle->node);
    struct handle key = {.claim = *claim};
    bool holding = claim->state == CLAIM_HOLDING;
    if (RB_FIND(claim_tree, holding ? &lock->holders : &lock->waiters, &key) != NULL ||
        (holding && !has_room(lock, claim->mode, claim->limit)) ||
        (claim->mode == PAWL_SHARED && lock->shared_count > 0 && lock->limit != claim->limit))
        return false;
    handle->claim = *claim;
    enter(handles, lock, handle);
    if (claim->warned && claim->ticket > lock->warned_token) lock->warned_token = claim->ticket;
    return true;
}

struct handle *claim_publisher(const struct node *node)
{
    const struct lock *lock = tree_lock(node);
    struct handle *holder = lock != NULL ? RB_ROOT(&lock->holders) : NULL;
    return holder != NULL && holder->claim.publishes ? holder : NULL;
}

struct text claim_sequencer(struct handles *handles, const struct handle *holder)
{
    handles->text.size = 0;
    sequencer_write(&handles->text, &(struct sequencer){
                                        .cell = handles->cell,
                                        .instance = holder->node->instance,
                                        .mode = holder->claim.mode,
                                        .token = holder->claim.ticket,
                                        .path = holder->node->path,
                                    });
    return bytes_text(buffer_bytes(&handles->text));
}

struct handle *claim_find_grant(const struct handles *handles, struct text sequencer)
{
    struct sequencer parsed;
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(sequencer, &parsed, path) || parsed.cell != handles->cell) return NULL;
    const struct node *node = tree_find(handles, parsed.path);
    if (node == NULL || node->instance != parsed.instance || tree_lock(node) == NULL) return NULL;
    struct handle key = {.claim.ticket = parsed.token};
    struct handle *holder = RB_FIND(claim_tree, &tree_lock(node)->holders, &key);
    bool stands = holder != NULL && holder->claim.mode == parsed.mode && !holder->tenant->ended;
    return stands ? holder : NULL;
}

bool claim_fence_stands(const struct handles *handles, struct fence fence)
{
    const struct handle *holder = tenant_find_handle(handles, fence.session, fence.handle);
    return holder != NULL && holder->claim.state == CLAIM_HOLDING &&
           holder->claim.ticket == fence.token && !holder->tenant->ended;
}

enum pawl_status claim_refuse_stale(struct refusal *refusal)
{
    return refuse(refusal, PAWL_STALE_SEQUENCER,
                  "the sequencer's grant no longer stands: acquire the lock again");
}
