#include "handles/locks/handle_table.h"

#include "common/api/queue_paths.h"

static int compare_sessions(const struct session_resources *left,
                            const struct session_resources *right)
{
    return ORDER_OF(left->session, right->session);
}

static int compare_handles(const struct handle *left, const struct handle *right)
{
    return ORDER_OF(left->number, right->number);
}

RB_GENERATE(resources_tree, session_resources, by_session, compare_sessions)
RB_GENERATE(handle_tree, handle, by_number, compare_handles)

void handle_leave_group(struct handle *handle)
{
    struct handle_group *group = handle->group;
    if (group == NULL) return;
    handle->group = NULL;
    TAILQ_REMOVE(&group->handles, handle, in_group);
    if (TAILQ_EMPTY(&group->handles)) group_free(group);
}

void handle_table_free(struct handle_table *table)
{
    struct session_resources *resources;
    while ((resources = RB_ROOT(&table->sessions)) != NULL) {
        struct handle *handle;
        while ((handle = RB_ROOT(&resources->handles)) != NULL) {
            RB_REMOVE(handle_tree, &resources->handles, handle);
            handle_leave_group(handle);
            contents_drop(handle->claim.value);
            free(handle);
        }
        RB_REMOVE(resources_tree, &table->sessions, resources);
        free(resources->credentials);
        free(resources);
    }
}

struct session_resources *handle_table_find_session(const struct handle_table *table,
                                                    uint64_t session)
{
    struct session_resources key;
    key.session = session;
    return TREE_FIND(resources_tree, &table->sessions, &key);
}

struct session_resources *handle_table_get_session(struct handle_table *table, uint64_t session)
{
    struct session_resources *resources = handle_table_find_session(table, session);
    if (resources != NULL) return resources;
    resources = memory_zeroed(sizeof *resources);
    resources->session = session;
    resources->record.kind = RECORD_SESSION;
    RB_INSERT(resources_tree, &table->sessions, resources);
    return resources;
}

struct session_resources *handle_table_bar_session(struct handle_table *table, uint64_t session)
{
    struct session_resources *resources = handle_table_get_session(table, session);
    resources->barred = true;
    unsaved_mark(table->unsaved, &resources->record, 0);
    return resources;
}

void handle_table_end_session(struct handle_table *table, uint64_t session, bool expired)
{
    struct session_resources *resources = handle_table_bar_session(table, session);
    if (!resources->ended) resources->expired = expired;
    resources->ended = true;
}

static void drop_credentials(struct session_resources *resources)
{
    if (resources->credentials == NULL) return;
    account_refund(resources->account,
                   (struct usage){.list_bytes = credentials_weight(resources->credentials)});
    free(resources->credentials);
}

void handle_table_set_credentials(struct handle_table *table, struct session_resources *resources,
                                  struct credentials *credentials)
{
    uint64_t weight = credentials_weight(credentials);
    drop_credentials(resources);
    resources->credentials = credentials;
    account_charge(resources->account, (struct usage){.list_bytes = weight});
    unsaved_mark(table->unsaved, &resources->record, weight);
}

struct asker handle_table_asker(const struct handle_table *table, uint64_t session,
                                struct text principal)
{
    const struct session_resources *resources = handle_table_find_session(table, session);
    return (struct asker){principal, resources != NULL ? resources->credentials : NULL};
}

void handle_table_remove_session(struct handle_table *table, struct session_resources *resources)
{
    INVARIANT(resources->handle_count == 0);
    drop_credentials(resources);
    unsaved_erase_numbered(table->unsaved, &resources->record, resources->session);
    RB_REMOVE(resources_tree, &table->sessions, resources);
    free(resources);
}

struct handle *handle_table_add(struct handle_table *table, const struct handle *plan)
{
    struct handle *handle = memory_allocate(sizeof *handle);
    *handle = *plan;
    handle->record.kind = RECORD_HANDLE;
    struct session_resources *owner = handle->owner;
    INVARIANT(RB_INSERT(handle_tree, &owner->handles, handle) == NULL);
    if (handle->group != NULL) TAILQ_INSERT_TAIL(&handle->group->handles, handle, in_group);
    account_charge(owner->account, (struct usage){.handles = 1});
    owner->handle_count++;
    table->handle_count++;
    if ((handle->flags & PAWL_CACHE) != 0) {
        owner->caching_count++;
        table->caching_count++;
    }
    return handle;
}

