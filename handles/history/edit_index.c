#include "handles/history/edit_index.h"

#include "handles/history/history.h"
#include "handles/tree/path_index.h"

#include <sys/param.h>

/* A segment is freed only with its last event, so it must be a small part of the history. */
#define LIMIT_BYTES_PER_SEGMENT_EVENT 2048
#define MIN_SEGMENT_EVENTS 4
#define MAX_SEGMENT_EVENTS 16384
#define BUCKETS_PER_EVENT 2
/* A deeper subtree is found through its ancestor at this depth. That keeps an event's entries
 * lighter than the event, and so the index smaller than the history's limit. */
#define MAX_SUBTREE_DEPTH 12

enum scope {
    SCOPE_NODE,
    SCOPE_CHILDREN,
    SCOPE_SUBTREE,
};

/* Says that a watch with some key covers an event. */
struct index_entry {
    uint32_t previous; /* The number of the bucket's entry before it, counted from 1; or 0. */
    uint16_t offset;   /* Of the event in its segment. */
    uint16_t tag;      /* The key's high bits, which tell most of a bucket's keys apart. */
};

struct segment {
    uint32_t *buckets; /* The number of each one's newest entry. NULL until it is built. */
    size_t bucket_count;
    struct buffer entries;
    uint64_t start;
    uint64_t end; /* The place of the first event that is not yet indexed. */
};

void event_index_init(struct history *history)
{
    size_t events = history->max_bytes / LIMIT_BYTES_PER_SEGMENT_EVENT;
    history->segment_events = MIN(MAX(events, MIN_SEGMENT_EVENTS), MAX_SEGMENT_EVENTS);
}

static uint32_t key_of(uint32_t path_hash, enum scope scope, bool leaders)
{
    return path_hash + 2 * scope + leaders;
}

static void add_entry(struct segment *segment, uint32_t key)
{
    uint32_t *bucket = &segment->buckets[key % segment->bucket_count];
    struct index_entry entry = {*bucket, (uint16_t)(segment->end - segment->start),
                                (uint16_t)(key >> 16)};
    buffer_append(&segment->entries, &entry, sizeof entry);
    *bucket = (uint32_t)(segment->entries.size / sizeof entry);
}

static void add_event(struct segment *segment, const struct event *event)
{
    if (!event_is_reported(event)) return;
    bool leaders = event_is_about_leader(event);
    const struct node *node = event->node;
    add_entry(segment, key_of(node->path_hash, SCOPE_NODE, leaders));
    add_entry(segment, key_of(node->path_hash, SCOPE_CHILDREN, leaders));
    if (node->parent != NULL)
        add_entry(segment, key_of(node->parent->path_hash, SCOPE_CHILDREN, leaders));
    size_t depth = 0;
    for (const struct node *above = node->parent; above != NULL; above = above->parent) depth++;
    for (; node != NULL; node = node->parent, depth--)
        if (depth <= MAX_SUBTREE_DEPTH)
            add_entry(segment, key_of(node->path_hash, SCOPE_SUBTREE, leaders));
}

static struct segment *segment_of(struct history *history, uint64_t place)
{
    size_t index = place / history->segment_events - history->first / history->segment_events;
    while (history->segments.size <= index * sizeof(struct segment))
        buffer_append(&history->segments, &(struct segment){0}, sizeof(struct segment));
    struct segment *segment = (struct segment *)history->segments.data + index;
    if (segment->buckets == NULL) {
        segment->bucket_count = BUCKETS_PER_EVENT * history->segment_events;
        segment->buckets = memory_zeroed(segment->bucket_count * sizeof *segment->buckets);
        segment->start = segment->end = place - place % history->segment_events;
    }
    return segment;
}

/* Returns how many events it added. */
static size_t bring_up_to_date(const struct history *history, struct segment *segment)
{
    uint64_t full = segment->start + history->segment_events;
    segment->end = MAX(segment->end, history->first);
    size_t added = 0;
    for (; segment->end < MIN(full, history->end); segment->end++, added++)
        add_event(segment, events_at(history, segment->end));
    struct buffer *entries = &segment->entries;
    if (segment->end == full && entries->capacity > entries->size) {
        entries->data = memory_resize(entries->data, entries->size);
        entries->capacity = entries->size;
    }
    return added;
}

static uint32_t key_of_watch(struct text path, uint32_t flags)
{
    enum scope scope = (flags & PAWL_CHILDREN) != 0 ? SCOPE_CHILDREN : SCOPE_NODE;
    if ((flags & PAWL_RECURSIVE) != 0) {
        scope = SCOPE_SUBTREE;
        for (size_t i = 0, depth = 0; i < path.size; i++)
            if (path.data[i] == '/' && depth++ == MAX_SUBTREE_DEPTH) path.size = i;
    }
    return key_of(path_index_hash(path), scope, (flags & PAWL_LEADERS) != 0);
}

size_t event_index_find(struct history *history, struct text path, uint32_t flags, uint64_t from,
                        struct buffer *places)
{
    struct segment *segment = segment_of(history, from);
    size_t work = bring_up_to_date(history, segment);
    const struct index_entry *entries = (const struct index_entry *)segment->entries.data;
    uint32_t key = key_of_watch(path, flags);
    uint64_t last_found = 0;
    places->size = 0;
    for (uint32_t number = segment->buckets[key % segment->bucket_count]; number != 0; work++) {
        const struct index_entry *entry = &entries[number - 1];
        uint64_t place = segment->start + entry->offset;
        if (place < from) break;
        /* Two of one event's keys can be equal. */
        if (entry->tag == key >> 16 && place != last_found) {
            buffer_append(places, &place, sizeof place);
            last_found = place;
        }
        number = entry->previous;
    }
    return work;
}

static void drop_first(struct history *history)
{
    struct segment *segment = (struct segment *)history->segments.data;
    free(segment->buckets);
    buffer_free(&segment->entries);
    buffer_consume(&history->segments, sizeof *segment);
}

void event_index_on_trimmed(struct history *history)
{
    if (history->segments.size > 0 && history->first % history->segment_events == 0)
        drop_first(history);
}

size_t event_index_bytes(const struct history *history)
{
    const struct segment *segments = (const struct segment *)history->segments.data;
    size_t bytes = history->segments.capacity + history->found.capacity;
    for (size_t i = 0; i < history->segments.size / sizeof *segments; i++)
        bytes += segments[i].bucket_count * sizeof(uint32_t) + segments[i].entries.capacity;
    return bytes;
}

void event_index_free(struct history *history)
{
    while (history->segments.size > 0) drop_first(history);
    buffer_free(&history->segments);
    buffer_free(&history->found);
}
