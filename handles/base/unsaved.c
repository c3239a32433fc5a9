#include "handles/base/unsaved.h"

#define FIXED_BYTES 96

void unsaved_mark(struct unsaved *unsaved, struct record_state *record, size_t bytes)
{
    if (record->unsaved_bytes == 0) {
        LIST_INSERT_HEAD(&unsaved->records, record, in_unsaved);
        unsaved->count++;
    }
    unsaved->bytes -= record->unsaved_bytes;
    record->unsaved_bytes = (uint32_t)(FIXED_BYTES + bytes);
    unsaved->bytes += record->unsaved_bytes;
}

void unsaved_mark_with_contents(struct unsaved *unsaved, struct record_state *record, size_t bytes,
                                const struct contents *contents, bool written)
{
    if (written) record->contents_unsaved = true;
    size_t size = contents_size(contents);
    if (record->contents_unsaved || size <= INLINE_CONTENTS) bytes += size;
    unsaved_mark(unsaved, record, bytes);
}

void unsaved_clear(struct unsaved *unsaved, struct record_state *record)
{
    if (record->unsaved_bytes == 0) return;
    LIST_REMOVE(record, in_unsaved);
    unsaved->count--;
    unsaved->bytes -= record->unsaved_bytes;
    record->unsaved_bytes = 0;
    record->contents_unsaved = false;
}

static void erase(struct unsaved *unsaved, struct record_state *record,
                  const struct record_key *key)
{
    unsaved_clear(unsaved, record);
    if (!record->stored) return;
    struct erasure erasure = {(uint16_t)key->size, record->stored_apart};
    buffer_append(&unsaved->erasures, &erasure, sizeof erasure);
    buffer_append(&unsaved->erasures, key->data, key->size);
    unsaved->count++;
    unsaved->bytes += key->size;
}

void unsaved_erase_named(struct unsaved *unsaved, struct record_state *record, struct text name)
{
    struct record_key key;
    record_key_named(record->kind, name, &key);
    erase(unsaved, record, &key);
}

void unsaved_erase_numbered(struct unsaved *unsaved, struct record_state *record, uint64_t number)
{
    struct record_key key;
    record_key_numbered(record->kind, number, &key);
    erase(unsaved, record, &key);
}

void record_key_named(enum record_kind kind, struct text name, struct record_key *key)
{
    INVARIANT(name.size <= PAWL_MAX_PATH);
    key->size = 1 + name.size;
    key->data[0] = (uint8_t)kind;
    memcpy(key->data + 1, name.data, name.size);
}

void record_key_numbered(enum record_kind kind, uint64_t number, struct record_key *key)
{
    key->size = 1 + sizeof number;
    key->data[0] = (uint8_t)kind;
    for (size_t i = sizeof number; i > 0; i--, number >>= 8) key->data[i] = (uint8_t)number;
}
