/* The changes create, set, delete and set_acl. All but the first name their node by a path or by a
 * handle. */
#include "handles/operations/files.h"
#include "handles/operations/handlers.h"
#include "handles/operations/limits.h"

static enum pawl_status use_handle(const struct change *change, uint32_t mode,
                                   struct handle **handle)
{
    RETURN_IF_FAILED(change_use_handle(change, mode, handle));
    bool must_hold = (change->request->flags & (PAWL_IF_HOLDING | PAWL_PUBLISH)) != 0;
    if (!must_hold || (*handle)->claim.state == CLAIM_HOLDING) return PAWL_OK;
    return refuse(change->refusal, PAWL_NOT_HOLDER,
                  "the handle does not hold the lock on %.*s: acquire it first",
                  TEXT_ARGUMENTS(node_path(handle_node(*handle))));
}

enum pawl_status apply_create(struct change *change)
{
    const struct request *request = change->request;
    if (request->lifetime == PAWL_EPHEMERAL)
        return refuse(change->refusal, PAWL_INVALID,
                      "an ephemeral node with no handle would go at once: create it by opening it");
    struct operation operation = files_operation_of(request);
    struct node *node;
    RETURN_IF_FAILED(files_create(change, &operation, request->if_revision, &node));
    change->result->path = node_path(node);
    change->result->created = true;
    change_report_stat(change, node, request->flags, &change->result->stat);
    return limits_check(change, (struct usage){0});
}

static enum pawl_status write_and_publish(struct change *change, struct handle *holder,
                                          const struct operation *operation)
{
    const struct request *request = change->request;
    if (holder->claim.mode != PAWL_EXCLUSIVE || handle_node(holder)->is_acl_file)
        return refuse(change->refusal, PAWL_INVALID,
                      "only an exclusive holder can publish a value, and not in an ACL file");
    RETURN_IF_FAILED(
        files_write_published(change, handle_node(holder), operation, request->if_revision));
    change_report_stat(change, handle_node(holder), request->flags, &change->result->stat);
    /* When the value shrinks this wraps round. So does the sum that it is added to, which therefore
     * comes out right. */
    uint64_t growth = (uint64_t)request->contents.size - contents_size(holder->claim.value);
    RETURN_IF_FAILED(limits_check(change, (struct usage){.bytes = growth}));
    locks_publish(change->locks, &change->editor, holder);
    return PAWL_OK;
}

enum pawl_status apply_set(struct change *change)
{
    const struct request *request = change->request;
    struct operation operation = files_operation_of(request);
    struct node *node;
    if (request->handle == 0) {
        RETURN_IF_FAILED(
            files_set(change, &operation, request->if_revision, &node, &change->result->created));
    } else {
        struct handle *handle;
        RETURN_IF_FAILED(use_handle(change, PAWL_WRITE, &handle));
        if ((request->flags & PAWL_PUBLISH) != 0)
            return write_and_publish(change, handle, &operation);
        node = handle_node(handle);
        RETURN_IF_FAILED(files_write(change, node, &operation, request->if_revision));
    }
    change_report_stat(change, node, request->flags, &change->result->stat);
    return limits_check(change, (struct usage){0});
}

enum pawl_status apply_delete(struct change *change)
{
    const struct request *request = change->request;
    struct operation operation = files_operation_of(request);
    if (request->handle == 0) return files_delete_path(change, &operation, request->if_revision);
    struct handle *handle;
    RETURN_IF_FAILED(use_handle(change, PAWL_WRITE, &handle));
    return files_delete(change, handle_node(handle), handle, &operation, request->if_revision);
}

enum pawl_status apply_set_acl(struct change *change)
{
    const struct request *request = change->request;
    struct handle *handle = NULL;
    if (request->handle != 0) RETURN_IF_FAILED(use_handle(change, PAWL_CHANGE_ACL, &handle));
    struct node *node =
        handle != NULL ? handle_node(handle) : tree_find(change->tree, request->path);
    if (node == NULL)
        return change_refuse_absent(change, RIGHT_CHANGE_ACL, request->path, request->path);
    RETURN_IF_FAILED(change_require(change, node, RIGHT_CHANGE_ACL));
    RETURN_IF_FAILED(change_check_revision(change, node, request->if_revision));
    struct acl_names names = acl_names_replacing(node->now.acl, request->set_acl.names);
    editor_set_acl(&change->editor, node,
                   acl_make(change->tree->acls, names, acl_entries_of(node->now.acl)));
    return limits_check_acls(change);
}
