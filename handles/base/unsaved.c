#include "handles/base/unsaved.h"

#define FIXED_BYTES 96

static struct unsaved_record *entry_of(const struct unsaved *unsaved,
                                       const struct record_state *record)
{
    return (struct unsaved_record *)unsaved->records.data + record->slot - 1;
}

void unsaved_free(struct unsaved *unsaved)
{
    buffer_free(&unsaved->records);
    buffer_free(&unsaved->erasures);
}

void unsaved_mark(struct unsaved *unsaved, struct record_state *record, size_t bytes)
{
    if (!record_is_unsaved(record)) {
        struct unsaved_record added = {record, .is_node = record->kind == RECORD_NODE};
        buffer_append(&unsaved->records, &added, sizeof added);
        record->slot = (uint32_t)(unsaved->records.size / sizeof added);
        unsaved->count++;
    }
    struct unsaved_record *entry = entry_of(unsaved, record);
    unsaved->bytes -= entry->bytes;
    entry->bytes = (uint32_t)(FIXED_BYTES + bytes);
    unsaved->bytes += entry->bytes;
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
    if (!record_is_unsaved(record)) return;
    struct unsaved_record *entry = entry_of(unsaved, record);
    unsaved->count--;
    unsaved->bytes -= entry->bytes;
    /* The last entry fills the gap. */
    unsaved->records.size -= sizeof *entry;
    *entry = *(struct unsaved_record *)(unsaved->records.data + unsaved->records.size);
    entry->record->slot = record->slot;
    record->slot = 0;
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
