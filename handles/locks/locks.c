#include "handles/locks/locks.h"

#include "common/api/sequencer.h"
#include "handles/tree/items.h"

/* An entry has at least one step, and this fraction of a batch's. */
#define ENTRY_STEPS_DIVISOR 256
/* An acquire looks past this many barred waiters for a live one, and then assumes that there is. */
#define MOST_BARRED_PASSED 64

static int compare_claims(const struct handle *left, const struct handle *right)
{
    return ORDER_OF(left->claim.revision, right->claim.revision);
}

static int compare_locks(const struct lock *left, const struct lock *right)
{
    return tree_compare_paths(left->path, right->path);
}

RB_GENERATE(claim_tree, handle, by_claim, compare_claims)
RB_GENERATE(unwarned_tree, handle, by_unwarned, compare_claims)
RB_GENERATE(lock_tree, lock, by_path, compare_locks)

static struct lock *get_lock(struct locks *locks, struct node *node)
{
    if (node_refs(node)->lock != NULL) return node_refs(node)->lock;
    struct lock *lock = memory_allocate(sizeof *lock);
    *lock = (struct lock){.path = node_path(node), .node = node};
    INVARIANT(RB_INSERT(lock_tree, &locks->all, lock) == NULL);
    node_refs(node)->lock = lock;
    lapses_review(locks->lapses, node);
    return lock;
}

static void free_lock(struct locks *locks, struct lock *lock)
{
    node_refs(lock->node)->lock = NULL;
    lapses_review(locks->lapses, lock->node);
    RB_REMOVE(lock_tree, &locks->all, lock);
    free(lock);
}

void locks_free(struct locks *locks)
{
    while (!RB_EMPTY(&locks->all)) free_lock(locks, RB_ROOT(&locks->all));
}

void locks_free_backlogs(struct locks *locks)
{
    while (!RB_EMPTY(&locks->backlogs))
        backlogs_remove(&locks->backlogs, RB_ROOT(&locks->backlogs));
}

void locks_begin_batch(struct locks *locks)
{
    locks->steps_left = locks->batch_steps;
}

void locks_begin_entry(struct locks *locks)
{
    locks->steps_left = MAX(locks->steps_left, 1 + locks->batch_steps / ENTRY_STEPS_DIVISOR);
}

static bool steps_are_bounded(const struct locks *locks)
{
    return locks->tree->cell_version >= CELL_VERSION_2;
}

static void report_backlog(struct locks *locks, struct backlog *backlog)
{
    if (!backlog->reported) outbox_add_backlog(locks->outbox, backlog->path);
    backlog->reported = true;
}

/* False if none is left, having asked for an entry that goes on with the path. */
static bool take_step(struct locks *locks, struct text path)
{
    if (!steps_are_bounded(locks)) return true;
    if (locks->steps_left == 0) {
        report_backlog(locks, backlogs_get(&locks->backlogs, path));
        return false;
    }
    locks->steps_left--;
    return true;
}

void locks_report_backlogs(struct locks *locks)
{
    if (!steps_are_bounded(locks)) return;
    struct backlog *backlog;
    RB_FOREACH (backlog, backlog_tree, &locks->backlogs) {
        backlog->reported = false;
        report_backlog(locks, backlog);
    }
}

/* A waiter pays twice for its value: once for the claim, and once in advance for the copy that its
 * grant will write to the node. A grant cannot be refused, so this is its only quota check. */
struct usage claim_cost(struct text path, enum claim_state state, size_t value_size)
{
    return (struct usage){.bytes = (uint64_t)value_size * (state == CLAIM_WAITING ? 2 : 1),
                          .lock_bytes = LOCK_PRICE + path.size};
}

bool lock_has_room(const struct lock *lock, enum pawl_lock_mode mode, uint32_t limit)
{
    if (lock == NULL || lock->holder_count == 0) return true;
    return mode == PAWL_SHARED && RB_ROOT(&lock->holders)->claim.mode == PAWL_SHARED &&
           (limit == 0 || lock->holder_count < limit);
}

static bool is_unwarned(const struct handle *holder)
{
    return (holder->flags & PAWL_CONFLICTS) != 0 && !holder->claim.warned;
}

