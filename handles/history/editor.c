#include "handles/history/editor.h"

#include <stdio.h>

static struct edit *record(struct editor *editor, struct node *node, enum edit_type type)
{
    return history_record(editor->history, node, type, editor->actor.account);
}

static struct acl *acl_of_child(struct acls *acls, struct acl *inherited,
                                const struct new_node *plan)
{
    struct acl *acl = plan->list == NULL ? acl_share(inherited)
                                         : acl_share_or_make(acls, inherited,
                                                             acl_names_of(inherited), *plan->list);
    if (plan->source == NULL) return acl;
    struct acl *restricted = acl_restrict(acls, acl, plan->source);
    acl_drop(acls, acl);
    return restricted;
}

struct node *editor_add(struct editor *editor, struct node *parent, const struct new_node *plan)
{
    if (parent != NULL && plan->lifetime == PAWL_PERMANENT) editor_make_permanent(editor, parent);
    struct version version = {
        .contents = contents_make(plan->contents),
        .writer = plan->creator->number,
        .revision = editor->tree->revision,
        .content_generation = 1,
        .created_ms = editor->time_ms,
        .modified_ms = editor->time_ms,
        .lifetime = plan->lifetime,
        .is_null = plan->is_null,
        .shows_writer = editor->trail != NULL,
    };
    struct node *node = node_make(parent, plan->path, &version, plan->session);
    node->kind = (uint8_t)plan->kind;
    node->instance = editor->tree->revision;
    node->creator = plan->creator->number;
    if (lifetime_lapses(plan->lifetime)) node_get_refs(node)->ttl_ms = plan->ttl_ms;
    if (parent != NULL) {
        node->now.acl = acl_of_child(editor->tree->acls, parent->now.acl, plan);
        record(editor, parent, EDIT_STAT);
        struct child_counts *children = &node_get_extra(parent)->counts;
        children->revision = editor->tree->revision;
        children->count++;
        children->created++;
    } else {
        struct text users =
            editor->tree->cell_version >= CELL_VERSION_2 ? TEXT(ADMINISTRATOR) : TEXT("everyone");
        node->now.acl =
            acl_make(editor->tree->acls, (struct acl_names){users, users, TEXT(ADMINISTRATOR)},
                     (acl_entry_array){0});
    }
    tree_insert(editor->tree, node);
    record(editor, node, EDIT_CREATED);
    return node;
}

void editor_write(struct editor *editor, struct node *node, struct contents *contents,
                  const struct account *writer, bool is_null)
{
    record(editor, node, EDIT_WRITTEN)->written = contents;
    tree_refund_contents(editor->tree, node);
    node->now.contents = contents;
    node->now.writer = writer->number;
    node->now.shows_writer = editor->trail != NULL;
    tree_charge_contents(editor->tree, node);
    node->now.is_null = is_null;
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
    record(editor, node, EDIT_ACL);
    tree_refund_acl(editor->tree, node, node->now.acl);
    tree_charge_acl(editor->tree, node, acl);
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
        record(editor, node, EDIT_MADE_PERMANENT);
        node->now.lifetime = PAWL_PERMANENT;
    }
}

void editor_delete(struct editor *editor, struct node *node)
{
    record(editor, node, EDIT_DELETED);
    tree_remove(editor->tree, node);
    record(editor, node->parent, EDIT_STAT);
    node->parent->extra->counts.revision = editor->tree->revision;
    node->parent->extra->counts.count--;
}

bool editor_is_unused(const struct node *node)
{
    return node->now.lifetime == PAWL_EPHEMERAL && !node->deleted && node_refs(node) == NULL &&
           !node_has_children(node);
}

void editor_set_counters(struct editor *editor, struct node *node,
                         const struct node_counters *counters)
{
    record(editor, node, EDIT_COUNTERS);
    struct version *now = &node->now;
    if (counters->content_generation != 0) now->content_generation = counters->content_generation;
    if (counters->acl_generation != 0) now->acl_generation = counters->acl_generation;
    if (counters->children_created != 0)
        node_get_extra(node)->counts.created =
            MAX(counters->children_created, node_children(node).count);
    if (counters->created_ms != 0) now->created_ms = counters->created_ms;
    if (counters->modified_ms != 0) now->modified_ms = counters->modified_ms;
}

void editor_count_lock(struct editor *editor, struct node *node)
{
    record(editor, node, EDIT_STAT);
    node->now.lock_generation++;
}

void editor_note_leader(struct editor *editor, struct node *node, enum edit_type type,
                        uint64_t token)
{
    record(editor, node, type)->token = token;
}

