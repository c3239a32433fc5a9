#include "handles/locks/handle_table.h"

#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/history/editor.h"
#include "handles/locks/delays.h"
#include "handles/locks/locks.h"
#include "handles/tree/tree.h"

static int compare_tenants(const struct tenant *left, const struct tenant *right)
{
    return ORDER_OF(left->session, right->session);
}

static int compare_handles(const struct handle *left, const struct handle *right)
{
    return ORDER_OF(left->number, right->number);
}

static int compare_nodes(const struct ties *left, const struct ties *right)
{
    return bytes_compare(text_bytes(left->node->path), text_bytes(right->node->path));
}

RB_GENERATE(tenant_tree, tenant, link, compare_tenants)
RB_GENERATE(tenant_handle_tree, handle, tenant_link, compare_handles)
RB_GENERATE(tenant_node_tree, ties, owner_link, compare_nodes)

struct tenant *tenant_find(const struct handles *handles, uint64_t session)
{
    struct tenant key;
    key.session = session;
    return TREE_FIND(tenant_tree, &handles->tenants, &key);
}

struct tenant *tenant_of(struct handles *handles, uint64_t session)
{
    struct tenant *tenant = tenant_find(handles, session);
    if (tenant != NULL) return tenant;
    tenant = memory_zeroed(sizeof *tenant);
    tenant->session = session;
    tenant->record.kind = RECORD_TENANT;
    RB_INSERT(tenant_tree, &handles->tenants, tenant);
    return tenant;
}

void tenant_free_all(struct handles *handles)
{
    struct tenant *tenant;
    while ((tenant = RB_ROOT(&handles->tenants)) != NULL) {
        struct handle *handle;
        while ((handle = RB_ROOT(&tenant->handles)) != NULL) {
            RB_REMOVE(tenant_handle_tree, &tenant->handles, handle);
            contents_drop(handle->claim.value);
            free(handle);
        }
        RB_REMOVE(tenant_tree, &handles->tenants, tenant);
        free(tenant);
    }
}

struct handle *tenant_find_handle(const struct handles *handles, uint64_t session, uint64_t number)
{
    struct tenant *tenant = tenant_find(handles, session);
    struct handle key;
    key.number = number;
    return tenant != NULL ? RB_FIND(tenant_handle_tree, &tenant->handles, &key) : NULL;
}

enum pawl_status tenant_require_handle(const struct handles *handles, uint64_t session,
                                       uint64_t number, bool stale_too, struct handle **handle,
                                       struct refusal *refusal)
{
    *handle = tenant_find_handle(handles, session, number);
    if (*handle == NULL)
        return refuse(refusal, PAWL_HANDLE_CLOSED,
                      "the handle is closed, or was never opened: open the node again");
    if ((*handle)->node == NULL && !stale_too)
        return refuse(refusal, PAWL_NODE_DELETED,
                      "the handle's node was deleted: close the handle, and open the path again");
    return PAWL_OK;
}

enum pawl_status tenant_use_handle(const struct handles *handles, uint64_t session, uint64_t number,
                                   uint32_t mode, struct handle **handle, struct refusal *refusal)
{
    RETURN_IF_REFUSED(tenant_require_handle(handles, session, number, false, handle, refusal));
    if (((*handle)->flags & mode) != mode)
        return refuse(refusal, PAWL_WRONG_MODE,
                      "the handle was not opened for that: open it with %s",
                      mode == PAWL_READ    ? "PAWL_READ"
                      : mode == PAWL_WRITE ? "PAWL_WRITE"
                                           : "PAWL_CHANGE_ACL");
    if ((*handle)->fence.token != 0 && !claim_fence_stands(handles, (*handle)->fence))
        return claim_refuse_stale(refusal);
    return PAWL_OK;
}

struct handle *tenant_add_handle(struct handles *handles, const struct handle *plan)
{
    struct handle *handle = memory_allocate(sizeof *handle);
    *handle = *plan;
    handle->record.kind = RECORD_HANDLE;
    struct tenant *tenant = handle->tenant;
    INVARIANT(RB_INSERT(tenant_handle_tree, &tenant->handles, handle) == NULL);
    if (handle->node != NULL) {
        struct ties *ties = tree_tie(handle->node);
        TAILQ_INSERT_TAIL(&ties->handles, handle, node_link);
    }
    tenant->handle_count++;
    usage_charge(tenant->account, (struct usage){.handles = 1});
    handles->handle_count++;
    if ((handle->flags & PAWL_CACHE) != 0) {
        tenant->caching_count++;
        handles->caching_count++;
    }
    return handle;
}

