/* Writing the records that have changed. */
#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/records/archive.h"
#include "handles/records/schemas.h"
#include "handles/tree/tree.h"

struct saving {
    struct record_sink *sink;
    struct record_key key;
    struct buffer value;
};

static void put(struct saving *saving, const struct schema *schema, const void *stored)
{
    saving->value.size = 0;
    codec_encode(&saving->value, schema, stored);
    saving->sink->put(saving->sink, bytes_of(saving->key.data, saving->key.size),
                      buffer_bytes(&saving->value));
}

/* No path has a zero byte, so this key comes straight after its owner's. */
static struct bytes apart_key(struct record_key *key)
{
    key->data[key->size] = 0;
    return bytes_of(key->data, key->size + 1);
}

static struct stored_contents save_contents(struct saving *saving, struct record *record,
                                            const struct contents *contents)
{
    struct bytes bytes = contents_bytes(contents);
    bool apart = bytes.size > INLINE_CONTENTS;
    if (apart && record->contents_unsaved)
        saving->sink->put(saving->sink, apart_key(&saving->key), bytes);
    if (!apart && record->stored_apart) saving->sink->erase(saving->sink, apart_key(&saving->key));
    record->stored_apart = apart;
    return (struct stored_contents){(uint32_t)bytes.size, apart ? (struct bytes){0} : bytes};
}

static void save_node(struct saving *saving, struct node *node)
{
    const struct contents *contents = node->now.contents;
    struct stored_node stored = {
        .identity = format_identity(node, node->now.acl),
        .version = node->now,
        .creator = node->creator->principal,
        .contents = save_contents(saving, &node->record, contents),
    };
    if (contents != NULL) stored.writer = contents->writer->principal;
    put(saving, &stored_node_schema, &stored);
}

static void save_handle(struct saving *saving, struct handle *handle)
{
    struct stored_handle stored = {
        .session = handle->tenant->session,
        .number = handle->number,
        .flags = handle->flags,
        .lock_delay_ms = handle->lock_delay_ms,
        .fence = handle->fence,
        .claim = handle->claim,
        .value = save_contents(saving, &handle->record, handle->claim.value),
    };
    if (handle->node != NULL) stored.path = handle->node->path;
    put(saving, &stored_handle_schema, &stored);
}

static void save_tenant(struct saving *saving, const struct tenant *tenant)
{
    struct stored_tenant stored = {
        .last_handle = tenant->last_handle,
        .barred = tenant->barred,
        .ended = tenant->ended,
        .expired = tenant->expired,
    };
    if (tenant->account != NULL) stored.principal = tenant->account->principal;
    put(saving, &stored_tenant_schema, &stored);
}

static void save_delay(struct saving *saving, const struct running_delay *running)
{
    struct stored_delay stored = {
        .path = running->delay.path,
        .length_ms = running->delay.length_ms,
        .session = running->session,
        .since_ms = running->since_ms,
        .mode = running->mode,
    };
    if (running->acl != NULL) stored.acl = format_acl(running->acl);
    if (running->account != NULL) stored.principal = running->account->principal;
    put(saving, &stored_delay_schema, &stored);
}

static void save_account(struct saving *saving, const struct account *account)
{
    put(saving, &stored_account_schema,
        &(struct stored_account){account->limit, account->revoked_before_us});
}

static void save_record(struct saving *saving, struct record *record)
{
    record_key_of(record, &saving->key);
    if (record->kind == RECORD_NODE)
        save_node(saving, CONTAINER_OF(record, struct node, record));
    else if (record->kind == RECORD_HANDLE)
        save_handle(saving, CONTAINER_OF(record, struct handle, record));
    else if (record->kind == RECORD_TENANT)
        save_tenant(saving, CONTAINER_OF(record, struct tenant, record));
    else if (record->kind == RECORD_DELAY)
        save_delay(saving, CONTAINER_OF(record, struct running_delay, record));
    else
        save_account(saving, CONTAINER_OF(record, struct account, record));
    record->stored = true;
}

static void save_erasures(struct handles *handles, struct saving *saving)
{
    struct record_key *key = &saving->key;
    for (struct bytes rest = buffer_bytes(&handles->erasures); rest.size > 0;) {
        struct erasure erasure;
        memcpy(&erasure, rest.data, sizeof erasure);
        key->size = erasure.key_size;
        memcpy(key->data, rest.data + sizeof erasure, key->size);
        rest = bytes_after(rest, sizeof erasure + key->size);

        struct text path = {(const char *)key->data + 1, key->size - 1};
        struct node *successor = key->data[0] == RECORD_NODE ? tree_find(handles, path) : NULL;
        if (successor != NULL) {
            successor->record.stored_apart = erasure.stored_apart;
            continue;
        }
        saving->sink->erase(saving->sink, bytes_of(key->data, key->size));
        if (erasure.stored_apart) saving->sink->erase(saving->sink, apart_key(key));
    }
    buffer_free(&handles->erasures);
}

static bool cell_is_unsaved(const struct handles *handles)
{
    return handles->saved_revision != handles->revision || handles->budget.unsaved;
}

static void save_cell(struct handles *handles, struct saving *saving)
{
    struct stored_budget budget = {budget_voters(handles), handles->budget.reserve_start_bytes};
    put(saving, &stored_cell_schema,
        &(struct stored_cell){
            handles->cell, handles->revision, {&budget, budget.voters.count > 0}});
    handles->saved_revision = handles->revision;
    handles->budget.unsaved = false;
}

void handles_save(struct handles *handles, struct record_sink *sink)
{
    struct saving saving = {.sink = sink, .key = {1, {RECORD_CELL}}};
    if (cell_is_unsaved(handles)) save_cell(handles, &saving);
    save_erasures(handles, &saving);
    struct record *record;
    while ((record = LIST_FIRST(&handles->unsaved)) != NULL) {
        save_record(&saving, record);
        unsaved_clear(handles, record);
    }
    handles->unsaved_records = 0;
    handles->unsaved_bytes = 0;
    archive_save(handles, sink, &saving.value);
    buffer_free(&saving.value);
}

size_t handles_unsaved_bytes(const struct handles *handles)
{
    size_t cell = cell_is_unsaved(handles) ? sizeof(struct stored_cell) : 0;
    return cell + handles->unsaved_bytes + handles->history.unsaved_bytes;
}

size_t handles_unsaved_records(const struct handles *handles)
{
    return cell_is_unsaved(handles) + handles->unsaved_records +
           archive_unsaved_records(&handles->history);
}

bool handles_record_is_replicated(struct bytes key)
{
    return key.size == 0 ||
           (key.data[0] != RECORD_HISTORY_START && key.data[0] != RECORD_HISTORY_CHUNK);
}
