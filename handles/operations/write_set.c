#include "handles/operations/write_set.h"

#include "handles/operations/commit.h"

static void visit(const struct write_set_walk *walk, struct text path)
{
    walk->visit(walk->context, path);
}

/* Visits the node and, while the node is ephemeral, its parent. Each of those ephemeral nodes may
 * be left unused and be deleted, which alters the next one up. */
static void visit_upwards(const struct write_set_walk *walk, const struct node *node)
{
    visit(walk, node_path(node));
    while (node->now.lifetime == PAWL_EPHEMERAL) {
        node = node->parent;
        visit(walk, node_path(node));
    }
}

/* Visits the ephemeral directories from this one up, which a change there may make permanent. */
static void visit_made_permanent(const struct write_set_walk *walk, const struct node *node)
{
    if (node->kind != PAWL_KIND_DIRECTORY) return;
    for (; node != NULL; node = node->parent)
        if (node->now.lifetime == PAWL_EPHEMERAL) visit(walk, node_path(node));
}

/* Visits the path and those above it that have no node. Returns the first node, unvisited. */
static const struct node *visit_missing(const struct write_set_walk *walk, struct text path)
{
    const struct node *nearest = tree_nearest(walk->tree, path);
    for (; path.size > nearest->path_size; path = path_parent(path)) visit(walk, path);
    return nearest;
}

static void visit_creation(const struct write_set_walk *walk, struct text path, uint32_t flags)
{
    /* A sequential name is not known yet. Nobody has a handle on it, and a cached "not found" for
     * it is kept under its parent's path, so the parent is enough. */
    if ((flags & PAWL_SEQUENTIAL) != 0 && path.size > 1) path = path_parent(path);
    const struct node *nearest = visit_missing(walk, path);
    /* The ephemeral nodes on the way may be gone by then, and this change would make them again. */
    visit_upwards(walk, nearest);
    visit_made_permanent(walk, nearest);
}

static void visit_write(const struct write_set_walk *walk, struct text path)
{
    visit(walk, path);
    /* A lock that is on its way through the log may make the missing directories first. */
    visit_made_permanent(walk, visit_missing(walk, path));
}

static void visit_deletion(const struct write_set_walk *walk, struct text path)
{
    visit(walk, path);
    if (path.size > 1) visit_upwards(walk, visit_missing(walk, path_parent(path)));
}

static enum write_set visit_operation(const struct write_set_walk *walk,
                                      enum pawl_operation_type type, struct text path,
                                      uint32_t flags)
{
    if (type == PAWL_DO_GET || type == PAWL_DO_RESTRICT || type == PAWL_DO_CHECK)
        return WRITE_SET_VISITED;
    if (path_is_within(path, TEXT(ACL_DIRECTORY))) return WRITE_SET_EVERYTHING;
    /* No item is cached, so it does not matter which one a take claims. */
    if (type == PAWL_DO_TAKE)
        visit(walk, path);
    else if (type == PAWL_DO_DELETE)
        visit_deletion(walk, path);
    else if (type == PAWL_DO_CREATE || (flags & PAWL_CREATE) != 0)
        visit_creation(walk, path, flags);
    else
        visit_write(walk, path);
    return WRITE_SET_VISITED;
}

/* The path that a request names, by itself or by a handle. */
struct target_path {
    struct text path;         /* Empty if the handle leads to no node. */
    enum write_set otherwise; /* The answer in that case. */
};

static struct target_path target_of(const struct write_set_walk *walk,
                                    const struct request *request)
{
    if (request->handle == 0 && request->path.size > 0) return (struct target_path){request->path};
    const struct handle *handle = handle_table_find(walk->table, walk->session, request->handle);
    if (handle == NULL) return (struct target_path){.otherwise = WRITE_SET_UNKNOWN};
    if (handle_node(handle) == NULL) return (struct target_path){.otherwise = WRITE_SET_VISITED};
    return (struct target_path){node_path(handle_node(handle))};
}

enum write_set write_set_nothing(const struct write_set_walk *walk, const struct request *request)
{
    (void)walk;
    (void)request;
    return WRITE_SET_VISITED;
}

enum write_set write_set_everything(const struct write_set_walk *walk,
                                    const struct request *request)
{
    (void)walk;
    (void)request;
    return WRITE_SET_EVERYTHING;
}