void handle_table_remove(struct handle_table *table, struct handle *handle)
{
    INVARIANT(handle->claim.state == CLAIM_NONE);
    struct session_resources *owner = handle->owner;
    RB_REMOVE(handle_tree, &owner->handles, handle);
    handle_leave_group(handle);
    account_refund(owner->account, (struct usage){.handles = 1});
    owner->handle_count--;
    table->handle_count--;
    if ((handle->flags & PAWL_CACHE) != 0) {
        owner->caching_count--;
        table->caching_count--;
    }
    unsaved_erase_numbered(table->unsaved, &handle->record, handle->opened);
    free(handle);
}

void handle_table_mark_unsaved(struct handle_table *table, struct handle *handle, bool value_too)
{
    size_t path_size = handle_path(handle).size;
    unsaved_mark_with_contents(table->unsaved, &handle->record, path_size, handle->claim.value,
                               value_too);
}

struct handle *handle_table_find(const struct handle_table *table, uint64_t session,
                                 uint64_t number)
{
    struct session_resources *resources = handle_table_find_session(table, session);
    struct handle key;
    key.number = number;
    return resources != NULL ? RB_FIND(handle_tree, &resources->handles, &key) : NULL;
}

enum pawl_status handle_table_require(const struct handle_table *table, uint64_t session,
                                      uint64_t number, bool stale_too, struct handle **handle,
                                      struct refusal *refusal)
{
    *handle = handle_table_find(table, session, number);
    if (*handle == NULL)
        return refuse(refusal, PAWL_HANDLE_CLOSED,
                      "the handle is closed, or was never opened: open the node again");
    if (handle_node(*handle) == NULL && !stale_too)
        return refuse(refusal, PAWL_NODE_DELETED,
                      "the handle's node was deleted: close the handle, and open the path again");
    return PAWL_OK;
}

static bool fence_stands(const struct handle_table *table, struct fence fence)
{
    const struct handle *holder = handle_table_find(table, fence.session, fence.handle);
    return holder != NULL && holder->claim.state == CLAIM_HOLDING &&
           holder->claim.revision == fence.token && !holder->owner->ended;
}

enum pawl_status handle_table_use(const struct handle_table *table, uint64_t session,
                                  uint64_t number, uint32_t mode, struct handle **handle,
                                  struct refusal *refusal)
{
    RETURN_IF_FAILED(handle_table_require(table, session, number, false, handle, refusal));
    if (((*handle)->flags & mode) != mode)
        return refuse(refusal, PAWL_WRONG_MODE,
                      "the handle was not opened for that: open it with %s",
                      mode == PAWL_READ    ? "PAWL_READ"
                      : mode == PAWL_WRITE ? "PAWL_WRITE"
                                           : "PAWL_CHANGE_ACL");
    if ((*handle)->fence.token != 0 && !fence_stands(table, (*handle)->fence))
        return refuse_stale_sequencer(refusal);
    return PAWL_OK;
}

enum pawl_status refuse_stale_sequencer(struct refusal *refusal)
{
    return refuse(refusal, PAWL_STALE_SEQUENCER,
                  "the sequencer's grant no longer stands: acquire the lock again");
}

static bool is_caching(const struct handle *handle)
{
    return handle_node(handle) != NULL && (handle->flags & PAWL_CACHE) != 0;
}

struct text handle_table_caching_path(const struct handle_table *table, uint64_t session,
                                      uint64_t number)
{
    const struct handle *handle = handle_table_find(table, session, number);
    bool may_cache = handle != NULL && is_caching(handle) && handle->fence.token == 0;
    /* A take's write set cannot say which item it will claim, so no item may be cached. */
    may_cache = may_cache && !path_is_item(handle_path(handle));
    return may_cache ? node_path(handle_node(handle)) : (struct text){0};
}

void handle_table_visit_caching(const struct handle_table *table, uint64_t session,
                                path_visitor *visit, void *context)
{
    struct session_resources *resources = handle_table_find_session(table, session);
    if (resources == NULL || resources->caching_count == 0) return;
    struct handle *handle;
    RB_FOREACH (handle, handle_tree, &resources->handles) {
        if (!is_caching(handle)) continue;
        struct text path = node_path(handle_node(handle));
        visit(context, path);
        /* A master of the first release let items be cached. This makes takes wait for those. */
        if (path_is_item(path)) visit(context, path_parent(path));
    }
}