/* Puts the handle among the holders or the waiters, as its claim says. */
static void enter(struct locks *locks, struct lock *lock, struct handle *handle)
{
    const struct claim *claim = &handle->claim;
    if (claim->state == CLAIM_HOLDING) {
        INVARIANT(lock_has_room(lock, claim->mode, claim->limit));
        INVARIANT(RB_INSERT(claim_tree, &lock->holders, handle) == NULL);
        if (is_unwarned(handle)) RB_INSERT(unwarned_tree, &lock->unwarned, handle);
        lock->holder_count++;
    } else {
        INVARIANT(RB_INSERT(claim_tree, &lock->waiters, handle) == NULL);
        lock->waiter_count++;
        locks->waiter_count++;
    }
    if (claim->mode == PAWL_SHARED) {
        lock->shared_count++;
        lock->limit = claim->limit;
    }
    account_charge(handle->owner->account,
                   claim_cost(lock->path, claim->state, contents_size(claim->value)));
}

static void leave(struct locks *locks, struct lock *lock, struct handle *handle)
{
    const struct claim *claim = &handle->claim;
    if (claim->state == CLAIM_HOLDING) {
        RB_REMOVE(claim_tree, &lock->holders, handle);
        if (is_unwarned(handle)) RB_REMOVE(unwarned_tree, &lock->unwarned, handle);
        lock->holder_count--;
    } else {
        INVARIANT(claim->state == CLAIM_WAITING);
        RB_REMOVE(claim_tree, &lock->waiters, handle);
        lock->waiter_count--;
        locks->waiter_count--;
    }
    if (claim->mode == PAWL_SHARED) lock->shared_count--;
    account_refund(handle->owner->account,
                   claim_cost(lock->path, claim->state, contents_size(claim->value)));
}

static void forget_claim(struct locks *locks, struct handle *handle)
{
    contents_drop(handle->claim.value);
    handle->claim = (struct claim){0};
    handle_table_mark_unsaved(locks->table, handle, true);
}

static void cancel(struct locks *locks, struct lock *lock, struct handle *handle)
{
    leave(locks, lock, handle);
    forget_claim(locks, handle);
}

static void deny(struct locks *locks, struct lock *lock, struct handle *waiter)
{
    uint64_t number = waiter->claim.number;
    cancel(locks, lock, waiter);
    waiter->claim.number = number;
    outbox_notify(locks->outbox, waiter, NOTICE_DENIED);
}

static void audit_grant(struct editor *editor, const struct handle *holder,
                        enum pawl_audit_type type)
{
    const struct node *node = handle_node(holder);
    editor_audit(editor, &(struct trail_event){.type = type,
                                               .mode = holder->claim.mode,
                                               .actor = session_actor(holder->owner),
                                               .name = node_path(node),
                                               .acl = node->now.acl,
                                               .number = holder->claim.revision});
}

/* The handle is in neither of the lock's trees. Its token is the present revision. */
static void grant(struct locks *locks, struct editor *editor, struct lock *lock,
                  struct handle *handle)
{
    struct node *node = lock->node;
    if (lock->holder_count == 0) editor_count_lock(editor, node);
    handle->claim.state = CLAIM_HOLDING;
    handle->claim.revision = editor->tree->revision;
    handle->claim.since_ms = editor->time_ms;
    enter(locks, lock, handle);
    handle_table_mark_unsaved(locks->table, handle, false);
    audit_grant(editor, handle, PAWL_AUDIT_GRANTED);
    if (!handle->claim.publishes) return;
    struct actor former = editor->actor;
    editor_act_for(editor, session_actor(handle->owner));
    editor_write(editor, node, contents_share(handle->claim.value), handle->owner->account, false);
    editor_note_leader(editor, node, EDIT_ELECTED, handle->claim.revision);
    editor_act_for(editor, former);
}

static void warn_holders(struct locks *locks, struct lock *lock)
{
    while (!RB_EMPTY(&lock->unwarned) && take_step(locks, lock->path)) {
        struct handle *holder = RB_MIN(unwarned_tree, &lock->unwarned);
        RB_REMOVE(unwarned_tree, &lock->unwarned, holder);
        holder->claim.warned = true;
        handle_table_mark_unsaved(locks->table, holder, false);
        outbox_notify(locks->outbox, holder, NOTICE_CONFLICT);
    }
}

