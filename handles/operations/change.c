#include "handles/operations/change.h"

#include "handles/tree/denial.h"

bool change_allows(const struct change *change, const struct node *node, enum right right)
{
    return tree_allows(change->tree, node, right, change->caller->principal);
}

enum pawl_status change_require(const struct change *change, const struct node *node,
                                enum right right)
{
    return denial_require(change->tree, node, right, change->caller->principal, node_path(node),
                          change->refusal);
}

enum pawl_status change_require_write(const struct change *change, const struct node *node,
                                      struct text path, struct text granted_path)
{
    return denial_require_advising(change->tree, node, RIGHT_WRITE, change->caller->principal, path,
                                   granted_path, change->refusal);
}

enum pawl_status change_require_listed(const struct change *change, const struct node *node,
                                       enum pawl_right right)
{
    return denial_require_listed(change->tree, node, right, &change->asker, change->refusal);
}

enum pawl_status change_refuse_absent(const struct change *change, enum right right,
                                      struct text path, struct text granted_path)
{
    const struct node *nearest = tree_nearest(change->tree, path);
    if (change->tree->cell_version >= CELL_VERSION_2 &&
        !change_allows(change, nearest, RIGHT_READ) && !change_allows(change, nearest, RIGHT_WRITE))
        RETURN_IF_FAILED(denial_require_advising(change->tree, nearest, right,
                                                 change->caller->principal, path, granted_path,
                                                 change->refusal));
    return denial_refuse_missing(path, change->refusal);
}

enum pawl_status change_check_revision(const struct change *change, const struct node *node,
                                       uint64_t if_revision)
{
    if (if_revision == 0 || if_revision == node->now.revision) return PAWL_OK;
    refuse(change->refusal, PAWL_WRONG_REVISION,
           "%.*s is at revision %" PRIu64 ", not %" PRIu64 ": read it again",
           TEXT_ARGUMENTS(node_path(node)), node->now.revision, if_revision);
    change->refusal->failure.detail = node->now.revision;
    return PAWL_WRONG_REVISION;
}

enum pawl_status change_check_generation(const struct change *change, const struct node *node,
                                         const struct operation *operation, uint64_t actual)
{
    if ((operation->flags & PAWL_IF_GENERATION) == 0 ||
        (uint32_t)operation->generation == (uint32_t)actual)
        return PAWL_OK;
    refuse(change->refusal, PAWL_WRONG_REVISION,
           "%.*s is at generation %" PRIu64 ", not %" PRIu64 ": read it again",
           TEXT_ARGUMENTS(node_path(node)), actual, operation->generation);
    change->refusal->failure.detail = node->now.revision;
    return PAWL_WRONG_REVISION;
}

void change_report_stat(const struct change *change, const struct node *node, uint32_t flags,
                        struct pawl_stat *stat)
{
    if ((flags & PAWL_WITH_STAT) != 0 && change_allows(change, node, RIGHT_READ))
        *stat = node_stat(change->tree, node);
}

enum pawl_status change_require_handle(const struct change *change, bool stale_too,
                                       struct handle **handle)
{
    return handle_table_require(change->locks->table, change->caller->session,
                                change->request->handle, stale_too, handle, change->refusal);
}

enum pawl_status change_use_handle(const struct change *change, uint32_t mode,
                                   struct handle **handle)
{
    return handle_table_use(change->locks->table, change->caller->session, change->request->handle,
                            mode, handle, change->refusal);
}
