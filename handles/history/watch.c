#include "handles/history/watch.h"

#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/history/edit_index.h"
#include "handles/history/history.h"
#include "handles/history/view.h"
#include "handles/tree/tree.h"

#define MAX_WORK_PER_CALL 16384
/* The most that a change takes on the wire beyond its path and contents. */
#define CHANGE_BYTES 32

static bool is_wanted(const struct watch_filter *filter, const struct event *event)
{
    if (event_is_about_leader(event) != ((filter->flags & PAWL_LEADERS) != 0)) return false;
    const struct node *node = event->node;
    if ((filter->flags & PAWL_RECURSIVE) != 0) return path_is_within(node->path, filter->path);
    return text_equal(node->path, filter->path) ||
           ((filter->flags & PAWL_CHILDREN) != 0 && node->parent != NULL &&
            text_equal(node->parent->path, filter->path));
}

static bool is_visible(const struct handles *handles, const struct watch_filter *filter,
                       const struct event *event)
{
    if (handles_is_administrator(handles, filter->principal)) return true;
    if (!acl_allows(handles, event->prior.acl, RIGHT_READ, filter->principal)) return false;
    /* Up to the watched node itself, which may have been deleted since. */
    for (const struct node *node = event->node;
         node != NULL && node->path.size >= filter->path.size; node = node->parent)
        if (!acl_allows(handles, node->now.acl, RIGHT_READ, filter->principal)) return false;
    return !view_hides_grave(handles, filter->principal, event->node);
}

/* The changes that are being gathered for a notice. */
struct page {
    size_t max_bytes;
    size_t bytes;
    size_t work;
    uint64_t revision;   /* Of the changes being added. The page is complete below it. */
    size_t earlier_size; /* Of the rows below that revision. */
};

static void add_change(struct handles *handles, const struct watch_filter *filter,
                       const struct event *event, struct page *page)
{
    if (!is_wanted(filter, event) || !is_visible(handles, filter, event)) return;
    struct change_entry entry = {
        .revision = event->revision,
        .type = (enum pawl_change_type)event->type,
        .path = event->node->path,
        .token = event->token,
        .kind = event->node->kind,
    };
    if ((filter->flags & PAWL_WITH_CONTENTS) != 0 && event->type != EVENT_DELETED &&
        event->type != EVENT_VACATED)
        entry.contents = contents_bytes(event->contents);
    buffer_append(&handles->rows, &entry, sizeof entry);
    page->bytes += CHANGE_BYTES + entry.path.size + entry.contents.size;
}

/* Goes on to a revision that may have changes. False if the page is full. */
static bool advance(struct handles *handles, struct page *page, uint64_t revision)
{
    if (revision == page->revision) return true;
    /* A large revision waits for a notice of its own, so that no notice outgrows a frame. */
    if (page->bytes > page->max_bytes && page->earlier_size > 0) {
        handles->rows.size = page->earlier_size;
        return false;
    }
    page->revision = revision;
    page->earlier_size = handles->rows.size;
    return page->bytes <= page->max_bytes;
}

static void fill(struct handles *handles, const struct watch_filter *filter, uint64_t after,
                 struct page *page)
{
    struct history *history = &handles->history;
    for (uint64_t from = events_after(history, after); from < history->end;
         from += history->segment_events - from % history->segment_events) {
        uint64_t revision = events_at(history, from)->revision;
        if (page->work >= MAX_WORK_PER_CALL && revision != page->revision) {
            (void)advance(handles, page, revision);
            return;
        }
        if (!advance(handles, page, revision)) return;
        page->work += event_index_find(history, filter->path, filter->flags, from, &history->found);
        for (size_t i = history->found.size / sizeof(uint64_t); i-- > 0;) {
            const struct event *event = events_at(history, ((uint64_t *)history->found.data)[i]);
            if (!advance(handles, page, event->revision)) return;
            add_change(handles, filter, event, page);
        }
    }
    (void)advance(handles, page, handles->revision + 1);
}

bool watch_filter_can_start(const struct handles *handles, struct text path, uint32_t flags,
                            uint64_t after)
{
    const struct history *history = &handles->history;
    if (after >= history->floor) return true;
    if (!history->has_trimmed || after < history->first_floor) return false;

    /* Whatever was at the path at the floor, or else the nearest directory above it. */
    struct view view = {handles, .revision = history->floor, .place = history->first};
    const struct node *node = handles->root;
    while (node->path.size < path.size) {
        const struct node *child = view_child(&view, node, tree_next_part(path, node->path.size));
        if (child == NULL) break;
        node = child;
    }
    struct trimmed_below below = {0};
    if (node->trimmed_below != NULL) below = *node->trimmed_below;
    if (node->path.size < path.size) return node->instance <= after && below.child_deleted <= after;
    if (node->trimmed > after) return false;
    if ((flags & PAWL_RECURSIVE) != 0) return below.descendant <= after;
    return (flags & PAWL_CHILDREN) == 0 || below.child <= after;
}

size_t handles_changes_after(struct handles *handles, const struct watch_filter *filter,
                             uint64_t after, size_t max_bytes, struct notice *notice)
{
    const struct history *history = &handles->history;
    notice->status = PAWL_OK;
    notice->revision = after;
    notice->changes.items = NULL;
    notice->changes.count = 0;
    const struct node *top = tree_find(handles, filter->path);
    if (top != NULL && !acl_allows(handles, top->now.acl, RIGHT_READ, filter->principal)) {
        notice->status = PAWL_DENIED;
        return 0;
    }
    if (!watch_filter_can_start(handles, filter->path, filter->flags, after)) {
        notice->status = PAWL_HISTORY_GONE;
        notice->revision = history->floor + 1;
        return 0;
    }
    if (after >= handles->revision) return 0;

    handles->rows.size = 0;
    struct page page = {max_bytes};
    fill(handles, filter, after, &page);
    notice->revision = page.revision - 1;
    notice->changes.items = (struct change_entry *)handles->rows.data;
    notice->changes.count = handles->rows.size / sizeof(struct change_entry);
    return page.work;
}

bool handles_visit_changed(const struct handles *handles, uint64_t after, bool leaders,
                           path_visitor *visit, path_visitor *visit_new_acl, void *context)
{
    const struct history *history = &handles->history;
    if (after < history->floor) return false;
    for (uint64_t place = events_after(history, after); place < history->end; place++) {
        const struct event *event = events_at(history, place);
        if (event_is_reported(event) && event_is_about_leader(event) == leaders)
            visit(context, event->node->path);
        else if (event->type == EVENT_ACL || event->type == EVENT_CREATED ||
                 event->type == EVENT_DELETED)
            visit_new_acl(context, event->node->path);
    }
    return true;
}
