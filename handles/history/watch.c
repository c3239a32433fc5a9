#include "handles/history/watch.h"

#include "handles/history/access_changes.h"
#include "handles/history/view.h"

#define MAX_WORK_PER_CALL 16384
/* The most that an edit takes on the wire beyond its path and contents. */
#define REPORTED_EDIT_BYTES 32

static bool is_wanted(const struct watch_filter *filter, const struct edit *edit)
{
    if (!edit_is_reported(edit)) return false;
    if (edit_is_about_leader(edit) != ((filter->flags & PAWL_LEADERS) != 0)) return false;
    const struct node *node = edit->node;
    if ((filter->flags & PAWL_RECURSIVE) != 0) return path_is_within(node_path(node), filter->path);
    return text_equal(node_path(node), filter->path) ||
           ((filter->flags & PAWL_CHILDREN) != 0 && node->parent != NULL &&
            text_equal(node_path(node->parent), filter->path));
}

static bool is_visible(const struct history *history, const struct watch_filter *filter,
                       const struct edit *edit)
{
    if (acl_is_administrator(history->tree->acls, filter->principal)) return true;
    if (!acl_allows(history->tree->acls, edit->prior.acl, RIGHT_READ, filter->principal))
        return false;
    /* Check each node up to the watched one, that included: it may have been deleted since. */
    for (const struct node *node = edit->node; node != NULL && node->path_size >= filter->path.size;
         node = node->parent)
        if (!tree_allows(history->tree, node, RIGHT_READ, filter->principal)) return false;
    return !view_hides_tombstone(history, filter->principal, edit->node);
}

static bool lists_allow(const struct history *history, const struct asker *asker,
                        const struct edit *edit)
{
    struct view view = {history->tree, history, asker};
    return view_list_allows(&view, edit->node, &edit->prior);
}

/* A child's name belongs to its parent, so a watch of children learns by the parent's list that one
 * came or went. The editor records the parent's edit just before a creation, and just after a
 * deletion, which gives that list as it was then. */
static bool lists_report(const struct history *history, const struct watch_filter *filter,
                         const struct asker *asker, uint64_t place, bool is_readable)
{
    const struct edit *edit = history_at(history, place);
    const struct node *parent = edit->node->parent;
    if ((filter->flags & PAWL_CHILDREN) == 0 || parent == NULL ||
        parent->path_size != filter->path.size ||
        (edit->type != EDIT_CREATED && edit->type != EDIT_DELETED))
        return is_readable;
    if (is_readable && (filter->flags & PAWL_RECURSIVE) != 0) return true;
    uint64_t beside = edit->type == EDIT_CREATED ? place - 1 : place + 1;
    return beside >= history->first && beside < history->end &&
           lists_allow(history, asker, history_at(history, beside));
}

/* The edits that are being gathered for a notice. */
struct notice_page {
    struct buffer *rows; /* Of struct change_entry. */
    const struct asker *asker;
    size_t max_bytes;
    size_t bytes;
    size_t work;
    uint64_t revision;            /* Of the edits being added. The page is complete below it. */
    size_t earlier_size;          /* Of the rows below that revision. */
    uint64_t first_place;         /* Of that revision's first edit; zero until it is needed. */
    const struct account *writer; /* Of the last row, if that is of this revision. */
};

static void add_edit(const struct history *history, const struct watch_filter *filter,
                     uint64_t place, struct notice_page *page)
{
    const struct edit *edit = history_at(history, place);
    if (!is_wanted(filter, edit) || !is_visible(history, filter, edit)) return;
    bool is_readable = lists_allow(history, page->asker, edit);
    if (!lists_report(history, filter, page->asker, place, is_readable)) return;
    struct change_entry entry = {
        .revision = edit->revision,
        .type = (enum pawl_change_type)edit->type,
        .path = node_path(edit->node),
        .token = edit_token(edit),
        .kind = edit->node->kind,
    };
    if ((filter->flags & PAWL_IN_ORDER) != 0) {
        /* The history holds a revision whole or not at all, so every replica counts alike. */
        if (page->first_place == 0) page->first_place = history_after(history, edit->revision - 1);
        entry.place = (uint32_t)(place - page->first_place);
    }
    if (is_readable && (filter->flags & PAWL_WITH_CONTENTS) != 0 && edit->type != EDIT_DELETED &&
        edit->type != EDIT_VACATED)
        entry.contents = contents_bytes(edit_contents(edit));
    if (edit->actor != page->writer && edit->actor != NULL) entry.writer = edit->actor->principal;
    page->writer = edit->actor;
    buffer_append(page->rows, &entry, sizeof entry);
    page->bytes += entry.writer.size;
    page->bytes += REPORTED_EDIT_BYTES + entry.path.size + entry.contents.size;
}

