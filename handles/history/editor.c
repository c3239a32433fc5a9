#include "handles/history/editor.h"

#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/history/history.h"
#include "handles/locks/handle_table.h"
#include "handles/locks/locks.h"
#include "handles/tree/tree.h"

#define KEPT_BUFFER_BYTES ((size_t)1024 * 1024)
/* A revision's changes must fit one notice, however many ephemeral parents a transaction frees. */
#define FREED_BYTES_PER_REVISION ((size_t)512 * 1024)
#define FREED_NODE_BYTES 64

void edit_begin(struct handles *handles, uint64_t time_ms)
{
    handles->time_ms = time_ms;
    handles->first_event = handles->history.end;
    handles->unsettled_event = handles->history.end;
    handles->parents_made_bytes = 0;
    if (handles->notices.size > 0) {
        buffer_clear(&handles->notices, KEPT_BUFFER_BYTES);
        decoder_clear(&handles->arena);
    }
    handles->delays_begun.size = 0;
}

struct node *edit_create(struct handles *handles, struct node *parent, const struct new_node *plan)
{
    if (parent != NULL && plan->lifetime == PAWL_PERMANENT) edit_make_permanent(handles, parent);
    struct node *node = tree_make_node(parent, plan->path);
    node->kind = (uint8_t)plan->kind;
    node->instance = handles->revision;
    node->created_ms = handles->time_ms;
    node->creator = plan->creator;
    node->now = (struct version){
        .contents = contents_make(plan->contents, plan->creator),
        .revision = handles->revision,
        .content_generation = 1,
        .modified_ms = handles->time_ms,
        .lifetime = plan->lifetime,
    };
    if (plan->lifetime == PAWL_WITH_SESSION) tree_tie(node)->owner = plan->session;
    if (parent != NULL) {
        node->now.acl = plan->source != NULL ? acl_restrict(handles, parent->now.acl, plan->source)
                                             : acl_share(parent->now.acl);
        events_record(handles, parent, EVENT_STAT);
        parent->now.children_revision = handles->revision;
        parent->now.child_count++;
        parent->now.children_created++;
    } else {
        struct text users =
            handles->cell_version >= CELL_VERSION_2 ? TEXT(ADMINISTRATOR) : TEXT("everyone");
        node->now.acl = acl_make(handles, (struct acl_names){users, users, TEXT(ADMINISTRATOR)});
    }
    tree_link(handles, node);
    events_record(handles, node, EVENT_CREATED);
    return node;
}

void edit_write(struct handles *handles, struct node *node, struct contents *contents)
{
    events_record(handles, node, EVENT_CHANGED)->contents = contents;
    contents_refund(node->now.contents);
    contents_charge(contents);
    node->now.contents = contents;
    node->now.revision = handles->revision;
    node->now.content_generation++;
    node->now.modified_ms = handles->time_ms;
}

void edit_set_acl(struct handles *handles, struct node *node, struct acl *acl)
{
    edit_make_permanent(handles, node);
    edit_replace_acl(handles, node, acl);
}

void edit_replace_acl(struct handles *handles, struct node *node, struct acl *acl)
{
    events_record(handles, node, EVENT_ACL);
    acl_refund(handles, node->now.acl);
    acl_charge(handles, acl);
    node->now.acl = acl;
    node->now.acl_generation++;
}

bool edit_can_make_permanent(const struct handles *handles, const struct node *node)
{
    return handles->cell_version >= CELL_VERSION_2 && node->kind == PAWL_KIND_DIRECTORY &&
           node->now.lifetime == PAWL_EPHEMERAL;
}

void edit_make_permanent(struct handles *handles, struct node *node)
{
    if (node->kind != PAWL_KIND_DIRECTORY) return;
    /* Up to the root, since version 1 could leave an ephemeral directory above a permanent one. */
    for (; node != NULL; node = node->parent) {
        if (!edit_can_make_permanent(handles, node)) continue;
        events_record(handles, node, EVENT_MADE_PERMANENT);
        node->now.lifetime = PAWL_PERMANENT;
    }
}

void edit_delete(struct handles *handles, struct node *node)
{
    const struct handle *leader = claim_publisher(node);
    if (leader != NULL) events_record(handles, node, EVENT_VACATED)->token = leader->claim.ticket;
    events_record(handles, node, EVENT_DELETED);
    tree_unlink(handles, node);
    events_record(handles, node->parent, EVENT_STAT);
    node->parent->now.children_revision = handles->revision;
    node->parent->now.child_count--;
}

static bool is_unused(const struct node *node)
{
    return node->now.lifetime == PAWL_EPHEMERAL && !node->deleted && node->ties == NULL &&
           RB_EMPTY(&node->children);
}

void edit_delete_if_unused(struct handles *handles, struct node *node)
{
    if (is_unused(node)) edit_delete(handles, node);
}

/* Returns the node that the event may have left unused, if any. */
static struct node *settle(struct handles *handles, const struct event *event)
{
    struct node *node = event->node;
    if (event->type == EVENT_DELETED) {
        if (node->is_acl_file) acl_install_file(handles, tree_name(node), NULL);
        tenant_invalidate_handles(handles, node);
        unsaved_erase(handles, &node->record);
        RB_INSERT(grave_tree, &node->parent->graves, node);
        return node->parent;
    }
    if (node->deleted || event->type == EVENT_ELECTED || event->type == EVENT_VACATED) return NULL;
    bool written = event->type == EVENT_CREATED || event->type == EVENT_CHANGED;
    unsaved_mark_node(handles, node, written);
    if (written && node->is_acl_file && event->contents == node->now.contents)
        acl_install_file(handles, tree_name(node), node->now.contents);
    return event->type == EVENT_CREATED ? node : NULL;
}

void edit_settle(struct handles *handles)
{
    struct history *history = &handles->history;
    size_t freed_bytes = 0;
    while (handles->unsettled_event < history->end) {
        struct node *node = settle(handles, events_at(history, handles->unsettled_event++));
        if (node == NULL || !is_unused(node)) continue;
        freed_bytes += FREED_NODE_BYTES + node->path.size;
        if (freed_bytes > FREED_BYTES_PER_REVISION) {
            handles->revision++;
            freed_bytes = 0;
        }
        edit_delete(handles, node);
    }
}

void edit_commit(struct handles *handles)
{
    struct history *history = &handles->history;
    edit_settle(handles);
    /* This change's own events stay, as its result may borrow from them. */
    if (history->bytes > history->max_bytes)
        events_trim(handles, handles->first_event, history->max_bytes);
}

void edit_roll_back(struct handles *handles)
{
    while (handles->history.end > handles->unsettled_event) {
        struct event event = events_pop(&handles->history);
        struct node *node = event.node;
        if (event.type == EVENT_CHANGED) {
            contents_refund(node->now.contents);
            contents_drop(node->now.contents);
            contents_charge(event.prior.contents);
        }
        if (event.type == EVENT_ACL) {
            acl_refund(handles, node->now.acl);
            acl_drop(handles, node->now.acl);
            acl_charge(handles, event.prior.acl);
        }
        node->now = event.prior;
        if (event.type == EVENT_DELETED) tree_link(handles, node);
        if (event.type == EVENT_CREATED) {
            tree_unlink(handles, node);
            tree_free_node(handles, node);
        }
    }
}
