/* handles_check: what must hold of the whole state between two changes. It walks everything, adds
 * up again each count and charge that the parts keep as they go, and compares. */
#include "handles/parts.h"
#include "handles/tree/items.h"
#include "handles/tree/owned.h"

/* Keeps the first condition that fails, and leaves the function, whose next step may rely on it. */
#define MUST_HOLD(condition)                                                                       \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            if (census->problem == NULL) census->problem = #condition;                             \
            return;                                                                                \
        }                                                                                          \
    } while (0)

/* What the walk has found so far. */
struct census {
    const struct handles *handles;
    const char *problem;
    struct budget budget;
    struct accounts accounts; /* Charged afresh, against the budget above. */
    uint64_t nodes;
    uint64_t owned_nodes;
    uint64_t locked_nodes;
    uint64_t lapsing_nodes;
    uint64_t listed_nodes; /* Those that have an ACL list. */
    uint64_t grouped_handles;
    uint64_t claims_in_locks;
    uint64_t waiters;
};

static void charge(struct census *census, const struct account *account, struct usage usage)
{
    account_charge(accounts_get(&census->accounts, account->principal), usage);
}

static void check_group(struct census *census, const struct handle_group *group,
                        uint64_t *last_opened)
{
    MUST_HOLD(!TAILQ_EMPTY(&group->handles));
    const struct handle *handle;
    TAILQ_FOREACH (handle, &group->handles, in_group) {
        MUST_HOLD(handle->group == group && handle->opened > *last_opened);
        MUST_HOLD(group->node == NULL || group->node->instance <= handle->opened);
        *last_opened = handle->opened;
        census->grouped_handles++;
    }
}

static void check_refs(struct census *census, const struct node *node)
{
    const struct node_refs *refs = node_refs(node);
    MUST_HOLD(refs->node == node && (lifetime_lapses(node->now.lifetime) || refs->handles != NULL));
    MUST_HOLD((node->now.lifetime == PAWL_WITH_TTL) == (refs->ttl_ms != 0));
    MUST_HOLD(!node->is_lapsing ||
              TREE_FIND(lapse_tree, &census->handles->lapses.by_due, node_refs(node)) == refs);
    MUST_HOLD(!node->is_lapsing || refs->ttl_ms == 0 ||
              refs->due_ms == node->now.modified_ms + refs->ttl_ms);
    census->lapsing_nodes += node->is_lapsing;
    MUST_HOLD(refs->lock == NULL || refs->lock->node == node);
    census->locked_nodes += refs->lock != NULL;
    if (refs->handles == NULL) return;
    MUST_HOLD(refs->handles->node == node);
    check_group(census, refs->handles, &(uint64_t){0});
}

static void check_node(struct census *census, struct node *node)
{
    const struct tree *tree = &census->handles->tree;
    MUST_HOLD(!node->deleted && tree_find(tree, node_path(node)) == node);
    MUST_HOLD(node->instance <= node->now.revision && node->now.revision <= tree->revision);
    MUST_HOLD((node->now.lifetime == PAWL_WITH_SESSION) == (node_owner(node) != 0));
    MUST_HOLD(node_owner(node) == 0 ||
              tree_owned_from(tree, node_owner(node), node_path(node)) == node);
    census->owned_nodes += node_owner(node) != 0;
    MUST_HOLD(!editor_is_unused(node));
    MUST_HOLD(node->record.stored || record_is_unsaved(&node->record));
    MUST_HOLD(node_refs(node) != NULL || !lifetime_lapses(node->now.lifetime));
    MUST_HOLD(node->is_lapsing == lapse_is_possible(node));
    MUST_HOLD(!node->now.is_null || node->now.contents == NULL);
    uint64_t children = 0, descendants = 0, free_items = 0;
    for (struct node *child = node_first_child(node); child != NULL;
         child = node_next_sibling(child)) {
        MUST_HOLD(node_child(node, node_name(child)) == child);
        MUST_HOLD(child->parent == node &&
                  text_equal(path_parent(node_path(child)), node_path(node)));
        if (node_is_free_item(child) && free_items++ == 0)
            MUST_HOLD(items_first_free(node) == child);
        children++;
        descendants += 1 + node_extra(child)->descendants;
    }
    MUST_HOLD(children == node_children(node).count && free_items == items_count_free(node));
    MUST_HOLD(children <= node_children(node).created &&
              descendants == node_extra(node)->descendants);
    MUST_HOLD(children == 0 || node_takes_children(node));
    size_t list_bytes = acl_list_bytes(node->now.acl);
    MUST_HOLD(list_bytes == 0 || !path_is_within(node_path(node), TEXT(RESERVED_DIRECTORY)));
    census->listed_nodes += list_bytes > 0;
    census->nodes++;
    charge(census, tree_creator(tree, node),
           (struct usage){.nodes = 1, .bytes = node->path_size, .list_bytes = list_bytes});
    const struct contents *contents = node->now.contents;
    if (contents != NULL)
        charge(census, tree_writer(tree, node), (struct usage){.bytes = contents->size});
    if (node_refs(node) != NULL) check_refs(census, node);
}

