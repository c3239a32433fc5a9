/* Writing the records that are unsaved. */
#include "handles/records/records.h"
#include "handles/records/schemas.h"

#define PREFETCH_STEPS ((size_t)4)
#define KEPT_LIST_BYTES ((size_t)1 << 20)

struct saving {
    const struct tree *tree;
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

static struct stored_contents save_contents(struct saving *saving, struct record_state *record,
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
    record_key_named(RECORD_NODE, node_path(node), &saving->key);
    const struct contents *contents = node->now.contents;
    struct stored_node stored = {
        .identity = stored_identity_of(node, &node->now),
        .version = stored_version_of(&node->now, &node_extra(node)->counts),
        .creator = tree_creator(saving->tree, node)->principal,
        .contents = save_contents(saving, &node->record, contents),
    };
    if (contents != NULL || node->now.shows_writer)
        stored.writer = tree_writer(saving->tree, node)->principal;
    put(saving, &stored_node_schema, &stored);
}

static void save_handle(struct saving *saving, struct handle *handle)
{
    /* With this key, handles load in the order in which they were opened. */
    record_key_numbered(RECORD_HANDLE, handle->opened, &saving->key);
    struct stored_handle stored = {
        .session = handle->owner->session,
        .number = handle->number,
        .path = handle_path(handle),
        .flags = handle->flags,
        .lock_delay_ms = handle->lock_delay_ms,
        .fence = handle->fence,
        .claim = handle->claim,
        .value = save_contents(saving, &handle->record, handle->claim.value),
    };
    put(saving, &stored_handle_schema, &stored);
}

static void save_session(struct saving *saving, const struct session_resources *resources)
{
    record_key_numbered(RECORD_SESSION, resources->session, &saving->key);
    struct stored_session stored = {
        .last_handle = resources->last_handle,
        .barred = resources->barred,
        .ended = resources->ended,
        .expired = resources->expired,
        .identified = resources->credentials != NULL,
    };
    struct credential room[PAWL_MAX_IDENTITIES];
    if (stored.identified) stored.credentials = credentials_list(resources->credentials, room);
    if (resources->account != NULL) stored.principal = resources->account->principal;
    put(saving, &stored_session_schema, &stored);
}

static void save_delay(struct saving *saving, const struct running_delay *running)
{
    record_key_numbered(RECORD_DELAY, running->delay.token, &saving->key);
    struct stored_delay stored = {
        .path = running->delay.path,
        .length_ms = running->delay.length_ms,
        .session = running->session,
        .since_ms = running->since_ms,
        .mode = running->mode,
    };
    if (running->acl != NULL) stored.acl = stored_acl_of(running->acl);
    if (running->account != NULL) stored.principal = running->account->principal;
    put(saving, &stored_delay_schema, &stored);
}

static void save_account(struct saving *saving, const struct account *account)
{
    record_key_named(RECORD_ACCOUNT, account->principal, &saving->key);
    put(saving, &stored_account_schema,
        &(struct stored_account){account->limit, account->revoked_before_us});
}

static void save_record(struct saving *saving, struct record_state *record)
{
    if (record->kind == RECORD_NODE)
        save_node(saving, CONTAINER_OF(record, struct node, record));
    else if (record->kind == RECORD_HANDLE)
        save_handle(saving, CONTAINER_OF(record, struct handle, record));
    else if (record->kind == RECORD_SESSION)
        save_session(saving, CONTAINER_OF(record, struct session_resources, record));
    else if (record->kind == RECORD_DELAY)
        save_delay(saving, CONTAINER_OF(record, struct running_delay, record));
    else
        save_account(saving, CONTAINER_OF(record, struct account, record));
    record->stored = true;
}

/* Among many nodes, those to be saved have left the processor's cache. A node is fetched some steps
 * ahead, and its contents once it has arrived. */
static ALWAYS_INLINE void prefetch_nodes(const struct unsaved_record *entries, size_t count)
{
    if (count <= 2 * PREFETCH_STEPS) return;
    const struct unsaved_record *far = &entries[count - 2 * PREFETCH_STEPS];
    const struct unsaved_record *near = &entries[count - PREFETCH_STEPS];
    if (far->is_node) node_prefetch(CONTAINER_OF(far->record, struct node, record));
    if (near->is_node)
        contents_prefetch(CONTAINER_OF(near->record, struct node, record)->now.contents,
                          MIN(near->bytes, INLINE_CONTENTS));
}

static void save_unsaved(struct unsaved *unsaved, struct saving *saving)
{
    const struct unsaved_record *entries = (const struct unsaved_record *)unsaved->records.data;
    for (size_t count = unsaved->records.size / sizeof *entries; count > 0; count--) {
        prefetch_nodes(entries, count);
        struct record_state *record = entries[count - 1].record;
        save_record(saving, record);
        unsaved_clear(unsaved, record);
    }
    buffer_clear(&unsaved->records, KEPT_LIST_BYTES);
}

static void save_erasures(struct records *records, struct saving *saving)
{
    struct record_key *key = &saving->key;
    for (struct bytes rest = buffer_bytes(&records->unsaved->erasures); rest.size > 0;) {
        struct erasure erasure;
        memcpy(&erasure, rest.data, sizeof erasure);
        key->size = erasure.key_size;
        memcpy(key->data, rest.data + sizeof erasure, key->size);
        rest = bytes_after(rest, sizeof erasure + key->size);

        struct text path = {(const char *)key->data + 1, key->size - 1};
        struct node *successor =
            key->data[0] == RECORD_NODE ? tree_find(records->tree, path) : NULL;
        if (successor != NULL) {
            /* A new node has the path, and this save overwrites the record. */
            successor->record.stored_apart = erasure.stored_apart;
            continue;
        }
        saving->sink->erase(saving->sink, bytes_of(key->data, key->size));
        if (erasure.stored_apart) saving->sink->erase(saving->sink, apart_key(key));
    }
    buffer_free(&records->unsaved->erasures);
}

static bool cell_is_unsaved(const struct records *records)
{
    return records->saved_revision != records->tree->revision || records->accounts->budget->unsaved;
}

static void save_cell(struct records *records, struct saving *saving)
{
    struct stored_budget budget = {budget_list_voters(records->accounts->budget),
                                   records->accounts->budget->reserve_start_bytes};
    put(saving, &stored_cell_schema,
        &(struct stored_cell){
            records->tree->cell, records->tree->revision, {&budget, budget.voters.count > 0}});
    records->saved_revision = records->tree->revision;
    records->accounts->budget->unsaved = false;
}

void records_save(struct records *records, struct record_sink *sink)
{
    struct saving saving = {.tree = records->tree, .sink = sink, .key = {1, {RECORD_CELL}}};
    if (cell_is_unsaved(records)) save_cell(records, &saving);
    save_erasures(records, &saving);
    save_unsaved(records->unsaved, &saving);
    records->unsaved->count = 0;
    records->unsaved->bytes = 0;
    trail_store_save(records->trail, sink, &saving.value);
    archive_save(records->archive, sink, &saving.value);
    buffer_free(&saving.value);
}

size_t records_unsaved_bytes(const struct records *records)
{
    size_t cell = cell_is_unsaved(records) ? sizeof(struct stored_cell) : 0;
    return cell + records->unsaved->bytes + records->archive->history->unsaved_bytes +
           records->trail->unsaved_bytes;
}

size_t records_unsaved_count(const struct records *records)
{
    return cell_is_unsaved(records) + records->unsaved->count +
           archive_unsaved_records(records->archive) + trail_store_unsaved_records(records->trail);
}
