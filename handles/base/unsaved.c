#include "handles/base/unsaved.h"

#include "handles/access/acl.h"
#include "handles/base/contents.h"

#define FIXED_BYTES 96

void unsaved_mark(struct handles *handles, struct record *record, size_t bytes)
{
    if (record->unsaved_bytes == 0) {
        LIST_INSERT_HEAD(&handles->unsaved, record, link);
        handles->unsaved_records++;
    }
    handles->unsaved_bytes -= record->unsaved_bytes;
    record->unsaved_bytes = (uint32_t)(FIXED_BYTES + bytes);
    handles->unsaved_bytes += record->unsaved_bytes;
}

static size_t bytes_to_write(const struct record *record, const struct contents *contents)
{
    size_t size = contents_size(contents);
    return record->contents_unsaved || size <= INLINE_CONTENTS ? size : 0;
}

void unsaved_mark_node(struct handles *handles, struct node *node, bool contents_too)
{
    if (contents_too) node->record.contents_unsaved = true;
    unsaved_mark(handles, &node->record,
                 node->path.size + acl_grant_bytes(node->now.acl) +
                     bytes_to_write(&node->record, node->now.contents));
}

void unsaved_mark_handle(struct handles *handles, struct handle *handle, bool value_too)
{
    if (value_too) handle->record.contents_unsaved = true;
    unsaved_mark(handles, &handle->record,
                 (handle->node != NULL ? handle->node->path.size : 0) +
                     bytes_to_write(&handle->record, handle->claim.value));
}

void unsaved_clear(struct handles *handles, struct record *record)
{
    if (record->unsaved_bytes == 0) return;
    LIST_REMOVE(record, link);
    handles->unsaved_records--;
    handles->unsaved_bytes -= record->unsaved_bytes;
    record->unsaved_bytes = 0;
    record->contents_unsaved = false;
}

void unsaved_erase(struct handles *handles, struct record *record)
{
    unsaved_clear(handles, record);
    if (!record->stored) return;
    struct record_key key;
    record_key_of(record, &key);
    struct erasure erasure = {(uint16_t)key.size, record->stored_apart};
    buffer_append(&handles->erasures, &erasure, sizeof erasure);
    buffer_append(&handles->erasures, key.data, key.size);
    handles->unsaved_records++;
    handles->unsaved_bytes += key.size;
}

void record_key_numbered(enum record_kind kind, uint64_t number, struct record_key *key)
{
    key->size = 1 + sizeof number;
    key->data[0] = (uint8_t)kind;
    for (size_t i = sizeof number; i > 0; i--, number >>= 8) key->data[i] = (uint8_t)number;
}

static void key_named(enum record_kind kind, struct text name, struct record_key *key)
{
    INVARIANT(name.size <= PAWL_MAX_PATH);
    key->size = 1 + name.size;
    key->data[0] = (uint8_t)kind;
    memcpy(key->data + 1, name.data, name.size);
}

void record_key_of(const struct record *record, struct record_key *key)
{
    enum record_kind kind = record->kind;
    if (kind == RECORD_NODE)
        key_named(kind, CONTAINER_OF(record, struct node, record)->path, key);
    else if (kind == RECORD_ACCOUNT)
        key_named(kind, CONTAINER_OF(record, struct account, record)->principal, key);
    else if (kind == RECORD_TENANT)
        record_key_numbered(kind, CONTAINER_OF(record, struct tenant, record)->session, key);
    else if (kind == RECORD_DELAY)
        record_key_numbered(kind, CONTAINER_OF(record, struct running_delay, record)->delay.token,
                            key);
    else /* So handles load in the order in which they were opened. */
        record_key_numbered(kind, CONTAINER_OF(record, struct handle, record)->opened, key);
}
