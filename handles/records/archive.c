#include "handles/records/archive.h"

#include "handles/records/schemas.h"

#define ARCHIVE_CHUNK_BYTES ((size_t)128 * 1024)
/* It leaves room for the edits that follow. */
#define MAX_FIRST_PLACE (((uint64_t)1 << PLACE_BITS) - UINT32_MAX)

/* EDIT_MADE_PERMANENT and EDIT_COUNTERS are stored as EDIT_STAT with these tokens. The first
 * release would call a folder with an unknown type damaged, when it should say that the cell has
 * outgrown it. */
#define MADE_PERMANENT_TOKEN 1
#define COUNTERS_TOKEN 2

struct stored_chunk {
    uint64_t first;
    uint64_t end;
};

static bool has_identity(enum edit_type type)
{
    return type == EDIT_ACL || type == EDIT_DELETED || type == EDIT_COUNTERS;
}

static void encode_edit(struct buffer *out, const struct tree *tree, const struct edit *edit)
{
    struct stored_identity identity;
    struct stored_edit stored = {
        .revision = edit->revision,
        .type = edit->type,
        .path = node_path(edit->node),
        .prior = stored_version_of(&edit->prior, edit_prior_children(edit)),
        .token = edit_token(edit),
    };
    if (edit->type == EDIT_MADE_PERMANENT || edit->type == EDIT_COUNTERS) {
        stored.type = EDIT_STAT;
        stored.token = edit->type == EDIT_COUNTERS ? COUNTERS_TOKEN : MADE_PERMANENT_TOKEN;
    }
    if (edit->actor != NULL && edit_is_reported(edit)) stored.actor = edit->actor->principal;
    if (edit->type == EDIT_WRITTEN || edit->type == EDIT_DELETED) {
        stored.prior_contents = contents_bytes(edit->prior.contents);
        stored.prior_writer = tree_shown_writer(tree, &edit->prior);
    }
    if (has_identity(edit->type)) {
        identity = stored_identity_of(edit->node, &edit->prior);
        stored.identity.items = &identity;
        stored.identity.count = 1;
    }
    codec_encode(out, &stored_edit_schema, &stored);
}

static void erase_old_chunks(struct archive *archive, struct record_sink *sink)
{
    const struct stored_chunk *chunks = (const struct stored_chunk *)archive->chunks.data;
    size_t count = 0;
    for (; count < archive->chunks.size / sizeof *chunks; count++) {
        if (chunks[count].end > archive->history->first) break;
        struct record_key key;
        record_key_numbered(RECORD_HISTORY_CHUNK, chunks[count].first, &key);
        sink->erase(sink, bytes_of(key.data, key.size));
    }
    if (count > 0) buffer_consume(&archive->chunks, count * sizeof *chunks);
}

static void save_chunks(struct archive *archive, struct record_sink *sink, struct buffer *value)
{
    const struct history *history = archive->history;
    if (archive->saved_end < history->first) archive->saved_end = history->first;
    /* Stored history loads only if it runs up to the present, so leaving new edits out loses the
     * old ones too. A limit of zero therefore waits until the flood has pushed the old ones out. */
    bool in_flood = archive->save_limit == 0;
    bool is_protected = in_flood && history->first < archive->protected_end;
    size_t limit = is_protected ? SIZE_MAX : archive->save_limit;
    for (size_t bytes = 0; archive->saved_end < history->end && bytes < limit;
         bytes += value->size) {
        struct stored_chunk chunk = {archive->saved_end, archive->saved_end};
        value->size = 0;
        while (chunk.end < history->end && value->size < ARCHIVE_CHUNK_BYTES)
            encode_edit(value, history->tree, history_at(history, chunk.end++));
        struct record_key key;
        record_key_numbered(RECORD_HISTORY_CHUNK, chunk.first, &key);
        sink->put(sink, bytes_of(key.data, key.size), buffer_bytes(value));
        buffer_append(&archive->chunks, &chunk, sizeof chunk);
        archive->saved_end = chunk.end;
    }
    if (!in_flood && archive->saved_end == history->end) archive->protected_end = history->end;
}