static bool may_still_lock(const struct tree *tree, const struct handle *waiter)
{
    struct asker asker = {waiter->owner->account->principal, waiter->owner->credentials};
    return tree_allows(tree, handle_node(waiter), RIGHT_WRITE, asker.principal) &&
           tree_list_allows(tree, handle_node(waiter), PAWL_MAY_WRITE, &asker);
}

/* Each holder of a queue's line has been woken for one of the free items. */
static bool lacks_item(const struct handle *handle)
{
    if ((handle->flags & PAWL_FOR_ITEMS) == 0) return false;
    const struct node *takers = handle_node(handle);
    uint64_t woken = node_lock(takers) != NULL ? node_lock(takers)->holder_count : 0;
    return takers->parent == NULL ||
           items_count_free(node_child(takers->parent, TEXT(QUEUE_ITEMS))) <= woken;
}

static bool must_wait(const struct locks *locks, const struct lock *lock, const struct handle *head)
{
    return !lock_has_room(lock, head->claim.mode, head->claim.limit) || lacks_item(head) ||
           delays_block(locks->delays, lock->path);
}

bool lock_has_work(const struct locks *locks, const struct lock *lock)
{
    const struct handle *head = TREE_FIRST(claim_tree, &lock->waiters);
    return head != NULL && (!must_wait(locks, lock, head) || !RB_EMPTY(&lock->unwarned));
}

/* Grants to the waiters that can now have the lock. Frees the lock if nobody wants it. */
static void serve_queue(struct locks *locks, struct editor *editor, struct lock *lock)
{
    struct handle *head;
    while ((head = RB_MIN(claim_tree, &lock->waiters)) != NULL) {
        if (!head->owner->barred && must_wait(locks, lock, head)) break;
        if (!take_step(locks, lock->path)) return;
        if (head->owner->barred) {
            cancel(locks, lock, head);
            continue;
        }
        if (!may_still_lock(locks->tree, head)) {
            deny(locks, lock, head);
            continue;
        }
        leave(locks, lock, head);
        editor->tree->revision++;
        grant(locks, editor, lock, head);
        outbox_notify(locks->outbox, head, NOTICE_GRANTED);
    }
    if (lock->waiter_count > 0)
        warn_holders(locks, lock);
    else if (lock->holder_count == 0)
        free_lock(locks, lock);
}

static bool has_live_waiter(const struct locks *locks, struct lock *lock)
{
    if (lock == NULL) return false;
    size_t passed = 0;
    struct handle *waiter;
    RB_FOREACH (waiter, claim_tree, &lock->waiters) {
        if (!waiter->owner->barred) return true;
        if (++passed > MOST_BARRED_PASSED && steps_are_bounded(locks)) return true;
    }
    return false;
}

bool locks_is_available(const struct locks *locks, const struct handle *handle,
                        enum pawl_lock_mode mode, uint32_t limit)
{
    const struct node *node = handle_node(handle);
    return !delays_block(locks->delays, node_path(node)) && !lacks_item(handle) &&
           lock_has_room(node_lock(node), mode, limit) && !has_live_waiter(locks, node_lock(node));
}

void locks_acquire(struct locks *locks, struct editor *editor, struct handle *handle,
                   const struct claim *claim)
{
    INVARIANT(handle->claim.state == CLAIM_NONE && claim->state == CLAIM_WAITING);
    bool at_once = locks_is_available(locks, handle, claim->mode, claim->limit);
    struct lock *lock = get_lock(locks, handle_node(handle));
    handle->claim = *claim;
    handle_table_mark_unsaved(locks->table, handle, true);
    if (at_once)
        grant(locks, editor, lock, handle);
    else
        enter(locks, lock, handle);
    serve_queue(locks, editor, lock);
}

void locks_release(struct locks *locks, struct editor *editor, struct handle *handle)
{
    struct lock *lock = node_lock(handle_node(handle));
    if (handle->claim.state == CLAIM_HOLDING && handle->claim.publishes)
        editor_note_leader(editor, handle_node(handle), EDIT_VACATED, handle->claim.revision);
    if (handle->claim.state == CLAIM_HOLDING)
        audit_grant(editor, handle,
                    handle->owner->expired ? PAWL_AUDIT_EXPIRED : PAWL_AUDIT_RELEASED);
    cancel(locks, lock, handle);
    serve_queue(locks, editor, lock);
}

