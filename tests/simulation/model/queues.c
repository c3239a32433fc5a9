/* Queues: taking an item, and what a taker in the line waits for. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

static bool is_free_item(const struct model_path *path)
{
    const struct model_version *now = paths_now(path);
    struct text name = path_name(path->text);
    size_t digits = 0;
    while (digits < name.size && name.data[digits] >= '0' && name.data[digits] <= '9') digits++;
    return now != NULL && now->stat.kind == PAWL_KIND_DIRECTORY && now->stat.child_count == 0 &&
           name.size == 20 && digits == 20;
}

/* NULL unless it has a node. */
static const struct model_path *items_beside(const struct model_path *takers)
{
    for (size_t i = 0; i < takers->parent->children.count; i++) {
        const struct model_path *path = takers->parent->children.items[i];
        if (text_equal(path_name(path->text), TEXT("items")) && paths_now(path) != NULL)
            return path;
    }
    return NULL;
}

bool queues_lack_item(const struct model_handle *handle)
{
    if ((handle->flags & PAWL_FOR_ITEMS) == 0) return false;
    const struct model_path *items = items_beside(handle->path);
    size_t count = 0;
    for (size_t i = 0; items != NULL && i < items->children.count; i++)
        count += is_free_item(items->children.items[i]);
    return count <= handle->path->holders.count;
}

static uint64_t forbid_reading(const struct model *model, const struct model_session *session,
                               const struct model_path *path)
{
    return nodes_forbid(model, session, paths_now(path)->acl.read) |
           lists_forbid(model, session, paths_now(path), PAWL_MAY_READ);
}

uint64_t queues_forbid_waiting(const struct model *model, const struct model_handle *handle)
{
    if ((handle->flags & PAWL_FOR_ITEMS) == 0) return 0;
    const struct model_path *items = items_beside(handle->path);
    if (items != NULL) return forbid_reading(model, handle->session, items);
    return nodes_forbid(model, handle->session, paths_now(handle->path->parent)->acl.read);
}

uint64_t queues_try_take(struct model *model, struct model_session *session, struct text text,
                         struct node_entry *entry)
{
    const struct model_path *items = paths_nearest(model, text, UINT64_MAX), *item = NULL;
    if (items->text.size < text.size)
        return nodes_forbid(model, session, paths_now(items)->acl.read);
    for (size_t i = 0; item == NULL && i < items->children.count; i++)
        if (is_free_item(items->children.items[i])) item = items->children.items[i];
    uint64_t refusals = forbid_reading(model, session, items);
    if (item != NULL) refusals |= forbid_reading(model, session, item);
    if (item == NULL || refusals != 0) return refusals;

    char path[PAWL_MAX_PATH + 1], owner[24];
    snprintf(path, sizeof path, "%.*s/claim", TEXT_ARGUMENTS(item->text));
    snprintf(owner, sizeof owner, "%" PRIu64, session->id);
    struct operation creation = {PAWL_DO_CREATE, text_of(path), 0, PAWL_WITH_SESSION,
                                 text_bytes(text_of(owner))};
    struct model_path *claim;
    refusals = nodes_try_create(model, session, &creation, 0, &claim);
    *entry = (struct node_entry){item->text, paths_now(item)->stat, paths_now(item)->contents};
    return refusals;
}

bool queues_is_lone_take(const struct request *request)
{
    return request->method == METHOD_TRANSACT && request->transact.then.count == 1 &&
           request->transact.then.items[0].type == PAWL_DO_TAKE;
}
