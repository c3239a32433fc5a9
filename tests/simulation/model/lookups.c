/* The read of several things at one revision. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

static uint64_t count_beneath(const struct model_path *path)
{
    uint64_t count = 0;
    for (size_t i = 0; i < path->children.count; i++)
        if (paths_now(path->children.items[i]) != NULL)
            count += 1 + count_beneath(path->children.items[i]);
    return count;
}

static struct bytes name_children(struct model *model, const struct model_session *session,
                                  const struct model_path *path)
{
    model->text.size = 0;
    for (size_t i = 0; i < path->children.count; i++) {
        const struct model_path *child = path->children.items[i];
        if (paths_now(child) != NULL &&
            nodes_forbid(model, session, paths_now(child)->acl.read) == 0)
            buffer_format(&model->text, "%.*s\n", TEXT_ARGUMENTS(path_name(child->text)));
    }
    return model_keep(model, buffer_bytes(&model->text));
}

static int compare_paths(const void *left, const void *right)
{
    return bytes_compare(text_bytes(*(const struct text *)left),
                         text_bytes(*(const struct text *)right));
}

static struct bytes name_owned(struct model *model, const struct model_session *session,
                               struct text top)
{
    VECTOR_OF(struct text) owned = {0};
    for (const struct model_path *path = model->paths; path != NULL; path = path->hh.next)
        if (paths_now(path) != NULL && paths_now(path)->stat.owner == session->id &&
            path_is_within(path->text, top))
            VECTOR_PUSH(owned, path->text);
    if (owned.count > 0) qsort(owned.items, owned.count, sizeof *owned.items, compare_paths);
    model->text.size = 0;
    for (size_t i = 0; i < owned.count; i++)
        buffer_format(&model->text, "%.*s\n", TEXT_ARGUMENTS(owned.items[i]));
    free(owned.items);
    return model_keep(model, buffer_bytes(&model->text));
}

static struct node_entry look_up(struct model *model, const struct model_session *session,
                                 const struct operation *operation)
{
    enum pawl_operation_type type = operation->type;
    if (type == PAWL_DO_LIST_OWNED)
        return (struct node_entry){.contents = name_owned(model, session, operation->path)};
    const struct model_path *path = paths_nearest(model, operation->path, UINT64_MAX);
    const struct model_version *now = paths_now(path);
    if (nodes_forbid(model, session, now->acl.read) != 0)
        return (struct node_entry){.status = PAWL_DENIED};
    if (path->text.size < operation->path.size)
        return (struct node_entry){.status = PAWL_NOT_FOUND};
    uint32_t rights = PAWL_MAY_READ | (type == PAWL_DO_GET_ACL_LIST ? PAWL_MAY_ADMINISTER : 0);
    if (lists_forbid(model, session, now, rights) != 0)
        return (struct node_entry){.status = PAWL_DENIED};
    if (type == PAWL_DO_COUNT) return (struct node_entry){.count = count_beneath(path)};
    struct node_entry entry = {.stat = now->stat};
    if (type == PAWL_DO_GET) entry.contents = now->contents;
    if (type == PAWL_DO_LIST_NAMES) entry.contents = name_children(model, session, path);
    if (type == PAWL_DO_GET_ACL_LIST) entry.acl_list = lists_show(model, session, now);
    return entry;
}

void lookups_read(struct model *model, const struct model_session *session,
                  operation_array operations, struct result *result)
{
    model->nodes.count = 0;
    for (size_t i = 0; i < operations.count; i++)
        VECTOR_PUSH(model->nodes, look_up(model, session, &operations.items[i]));
    result->nodes.items = model->nodes.items;
    result->nodes.count = model->nodes.count;
}
