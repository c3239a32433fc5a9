#include "handles/records/archive.h"

#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/history/history.h"
#include "handles/records/schemas.h"
#include "handles/tree/tree.h"

#define CHUNK_BYTES ((size_t)128 * 1024)

/* EVENT_MADE_PERMANENT is stored as EVENT_STAT with this token. The first release would call a
 * folder with an unknown type damaged, when it should say that the cell has outgrown it. */
#define MADE_PERMANENT_TOKEN 1

struct stored_chunk {
    uint64_t first;
    uint64_t end;
};

static void encode_event(struct buffer *out, const struct event *event)
{
    struct stored_identity identity;
    struct stored_event stored = {
        .revision = event->revision,
        .type = event->type,
        .path = event->node->path,
        .prior = event->prior,
        .token = event->token,
    };
    if (event->type == EVENT_MADE_PERMANENT) {
        stored.type = EVENT_STAT;
        stored.token = MADE_PERMANENT_TOKEN;
    }
    if (event->type == EVENT_CHANGED || event->type == EVENT_DELETED)
        stored.prior_contents = contents_bytes(event->prior.contents);
    if (event->type == EVENT_ACL || event->type == EVENT_DELETED) {
        identity = format_identity(event->node, event->prior.acl);
        stored.identity.items = &identity;
        stored.identity.count = 1;
    }
    codec_encode(out, &stored_event_schema, &stored);
}

static void erase_old_chunks(struct history *history, struct record_sink *sink)
{
    const struct stored_chunk *chunks = (const struct stored_chunk *)history->chunks.data;
    size_t count = 0;
    for (; count < history->chunks.size / sizeof *chunks; count++) {
        if (chunks[count].end > history->first) break;
        struct record_key key;
        record_key_numbered(RECORD_HISTORY_CHUNK, chunks[count].first, &key);
        sink->erase(sink, bytes_of(key.data, key.size));
    }
    if (count > 0) buffer_consume(&history->chunks, count * sizeof *chunks);
}

static void save_chunks(struct history *history, struct record_sink *sink, struct buffer *value)
{
    if (history->saved_end < history->first) history->saved_end = history->first;
    /* Stored history loads only if it reaches the present, so leaving new events out loses the old
     * ones too. Those saved before a flood must first have left the history by themselves. */
    bool in_flood = history->rationed && history->ration_bytes == 0;
    bool unlimited = !history->rationed || (in_flood && history->first < history->protected_end);
    size_t limit = unlimited ? SIZE_MAX : history->ration_bytes;
    for (size_t bytes = 0; history->saved_end < history->end && bytes < limit;
         bytes += value->size) {
        struct stored_chunk chunk = {history->saved_end, history->saved_end};
        value->size = 0;
        while (chunk.end < history->end && value->size < CHUNK_BYTES)
            encode_event(value, events_at(history, chunk.end++));
        struct record_key key;
        record_key_numbered(RECORD_HISTORY_CHUNK, chunk.first, &key);
        sink->put(sink, bytes_of(key.data, key.size), buffer_bytes(value));
        buffer_append(&history->chunks, &chunk, sizeof chunk);
        history->saved_end = chunk.end;
    }
    if (!in_flood && history->saved_end == history->end) history->protected_end = history->end;
}

void archive_save(struct handles *handles, struct record_sink *sink, struct buffer *value)
{
    struct history *history = &handles->history;
    erase_old_chunks(history, sink);
    save_chunks(history, sink, value);
    history->counted_from = history->end;
    history->unsaved_bytes = 0;

    /* Chunks are of use only if they reach the present, and the start's record says that they do.
     */
    const uint8_t key = RECORD_HISTORY_START;
    if (history->saved_end < history->end) {
        sink->erase(sink, bytes_of(&key, 1));
        history->saved_first = 0;
    } else if (history->saved_first != history->first) {
        value->size = 0;
        codec_encode(value, &stored_history_start_schema,
                     &(struct stored_history_start){history->first, history->floor});
        sink->put(sink, bytes_of(&key, 1), buffer_bytes(value));
        history->saved_first = history->first;
    }
}

void handles_set_history_save_limit(struct handles *handles, size_t bytes)
{
    handles->history.rationed = bytes != SIZE_MAX;
    handles->history.ration_bytes = bytes;
}

bool handles_history_is_saved(const struct handles *handles)
{
    return handles->history.saved_end == handles->history.end;
}

size_t archive_unsaved_records(const struct history *history)
{
    return (history->unsaved_bytes + CHUNK_BYTES - 1) / CHUNK_BYTES +
           (history->saved_first != history->first);
}

bool archive_load_start(struct handles *handles, struct bytes value)
{
    struct history *history = &handles->history;
    struct stored_history_start start;
    if (!decoder_read(&handles->arena, value, &stored_history_start_schema, &start) ||
        start.first == 0 || start.first > INT64_MAX || start.floor > handles->revision)
        return false;
    history->first = history->end = history->saved_first = history->saved_end = start.first;
    history->floor = start.floor;
    return true;
}

/* Takes one encoded event off the front of `rest`. */
static bool take_event(struct bytes *rest, struct bytes *event)
{
    struct frame_scanner scanner = {0};
    size_t size = 0;
    if (frame_scan(&scanner, *rest, rest->size, &size) != FRAME_COMPLETE) return false;
    *event = bytes_of(rest->data, size);
    *rest = bytes_after(*rest, size);
    return true;
}

