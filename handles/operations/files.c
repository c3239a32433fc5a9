#include "handles/operations/files.h"

#include "common/api/cell_version.h"
#include "common/api/validate.h"
#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/history/editor.h"
#include "handles/tree/denial.h"
#include "handles/tree/tree.h"

#include <inttypes.h>

/* Bounds a transaction's work and its notice to watchers. The deepest single path fits. */
#define MAX_PARENTS_BYTES ((size_t)512 * 1024)
#define PARENT_BYTES 48
/* Sequential names that someone has taken by hand are passed over, up to this many. */
#define MAX_TAKEN_NAMES 100

enum pawl_status files_require(const struct change *change, const struct node *node,
                               enum right right)
{
    return denial_require(change->handles, node, right, change->caller->principal, node->path,
                          change->refusal);
}

enum pawl_status files_check_revision(const struct node *node, uint64_t if_revision,
                                      struct refusal *refusal)
{
    if (if_revision == 0 || if_revision == node->now.revision) return PAWL_OK;
    refuse(refusal, PAWL_WRONG_REVISION,
           "%.*s is at revision %" PRIu64 ", not %" PRIu64 ": read it again",
           TEXT_ARGUMENTS(node->path), node->now.revision, if_revision);
    refusal->failure.detail = node->now.revision;
    return PAWL_WRONG_REVISION;
}

static enum pawl_status refuse_existing(struct text path, struct refusal *refusal)
{
    return refuse(refusal, PAWL_EXISTS, "%.*s already exists", TEXT_ARGUMENTS(path));
}

static enum pawl_status add_child(struct change *change, struct node *parent,
                                  const struct new_node *plan, struct node **node)
{
    if (text_equal(parent->path, TEXT(ACL_DIRECTORY))) {
        if (plan->kind != PAWL_KIND_FILE || plan->lifetime != PAWL_PERMANENT ||
            !name_is_valid(path_name(plan->path)))
            return refuse(change->refusal, PAWL_INVALID,
                          ACL_DIRECTORY " holds only permanent files, named with 1 to %d letters, "
                                        "digits and \"._@-\"",
                          PAWL_MAX_NAME);
        RETURN_IF_REFUSED(acl_check_file(plan->path, plan->contents, change->refusal));
    }
    *node = edit_create(change->handles, parent, plan);
    return PAWL_OK;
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
    while ((*node)->path.size < path.size) {
        struct text part = tree_next_part(path, (*node)->path.size);
        plan.path = (struct text){path.data, (size_t)(part.data - path.data) + part.size};
        change->handles->parents_made_bytes += PARENT_BYTES + plan.path.size;
        if (change->handles->parents_made_bytes > MAX_PARENTS_BYTES)
            return refuse(change->refusal, PAWL_OVER_LIMIT,
                          "the parents that the transaction makes are over the limit of 512 KiB "
                          "of paths: split it");
        RETURN_IF_REFUSED(add_child(change, *node, &plan, node));
    }
    return PAWL_OK;
}

static struct text number_path(const struct node *parent, struct text prefix,
                               char storage[PAWL_MAX_PATH], uint64_t *number)
{
    text_place(storage, prefix);
    struct text path = {storage, prefix.size + SEQUENTIAL_DIGITS};
    *number = parent->now.children_created;
    for (size_t taken = 0;; taken++, ++*number) {
        uint64_t rest = *number;
        for (size_t i = path.size; i > prefix.size; i--, rest /= 10)
            storage[i - 1] = (char)('0' + rest % 10);
        if (taken == MAX_TAKEN_NAMES || tree_child(parent, path_name(path)) == NULL) return path;
    }
}

/* A mkdir takes over an ephemeral directory. Told that it exists, the caller would rely on it, and
 * it would go with its last handle. */
static bool may_adopt(const struct change *change, const struct operation *operation,
                      const struct node *node)
{
    return (operation->flags & (PAWL_DIRECTORY | PAWL_SEQUENTIAL)) == PAWL_DIRECTORY &&
           operation->lifetime == PAWL_PERMANENT && edit_can_make_permanent(change->handles, node);
}

static enum pawl_status adopt(struct change *change, struct node *node, struct bytes contents)
{
    if (contents.size > 0) return files_write(change, node, contents, 0);
    edit_make_permanent(change->handles, node);
    return PAWL_OK;
}

/* To make a node takes the right to write the nearest one above it. */
static enum pawl_status check_may_create(const struct change *change,
                                         const struct operation *operation,
                                         const struct node *nearest)
{
    const struct handles *handles = change->handles;
    struct text path = operation->path, principal = change->caller->principal;
    if (acl_allows(handles, nearest->now.acl, RIGHT_WRITE, principal)) return PAWL_OK;
    if ((operation->flags & PAWL_SEQUENTIAL) != 0) {
        struct text directory = path.size > 1 ? path_parent(path) : path;
        return denial_require_write(change, nearest, directory, directory);
    }
    /* So that "mkdir -p" works on a directory that was granted inside a closed one. */
    const struct node *node = tree_find(handles, path);
    if (handles->cell_version >= CELL_VERSION_2 && node != NULL &&
        node->now.lifetime == PAWL_PERMANENT &&
        acl_allows(handles, node->now.acl, RIGHT_READ, principal))
        return refuse_existing(path, change->refusal);
    bool is_directory = (operation->flags & PAWL_DIRECTORY) != 0;
    return denial_require_write(change, nearest, path,
                                is_directory ? path : denial_directory_to_grant(path));
}

