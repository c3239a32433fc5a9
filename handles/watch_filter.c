/* The history as watches see it. */
#include "handles/acl.h"
#include "handles/contents.h"
#include "handles/events.h"
#include "handles/tree.h"
#include "handles/view.h"

#define MAX_EVENTS_PER_CALL 16384
/* The most that a change takes on the wire beyond its path and contents. */
#define CHANGE_BYTES 32

static bool is_wanted(const struct watch_filter *filter, const struct event *event)
{
    bool about_leader = event->type == EVENT_ELECTED || event->type == EVENT_VACATED;
    if (event->type >= EVENT_STAT || about_leader != ((filter->flags & PAWL_LEADERS) != 0))
        return false;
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

/* Adds one revision's changes to the rows, moving `place` past it. Returns their size. */
static size_t add_revision(struct handles *handles, const struct watch_filter *filter,
                           uint64_t *place)
{
    const struct history *history = &handles->history;
    uint64_t revision = events_at(history, *place)->revision;
    size_t bytes = 0;
    for (; *place < history->end && events_at(history, *place)->revision == revision; ++*place) {
        const struct event *event = events_at(history, *place);
        if (!is_wanted(filter, event) || !is_visible(handles, filter, event)) continue;
        struct change_entry entry = {
            .revision = revision,
            .type = (enum pawl_change_type)event->type,
            .path = event->node->path,
            .token = event->token,
            .kind = event->node->kind,
        };
        if ((filter->flags & PAWL_WITH_CONTENTS) != 0 && event->type != EVENT_DELETED &&
            event->type != EVENT_VACATED)
            entry.contents = contents_bytes(event->contents);
        buffer_append(&handles->rows, &entry, sizeof entry);
        bytes += CHANGE_BYTES + entry.path.size + entry.contents.size;
    }
    return bytes;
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
    if (after < history->floor) {
        notice->status = PAWL_HISTORY_GONE;
        notice->revision = history->floor + 1;
        return 0;
    }
    if (after >= handles->revision) return 0;

    handles->rows.size = 0;
    uint64_t start = events_after(history, after);
    uint64_t place = start;
    uint64_t next = start;
    size_t bytes = 0;
    while (place < history->end && place - start < MAX_EVENTS_PER_CALL) {
        size_t rows_before = handles->rows.size;
        bytes += add_revision(handles, filter, &next);
        /* A large revision waits for a notice of its own, so that no notice outgrows a frame. */
        if (bytes > max_bytes && rows_before > 0) {
            handles->rows.size = rows_before;
            break;
        }
        place = next;
    }
    notice->revision =
        place < history->end ? events_at(history, place)->revision - 1 : handles->revision;
    notice->changes.items = (struct change_entry *)handles->rows.data;
    notice->changes.count = handles->rows.size / sizeof(struct change_entry);
    return next - start;
}

bool handles_visit_changed(const struct handles *handles, uint64_t after, path_visitor *visit,
                           void *context)
{
    const struct history *history = &handles->history;
    if (after < history->floor) return false;
    for (uint64_t place = events_after(history, after); place < history->end; place++) {
        const struct event *event = events_at(history, place);
        /* A new ACL may end a watch. */
        if (event->type != EVENT_STAT && event->type != EVENT_MADE_PERMANENT)
            visit(context, event->node->path);
    }
    return true;
}