bool archive_load_chunk(struct handles *handles, uint64_t first, struct bytes value,
                        struct buffer *events)
{
    struct history *history = &handles->history;
    if (history->saved_first == 0) {
        /* Left by a rationed save; the next one erases it. */
        buffer_append(&history->chunks, &(struct stored_chunk){first, 0},
                      sizeof(struct stored_chunk));
        return true;
    }
    bool follows =
        history->chunks.size == 0 ? first <= history->first : first == history->saved_end;
    if (!follows) return false;
    struct stored_chunk chunk = {first, first};
    for (struct bytes event; value.size > 0; chunk.end++) {
        if (!take_event(&value, &event)) return false;
        if (chunk.end >= history->first) buffer_append(events, event.data, event.size);
    }
    history->saved_end = chunk.end;
    buffer_append(&history->chunks, &chunk, sizeof chunk);
    return chunk.end > history->first;
}

/* The node that had the path at `place`, given the graves of every later event. */
static struct node *node_at(const struct handles *handles, struct text path, uint64_t place)
{
    struct node *node = handles->root;
    while (node != NULL && node->path.size < path.size) {
        struct node key = {.path = tree_next_part(path, node->path.size), .last_event = place};
        struct node *grave = RB_NFIND(grave_tree, &node->graves, &key);
        bool buried = grave != NULL && text_equal(tree_name(grave), key.path);
        node = buried ? grave : tree_child(node, key.path);
    }
    return node;
}

static struct node *make_grave(struct handles *handles, const struct stored_event *stored,
                               uint64_t place)
{
    if (stored->path.size == 1) return NULL;
    struct node *parent = node_at(handles, path_parent(stored->path), place);
    if (parent == NULL) return NULL;
    struct node *grave =
        format_make_node(handles, parent, stored->path, stored->identity.items, stored->prior);
    if (grave == NULL) return NULL;
    grave->deleted = true;
    grave->last_event = place;
    grave->now.contents = contents_make(stored->prior_contents, NULL);
    RB_INSERT(grave_tree, &parent->graves, grave);
    return grave;
}

static bool is_sound(struct handles *handles, const struct stored_event *stored)
{
    bool has_identity = stored->type == EVENT_ACL || stored->type == EVENT_DELETED;
    return (stored->type <= EVENT_VACATED || stored->type == EVENT_STAT ||
            stored->type == EVENT_ACL) &&
           path_problem(stored->path, false) == NULL &&
           stored->prior_contents.size <= PAWL_MAX_CONTENTS &&
           (!has_identity ||
            (stored->identity.count > 0 &&
             acl_names_are_valid(format_acl_names(handles, &stored->identity.items->acl))));
}

/* Fills in what the event owns. On failure it is left as it was. */
static bool restore_event(struct handles *handles, struct bytes encoded, uint64_t place)
{
    struct history *history = &handles->history;
    uint64_t latest =
        place + 1 < history->end ? events_at(history, place + 1)->revision : handles->revision;
    struct stored_event stored;
    decoder_clear(&handles->arena);
    if (!decoder_read(&handles->arena, encoded, &stored_event_schema, &stored) ||
        !is_sound(handles, &stored) || stored.revision <= history->floor ||
        stored.revision > latest)
        return false;
    struct node *node = stored.type == EVENT_DELETED ? make_grave(handles, &stored, place)
                                                     : node_at(handles, stored.path, place);
    if (node == NULL) return false;
    struct event *event = events_at(history, place);
    *event =
        (struct event){stored.revision, stored.type, node, stored.prior, .token = stored.token};
    if (stored.type == EVENT_STAT && stored.token == MADE_PERMANENT_TOKEN)
        event->type = EVENT_MADE_PERMANENT;
    if (stored.type == EVENT_CHANGED)
        event->prior.contents = contents_make(stored.prior_contents, NULL);
    if (stored.type == EVENT_ACL)
        event->prior.acl =
            acl_make(handles, format_acl_names(handles, &stored.identity.items->acl));
    return true;
}

static void inherit(struct event *event, const struct version *after)
{
    event->contents = after->contents;
    if (event->type != EVENT_CHANGED) event->prior.contents = after->contents;
    if (event->type != EVENT_ACL) event->prior.acl = after->acl;
    event->prior.lifetime = event->type == EVENT_MADE_PERMANENT ? PAWL_EPHEMERAL : after->lifetime;
}

/* Chains each node's events, and fills in what they borrow. */
static void join_events(struct history *history)
{
    for (uint64_t place = history->first; place < history->end; place++) {
        struct node *node = events_at(history, place)->node;
        if (node->last_event >= place) node->last_event = 0; /* A grave's; this loop restores it. */
        events_link(history, place);
    }
    for (uint64_t place = history->end; place-- > history->first;) {
        struct event *event = events_at(history, place);
        if (event->node->last_event == place) inherit(event, &event->node->now);
        if (event->previous != 0) inherit(events_at(history, event->previous), &event->prior);
        history->bytes += events_weight(event);
    }
}

bool archive_finish_load(struct handles *handles, struct bytes events)
{
    struct history *history = &handles->history;
    if (history->saved_first == 0) history->floor = handles->revision;
    struct buffer encoded = {0};
    for (struct bytes event; events.size > 0 && take_event(&events, &event);) {
        buffer_append(&encoded, &event, sizeof event);
        /* Harmless to free, should an event after it prove damaged. */
        *events_push(history) = (struct event){.type = EVENT_STAT, .node = handles->root};
    }
    /* Newest first, since only later events say which of a path's nodes an event is about. */
    bool sound = true;
    for (size_t i = encoded.size / sizeof(struct bytes); sound && i-- > 0;)
        sound = restore_event(handles, ((struct bytes *)encoded.data)[i], history->first + i);
    buffer_free(&encoded);
    history->counted_from = history->protected_end = history->end;
    join_events(history);
    if (sound) events_trim(handles, history->end, history->max_bytes);
    return sound;
}