static void check_tree(struct census *census)
{
    const struct tree *tree = &census->handles->tree;
    for (struct node *node = tree->root; node != NULL; node = tree_next(tree->root, node)) {
        check_node(census, node);
        if (census->problem != NULL) return;
    }
    MUST_HOLD(census->nodes == tree->paths.count);
    MUST_HOLD(owned_count(tree->owned) == census->owned_nodes);
    struct node_refs *refs;
    uint64_t lapsing = 0;
    TREE_FOREACH (refs, lapse_tree, &census->handles->lapses.by_due) lapsing++;
    MUST_HOLD(lapsing == census->lapsing_nodes);
}

static void check_claims(struct census *census, const struct lock *lock,
                         const struct claim_tree *claims, enum claim_state state, uint64_t *shared)
{
    uint64_t count = 0, unwarned = 0, last_revision = 0;
    struct handle *handle;
    TREE_FOREACH (handle, claim_tree, claims) {
        const struct claim *claim = &handle->claim;
        MUST_HOLD(claim->state == state && handle_node(handle) == lock->node);
        MUST_HOLD(claim->revision > last_revision &&
                  claim->revision <= census->handles->tree.revision);
        MUST_HOLD(claim->mode != PAWL_SHARED || claim->limit == lock->limit);
        MUST_HOLD(state != CLAIM_HOLDING || lock->holder_count == 1 ||
                  (claim->mode == PAWL_SHARED &&
                   (claim->limit == 0 || lock->holder_count <= claim->limit)));
        if (state == CLAIM_HOLDING && (handle->flags & PAWL_CONFLICTS) != 0 && !claim->warned) {
            MUST_HOLD(TREE_FIND(unwarned_tree, &lock->unwarned, handle) == handle);
            unwarned++;
        }
        last_revision = claim->revision;
        *shared += claim->mode == PAWL_SHARED;
        count++;
    }
    MUST_HOLD(state != CLAIM_HOLDING || unwarned > 0 || RB_EMPTY(&lock->unwarned));
    MUST_HOLD(count == (state == CLAIM_HOLDING ? lock->holder_count : lock->waiter_count));
}

static void check_lock(struct census *census, const struct lock *lock)
{
    MUST_HOLD(node_lock(lock->node) == lock && lock->holder_count + lock->waiter_count > 0);
    uint64_t shared = 0;
    check_claims(census, lock, &lock->holders, CLAIM_HOLDING, &shared);
    check_claims(census, lock, &lock->waiters, CLAIM_WAITING, &shared);
    MUST_HOLD(shared == lock->shared_count);
    /* Nobody waits for a lock that it could have, unless an entry will go on with it. */
    const struct locks *locks = &census->handles->locks;
    MUST_HOLD(!lock_has_work(locks, lock) || backlogs_find(&locks->backlogs, lock->path) != NULL);
    census->claims_in_locks += lock->holder_count + lock->waiter_count;
    census->waiters += lock->waiter_count;
}

static void check_locks(struct census *census)
{
    const struct handles *handles = census->handles;
    uint64_t count = 0;
    struct lock *lock;
    TREE_FOREACH (lock, lock_tree, &handles->locks.all) {
        check_lock(census, lock);
        count++;
    }
    MUST_HOLD(count == census->locked_nodes && census->waiters == handles->locks.waiter_count);
    struct backlog *backlog;
    TREE_FOREACH (backlog, backlog_tree, &handles->locks.backlogs) {
        uint64_t last_opened = 0;
        const struct handle_group *group;
        TAILQ_FOREACH (group, &backlog->groups, in_backlog) {
            MUST_HOLD(group->node == NULL && group->backlog == backlog);
            check_group(census, group, &last_opened);
        }
    }
    struct running_delay *running;
    TREE_FOREACH (running, delay_tree, &handles->delays.all) {
        MUST_HOLD(running->delay.token <= handles->tree.revision);
        if (running->account != NULL) charge(census, running->account, delay_cost(running));
    }
}