/* An event like `model` for each of `names` that `others` lacks. */
static void audit_difference(struct trail *trail, struct trail_event model,
                             enum pawl_audit_type type, const struct buffer *names,
                             const struct buffer *others)
{
    struct text path = model.name;
    model.type = type;
    model.had_own_acl = false;
    for (size_t i = 0; i < names->size / sizeof(struct text); i++) {
        const struct text *name = (const struct text *)names->data + i;
        if (others->size > 0 && bsearch(name, others->data, others->size / sizeof *name,
                                        sizeof *name, acl_file_compare_names) != NULL)
            continue;
        char both[PAWL_MAX_PATH + 1];
        snprintf(both, sizeof both, "%.*s/%.*s", TEXT_ARGUMENTS(path), TEXT_ARGUMENTS(*name));
        model.name = text_of(both);
        trail_add(trail, &model);
    }
}

/* Says who left an ACL file, and who joined it. `event` is that of the edit itself. */
__attribute__((cold)) static void audit_members(struct trail *trail, const struct edit *edit,
                                                const struct trail_event *event)
{
    struct buffer before = {0}, after = {0};
    if (edit->type != EDIT_CREATED)
        acl_file_list_names(contents_bytes(edit->prior.contents), &before);
    if (edit->type != EDIT_DELETED)
        acl_file_list_names(contents_bytes(edit_contents(edit)), &after);
    audit_difference(trail, *event, PAWL_AUDIT_REMOVED, &before, &after);
    audit_difference(trail, *event, PAWL_AUDIT_ADDED, &after, &before);
    buffer_free(&before);
    buffer_free(&after);
}

/* Whether the ACL of a deleted node may shut out a reader whom its parent's and its earlier events'
 * do not. */
static bool had_own_acl(const struct edit *deletion)
{
    const struct acl *acl = deletion->prior.acl, *above = deletion->node->parent->now.acl;
    return (deletion->prior.acl_generation > 0 && acl_list_of(acl) != NULL) ||
           (acl != above &&
            !text_equal(acl_name_for(acl, RIGHT_READ), acl_name_for(above, RIGHT_READ)));
}

void editor_audit_edits(struct editor *editor)
{
    _Static_assert((int)EDIT_CREATED == PAWL_AUDIT_CREATED &&
                       (int)EDIT_WRITTEN == PAWL_AUDIT_CHANGED &&
                       (int)EDIT_DELETED == PAWL_AUDIT_DELETED,
                   "an edit's type is its event's");
    if (editor->trail == NULL) return;
    for (; editor->unaudited < editor->history->end; editor->unaudited++) {
        const struct edit *edit = history_at(editor->history, editor->unaudited);
        if (edit->type > EDIT_DELETED && edit->type != EDIT_ACL) continue;
        struct trail_event event = {
            .type = edit->type == EDIT_ACL ? PAWL_AUDIT_ACL : (enum pawl_audit_type)edit->type,
            .revision = edit->revision,
            .time_ms = editor->time_ms,
            .actor = editor->actor,
            .name = node_path(edit->node),
            .acl = edit->type == EDIT_ACL ? edit->node->now.acl : edit->prior.acl,
            .had_own_acl = edit->type == EDIT_DELETED && had_own_acl(edit),
        };
        trail_add(editor->trail, &event);
        if (edit->node->is_acl_file && edit->type != EDIT_ACL)
            audit_members(editor->trail, edit, &event);
    }
}

void editor_audit(struct editor *editor, struct trail_event *event)
{
    if (editor->trail == NULL) return;
    if (editor->unaudited < editor->history->end) editor_audit_edits(editor);
    event->revision = editor->tree->revision;
    event->time_ms = editor->time_ms;
    trail_add(editor->trail, event);
}

void editor_roll_back(struct editor *editor)
{
    INVARIANT(editor->unaudited <= editor->unsettled);
    while (editor->history->end > editor->unsettled) {
        struct edit edit = history_pop(editor->history);
        struct node *node = edit.node;
        if (edit.type == EDIT_WRITTEN) {
            tree_refund_contents(editor->tree, node);
            contents_drop(node->now.contents);
        }
        if (edit.type == EDIT_ACL) {
            tree_refund_acl(editor->tree, node, node->now.acl);
            acl_drop(editor->tree->acls, node->now.acl);
            tree_charge_acl(editor->tree, node, edit.prior.acl);
        }
        node->now = edit.prior;
        if (edit.type == EDIT_WRITTEN) tree_charge_contents(editor->tree, node);
        if (edit.type == EDIT_DELETED) tree_insert(editor->tree, node);
        if (edit.type == EDIT_CREATED) {
            tree_remove(editor->tree, node);
            tree_free_node(editor->tree, node);
        }
    }
}