static void replace_value(struct locks *locks, struct handle *holder, struct contents *value)
{
    struct account *account = holder->owner->account;
    account_refund(account, (struct usage){.bytes = contents_size(holder->claim.value)});
    contents_drop(holder->claim.value);
    holder->claim.value = value;
    account_charge(account, (struct usage){.bytes = contents_size(value)});
    handle_table_mark_unsaved(locks->table, holder, true);
}

void locks_publish(struct locks *locks, struct editor *editor, struct handle *holder)
{
    replace_value(locks, holder, contents_share(handle_node(holder)->now.contents));
    holder->claim.publishes = true;
    editor_note_leader(editor, handle_node(holder), EDIT_ELECTED, holder->claim.revision);
}

void locks_withdraw(struct locks *locks, struct editor *editor, struct handle *holder)
{
    if (!holder->claim.publishes) return;
    replace_value(locks, holder, NULL);
    holder->claim.publishes = false;
    editor_note_leader(editor, handle_node(holder), EDIT_VACATED, holder->claim.revision);
}

static void begin_delay(struct locks *locks, const struct handle *holder, uint64_t time_ms)
{
    /* Version 1's record has no field for who pays. */
    bool charged = locks->tree->cell_version >= CELL_VERSION_2;
    struct running_delay plan = {
        .delay = {node_path(handle_node(holder)), holder->claim.revision, holder->lock_delay_ms},
        .session = holder->owner->session,
        .since_ms = time_ms,
        .mode = holder->claim.mode,
        .acl = acl_share(handle_node(holder)->now.acl),
        .account = charged ? holder->owner->account : NULL,
    };
    delays_begin(locks->delays, &plan);
}

/* The lock that a stale handle waited for went with its node. */
static void drop_stale_claim(struct locks *locks, struct handle *handle)
{
    if (handle->claim.state == CLAIM_NONE) return;
    account_refund(handle->owner->account, claim_cost(handle_path(handle), handle->claim.state,
                                                      contents_size(handle->claim.value)));
    forget_claim(locks, handle);
}

void locks_close_handle(struct locks *locks, struct editor *editor, struct handle *handle)
{
    struct node *node = handle_node(handle);
    if (node == NULL) drop_stale_claim(locks, handle);
    if (handle->claim.state == CLAIM_HOLDING && handle->owner->expired && handle->lock_delay_ms > 0)
        begin_delay(locks, handle, editor->time_ms);
    if (handle->claim.state != CLAIM_NONE) locks_release(locks, editor, handle);
    handle_table_remove(locks->table, handle);
    if (node != NULL && editor_is_unused(node)) editor_delete(editor, node);
}

bool locks_end_delay(struct locks *locks, struct editor *editor, struct text path, uint64_t token)
{
    /* Find the node first: `path` may point into the delay, which is about to be freed. */
    const struct node *node = path.size > 0 ? tree_find(locks->tree, path) : NULL;
    if (!delays_end(locks->delays, path, token)) return false;
    editor->tree->revision++;
    if (path.size == 0) {
        struct lock *lock;
        struct lock *next;
        RB_FOREACH_SAFE (lock, lock_tree, &locks->all, next) serve_queue(locks, editor, lock);
    } else if (node != NULL && node_lock(node) != NULL) {
        serve_queue(locks, editor, node_lock(node));
    }
    return true;
}

void locks_delete_node(struct editor *editor, struct node *node)
{
    const struct handle *leader = locks_leader(node);
    if (leader != NULL) editor_note_leader(editor, node, EDIT_VACATED, leader->claim.revision);
    editor_delete(editor, node);
}

static void tell_stale_handles(struct locks *locks, struct backlog *backlog)
{
    while (!TAILQ_EMPTY(&backlog->groups) && take_step(locks, backlog->path)) {
        struct handle *handle = TAILQ_FIRST(&TAILQ_FIRST(&backlog->groups)->handles);
        drop_stale_claim(locks, handle);
        handle_leave_group(handle);
        handle_table_mark_unsaved(locks->table, handle, false);
        outbox_notify(locks->outbox, handle, NOTICE_INVALID);
    }
    if (TAILQ_EMPTY(&backlog->groups) && !backlog->reported)
        backlogs_remove(&locks->backlogs, backlog);
}

