/* Which paths sessions may cache, and which paths a change could touch. */
#include "handles/access/acl.h"
#include "handles/locks/handle_table.h"
#include "handles/tree/tree.h"

struct survey {
    const struct handles *handles;
    path_visitor *visit;
    void *context;
};

bool handles_any_caching(const struct handles *handles)
{
    return handles->caching_count > 0;
}

static struct text caching_path(const struct handle *handle)
{
    bool caching = handle != NULL && handle->node != NULL && (handle->flags & PAWL_CACHE) != 0;
    return caching ? handle->node->path : (struct text){0};
}

struct text handles_caching_path(const struct handles *handles, uint64_t session, uint64_t handle)
{
    const struct handle *found = tenant_find_handle(handles, session, handle);
    return found != NULL && found->fence.token == 0 ? caching_path(found) : (struct text){0};
}

void handles_visit_caching(const struct handles *handles, uint64_t session, path_visitor *visit,
                           void *context)
{
    struct tenant *tenant = tenant_find(handles, session);
    if (tenant == NULL || tenant->caching_count == 0) return;
    struct handle *handle;
    RB_FOREACH (handle, tenant_handle_tree, &tenant->handles)
        if (caching_path(handle).size > 0) visit(context, handle->node->path);
}

/* The node, and each parent that its going, or an ephemeral one's above it, would alter. */
static void visit_upwards(const struct survey *survey, const struct node *node)
{
    survey->visit(survey->context, node->path);
    while (node->now.lifetime == PAWL_EPHEMERAL) {
        node = node->parent;
        survey->visit(survey->context, node->path);
    }
}

/* The ephemeral directories from this one up, which a change there may make permanent. */
static void visit_made_permanent(const struct survey *survey, const struct node *node)
{
    if (node == NULL || node->kind != PAWL_KIND_DIRECTORY) return;
    for (; node != NULL; node = node->parent)
        if (node->now.lifetime == PAWL_EPHEMERAL) survey->visit(survey->context, node->path);
}

/* The path, then those above it as far as the first that exists, which it returns unvisited. */
static const struct node *visit_missing(const struct survey *survey, struct text path)
{
    const struct node *nearest = tree_nearest(survey->handles, path);
    for (; path.size > nearest->path.size; path = path_parent(path))
        survey->visit(survey->context, path);
    return nearest;
}

static void visit_creation(const struct survey *survey, struct text path, uint32_t flags)
{
    /* Nobody has a handle on a new sequential name; its absence is cached under its parent. */
    if ((flags & PAWL_SEQUENTIAL) != 0 && path.size > 1) path = path_parent(path);
    /* An ephemeral node may be gone by then, and so be made again. */
    const struct node *nearest = visit_missing(survey, path);
    visit_upwards(survey, nearest);
    visit_made_permanent(survey, nearest);
}

static void visit_write(const struct survey *survey, struct text path)
{
    survey->visit(survey->context, path);
    /* A lock that is on its way through the log may make the missing directories first. */
    visit_made_permanent(survey, visit_missing(survey, path));
}

static void visit_deletion(const struct survey *survey, struct text path)
{
    survey->visit(survey->context, path);
    if (path.size > 1) visit_upwards(survey, visit_missing(survey, path_parent(path)));
}

static enum write_set visit_operation(const struct survey *survey, enum pawl_operation_type type,
                                      struct text path, uint32_t flags)
{
    if (type == PAWL_DO_GET || type == PAWL_DO_RESTRICT) return WRITE_SET_VISITED;
    if (path_is_within(path, TEXT(ACL_DIRECTORY))) return WRITE_SET_EVERYTHING;
    if (type == PAWL_DO_DELETE)
        visit_deletion(survey, path);
    else if (type == PAWL_DO_CREATE || (flags & PAWL_CREATE) != 0)
        visit_creation(survey, path, flags);
    else
        visit_write(survey, path);
    return WRITE_SET_VISITED;
}

static enum write_set visit_branch(const struct survey *survey, operation_array branch)
{
    for (size_t i = 0; i < branch.count; i++) {
        const struct operation *operation = &branch.items[i];
        if (visit_operation(survey, operation->type, operation->path, operation->flags) ==
            WRITE_SET_EVERYTHING)
            return WRITE_SET_EVERYTHING;
    }
    return WRITE_SET_VISITED;
}

static enum write_set visit_target(const struct survey *survey, uint64_t session,
                                   const struct request *request)
{
    struct text path = request->path;
    if (request->handle != 0 || path.size == 0) {
        const struct handle *handle = tenant_find_handle(survey->handles, session, request->handle);
        if (handle == NULL) return WRITE_SET_UNKNOWN;
        if (handle->node == NULL) return WRITE_SET_VISITED;
        path = handle->node->path;
        if (request->method == METHOD_CLOSE) {
            visit_upwards(survey, handle->node);
            return WRITE_SET_VISITED;
        }
    }
    if (request->method == METHOD_SET)
        return visit_operation(survey, PAWL_DO_SET, path, request->flags);
    if (request->method == METHOD_DELETE) return visit_operation(survey, PAWL_DO_DELETE, path, 0);
    if (request->method != METHOD_SET_ACL) {
        survey->visit(survey->context, path);
        return WRITE_SET_VISITED;
    }
    visit_write(survey, path);
    /* A listing of the parent leaves out the names that its reader may not read. */
    if (path.size > 1) survey->visit(survey->context, path_parent(path));
    return WRITE_SET_VISITED;
}

enum write_set handles_visit_write_set(const struct handles *handles, uint64_t session,
                                       const struct request *request, path_visitor *visit,
                                       void *context)
{
    struct survey survey = {handles, visit, context};
    switch (request->method) {
    case METHOD_OPEN:
        if ((request->flags & (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_SEQUENTIAL)) == 0)
            return WRITE_SET_VISITED;
        return visit_operation(&survey, PAWL_DO_CREATE, request->path, request->flags);
    case METHOD_CREATE:
        return visit_operation(&survey, PAWL_DO_CREATE, request->path, request->flags);
    case METHOD_TRANSACT:
        if (visit_branch(&survey, request->transact.then) == WRITE_SET_EVERYTHING)
            return WRITE_SET_EVERYTHING;
        return visit_branch(&survey, request->transact.otherwise);
    case METHOD_EDIT_ACLS:
        return WRITE_SET_EVERYTHING;
    case METHOD_CLOSE:
    case METHOD_SET:
    case METHOD_DELETE:
    case METHOD_ACQUIRE:
    case METHOD_RELEASE:
    case METHOD_SET_ACL:
        return visit_target(&survey, session, request);
    default:
        return WRITE_SET_VISITED;
    }
}

void handles_visit_sweep(const struct handles *handles, uint64_t session, uint32_t budget,
                         path_visitor *visit, void *context)
{
    struct survey survey = {handles, visit, context};
    if (session == 0) {
        for (struct lock *lock = TREE_FIRST(lock_tree, &handles->locks); lock != NULL;
             lock = RB_NEXT(lock_tree, , lock))
            visit(context, lock->path);
        return;
    }
    struct tenant *tenant = tenant_find(handles, session);
    if (tenant == NULL) return;
    struct handle *handle;
    RB_FOREACH (handle, tenant_handle_tree, &tenant->handles) {
        if (budget-- == 0) return;
        if (handle->node != NULL) visit_upwards(&survey, handle->node);
    }
    struct ties *ties;
    RB_FOREACH (ties, tenant_node_tree, &tenant->nodes) {
        if (budget-- == 0) return;
        visit_deletion(&survey, ties->node->path);
    }
}
