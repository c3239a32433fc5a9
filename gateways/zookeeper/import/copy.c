#include "gateways/zookeeper/import/copy.h"

#include "common/command/progress.h"
#include "common/command/report.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Small enough that the cell's other clients do not wait for a transaction. */
    BATCH_BYTES = 256 * 1024,
    OPERATION_BYTES = 256,
    /* The high half of a zxid counts elections. Stopping an ensemble's servers one by one causes
     * some, and its clients refuse a server that is behind what they have seen. */
    SPARE_EPOCHS = 16
};

struct batch {
    struct buffer operations;
    size_t size_bytes;
};

static size_t size_of(const struct import_node *node)
{
    return OPERATION_BYTES + PAWL_MAX_PATH + node->contents.size + node->list->size;
}

static void add(struct batch *batch, const struct target *target, const struct import_node *node,
                enum pawl_operation_type type)
{
    struct operation operation = {type, target_path(target, node->path)};
    if (type != PAWL_DO_SET) operation.acl_list = node->list->entries;
    if (type != PAWL_DO_SET_ACL_LIST) {
        operation.contents = node->contents;
        if (node->contents.data == NULL) operation.flags |= PAWL_NULL_CONTENTS;
    }
    if (type == PAWL_DO_CREATE) {
        operation.lifetime = node->lifetime;
        operation.ttl_ms = node->ttl_ms;
        if (node->parent == NULL) operation.flags |= PAWL_DIRECTORY | PAWL_PARENTS;
    }
    buffer_append(&batch->operations, &operation, sizeof operation);
    batch->size_bytes += size_of(node);
}

static void submit(struct batch *batch, struct target *target)
{
    operation_array all = {(struct operation *)batch->operations.data,
                           batch->operations.size / sizeof(struct operation)};
    if (all.count > 0)
        target_submit(target, &(struct request){METHOD_TRANSACT, .transact.then = all},
                      batch->size_bytes, NULL, NULL);
    for (size_t i = 0; i < all.count; i++) free((void *)all.items[i].path.data);
    buffer_free(&batch->operations);
    *batch = (struct batch){0};
}

/* It waits, because the root's list is all that hides its children's names. */
static int write_root(struct target *target, const struct import_node *root)
{
    struct batch batch = {0};
    if (!root->is_present) add(&batch, target, root, PAWL_DO_CREATE);
    if (root->lacks_list) add(&batch, target, root, PAWL_DO_SET_ACL_LIST);
    if (root->lacks_contents) add(&batch, target, root, PAWL_DO_SET);
    submit(&batch, target);
    return target_finish(target);
}

static bool is_full_for(const struct batch *batch, const struct import_node *node)
{
    size_t size_bytes = batch->size_bytes + size_of(node);
    /* Without its first child, a parent with a short time to live could lapse at once. */
    if (node->parent->lifetime == PAWL_WITH_TTL && node->parent->first_child == node)
        return size_bytes > PAWL_MAX_TRANSACTION_BYTES;
    return size_bytes > BATCH_BYTES;
}

static int create_nodes(struct target *target, const struct import_tree *tree)
{
    struct batch batch = {0};
    for (size_t i = 1; i < tree->nodes.count && !target_has_failed(target); i++) {
        const struct import_node *node = tree->nodes.items[i];
        if (node->is_present) continue;
        if (is_full_for(&batch, node)) submit(&batch, target);
        add(&batch, target, node, PAWL_DO_CREATE);
        progress_show("Copying", i, tree->nodes.count);
    }
    submit(&batch, target);
    return target_finish(target);
}

static bool on_counters(void *node, const struct client_outcome *outcome)
{
    return outcome->failure.status == PAWL_OK ||
           (outcome->failure.status == PAWL_NOT_FOUND && import_node_may_have_lapsed(node));
}

/* This comes after every creation, since each of those counts in its parent. */
static int set_counters(struct target *target, const struct import_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count && !target_has_failed(target); i++) {
        struct import_node *node = tree->nodes.items[i];
        if (node->is_reserved || node->has_counters) continue;
        struct request request = {METHOD_SET_COUNTERS, .path = target_path(target, node->path),
                                  .set_counters.counters = node->counters};
        /* ZooKeeper's root does not count /zookeeper, and the cell's must not give a number twice.
         */
        if (node->parent == NULL)
            request.set_counters.counters.children_created =
                MAX(node->counters.children_created, node->child_count + tree->root_children_gone);
        target_submit(target, &request, OPERATION_BYTES, on_counters, node);
        free((void *)request.path.data);
        progress_show("Setting counters", i, tree->nodes.count);
    }
    return target_finish(target);
}

static bool on_permission(void *is_denied, const struct client_outcome *outcome)
{
    *(bool *)is_denied = outcome->failure.status == PAWL_DENIED;
    return outcome->failure.status == PAWL_OK || *(bool *)is_denied;
}

int copy_check_permission(struct target *target)
{
    bool is_denied = false;
    target_submit(target, &(struct request){METHOD_SET_COUNTERS, .path = TEXT("/")}, 0,
                  on_permission, &is_denied);
    int status = target_finish(target);
    if (status != EXIT_DONE || !is_denied) return status;
    return report(EXIT_DENIED,
                  "%.*s is no administrator, and only one can set versions and counters: give "
                  "--config the client.conf of admin",
                  TEXT_ARGUMENTS(target_principal(target)));
}

static bool on_lifted(void *revision, const struct client_outcome *outcome)
{
    *(uint64_t *)revision = outcome->result.revision;
    return outcome->failure.status == PAWL_OK;
}

int copy_tree(struct target *target, const struct import_tree *tree, uint64_t *revision)
{
    uint64_t epoch = MIN(tree->zxid >> 32, (uint64_t)INT32_MAX);
    struct request lift = {METHOD_SET_COUNTERS, .path = TEXT("/"),
                           .set_counters.least_revision = (epoch + SPARE_EPOCHS) << 32};
    target_submit(target, &lift, 0, on_lifted, revision);
    int status = target_finish(target);
    if (status == EXIT_DONE) status = write_root(target, tree->nodes.items[0]);
    if (status == EXIT_DONE) status = create_nodes(target, tree);
    return status == EXIT_DONE ? set_counters(target, tree) : status;
}
