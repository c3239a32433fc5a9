#include "handles/operations/files.h"

#include "common/api/validate.h"
#include "handles/operations/lists.h"
#include "handles/tree/denial.h"

/* Bounds a transaction's work and its notice to watchers. The deepest single path fits. */
#define MAX_PARENTS_BYTES ((size_t)512 * 1024)
#define PARENT_BYTES 48
/* Sequential names that someone has taken by hand are passed over, up to this many. One of ten
 * digits is refused instead, as in ZooKeeper. */
#define MAX_TAKEN_NAMES 100
#define MAX_SHORT_NUMBER 9999999999

static enum pawl_status refuse_existing(struct text path, struct refusal *refusal)
{
    return refuse(refusal, PAWL_EXISTS, "%.*s already exists", TEXT_ARGUMENTS(path));
}

static enum pawl_status add_child(struct change *change, struct node *parent,
                                  const struct new_node *plan, struct node **node)
{
    if (text_equal(node_path(parent), TEXT(ACL_DIRECTORY))) {
        if (plan->kind != PAWL_KIND_FILE || plan->lifetime != PAWL_PERMANENT ||
            !name_is_valid(path_name(plan->path)))
            return refuse(change->refusal, PAWL_INVALID,
                          ACL_DIRECTORY " holds only permanent files, named with 1 to %d letters, "
                                        "digits and \"._@-\"",
                          PAWL_MAX_NAME);
        RETURN_IF_FAILED(acl_check_file(plan->path, plan->contents, change->refusal));
    }
    *node = editor_add(&change->editor, parent, plan);
    return lists_check_node(change, *node);
}

/* Moves `node`, an ancestor of the directory at `path`, down to it. */
static enum pawl_status add_parents(struct change *change, struct text path,
                                    enum pawl_lifetime lifetime, struct node **node)
{
    struct new_node plan = {
        .kind = PAWL_KIND_DIRECTORY,
        .lifetime = lifetime == PAWL_EPHEMERAL ? PAWL_EPHEMERAL : PAWL_PERMANENT,
        .creator = change->account,
    };
    while ((*node)->path_size < path.size) {
        struct text part = tree_next_part(path, (*node)->path_size);
        plan.path = (struct text){path.data, (size_t)(part.data - path.data) + part.size};
        change->parents_made_bytes += PARENT_BYTES + plan.path.size;
        if (change->parents_made_bytes > MAX_PARENTS_BYTES)
            return refuse(change->refusal, PAWL_OVER_LIMIT,
                          "the parents that the transaction makes are over the limit of 512 KiB "
                          "of paths: split it");
        RETURN_IF_FAILED(add_child(change, *node, &plan, node));
    }
    return PAWL_OK;
}

static struct text number_path(const struct node *parent, struct text prefix, size_t digits,
                               char storage[PAWL_MAX_PATH], uint64_t *number)
{
    text_place(storage, prefix);
    struct text path = {storage, prefix.size + digits};
    *number = node_children(parent).created;
    size_t most_taken = digits == SEQUENTIAL_DIGITS ? MAX_TAKEN_NAMES : 0;
    for (size_t taken = 0;; taken++, ++*number) {
        uint64_t rest = *number;
        for (size_t i = path.size; i > prefix.size; i--, rest /= 10)
            storage[i - 1] = (char)('0' + rest % 10);
        if (taken == most_taken || node_child(parent, path_name(path)) == NULL) return path;
    }
}

/* A mkdir of an ephemeral directory succeeds, and makes it permanent. If it were refused as
 * existing, the caller would rely on a directory that goes with its last handle. */
static bool may_adopt(const struct change *change, const struct operation *operation,
                      const struct node *node)
{
    return (operation->flags & (PAWL_DIRECTORY | PAWL_SEQUENTIAL | PAWL_NULL_CONTENTS)) ==
               PAWL_DIRECTORY &&
           operation->lifetime == PAWL_PERMANENT && operation->acl_list.count == 0 &&
           editor_can_make_permanent(&change->editor, node);
}

static enum pawl_status adopt(struct change *change, struct node *node,
                              const struct operation *operation)
{
    if (operation->contents.size > 0) return files_write(change, node, operation, 0);
    editor_make_permanent(&change->editor, node);
    return PAWL_OK;
}