void archive_save(struct archive *archive, struct record_sink *sink, struct buffer *value)
{
    struct history *history = archive->history;
    erase_old_chunks(archive, sink);
    save_chunks(archive, sink, value);
    history->counted_from = history->end;
    history->unsaved_bytes = 0;

    /* The start record says that the chunks run up to the present. */
    const uint8_t key = RECORD_HISTORY_START;
    if (archive->saved_end < history->end) {
        sink->erase(sink, bytes_of(&key, 1));
        archive->saved_first = 0;
    } else if (archive->saved_first != history->first) {
        value->size = 0;
        codec_encode(value, &stored_history_start_schema,
                     &(struct stored_history_start){history->first, history->floor});
        sink->put(sink, bytes_of(&key, 1), buffer_bytes(value));
        archive->saved_first = history->first;
    }
}

size_t archive_unsaved_records(const struct archive *archive)
{
    const struct history *history = archive->history;
    return (history->unsaved_bytes + ARCHIVE_CHUNK_BYTES - 1) / ARCHIVE_CHUNK_BYTES +
           (archive->saved_first != history->first);
}

bool archive_load_start(struct archive *archive, struct decoder *decoder, struct bytes value)
{
    struct history *history = archive->history;
    struct stored_history_start start;
    if (!decoder_read(decoder, value, &stored_history_start_schema, &start) || start.first == 0 ||
        start.first > MAX_FIRST_PLACE || start.floor > history->tree->revision)
        return false;
    history->first = history->end = archive->saved_first = archive->saved_end = start.first;
    history->floor = start.floor;
    return true;
}

/* Takes one encoded edit off the front of `rest`. */
static bool take_edit(struct bytes *rest, struct bytes *edit)
{
    struct frame_scanner scanner = {0};
    size_t size = 0;
    if (frame_scan(&scanner, *rest, rest->size, &size) != FRAME_COMPLETE) return false;
    *edit = bytes_of(rest->data, size);
    *rest = bytes_after(*rest, size);
    return true;
}

bool archive_load_chunk(struct archive *archive, uint64_t first, struct bytes value,
                        struct buffer *edits)
{
    struct history *history = archive->history;
    if (archive->saved_first == 0) {
        /* A limited save left it, with no start record. The next save erases it. */
        buffer_append(&archive->chunks, &(struct stored_chunk){first, 0},
                      sizeof(struct stored_chunk));
        return true;
    }
    bool follows =
        archive->chunks.size == 0 ? first <= history->first : first == archive->saved_end;
    if (!follows) return false;
    struct stored_chunk chunk = {first, first};
    for (struct bytes edit; value.size > 0; chunk.end++) {
        if (!take_edit(&value, &edit)) return false;
        if (chunk.end >= history->first) buffer_append(edits, edit.data, edit.size);
    }
    archive->saved_end = chunk.end;
    buffer_append(&archive->chunks, &chunk, sizeof chunk);
    return chunk.end > history->first;
}

/* The node that had the path at `place`, given the tombstones of every later edit. */
static struct node *node_at(const struct tree *tree, struct text path, uint64_t place)
{
    struct node *node = tree->root;
    while (node != NULL && node->path_size < path.size) {
        struct text name = tree_next_part(path, node->path_size);
        struct node *tombstone = node_tombstone_from(node, name, place);
        bool buried = tombstone != NULL && text_equal(node_name(tombstone), name);
        node = buried ? tombstone : node_child(node, name);
    }
    return node;
}

static struct node *make_tombstone(struct tree *tree, struct decoder *decoder,
                                   const struct stored_edit *stored, uint64_t place)
{
    if (stored->path.size == 1) return NULL;
    struct node *parent = node_at(tree, path_parent(stored->path), place);
    if (parent == NULL) return NULL;
    struct node *tombstone = stored_make_node(tree, decoder, parent, stored->path,
                                              stored->identity.items, &stored->prior);
    if (tombstone == NULL) return NULL;
    tombstone->deleted = true;
    tombstone->last_edit = place;
    tombstone->now.contents = contents_make(stored->prior_contents);
    node_add_tombstone(tombstone);
    return tombstone;
}

static enum edit_type type_of(const struct stored_edit *stored)
{
    if (stored->type != EDIT_STAT) return stored->type;
    if (stored->token == MADE_PERMANENT_TOKEN) return EDIT_MADE_PERMANENT;
    return stored->token == COUNTERS_TOKEN ? EDIT_COUNTERS : EDIT_STAT;
}

static bool is_sound(const struct stored_edit *stored)
{
    return (stored->type <= EDIT_VACATED || stored->type == EDIT_STAT ||
            stored->type == EDIT_ACL) &&
           path_problem(stored->path, false) == NULL &&
           stored->prior_contents.size <= PAWL_MAX_CONTENTS &&
           (!has_identity(type_of(stored)) || stored->identity.count > 0);
}

