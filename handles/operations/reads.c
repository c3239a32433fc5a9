/* Each read that a client can ask for. */
#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/history/watch.h"
#include "handles/locks/handle_table.h"
#include "handles/locks/locks.h"
#include "handles/operations/listing.h"
#include "handles/tree/denial.h"
#include "handles/tree/tree.h"

static enum pawl_status find_target(const struct view *view, uint64_t session,
                                    const struct request *request, struct node **node,
                                    struct refusal *refusal)
{
    if (request->handle == 0) return view_find(view, request->path, node, refusal);
    bool needs_mode = request->method == METHOD_GET || request->method == METHOD_LIST;
    struct handle *handle;
    RETURN_IF_REFUSED(tenant_use_handle(view->handles, session, request->handle,
                                        needs_mode ? PAWL_READ : 0, &handle, refusal));
    struct text path = handle->node->path;
    if (request->path.size > 0) {
        if (request->path.size == 1 || !text_equal(path_parent(request->path), path))
            return refuse(refusal, PAWL_INVALID,
                          "with a handle, give the path of one of its children");
        return view_find(view, request->path, node, refusal);
    }
    if (request->at_revision != 0) return view_find(view, path, node, refusal);
    *node = handle->node;
    return denial_require(view->handles, *node, RIGHT_READ, view->principal, path, refusal);
}

static enum pawl_status read_node(struct handles *handles, const struct caller *caller,
                                  const struct request *request, struct result *result,
                                  struct refusal *refusal)
{
    struct view view;
    struct node *node;
    RETURN_IF_REFUSED(view_open(&view, handles, caller->principal, request->at_revision, refusal));
    RETURN_IF_REFUSED(find_target(&view, caller->session, request, &node, refusal));
    result->revision = view.revision;
    if (request->method == METHOD_LIST)
        return listing_of_nodes(handles, &view, node, request, result, refusal);
    const struct version *version = view_version(&view, node);
    if (request->method == METHOD_GET_ACL)
        result->acl = acl_names_of(version->acl);
    else
        result->stat = tree_stat(node, version);
    if (request->method == METHOD_GET) result->contents = contents_bytes(version->contents);
    return PAWL_OK;
}

static enum pawl_status read_leader(struct handles *handles, struct text principal,
                                    struct text path, struct result *result,
                                    struct refusal *refusal)
{
    const struct node *node = tree_nearest(handles, path);
    RETURN_IF_REFUSED(denial_require(handles, node, RIGHT_READ, principal, path, refusal));
    const struct handle *leader = node->path.size == path.size ? claim_publisher(node) : NULL;
    if (leader == NULL || leader->tenant->ended) return PAWL_OK;
    result->token = leader->claim.ticket;
    result->contents = contents_bytes(leader->claim.value);
    result->sequencer = claim_sequencer(handles, leader);
    return PAWL_OK;
}

static enum pawl_status check_watch(const struct handles *handles, struct text principal,
                                    const struct request *request, struct refusal *refusal)
{
    RETURN_IF_REFUSED(denial_require(handles, tree_nearest(handles, request->path), RIGHT_READ,
                                     principal, request->path, refusal));
    if (request->watch.from_revision == 0 ||
        watch_filter_can_start(handles, request->path, request->flags,
                               request->watch.from_revision - 1))
        return PAWL_OK;
    return view_refuse_gone(request->watch.from_revision, handles->history.floor + 1, refusal);
}

enum pawl_status handles_read(struct handles *handles, const struct caller *caller,
                              const struct request *request, struct result *result,
                              struct refusal *refusal)
{
    *result = (struct result){.revision = handles->revision};
    handles->rows.size = 0;
    handles->text.size = 0;
    switch (request->method) {
    case METHOD_GET:
    case METHOD_STAT:
    case METHOD_LIST:
    case METHOD_GET_ACL:
        return read_node(handles, caller, request, result, refusal);
    case METHOD_CHECK:
        if (claim_find_grant(handles, request->sequencer) != NULL) return PAWL_OK;
        return claim_refuse_stale(refusal);
    case METHOD_LEADER:
        return read_leader(handles, caller->principal, request->path, result, refusal);
    case METHOD_LOCKS:
        return listing_of_claims(handles, caller->principal, request, result, refusal);
    case METHOD_QUOTAS:
        return account_list(handles, caller->principal, request, result, refusal);
    case METHOD_WATCH:
        return check_watch(handles, caller->principal, request, refusal);
    default:
        return refuse(refusal, PAWL_UNSUPPORTED, "that method is not a read of nodes");
    }
}