void tenant_close_handle(struct handles *handles, struct handle *handle)
{
    struct tenant *tenant = handle->tenant;
    struct node *node = handle->node;
    if (handle->claim.state == CLAIM_HOLDING && tenant->expired && handle->lock_delay_ms > 0)
        delay_begin(handles, handle);
    if (handle->claim.state != CLAIM_NONE) claim_give_up(handles, handle);
    if (node != NULL) {
        TAILQ_REMOVE(&node->ties->handles, handle, node_link);
        tree_untie(node);
        edit_delete_if_unused(handles, node);
    }
    RB_REMOVE(tenant_handle_tree, &tenant->handles, handle);
    tenant->handle_count--;
    usage_refund(tenant->account, (struct usage){.handles = 1});
    handles->handle_count--;
    if ((handle->flags & PAWL_CACHE) != 0) {
        tenant->caching_count--;
        handles->caching_count--;
    }
    unsaved_erase(handles, &handle->record);
    free(handle);
}

void tenant_invalidate_handles(struct handles *handles, struct node *node)
{
    if (node->ties == NULL) return;
    claim_cancel_all(handles, node);
    struct handle *handle;
    TAILQ_FOREACH (handle, &node->ties->handles, node_link) {
        handle->node = NULL;
        unsaved_mark_handle(handles, handle, false);
        tenant_notify(handles, handle, NOTICE_INVALID);
    }
    TAILQ_INIT(&node->ties->handles);
    tree_untie(node);
}

void tenant_notify(struct handles *handles, const struct handle *handle, enum notice_type type)
{
    if (handle->tenant->ended) return;
    struct notice notice = {
        .type = type,
        .session = handle->tenant->session,
        .handle = handle->number,
        .number = handle->claim.number,
    };
    if (type == NOTICE_GRANTED) {
        struct text sequencer = claim_sequencer(handles, handle);
        notice.token = handle->claim.ticket;
        notice.sequencer =
            text_place(decoder_allocate(&handles->arena, sequencer.size + 1), sequencer);
    }
    buffer_append(&handles->notices, &notice, sizeof notice);
}

static struct tenant *bar(struct handles *handles, uint64_t session)
{
    edit_begin(handles, 0);
    handles->revision++;
    struct tenant *tenant = tenant_of(handles, session);
    tenant->barred = true;
    unsaved_mark(handles, &tenant->record, 0);
    return tenant;
}

void handles_bar_session(struct handles *handles, uint64_t session)
{
    bar(handles, session);
}

void handles_end_session(struct handles *handles, uint64_t session, bool expired)
{
    struct tenant *tenant = bar(handles, session);
    if (!tenant->ended) tenant->expired = expired;
    tenant->ended = true;
}

static bool has_nothing(const struct tenant *tenant)
{
    return RB_EMPTY(&tenant->handles) && RB_EMPTY(&tenant->nodes);
}

bool handles_sweep(struct handles *handles, uint64_t session, uint32_t budget, uint64_t time_ms)
{
    edit_begin(handles, time_ms);
    struct tenant *tenant = tenant_find(handles, session);
    if (tenant == NULL) return true;
    /* Handles go first: only they can hold the locks of the session's own nodes. */
    for (; budget > 0 && !has_nothing(tenant); budget--) {
        handles->revision++;
        if (!RB_EMPTY(&tenant->handles))
            tenant_close_handle(handles, RB_MIN(tenant_handle_tree, &tenant->handles));
        else
            edit_delete(handles, RB_MIN(tenant_node_tree, &tenant->nodes)->node);
        edit_settle(handles);
    }
    edit_commit(handles);
    if (!has_nothing(tenant)) return false;
    unsaved_erase(handles, &tenant->record);
    RB_REMOVE(tenant_tree, &handles->tenants, tenant);
    free(tenant);
    return true;
}

#define REPORT_PAGE_HANDLES 64

static void report_handle(struct handles *handles, struct handle *handle)
{
    if (handle->node == NULL) {
        tenant_notify(handles, handle, NOTICE_INVALID);
    } else if (handle->claim.state == CLAIM_HOLDING) {
        tenant_notify(handles, handle, NOTICE_GRANTED);
        /* Even if nobody waits now: the notice may have been lost, and no other will come. */
        if (handle->claim.warned) tenant_notify(handles, handle, NOTICE_CONFLICT);
    } else if (handle->claim.state == CLAIM_NONE && handle->claim.number != 0) {
        tenant_notify(handles, handle, NOTICE_DENIED);
    }
}

uint64_t handles_report_session(struct handles *handles, uint64_t session, uint64_t from)
{
    edit_begin(handles, 0);
    struct tenant *tenant = tenant_find(handles, session);
    if (tenant == NULL) return 0;
    struct handle key = {.number = from};
    struct handle *handle = RB_NFIND(tenant_handle_tree, &tenant->handles, &key);
    for (size_t count = 0; handle != NULL && count < REPORT_PAGE_HANDLES; count++) {
        report_handle(handles, handle);
        handle = RB_NEXT(tenant_handle_tree, &tenant->handles, handle);
    }
    return handle != NULL ? handle->number : 0;
}

uint64_t handles_handle_count(const struct handles *handles, uint64_t session)
{
    if (session == 0) return handles->handle_count;
    const struct tenant *tenant = tenant_find(handles, session);
    return tenant != NULL ? tenant->handle_count : 0;
}