static void check_handle_table(struct census *census)
{
    const struct handle_table *table = &census->handles->table;
    uint64_t all = 0, all_caching = 0, grouped = 0, claims = 0;
    struct session_resources *owner;
    TREE_FOREACH (owner, resources_tree, &table->sessions) {
        uint64_t count = 0, caching = 0;
        struct handle *handle;
        RB_FOREACH (handle, handle_tree, &owner->handles) {
            MUST_HOLD(handle->owner == owner && handle->number <= owner->last_handle);
            MUST_HOLD(handle_node(handle) == NULL || !handle_node(handle)->deleted);
            count++;
            caching += (handle->flags & PAWL_CACHE) != 0;
            grouped += handle->group != NULL;
            const struct claim *claim = &handle->claim;
            if (claim->state == CLAIM_NONE) continue;
            MUST_HOLD(handle->group != NULL);
            MUST_HOLD(handle_node(handle) != NULL || claim->state == CLAIM_WAITING);
            claims += handle_node(handle) != NULL;
            charge(census, owner->account,
                   claim_cost(handle_path(handle), claim->state, contents_size(claim->value)));
        }
        MUST_HOLD(count == owner->handle_count && caching == owner->caching_count);
        MUST_HOLD(owner->barred || !owner->ended);
        if (count > 0) charge(census, owner->account, (struct usage){.handles = count});
        if (owner->credentials != NULL)
            charge(census, owner->account,
                   (struct usage){.list_bytes = credentials_weight(owner->credentials)});
        all += count;
        all_caching += caching;
    }
    MUST_HOLD(all == table->handle_count && all_caching == table->caching_count);
    MUST_HOLD(grouped == census->grouped_handles && claims == census->claims_in_locks);
}

static void check_accounts(struct census *census)
{
    const struct handles *handles = census->handles;
    struct account *account;
    TREE_FOREACH (account, account_tree, &handles->accounts.all) {
        /* Sessions are kept in another module, so their number is taken on trust. */
        charge(census, account, (struct usage){.sessions = account->used.sessions});
        const struct account *recounted = accounts_find(&census->accounts, account->principal);
        MUST_HOLD(memcmp(&recounted->used, &account->used, sizeof account->used) == 0);
    }
    uint64_t acl_uses = 0;
    uint64_t acl_bytes = acls_weigh(&handles->acls, &acl_uses);
    MUST_HOLD(acl_uses == RIGHT_COUNT * census->nodes + census->listed_nodes);
    MUST_HOLD(census->budget.used_bytes + acl_bytes == handles->budget.used_bytes);
}

static void check_history(struct census *census)
{
    const struct history *history = &census->handles->history;
    uint64_t revision = history->floor + 1;
    size_t bytes = 0, unsaved_bytes = 0;
    for (uint64_t place = history->first; place < history->end; place++) {
        const struct edit *edit = history_at(history, place);
        struct node *node = edit->node;
        uint64_t previous = edit_previous(edit, place);
        MUST_HOLD(edit->revision >= revision && edit->revision <= history->tree->revision);
        MUST_HOLD(previous < place && place <= node->last_edit);
        MUST_HOLD(previous < history->first || history_at(history, previous)->node == node);
        MUST_HOLD((edit->type == EDIT_DELETED) == (node->deleted && node->last_edit == place));
        MUST_HOLD(edit->type != EDIT_DELETED ||
                  node_tombstone_from(node->parent, node_name(node), place) == node);
        revision = edit->revision;
        bytes += edit_weight(edit);
        if (place >= history->counted_from) unsaved_bytes += edit_weight(edit);
    }
    MUST_HOLD(bytes == history->bytes && unsaved_bytes == history->unsaved_bytes);
}

const char *handles_check(const struct handles *handles)
{
    static void (*const checks[])(struct census *) = {check_tree, check_locks, check_handle_table,
                                                      check_accounts, check_history};
    struct census census = {.handles = handles, .accounts.budget = &census.budget};
    for (size_t i = 0; i < COUNT_OF(checks) && census.problem == NULL; i++) checks[i](&census);
    accounts_free(&census.accounts);
    return census.problem;
}