enum write_set write_set_of_open(const struct write_set_walk *walk, const struct request *request)
{
    if ((request->flags & (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_SEQUENTIAL)) == 0)
        return WRITE_SET_VISITED;
    return write_set_of_create(walk, request);
}

enum write_set write_set_of_close(const struct write_set_walk *walk, const struct request *request)
{
    struct target_path target = target_of(walk, request);
    if (target.path.size == 0) return target.otherwise;
    visit_upwards(walk, tree_nearest(walk->tree, target.path));
    return WRITE_SET_VISITED;
}

/* An acquire or a release may lead to a grant, which alters the stat and may publish a value. */
enum write_set write_set_of_claim(const struct write_set_walk *walk, const struct request *request)
{
    struct target_path target = target_of(walk, request);
    if (target.path.size == 0) return target.otherwise;
    visit(walk, target.path);
    return WRITE_SET_VISITED;
}

enum write_set write_set_of_create(const struct write_set_walk *walk, const struct request *request)
{
    return visit_operation(walk, PAWL_DO_CREATE, request->path, request->flags);
}

enum write_set write_set_of_set(const struct write_set_walk *walk, const struct request *request)
{
    struct target_path target = target_of(walk, request);
    if (target.path.size == 0) return target.otherwise;
    return visit_operation(walk, PAWL_DO_SET, target.path, request->flags);
}

enum write_set write_set_of_delete(const struct write_set_walk *walk, const struct request *request)
{
    struct target_path target = target_of(walk, request);
    if (target.path.size == 0) return target.otherwise;
    return visit_operation(walk, PAWL_DO_DELETE, target.path, 0);
}

enum write_set write_set_of_set_acl(const struct write_set_walk *walk,
                                    const struct request *request)
{
    struct target_path target = target_of(walk, request);
    if (target.path.size == 0) return target.otherwise;
    visit_write(walk, target.path);
    /* A listing of the parent leaves out the names that its reader may not read. */
    if (target.path.size > 1) visit(walk, path_parent(target.path));
    return WRITE_SET_VISITED;
}

/* What the session has cached was read with the credentials that it now gives up. */
enum write_set write_set_of_identify(const struct write_set_walk *walk,
                                     const struct request *request)
{
    (void)request;
    handle_table_visit_caching(walk->table, walk->session, walk->visit, walk->context);
    return WRITE_SET_VISITED;
}

enum write_set write_set_of_set_counters(const struct write_set_walk *walk,
                                         const struct request *request)
{
    visit(walk, request->path);
    return WRITE_SET_VISITED;
}

static enum write_set visit_branch(const struct write_set_walk *walk, operation_array branch)
{
    for (size_t i = 0; i < branch.count; i++) {
        const struct operation *operation = &branch.items[i];
        if (visit_operation(walk, operation->type, operation->path, operation->flags) ==
            WRITE_SET_EVERYTHING)
            return WRITE_SET_EVERYTHING;
    }
    return WRITE_SET_VISITED;
}

enum write_set write_set_of_transact(const struct write_set_walk *walk,
                                     const struct request *request)
{
    if (visit_branch(walk, request->transact.then) == WRITE_SET_EVERYTHING)
        return WRITE_SET_EVERYTHING;
    return visit_branch(walk, request->transact.otherwise);
}

void write_set_of_sweep(const struct write_set_walk *walk, uint32_t max_steps)
{
    struct session_resources *resources = handle_table_find_session(walk->table, walk->session);
    struct handle *handle = resources != NULL ? RB_MIN(handle_tree, &resources->handles) : NULL;
    for (; handle != NULL && max_steps > 0; handle = RB_NEXT(handle_tree, , handle), max_steps--)
        if (handle_node(handle) != NULL) visit_upwards(walk, handle_node(handle));
    if (handle != NULL) return;
    /* Version 1's rule deletes fewer, but the version may rise before the sweep applies. */
    uint64_t most = (uint64_t)max_steps + SWEPT_NODES_PER_REVISION;
    const struct node *node = tree_first_owned(walk->tree, walk->session);
    for (; node != NULL && most > 0; node = tree_next_owned(walk->tree, node), most--)
        visit_deletion(walk, node_path(node));
}

void write_set_of_lapse(const struct write_set_walk *walk, struct text path)
{
    visit_deletion(walk, path);
}