void locks_on_node_deleted(struct locks *locks, struct editor *editor, struct node *node)
{
    if (node_refs(node) == NULL || node_refs(node)->handles == NULL) return;
    struct lock *lock = node_lock(node);
    if (lock != NULL) {
        /* There is one at most: only a sole holder can delete a node that is locked. */
        while (lock->holder_count > 0) {
            audit_grant(editor, RB_ROOT(&lock->holders), PAWL_AUDIT_RELEASED);
            cancel(locks, lock, RB_ROOT(&lock->holders));
        }
        locks->waiter_count -= lock->waiter_count;
        free_lock(locks, lock);
    }
    struct backlog *backlog = backlogs_get(&locks->backlogs, node_path(node));
    group_move_to_backlog(node_refs(node)->handles, backlog);
    tell_stale_handles(locks, backlog);
}

/* A grant alters the line's node, which is not in the write set of whatever freed the item. So the
 * line is served by an entry of its own. */
void locks_on_item_freed(struct locks *locks, const struct node *item)
{
    const struct node *takers = node_child(item->parent->parent, TEXT(QUEUE_TAKERS));
    if (takers != NULL && node_lock(takers) != NULL && steps_are_bounded(locks) &&
        lock_has_work(locks, node_lock(takers)))
        report_backlog(locks, backlogs_get(&locks->backlogs, node_path(takers)));
}

void locks_go_on(struct locks *locks, struct editor *editor, struct text path)
{
    editor->tree->revision++;
    struct backlog *backlog = backlogs_get(&locks->backlogs, path);
    backlog->reported = false;
    const struct node *node = tree_find(locks->tree, path);
    if (node != NULL && node_lock(node) != NULL) serve_queue(locks, editor, node_lock(node));
    tell_stale_handles(locks, backlog);
}

static bool load_stale_claim(struct handle *handle, const struct claim *claim)
{
    if (claim->state != CLAIM_WAITING) return false;
    handle->claim = *claim;
    account_charge(handle->owner->account,
                   claim_cost(handle_path(handle), claim->state, contents_size(claim->value)));
    return true;
}

bool locks_load_claim(struct locks *locks, struct handle *handle, const struct claim *claim)
{
    if (handle_node(handle) == NULL) return load_stale_claim(handle, claim);
    struct lock *lock = get_lock(locks, handle_node(handle));
    struct handle key = {.claim = *claim};
    bool holding = claim->state == CLAIM_HOLDING;
    if (RB_FIND(claim_tree, holding ? &lock->holders : &lock->waiters, &key) != NULL ||
        (holding && !lock_has_room(lock, claim->mode, claim->limit)) ||
        (claim->mode == PAWL_SHARED && lock->shared_count > 0 && lock->limit != claim->limit))
        return false;
    handle->claim = *claim;
    enter(locks, lock, handle);
    return true;
}

/* A barred head may have servable waiters behind it, where the steps ran out. */
void locks_finish_load(struct locks *locks)
{
    struct lock *lock;
    RB_FOREACH (lock, lock_tree, &locks->all) {
        const struct handle *head = RB_MIN(claim_tree, &lock->waiters);
        if (lock_has_work(locks, lock) || (head != NULL && head->owner->barred))
            backlogs_get(&locks->backlogs, lock->path);
    }
}

const struct handle *locks_leader(const struct node *node)
{
    const struct lock *lock = node_lock(node);
    const struct handle *holder = lock != NULL ? RB_ROOT(&lock->holders) : NULL;
    return holder != NULL && holder->claim.publishes ? holder : NULL;
}

struct handle *locks_find_grant(const struct tree *tree, struct text sequencer)
{
    struct sequencer parsed;
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(sequencer, &parsed, path) || parsed.cell != tree->cell) return NULL;
    const struct node *node = tree_find(tree, parsed.path);
    if (node == NULL || node->instance != parsed.instance || node_lock(node) == NULL) return NULL;
    struct handle key = {.claim.revision = parsed.token};
    struct handle *holder = RB_FIND(claim_tree, &node_lock(node)->holders, &key);
    bool stands = holder != NULL && holder->claim.mode == parsed.mode && !holder->owner->ended;
    return stands ? holder : NULL;
}
