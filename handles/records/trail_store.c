#include "handles/records/trail_store.h"

#include "handles/records/schemas.h"

static void encode_block(struct buffer *out, const struct trail_block *block)
{
    struct text principals[TRAIL_TABLE_SIZE];
    struct stored_acl acls[TRAIL_TABLE_SIZE];
    struct stored_trail_block stored = {block->after,
                                        {principals, block->accounts.size / sizeof(void *)},
                                        {acls, block->acls.size / sizeof(void *)},
                                        buffer_bytes(&block->events)};
    for (size_t i = 0; i < stored.principals.count; i++)
        principals[i] = ((const struct account **)block->accounts.data)[i]->principal;
    for (size_t i = 0; i < stored.acls.count; i++)
        acls[i] = stored_acl_of(((const struct acl **)block->acls.data)[i]);
    codec_encode(out, &stored_trail_block_schema, &stored);
}

void trail_store_save(struct trail *trail, struct record_sink *sink, struct buffer *value)
{
    struct record_key key;
    uint64_t end = trail->first + trail_block_count(trail);
    for (uint64_t number = trail->stored_first; number < MIN(trail->first, trail->stored_end);
         number++) {
        record_key_numbered(RECORD_TRAIL_BLOCK, number, &key);
        sink->erase(sink, bytes_of(key.data, key.size));
    }
    for (uint64_t number = end - trail_store_unsaved_records(trail); number < end; number++) {
        value->size = 0;
        encode_block(value, trail_block_at(trail, number - trail->first));
        record_key_numbered(RECORD_TRAIL_BLOCK, number, &key);
        sink->put(sink, bytes_of(key.data, key.size), buffer_bytes(value));
    }
    trail_note_saved(trail);
}

size_t trail_store_unsaved_records(const struct trail *trail)
{
    if (trail->unsaved_bytes == 0) return 0;
    return trail->first + trail_block_count(trail) - MAX(trail->first, trail->unsaved_from);
}

static bool load_tables(struct trail_block *block, const struct tree *tree, struct decoder *decoder,
                        const struct stored_trail_block *stored)
{
    if (stored->principals.count > TRAIL_TABLE_SIZE || stored->acls.count > TRAIL_TABLE_SIZE)
        return false;
    for (size_t i = 0; i < stored->principals.count; i++) {
        if (!name_is_valid(stored->principals.items[i])) return false;
        trail_block_add_account(block, accounts_get(tree->accounts, stored->principals.items[i]));
    }
    for (size_t i = 0; i < stored->acls.count; i++) {
        struct acl *acl = stored_make_acl(tree->acls, decoder, NULL, &stored->acls.items[i]);
        if (acl == NULL) return false;
        trail_block_add_acl(block, acl);
    }
    return true;
}

/* It leaves the trail's cursor at the block's last event, which the next block must follow. */
static bool load_events(struct trail *trail, const struct trail_block *block)
{
    const struct trail_event *event = &trail->end.last;
    for (trail_cursor_open(&trail->end, block); trail_cursor_next(&trail->end, block);) {
        if (path_problem(trail_event_path(event), false) != NULL) return false;
        if (event->had_own_acl) trail_index_deletion(trail, event);
    }
    return trail->end.offset == block->events.size;
}

bool trail_store_load(struct trail *trail, const struct tree *tree, struct decoder *decoder,
                      uint64_t number, struct bytes value)
{
    struct stored_trail_block stored;
    if (!decoder_read(decoder, value, &stored_trail_block_schema, &stored) || number > INT64_MAX)
        return false;
    if (!trail_has_begun(trail))
        trail->first = number;
    else if (number != trail->first + trail_block_count(trail) ||
             stored.after != trail->end.last.revision)
        return false;
    struct trail_block *block = trail_push(trail, stored.after);
    buffer_append(&block->events, stored.events.data, stored.events.size);
    return load_tables(block, tree, decoder, &stored) && load_events(trail, block) &&
           trail->end.last.revision <= tree->revision;
}
