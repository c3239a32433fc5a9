#include "handles/history/editor.h"

struct node *editor_add(struct editor *editor, struct node *parent, const struct new_node *plan)
{
    if (parent != NULL && plan->lifetime == PAWL_PERMANENT) editor_make_permanent(editor, parent);
    struct node *node = node_make(parent, plan->path);
    node->kind = (uint8_t)plan->kind;
    node->instance = editor->tree->revision;
    node->created_ms = editor->time_ms;
    node->creator = plan->creator;
    node->now = (struct version){
        .contents = contents_make(plan->contents, plan->creator),
        .revision = editor->tree->revision,
        .content_generation = 1,
        .modified_ms = editor->time_ms,
        .lifetime = plan->lifetime,
    };
    if (plan->lifetime == PAWL_WITH_SESSION) node_get_refs(node)->owner = plan->session;
    if (parent != NULL) {
        node->now.acl = plan->source != NULL
                            ? acl_restrict(editor->tree->acls, parent->now.acl, plan->source)
                            : acl_share(parent->now.acl);
        history_record(editor->history, parent, EDIT_STAT);
        parent->now.children_revision = editor->tree->revision;
        parent->now.child_count++;
        parent->now.children_created++;
    } else {
        struct text users =
            editor->tree->cell_version >= CELL_VERSION_2 ? TEXT(ADMINISTRATOR) : TEXT("everyone");
        node->now.acl =
            acl_make(editor->tree->acls, (struct acl_names){users, users, TEXT(ADMINISTRATOR)});
    }
    tree_insert(editor->tree, node);
    history_record(editor->history, node, EDIT_CREATED);
    return node;
}

void editor_write(struct editor *editor, struct node *node, struct contents *contents)
{
    history_record(editor->history, node, EDIT_WRITTEN)->contents = contents;
    account_refund_writer(node->now.contents);
    account_charge_writer(contents);
    node->now.contents = contents;
    node->now.revision = editor->tree->revision;
    node->now.content_generation++;
    node->now.modified_ms = editor->time_ms;
}

void editor_set_acl(struct editor *editor, struct node *node, struct acl *acl)
{
    editor_make_permanent(editor, node);
    editor_replace_acl(editor, node, acl);
}

void editor_replace_acl(struct editor *editor, struct node *node, struct acl *acl)
{
    history_record(editor->history, node, EDIT_ACL);
    acl_refund(editor->tree->acls, node->now.acl);
    acl_charge(editor->tree->acls, acl);
    node->now.acl = acl;
    node->now.acl_generation++;
}

bool editor_can_make_permanent(const struct editor *editor, const struct node *node)
{
    return editor->tree->cell_version >= CELL_VERSION_2 && node->kind == PAWL_KIND_DIRECTORY &&
           node->now.lifetime == PAWL_EPHEMERAL;
}

void editor_make_permanent(struct editor *editor, struct node *node)
{
    if (node->kind != PAWL_KIND_DIRECTORY) return;
    /* Up to the root, since version 1 could leave an ephemeral directory above a permanent one. */
    for (; node != NULL; node = node->parent) {
        if (!editor_can_make_permanent(editor, node)) continue;
        history_record(editor->history, node, EDIT_MADE_PERMANENT);
        node->now.lifetime = PAWL_PERMANENT;
    }
}

void editor_delete(struct editor *editor, struct node *node)
{
    history_record(editor->history, node, EDIT_DELETED);
    tree_remove(editor->tree, node);
    history_record(editor->history, node->parent, EDIT_STAT);
    node->parent->now.children_revision = editor->tree->revision;
    node->parent->now.child_count--;
}

bool editor_is_unused(const struct node *node)
{
    return node->now.lifetime == PAWL_EPHEMERAL && !node->deleted && node->refs == NULL &&
           RB_EMPTY(&node->children);
}

void editor_count_lock(struct editor *editor, struct node *node)
{
    history_record(editor->history, node, EDIT_STAT);
    node->now.lock_generation++;
}

void editor_note_leader(struct editor *editor, struct node *node, enum edit_type type,
                        uint64_t token)
{
    history_record(editor->history, node, type)->token = token;
}

void editor_roll_back(struct editor *editor)
{
    while (editor->history->end > editor->unsettled) {
        struct edit edit = history_pop(editor->history);
        struct node *node = edit.node;
        if (edit.type == EDIT_WRITTEN) {
            account_refund_writer(node->now.contents);
            contents_drop(node->now.contents);
            account_charge_writer(edit.prior.contents);
        }
        if (edit.type == EDIT_ACL) {
            acl_refund(editor->tree->acls, node->now.acl);
            acl_drop(editor->tree->acls, node->now.acl);
            acl_charge(editor->tree->acls, edit.prior.acl);
        }
        node->now = edit.prior;
        if (edit.type == EDIT_DELETED) tree_insert(editor->tree, node);
        if (edit.type == EDIT_CREATED) {
            tree_remove(editor->tree, node);
            tree_free_node(editor->tree, node);
        }
    }
}