/* Goes on to a revision that may have edits to report. False if the page is full. */
static bool advance(struct notice_page *page, uint64_t revision)
{
    if (revision == page->revision) return true;
    /* A large revision waits for a notice of its own, so that no notice outgrows a frame. */
    if (page->bytes > page->max_bytes && page->earlier_size > 0) {
        page->rows->size = page->earlier_size;
        return false;
    }
    page->revision = revision;
    page->first_place = 0;
    page->writer = NULL;
    page->earlier_size = page->rows->size;
    return page->bytes <= page->max_bytes;
}

static void fill(struct edit_index *index, const struct watch_filter *filter, uint64_t after,
                 struct notice_page *page)
{
    const struct history *history = index->history;
    for (uint64_t from = history_after(history, after); from < history->end;
         from += index->segment_edits - from % index->segment_edits) {
        uint64_t revision = history_at(history, from)->revision;
        if (page->work >= MAX_WORK_PER_CALL && revision != page->revision) {
            (void)advance(page, revision);
            return;
        }
        if (!advance(page, revision)) return;
        page->work += edit_index_find(index, filter->path, filter->flags, from);
        for (size_t i = index->found.size / sizeof(uint64_t); i-- > 0;) {
            uint64_t place = ((uint64_t *)index->found.data)[i];
            if (!advance(page, history_at(history, place)->revision)) return;
            add_edit(history, filter, place, page);
        }
    }
    (void)advance(page, history->tree->revision + 1);
}

bool watch_can_start(const struct history *history, struct text path, uint32_t flags,
                     uint64_t after)
{
    if (after >= history->floor) return true;
    /* Nodes do not remember that a change of access has been trimmed. */
    if ((flags & PAWL_CACHE) != 0) return false;
    if (!history->has_trimmed || after < history->first_floor) return false;

    /* Whatever was at the path at the floor, or else the nearest directory above it. */
    struct view view = {history->tree, history, .revision = history->floor,
                        .place = history->first};
    const struct node *node = history->tree->root;
    while (node->path_size < path.size) {
        const struct node *child = view_child(&view, node, tree_next_part(path, node->path_size));
        if (child == NULL) break;
        node = child;
    }
    struct trimmed below = node_extra(node)->trimmed;
    if (node->path_size < path.size) return node->instance <= after && below.child_deleted <= after;
    if (view_version(&view, node)->revision > after || below.leader > after) return false;
    if ((flags & PAWL_RECURSIVE) != 0) return below.descendant <= after;
    return (flags & PAWL_CHILDREN) == 0 || below.child <= after;
}

bool watch_is_barred_by_list(const struct tree *tree, struct text path, const struct asker *asker)
{
    if (asker->credentials != NULL || RB_EMPTY(&tree->acls->lists)) return false;
    const struct node *node = tree_find(tree, path);
    return node != NULL && !tree_list_allows(tree, node, PAWL_MAY_READ, asker);
}

size_t watch_fill_notice(struct edit_index *index, const struct watch_filter *filter,
                         const struct asker *asker, uint64_t after, size_t max_bytes,
                         struct buffer *rows, struct notice *notice)
{
    const struct history *history = index->history;
    notice->status = PAWL_OK;
    notice->revision = after;
    notice->changes.items = NULL;
    notice->changes.count = 0;
    const struct node *top = tree_find(history->tree, filter->path);
    if ((top != NULL && !tree_allows(history->tree, top, RIGHT_READ, filter->principal)) ||
        watch_is_barred_by_list(history->tree, filter->path, asker)) {
        notice->status = PAWL_DENIED;
        return 0;
    }
    if (!watch_can_start(history, filter->path, filter->flags, after)) {
        notice->status = PAWL_HISTORY_GONE;
        notice->revision = history->floor + 1;
        return 0;
    }
    if (after >= history->tree->revision) return 0;

    rows->size = 0;
    struct notice_page page = {rows, asker, max_bytes};
    fill(index, filter, after, &page);
    if ((filter->flags & PAWL_CACHE) != 0 &&
        access_changes_found(index, filter->path, asker, after, page.revision - 1, &page.work)) {
        notice->status = PAWL_WRONG_REVISION;
        return page.work;
    }
    notice->revision = page.revision - 1;
    notice->changes.items = (struct change_entry *)rows->data;
    notice->changes.count = rows->size / sizeof(struct change_entry);
    return page.work;
}

bool watch_visit_edits(const struct history *history, uint64_t after, bool leaders,
                       path_visitor *visit, path_visitor *visit_new_acl, void *context)
{
    if (after < history->floor) return false;
    for (uint64_t place = history_after(history, after); place < history->end; place++) {
        const struct edit *edit = history_at(history, place);
        if (edit_is_reported(edit) && edit_is_about_leader(edit) == leaders)
            visit(context, node_path(edit->node));
        else if (edit->type == EDIT_ACL || edit->type == EDIT_CREATED || edit->type == EDIT_DELETED)
            visit_new_acl(context, node_path(edit->node));
    }
    return true;
}
