#include "handles/history/edit_index.h"

/* A segment is freed only with its last edit, so it must be a small part of the history. */
#define LIMIT_BYTES_PER_SEGMENT_EDIT 2048
#define MIN_SEGMENT_EDITS 4
#define MAX_SEGMENT_EDITS 16384
#define BUCKETS_PER_EDIT 2
/* A deeper subtree is found through its ancestor at this depth. That keeps an edit's entries
 * lighter than the edit, and so the index smaller than the history's limit. */
#define MAX_SUBTREE_DEPTH 12

enum scope {
    SCOPE_NODE,
    SCOPE_CHILDREN,
    SCOPE_SUBTREE,
};

/* Says that a watch with some key covers an edit. */
struct index_entry {
    uint32_t previous; /* The number of the bucket's entry before it, counted from 1; or 0. */
    uint16_t offset;   /* Of the edit in its segment. */
    uint16_t tag;      /* The key's high bits, which tell most of a bucket's keys apart. */
};

struct segment {
    uint32_t *buckets; /* The number of each one's newest entry. NULL until it is built. */
    size_t bucket_count;
    struct buffer entries;
    uint64_t start;
    uint64_t end; /* The place of the first edit that is not yet indexed. */
};

void edit_index_init(struct edit_index *index, const struct history *history)
{
    size_t edits = history->max_bytes / LIMIT_BYTES_PER_SEGMENT_EDIT;
    *index = (struct edit_index){history, MIN(MAX(edits, MIN_SEGMENT_EDITS), MAX_SEGMENT_EDITS)};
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

static void add_edit(struct segment *segment, const struct edit *edit)
{
    if (!edit_is_reported(edit) && edit->type != EDIT_ACL) return;
    bool leaders = edit_is_about_leader(edit);
    const struct node *node = edit->node;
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

static struct segment *segment_of(struct edit_index *index, uint64_t place)
{
    edit_index_trim(index);
    if (index->segments.size == 0)
        index->first_segment = index->history->first / index->segment_edits;
    size_t offset = place / index->segment_edits - index->first_segment;
    while (index->segments.size <= offset * sizeof(struct segment))
        buffer_append(&index->segments, &(struct segment){0}, sizeof(struct segment));
    struct segment *segment = (struct segment *)index->segments.data + offset;
    if (segment->buckets == NULL) {
        segment->bucket_count = BUCKETS_PER_EDIT * index->segment_edits;
        segment->buckets = memory_zeroed(segment->bucket_count * sizeof *segment->buckets);
        segment->start = segment->end = place - place % index->segment_edits;
    }
    return segment;
}

/* Returns how many edits it added. */
static size_t bring_up_to_date(const struct edit_index *index, struct segment *segment)
{
    const struct history *history = index->history;
    uint64_t full = segment->start + index->segment_edits;
    segment->end = MAX(segment->end, history->first);
    size_t added = 0;
    for (; segment->end < MIN(full, history->end); segment->end++, added++)
        add_edit(segment, history_at(history, segment->end));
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

size_t edit_index_find(struct edit_index *index, struct text path, uint32_t flags, uint64_t from)
{
    struct segment *segment = segment_of(index, from);
    size_t work = bring_up_to_date(index, segment);
    const struct index_entry *entries = (const struct index_entry *)segment->entries.data;
    uint32_t key = key_of_watch(path, flags);
    uint64_t last_found = 0;
    index->found.size = 0;
    for (uint32_t number = segment->buckets[key % segment->bucket_count]; number != 0; work++) {
        const struct index_entry *entry = &entries[number - 1];
        uint64_t place = segment->start + entry->offset;
        if (place < from) break;
        /* Two of one edit's keys can be equal. */
        if (entry->tag == key >> 16 && place != last_found) {
            buffer_append(&index->found, &place, sizeof place);
            last_found = place;
        }
        number = entry->previous;
    }
    return work;
}

static void drop_first(struct edit_index *index)
{
    struct segment *segment = (struct segment *)index->segments.data;
    free(segment->buckets);
    buffer_free(&segment->entries);
    buffer_consume(&index->segments, sizeof *segment);
}

void edit_index_trim(struct edit_index *index)
{
    if (index->segments.size == 0) return;
    uint64_t first_kept = index->history->first / index->segment_edits;
    for (; index->segments.size > 0 && index->first_segment < first_kept; index->first_segment++)
        drop_first(index);
}

size_t edit_index_bytes(const struct edit_index *index)
{
    const struct segment *segments = (const struct segment *)index->segments.data;
    size_t bytes = index->segments.capacity + index->found.capacity;
    for (size_t i = 0; i < index->segments.size / sizeof *segments; i++)
        bytes += segments[i].bucket_count * sizeof(uint32_t) + segments[i].entries.capacity;
    return bytes;
}

void edit_index_free(struct edit_index *index)
{
    while (index->segments.size > 0) drop_first(index);
    buffer_free(&index->segments);
    buffer_free(&index->found);
}