/* To make a node takes the right to write the nearest one above it. */
static enum pawl_status check_may_create(const struct change *change,
                                         const struct operation *operation,
                                         const struct node *nearest)
{
    struct text path = operation->path;
    if (change_allows(change, nearest, RIGHT_WRITE)) return PAWL_OK;
    if ((operation->flags & PAWL_SEQUENTIAL) != 0) {
        struct text directory = path.size > 1 ? path_parent(path) : path;
        return change_require_write(change, nearest, directory, directory);
    }
    /* So that "mkdir -p" works on a directory that was granted inside a closed one. */
    const struct node *node = tree_find(change->tree, path);
    if (change->tree->cell_version >= CELL_VERSION_2 && node != NULL &&
        node->now.lifetime == PAWL_PERMANENT && change_allows(change, node, RIGHT_READ))
        return refuse_existing(path, change->refusal);
    bool is_directory = (operation->flags & PAWL_DIRECTORY) != 0;
    return change_require_write(change, nearest, path,
                                is_directory ? path : denial_directory_to_grant(path));
}

static enum pawl_status refuse_childless(const struct change *change, const struct node *file)
{
    const char *reason = "is a file, and only a directory has children";
    if (change->tree->cell_version >= CELL_VERSION_2)
        reason = file->is_acl_file ? "is an ACL file, which cannot have children"
                 : file->now.lifetime == PAWL_EPHEMERAL
                     ? "is an ephemeral file, which cannot have children"
                     : "goes with a session, and so cannot have children";
    return refuse(change->refusal, PAWL_NOT_DIRECTORY, "%.*s %s: choose another path",
                  TEXT_ARGUMENTS(node_path(file)), reason);
}

/* `nearest` is the node at `directory`, or else the deepest on the way to it. From cell version 2
 * the refusals come in ZooKeeper's order. */
static enum pawl_status check_parent(const struct change *change, const struct node *nearest,
                                     struct text directory, uint32_t flags)
{
    if (change->tree->cell_version < CELL_VERSION_2 && nearest->kind != PAWL_KIND_DIRECTORY)
        return refuse_childless(change, nearest);
    if (nearest->path_size < directory.size && (flags & PAWL_PARENTS) == 0)
        return refuse(change->refusal, PAWL_NOT_FOUND,
                      "the directory %.*s does not exist: make it first, or ask for parents (-p)",
                      TEXT_ARGUMENTS(directory));
    RETURN_IF_FAILED(change_require_listed(change, nearest, PAWL_MAY_CREATE));
    return node_takes_children(nearest) ? PAWL_OK : refuse_childless(change, nearest);
}

enum pawl_status files_create(struct change *change, const struct operation *operation,
                              uint64_t if_revision, struct node **node)
{
    struct list_draft draft;
    bool has_list = operation->acl_list.count > 0;
    if (has_list) RETURN_IF_FAILED(lists_draft(change, operation, &draft));
    struct text path = operation->path;
    bool sequential = (operation->flags & PAWL_SEQUENTIAL) != 0;
    struct text directory = path.size > 1 ? path_parent(path) : path;
    struct node *parent = tree_nearest(change->tree, directory);
    RETURN_IF_FAILED(check_may_create(change, operation, parent));
    if (path.size == 1 && !sequential) return refuse_existing(path, change->refusal);
    RETURN_IF_FAILED(check_parent(change, parent, directory, operation->flags));
    RETURN_IF_FAILED(add_parents(change, directory, operation->lifetime, &parent));

    char storage[PAWL_MAX_PATH];
    uint64_t number = 0;
    if (sequential)
        path = number_path(parent, path, path_digits_for(operation->flags), storage, &number);
    if ((operation->flags & PAWL_TEN_DIGITS) != 0 && number > MAX_SHORT_NUMBER)
        return refuse(change->refusal, PAWL_OVER_LIMIT,
                      "%.*s has used up its ten-digit numbers: use another parent, or make this "
                      "one again",
                      TEXT_ARGUMENTS(directory));
    *node = node_child(parent, path_name(path));
    if (*node != NULL && !may_adopt(change, operation, *node))
        return refuse_existing(path, change->refusal);
    RETURN_IF_FAILED(change_check_revision(change, parent, if_revision));
    if (*node != NULL) return adopt(change, *node, operation);
    struct new_node plan = {
        .path = path,
        .kind = (operation->flags & PAWL_DIRECTORY) != 0 ? PAWL_KIND_DIRECTORY : PAWL_KIND_FILE,
        .lifetime = operation->lifetime,
        .session = change->caller->session,
        .ttl_ms = operation->ttl_ms,
        .creator = change->account,
        .contents = operation->contents,
        .is_null = (operation->flags & PAWL_NULL_CONTENTS) != 0,
        .list = has_list ? &draft.entries : NULL,
        .source = change->source,
    };
    RETURN_IF_FAILED(add_child(change, parent, &plan, node));
    if (sequential) node_get_extra(parent)->counts.created = number + 1;
    return PAWL_OK;
}

enum pawl_status files_write(struct change *change, struct node *node,
                             const struct operation *operation, uint64_t if_revision)
{
    RETURN_IF_FAILED(files_write_published(change, node, operation, if_revision));
    editor_make_permanent(&change->editor, node);
    return PAWL_OK;
}

