#include "handles/history/history.h"

#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/history/edit_index.h"
#include "handles/tree/tree.h"

struct event *events_push(struct history *history)
{
    size_t block = history->end / EVENTS_PER_BLOCK - history->first / EVENTS_PER_BLOCK;
    if (block == history->blocks.size / sizeof(void *)) {
        void *events = memory_allocate(EVENTS_PER_BLOCK * sizeof(struct event));
        buffer_append(&history->blocks, &events, sizeof events);
    }
    return events_at(history, history->end++);
}

void events_link(struct history *history, uint64_t place)
{
    struct event *event = events_at(history, place);
    uint64_t previous = event->node->last_event;
    bool same_block =
        previous >= history->first && previous / EVENTS_PER_BLOCK == place / EVENTS_PER_BLOCK;
    event->previous = previous;
    event->earlier_block = same_block ? events_at(history, previous)->earlier_block : previous;
    event->node->last_event = place;
}

size_t events_weight(const struct event *event)
{
    size_t weight = sizeof *event;
    if (event->type == EVENT_CHANGED || event->type == EVENT_DELETED)
        weight += sizeof(struct contents) + contents_size(event->prior.contents);
    if (event->type == EVENT_DELETED) weight += sizeof(struct node);
    if (event->type == EVENT_ACL || event->type == EVENT_DELETED)
        weight += acl_grant_bytes(event->prior.acl);
    /* Each stored event repeats the path, so this bounds the disk too. */
    return weight + event->node->path.size;
}

struct event *events_record(struct handles *handles, struct node *node, enum event_type type)
{
    struct history *history = &handles->history;
    handles->edit_count++;
    struct event *event = events_push(history);
    event->revision = handles->revision;
    event->type = type;
    event->node = node;
    event->prior = node->now;
    event->contents = node->now.contents;
    event->token = 0;
    events_link(history, history->end - 1);
    size_t weight = events_weight(event);
    history->bytes += weight;
    history->unsaved_bytes += weight;
    history->recorded_bytes += weight;
    return event;
}

struct event events_pop(struct history *history)
{
    struct event event = *events_at(history, --history->end);
    size_t weight = events_weight(&event);
    history->bytes -= weight;
    history->unsaved_bytes -= weight;
    event.node->last_event = event.previous;
    return event;
}

/* Lets a watch from before the floor go on if it has missed nothing: see watch_filter.c. */
static void note_trimmed(struct history *history, const struct event *event)
{
    if (!history->has_trimmed) history->first_floor = history->floor;
    history->has_trimmed = true;
    if (!event_is_reported(event)) return;
    struct node *node = event->node;
    node->trimmed = event->revision;
    for (struct node *above = node->parent; above != NULL; above = above->parent) {
        if (above->trimmed_below == NULL)
            above->trimmed_below = memory_zeroed(sizeof *above->trimmed_below);
        struct trimmed_below *below = above->trimmed_below;
        if (above == node->parent) {
            below->child = event->revision;
            if (event->type == EVENT_DELETED) below->child_deleted = event->revision;
        }
        if (below->descendant == event->revision) break;
        below->descendant = event->revision;
    }
}

static void drop_oldest(struct handles *handles)
{
    struct history *history = &handles->history;
    struct event *event = events_at(history, history->first);
    size_t weight = events_weight(event);
    history->bytes -= weight;
    if (history->first >= history->counted_from) history->unsaved_bytes -= weight;
    note_trimmed(history, event);
    history->floor = event->revision;
    if (event->type == EVENT_CHANGED) contents_drop(event->prior.contents);
    if (event->type == EVENT_ACL) acl_drop(handles, event->prior.acl);
    if (event->type == EVENT_DELETED) {
        RB_REMOVE(grave_tree, &event->node->parent->graves, event->node);
        tree_free_node(handles, event->node);
    }
    if (++history->first % EVENTS_PER_BLOCK == 0) {
        free(*(void **)history->blocks.data);
        buffer_consume(&history->blocks, sizeof(void *));
    }
    event_index_on_trimmed(history);
}

void events_trim(struct handles *handles, uint64_t place, size_t max_bytes)
{
    struct history *history = &handles->history;
    while (history->first < place &&
           (history->bytes > max_bytes ||
            events_at(history, history->first)->revision == history->floor))
        drop_oldest(handles);
}

void events_free(struct handles *handles)
{
    struct history *history = &handles->history;
    events_trim(handles, history->end, 0);
    for (size_t i = 0; i < history->blocks.size / sizeof(void *); i++)
        free(((void **)history->blocks.data)[i]);
    buffer_free(&history->blocks);
    event_index_free(history);
    buffer_free(&history->chunks);
}

uint64_t events_after(const struct history *history, uint64_t revision)
{
    uint64_t low = history->first;
    uint64_t high = history->end;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (events_at(history, middle)->revision > revision)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