/* Fills in what the edit owns. On failure it is left as it was. */
static bool load_edit(struct history *history, struct decoder *decoder, struct bytes encoded,
                      uint64_t place)
{
    struct tree *tree = history->tree;
    uint64_t latest = place + 1 < history->end ? history_at(history, place + 1)->revision
                                               : history->tree->revision;
    struct stored_edit stored;
    struct version prior;
    decoder_clear(decoder);
    if (!decoder_read(decoder, encoded, &stored_edit_schema, &stored) || !is_sound(&stored) ||
        stored.revision <= history->floor || stored.revision > latest ||
        !stored_make_version(&stored.prior, &prior))
        return false;
    struct node *node = stored.type == EDIT_DELETED ? make_tombstone(tree, decoder, &stored, place)
                                                    : node_at(tree, stored.path, place);
    if (node == NULL) return false;
    if (stored.prior_writer.size > 0)
        prior.writer = accounts_get(tree->accounts, stored.prior_writer)->number;
    if (stored.type == EDIT_DELETED) node->now.writer = prior.writer;
    if (stored.type == EDIT_ACL) {
        prior.acl = stored_make_acl(tree->acls, decoder, NULL, &stored.identity.items->acl);
        if (prior.acl == NULL) return false;
    }
    struct edit *edit = history_at(history, place);
    *edit = (struct edit){.revision = stored.revision,
                          .node = node,
                          .token = stored.token,
                          .prior = prior,
                          .type = (uint8_t)type_of(&stored)};
    if (stored.actor.size > 0) edit->actor = accounts_get(tree->accounts, stored.actor);
    edit_keep_children(edit, &stored.prior.children);
    if (edit->type == EDIT_COUNTERS) edit->prior.created_ms = stored.identity.items->created_ms;
    if (stored.type == EDIT_WRITTEN) edit->prior.contents = contents_make(stored.prior_contents);
    return true;
}

static void inherit(struct edit *edit, const struct version *after)
{
    if (edit->type == EDIT_WRITTEN) {
        edit->written = after->contents;
    } else {
        edit->prior.contents = after->contents;
        edit->prior.writer = after->writer;
    }
    if (edit->type != EDIT_ACL) edit->prior.acl = after->acl;
    if (edit->type != EDIT_COUNTERS) edit->prior.created_ms = after->created_ms;
    edit->prior.lifetime = edit->type == EDIT_MADE_PERMANENT ? PAWL_EPHEMERAL : after->lifetime;
}

/* Chains each node's edits, and fills in what they borrow. */
static void join_edits(struct history *history)
{
    for (uint64_t place = history->first; place < history->end; place++) {
        struct node *node = history_at(history, place)->node;
        /* A tombstone already has its deletion's place, which this loop will give it again. */
        if (node->last_edit >= place) node->last_edit = 0;
        history_chain(history, place);
    }
    for (uint64_t place = history->end; place-- > history->first;) {
        struct edit *edit = history_at(history, place);
        if (edit->node->last_edit == place) inherit(edit, &edit->node->now);
        uint64_t previous = edit_previous(edit, place);
        if (previous != 0) inherit(history_at(history, previous), &edit->prior);
        history->bytes += edit_weight(edit);
    }
}

bool archive_finish_load(struct archive *archive, struct decoder *decoder, struct bytes edits)
{
    struct history *history = archive->history;
    if (archive->saved_first == 0) history->floor = history->tree->revision;
    struct buffer encoded = {0};
    for (struct bytes edit; edits.size > 0 && take_edit(&edits, &edit);) {
        buffer_append(&encoded, &edit, sizeof edit);
        /* Harmless to free, should an edit after it prove damaged. */
        *history_push(history) = (struct edit){.type = EDIT_STAT, .node = history->tree->root};
    }
    /* Newest first, since only later edits say which of a path's nodes an edit is about. */
    bool sound = true;
    for (size_t i = encoded.size / sizeof(struct bytes); sound && i-- > 0;)
        sound = load_edit(history, decoder, ((struct bytes *)encoded.data)[i], history->first + i);
    buffer_free(&encoded);
    history->counted_from = archive->protected_end = history->end;
    join_edits(history);
    if (sound) history_trim(history, history->end, history->max_bytes);
    return sound;
}