/* If the caller may not write the directory either, advise a grant on the directory, as for an
 * absent node. Different advice would tell it that the node exists. */
static enum pawl_status check_may_write(const struct change *change, const struct node *node)
{
    if (change_allows(change, node, RIGHT_WRITE)) return PAWL_OK;
    bool has_directory = node->parent == NULL || change_allows(change, node->parent, RIGHT_WRITE);
    return change_require_write(change, node, node_path(node),
                                has_directory ? node_path(node)
                                              : denial_directory_to_grant(node_path(node)));
}

enum pawl_status files_write_published(struct change *change, struct node *node,
                                       const struct operation *operation, uint64_t if_revision)
{
    struct bytes contents = operation->contents;
    RETURN_IF_FAILED(check_may_write(change, node));
    RETURN_IF_FAILED(change_require_listed(change, node, PAWL_MAY_WRITE));
    RETURN_IF_FAILED(change_check_revision(change, node, if_revision));
    RETURN_IF_FAILED(
        change_check_generation(change, node, operation, node->now.content_generation));
    if (node->is_acl_file)
        RETURN_IF_FAILED(acl_check_file(node_path(node), contents, change->refusal));
    editor_write(&change->editor, node, contents_make(contents), change->account,
                 (operation->flags & PAWL_NULL_CONTENTS) != 0);
    return PAWL_OK;
}

enum pawl_status files_set(struct change *change, const struct operation *operation,
                           uint64_t if_revision, struct node **node, bool *created)
{
    *node = tree_find(change->tree, operation->path);
    if (*node != NULL) return files_write(change, *node, operation, if_revision);
    if ((operation->flags & (PAWL_CREATE | PAWL_IF_GENERATION)) != PAWL_CREATE || if_revision != 0)
        return change_refuse_absent(change, RIGHT_WRITE, operation->path,
                                    denial_directory_to_grant(operation->path));
    struct operation creation = *operation;
    creation.lifetime = PAWL_PERMANENT;
    *created = true;
    return files_create(change, &creation, 0, node);
}

enum pawl_status files_delete(struct change *change, struct node *node, const struct handle *handle,
                              const struct operation *operation, uint64_t if_revision)
{
    /* Check the parent first: the grant that its denial advises covers the node too. */
    if (change->tree->cell_version >= CELL_VERSION_2 &&
        !path_is_within(TEXT(ACL_DIRECTORY), node_path(node)))
        RETURN_IF_FAILED(
            change_require_write(change, node->parent, node_path(node), node_path(node->parent)));
    RETURN_IF_FAILED(change_require(change, node, RIGHT_WRITE));
    if (path_is_within(TEXT(ACL_DIRECTORY), node_path(node)))
        return refuse(change->refusal, PAWL_INVALID,
                      "%.*s is part of the cell and cannot be deleted",
                      TEXT_ARGUMENTS(node_path(node)));
    RETURN_IF_FAILED(change_require(change, node->parent, RIGHT_WRITE));
    RETURN_IF_FAILED(change_require_listed(change, node->parent, PAWL_MAY_DELETE));
    RETURN_IF_FAILED(change_check_revision(change, node, if_revision));
    RETURN_IF_FAILED(
        change_check_generation(change, node, operation, node->now.content_generation));
    if (node_has_children(node))
        return refuse(change->refusal, PAWL_NOT_EMPTY, "%.*s has children: delete them first (-r)",
                      TEXT_ARGUMENTS(node_path(node)));
    const struct lock *lock = node_lock(node);
    uint64_t own = handle != NULL && handle->claim.state == CLAIM_HOLDING ? 1 : 0;
    if (lock != NULL && lock->holder_count > own)
        return refuse(change->refusal, PAWL_LOCK_HELD,
                      "the lock on %.*s is held: delete it through the holder's handle, or once "
                      "the lock is released",
                      TEXT_ARGUMENTS(node_path(node)));
    locks_delete_node(&change->editor, node);
    return PAWL_OK;
}

enum pawl_status files_delete_path(struct change *change, const struct operation *operation,
                                   uint64_t if_revision)
{
    struct text path = operation->path;
    struct node *node = tree_find(change->tree, path);
    if (node != NULL) return files_delete(change, node, NULL, operation, if_revision);
    enum pawl_status status = change_refuse_absent(change, RIGHT_WRITE, path, path_parent(path));
    /* As in ZooKeeper, the parent's denial comes before the child's absence. */
    const struct node *parent = tree_find(change->tree, path_parent(path));
    if (status == PAWL_NOT_FOUND && parent != NULL)
        RETURN_IF_FAILED(change_require_listed(change, parent, PAWL_MAY_DELETE));
    return status;
}
