/* The reads of nodes, locks and the history. */
#include "handles/history/watch.h"
#include "handles/operations/handlers.h"
#include "handles/operations/listing.h"
#include "handles/tree/denial.h"

/* Opens a view at the request's revision, and finds in it the node that the request names. A handle
 * must have been opened with the flag `mode`, unless that is zero. */
static enum pawl_status find_node(const struct read *read, uint32_t mode, struct view *view,
                                  const struct node **node)
{
    const struct request *request = read->request;
    struct refusal *refusal = read->refusal;
    RETURN_IF_FAILED(view_open(view, read->history, &read->asker, request->at_revision, refusal));
    if (request->handle == 0) return view_find(view, request->path, node, refusal);
    struct handle *handle;
    RETURN_IF_FAILED(handle_table_use(read->locks->table, read->caller->session, request->handle,
                                      mode, &handle, refusal));
    *node = handle_node(handle);
    struct text path = node_path(handle_node(handle));
    if (request->path.size > 0) {
        if (request->path.size == 1 || !text_equal(path_parent(request->path), path))
            return refuse(refusal, PAWL_INVALID,
                          "with a handle, give the path of one of its children");
        return view_find(view, request->path, node, refusal);
    }
    if (request->at_revision != 0) return view_find(view, path, node, refusal);
    return denial_require_read(read->tree, *node, &read->asker, path, refusal);
}

/* The same, for a read of one node, whose result has the view's revision. */
static enum pawl_status find_one(const struct read *read, uint32_t mode, struct view *view,
                                 const struct node **node)
{
    RETURN_IF_FAILED(find_node(read, mode, view, node));
    read->result->revision = view->revision;
    return PAWL_OK;
}

enum pawl_status read_get(const struct read *read)
{
    struct view view;
    const struct node *node;
    RETURN_IF_FAILED(find_one(read, PAWL_READ, &view, &node));
    read->result->stat = view_stat(&view, node);
    read->result->contents = contents_bytes(view_version(&view, node)->contents);
    return PAWL_OK;
}

enum pawl_status read_stat(const struct read *read)
{
    struct view view;
    const struct node *node;
    RETURN_IF_FAILED(find_one(read, 0, &view, &node));
    read->result->stat = view_stat(&view, node);
    return PAWL_OK;
}

enum pawl_status read_get_acl(const struct read *read)
{
    struct view view;
    const struct node *node;
    RETURN_IF_FAILED(find_one(read, 0, &view, &node));
    read->result->acl = acl_names_of(view_version(&view, node)->acl);
    return PAWL_OK;
}

enum pawl_status read_list(const struct read *read)
{
    struct view view;
    const struct node *node;
    RETURN_IF_FAILED(find_node(read, PAWL_READ, &view, &node));
    read->result->revision = view.revision;
    return listing_of_nodes(read, &view, node);
}

enum pawl_status read_check(const struct read *read)
{
    if (locks_find_grant(read->tree, read->request->sequencer) != NULL) return PAWL_OK;
    return refuse_stale_sequencer(read->refusal);
}

/* For a read whose path need have no node: the nearest node to it decides who may ask. */
static enum pawl_status require_path(const struct read *read)
{
    struct text path = read->request->path;
    return denial_require_read(read->tree, tree_nearest(read->tree, path), &read->asker, path,
                               read->refusal);
}

enum pawl_status read_leader(const struct read *read)
{
    RETURN_IF_FAILED(require_path(read));
    const struct node *node = tree_find(read->tree, read->request->path);
    const struct handle *leader = node != NULL ? locks_leader(node) : NULL;
    if (leader == NULL || leader->owner->ended) return PAWL_OK;
    read->result->token = leader->claim.revision;
    read->result->contents = contents_bytes(leader->claim.value);
    read->result->sequencer = sequencer_of_holder(read->tree, leader, &read->storage->text);
    return PAWL_OK;
}

enum pawl_status read_locks(const struct read *read)
{
    if (!acl_has_role(read->tree->acls, ROLE_MONITOR, read->asker.principal))
        RETURN_IF_FAILED(require_path(read));
    return listing_of_claims(read);
}

/* Says only whether the watch may begin. The master keeps it. */
enum pawl_status read_watch(const struct read *read)
{
    const struct request *request = read->request;
    uint64_t from = request->watch.from_revision;
    const struct node *nearest = tree_nearest(read->tree, request->path);
    RETURN_IF_FAILED(denial_require(read->tree, nearest, RIGHT_READ, read->caller->principal,
                                    request->path, read->refusal));
    if (watch_is_barred_by_list(read->tree, request->path, &read->asker)) return require_path(read);
    if (from == 0 || watch_can_start(read->history, request->path, request->flags, from - 1))
        return PAWL_OK;
    return view_refuse_gone(from, read->history->floor + 1, read->refusal);
}
