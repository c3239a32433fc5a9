#include "handles/operations/commit.h"

#include "handles/tree/items.h"

/* A watch gets all of one revision in one notice. So when a transaction frees more ephemeral
 * parents than a notice can hold, their deletions go on at the next revision. */
#define FREED_BYTES_PER_REVISION ((size_t)512 * 1024)
#define FREED_NODE_BYTES 64

/* Returns the node that the edit may have left unused or childless, if any. */
static struct node *settle_edit(struct editor *editor, struct locks *locks, const struct edit *edit)
{
    struct tree *tree = editor->tree;
    struct node *node = edit->node;
    if (edit->type == EDIT_DELETED) {
        if (node->is_acl_file) acl_install_file(tree->acls, node_name(node), NULL);
        lapses_review(locks->lapses, node);
        locks_on_node_deleted(locks, editor, node);
        unsaved_erase_named(tree->unsaved, &node->record, node_path(node));
        node_add_tombstone(node);
        return node->parent;
    }
    if (node->deleted || edit_is_about_leader(edit)) return NULL;
    bool written = edit->type == EDIT_CREATED || edit->type == EDIT_WRITTEN;
    tree_mark_unsaved(tree, node, written);
    lapses_schedule(locks->lapses, node, node_children(node).revision >= edit->revision,
                    editor->time_ms);
    if (written && node->is_acl_file && edit_contents(edit) == node->now.contents)
        acl_install_file(tree->acls, node_name(node), node->now.contents);
    return edit->type == EDIT_CREATED ? node : NULL;
}

/* Deleting an unused node adds edits, which this loop settles in their turn. */
static void settle(struct editor *editor, struct locks *locks)
{
    size_t freed_bytes = 0;
    while (editor->unsettled < editor->history->end) {
        const struct edit *edit = history_at(editor->history, editor->unsettled++);
        struct node *node = settle_edit(editor, locks, edit);
        if (node != NULL && node_is_free_item(node)) locks_on_item_freed(locks, node);
        if (node == NULL || !editor_is_unused(node)) continue;
        freed_bytes += FREED_NODE_BYTES + node->path_size;
        if (freed_bytes > FREED_BYTES_PER_REVISION) {
            editor->tree->revision++;
            freed_bytes = 0;
        }
        editor_delete(editor, node);
    }
}

void commit_edits(struct editor *editor, struct locks *locks)
{
    struct history *history = editor->history;
    settle(editor, locks);
    editor_audit_edits(editor);
    /* This change's own edits stay, as its result may borrow from them. */
    if (history->bytes > history->max_bytes)
        history_trim(history, editor->first, history->max_bytes);
}

void commit_lapse(struct editor *editor, struct locks *locks, struct lapse lapse)
{
    struct node *node = tree_find(editor->tree, lapse.path);
    if (node == NULL || !lapse_is_possible(node) || lapse_stamp(node) != lapse.stamp) return;
    editor->tree->revision++;
    editor_act_for(editor, (struct actor){tree_creator(editor->tree, node)});
    editor_delete(editor, node);
    commit_edits(editor, locks);
}

/* The limits are a transaction's, so that a watch can get the revision in one notice. */
static void delete_owned_together(struct editor *editor, uint64_t session)
{
    struct node *node = tree_first_owned(editor->tree, session);
    if (node == NULL) return;
    editor->tree->revision++;
    editor_act_for(editor, (struct actor){tree_creator(editor->tree, node), session});
    for (size_t count = 0, bytes = 0; node != NULL && count < SWEPT_NODES_PER_REVISION; count++) {
        bytes += node->path_size;
        if (bytes > PAWL_MAX_TRANSACTION_BYTES) return;
        struct node *next = tree_next_owned(editor->tree, node);
        locks_delete_node(editor, node);
        node = next;
    }
}

static bool has_nothing(const struct tree *tree, const struct session_resources *resources)
{
    return resources->handle_count == 0 && tree_first_owned(tree, resources->session) == NULL;
}

bool commit_sweep(struct editor *editor, struct locks *locks, uint64_t session, uint32_t max_steps)
{
    struct tree *tree = editor->tree;
    struct session_resources *resources = handle_table_find_session(locks->table, session);
    if (resources == NULL) return true;
    /* Handles go first. Only they can hold the locks of the session's own nodes, so no node is then
     * deleted while its lock is held. */
    editor_act_for(editor, session_actor(resources));
    bool together = tree->cell_version >= CELL_VERSION_2;
    for (; max_steps > 0 && !has_nothing(tree, resources); max_steps--) {
        if (together && resources->handle_count == 0) break;
        tree->revision++;
        if (resources->handle_count > 0)
            locks_close_handle(locks, editor, RB_MIN(handle_tree, &resources->handles));
        else
            locks_delete_node(editor, tree_first_owned(tree, session));
        settle(editor, locks);
    }
    if (together && resources->handle_count == 0) delete_owned_together(editor, session);
    commit_edits(editor, locks);
    if (!has_nothing(tree, resources)) return false;
    handle_table_remove_session(locks->table, resources);
    return true;
}