enum pawl_status files_create(struct change *change, const struct operation *operation,
                              uint64_t if_revision, struct node **node)
{
    struct text path = operation->path;
    bool sequential = (operation->flags & PAWL_SEQUENTIAL) != 0;
    struct text directory = path.size > 1 ? path_parent(path) : path;
    struct node *parent = tree_nearest(change->handles, directory);
    RETURN_IF_REFUSED(check_may_create(change, operation, parent));
    if (path.size == 1 && !sequential) return refuse_existing(path, change->refusal);
    if (parent->kind != PAWL_KIND_DIRECTORY)
        return refuse(change->refusal, PAWL_NOT_DIRECTORY,
                      "%.*s is a file, and only a directory has children: choose another path",
                      TEXT_ARGUMENTS(parent->path));
    if (parent->path.size < directory.size && (operation->flags & PAWL_PARENTS) == 0)
        return refuse(change->refusal, PAWL_NOT_FOUND,
                      "the directory %.*s does not exist: make it first, or ask for parents (-p)",
                      TEXT_ARGUMENTS(directory));
    RETURN_IF_REFUSED(add_parents(change, directory, operation->lifetime, &parent));

    char storage[PAWL_MAX_PATH];
    uint64_t number = 0;
    if (sequential) path = number_path(parent, path, storage, &number);
    *node = tree_child(parent, path_name(path));
    if (*node != NULL && !may_adopt(change, operation, *node))
        return refuse_existing(path, change->refusal);
    RETURN_IF_REFUSED(files_check_revision(parent, if_revision, change->refusal));
    if (*node != NULL) return adopt(change, *node, operation->contents);
    struct new_node plan = {
        .path = path,
        .kind = (operation->flags & PAWL_DIRECTORY) != 0 ? PAWL_KIND_DIRECTORY : PAWL_KIND_FILE,
        .lifetime = operation->lifetime,
        .session = change->caller->session,
        .creator = change->account,
        .contents = operation->contents,
        .source = change->source,
    };
    RETURN_IF_REFUSED(add_child(change, parent, &plan, node));
    if (sequential) parent->now.children_created = number + 1;
    return PAWL_OK;
}

enum pawl_status files_write(struct change *change, struct node *node, struct bytes contents,
                             uint64_t if_revision)
{
    RETURN_IF_REFUSED(files_write_published(change, node, contents, if_revision));
    edit_make_permanent(change->handles, node);
    return PAWL_OK;
}

/* A principal that is shut out of the directory is told the same as if the node were absent. */
static enum pawl_status check_may_write(const struct change *change, const struct node *node)
{
    const struct handles *handles = change->handles;
    struct text principal = change->caller->principal;
    if (acl_allows(handles, node->now.acl, RIGHT_WRITE, principal)) return PAWL_OK;
    bool has_directory =
        node->parent == NULL || acl_allows(handles, node->parent->now.acl, RIGHT_WRITE, principal);
    return denial_require_write(change, node, node->path,
                                has_directory ? node->path : denial_directory_to_grant(node->path));
}

enum pawl_status files_write_published(struct change *change, struct node *node,
                                       struct bytes contents, uint64_t if_revision)
{
    RETURN_IF_REFUSED(check_may_write(change, node));
    RETURN_IF_REFUSED(files_check_revision(node, if_revision, change->refusal));
    if (node->is_acl_file) RETURN_IF_REFUSED(acl_check_file(node->path, contents, change->refusal));
    edit_write(change->handles, node, contents_make(contents, change->account));
    return PAWL_OK;
}

enum pawl_status files_set(struct change *change, const struct operation *operation,
                           uint64_t if_revision, bool *created)
{
    struct node *node = tree_find(change->handles, operation->path);
    if (node != NULL) return files_write(change, node, operation->contents, if_revision);
    if ((operation->flags & PAWL_CREATE) == 0 || if_revision != 0)
        return denial_or_missing(change, RIGHT_WRITE, operation->path,
                                 denial_directory_to_grant(operation->path));
    struct operation creation = *operation;
    creation.lifetime = PAWL_PERMANENT;
    *created = true;
    return files_create(change, &creation, 0, &node);
}

enum pawl_status files_refuse_absent_deletion(const struct change *change, struct text path)
{
    return denial_or_missing(change, RIGHT_WRITE, path, path_parent(path));
}

enum pawl_status files_delete(struct change *change, struct node *node, const struct handle *handle,
                              uint64_t if_revision)
{
    /* One grant on the parent answers both checks, so its denial comes first. */
    if (change->handles->cell_version >= CELL_VERSION_2 &&
        !path_is_within(TEXT(ACL_DIRECTORY), node->path))
        RETURN_IF_REFUSED(
            denial_require_write(change, node->parent, node->path, node->parent->path));
    RETURN_IF_REFUSED(files_require(change, node, RIGHT_WRITE));
    if (path_is_within(TEXT(ACL_DIRECTORY), node->path))
        return refuse(change->refusal, PAWL_INVALID,
                      "%.*s is part of the cell and cannot be deleted", TEXT_ARGUMENTS(node->path));
    RETURN_IF_REFUSED(files_require(change, node->parent, RIGHT_WRITE));
    RETURN_IF_REFUSED(files_check_revision(node, if_revision, change->refusal));
    if (!RB_EMPTY(&node->children))
        return refuse(change->refusal, PAWL_NOT_EMPTY, "%.*s has children: delete them first (-r)",
                      TEXT_ARGUMENTS(node->path));
    const struct lock *lock = tree_lock(node);
    uint64_t own = handle != NULL && handle->claim.state == CLAIM_HOLDING ? 1 : 0;
    if (lock != NULL && lock->holder_count > own)
        return refuse(change->refusal, PAWL_LOCK_HELD,
                      "the lock on %.*s is held: delete it through the holder's handle, or once "
                      "the lock is released",
                      TEXT_ARGUMENTS(node->path));
    edit_delete(change->handles, node);
    return PAWL_OK;
}
