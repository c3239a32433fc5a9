/* Rebuilding the state from its records, whose keys sort so that whatever a record refers to has
 * come before it. */
#include "common/api/validate.h"
#include "handles/records/records.h"
#include "handles/records/schemas.h"

struct loading {
    struct decoder decoder;
    struct buffer last_key;
    struct node *last_node;
    struct contents *unfilled;  /* The next record must be these contents. */
    uint64_t children_expected; /* The sum of the nodes' child counts. */
    struct buffer edits;        /* The history, still encoded. */
};

void records_discard_load(struct records *records)
{
    if (records->loading == NULL) return;
    decoder_free(&records->loading->decoder);
    buffer_free(&records->loading->last_key);
    buffer_free(&records->loading->edits);
    free(records->loading);
    records->loading = NULL;
}

static bool decode(struct records *records, struct bytes value, const struct schema *schema,
                   void *stored)
{
    return decoder_read(&records->loading->decoder, value, schema, stored);
}

static bool contents_are_sound(struct stored_contents stored)
{
    return stored.size <= PAWL_MAX_CONTENTS &&
           stored.bytes.size == (stored.size > INLINE_CONTENTS ? 0 : stored.size);
}

static struct contents *load_contents(struct records *records, struct record_state *record,
                                      struct stored_contents stored)
{
    record->stored = true;
    record->stored_apart = stored.size > INLINE_CONTENTS;
    if (!record->stored_apart) return contents_make(stored.bytes);
    records->loading->unfilled = contents_allocate(stored.size);
    return records->loading->unfilled;
}

static bool fill_contents(struct loading *loading, struct bytes key, struct bytes value)
{
    if (key.size != loading->last_key.size + 1 || key.data[key.size - 1] != 0 ||
        !bytes_start_with(key, buffer_bytes(&loading->last_key)) ||
        value.size != loading->unfilled->size)
        return false;
    memcpy(loading->unfilled->data, value.data, value.size);
    loading->unfilled = NULL;
    return true;
}

static bool load_cell(struct records *records, struct bytes value)
{
    struct stored_cell stored;
    if (!decode(records, value, &stored_cell_schema, &stored)) return false;
    records->tree->cell = stored.cell;
    records->tree->revision = records->saved_revision = stored.revision;
    if (stored.budget.count == 0) return true;
    struct budget *budget = records->accounts->budget;
    if (!budget_replace_voters(budget, stored.budget.items[0].voters)) return false;
    budget->reserve_start_bytes = stored.budget.items[0].reserve_start_bytes;
    budget->unsaved = false;
    return true;
}

static bool load_account(struct records *records, struct text principal, struct bytes value)
{
    struct stored_account stored;
    if (!decode(records, value, &stored_account_schema, &stored) ||
        !(name_is_valid(principal) || text_equal(principal, TEXT(PAWL_DEFAULT_QUOTA))))
        return false;
    struct account *account = accounts_get(records->accounts, principal);
    account->limit = stored.limit;
    account->revoked_before_us = stored.revoked_before_us;
    account->record.stored = true;
    return true;
}

static bool load_delay(struct records *records, uint64_t token, struct bytes value)
{
    struct stored_delay stored;
    if (!decode(records, value, &stored_delay_schema, &stored)) return false;
    bool freeze = stored.path.size == 0;
    if (token > records->tree->revision || (!freeze && path_problem(stored.path, false) != NULL))
        return false;
    struct acl *acl = freeze ? NULL
                             : stored_make_acl(records->tree->acls, &records->loading->decoder,
                                               NULL, &stored.acl);
    if (!freeze && acl == NULL) return false;
    struct running_delay plan = {
        .delay = {stored.path, token, stored.length_ms},
        .session = stored.session,
        .since_ms = stored.since_ms,
        .mode = stored.mode,
        .acl = acl,
        .account =
            stored.principal.size > 0 ? accounts_get(records->accounts, stored.principal) : NULL,
        .record.stored = true,
    };
    return delays_add(records->locks->delays, &plan) != NULL;
}

static bool load_node(struct records *records, struct text path, struct bytes value)
{
    struct stored_node stored;
    if (!decode(records, value, &stored_node_schema, &stored) ||
        path_problem(path, false) != NULL || !contents_are_sound(stored.contents))
        return false;
    struct node *parent = NULL;
    if (path.size > 1) {
        if (records->loading->last_node == NULL) return false;
        struct text directory = path_parent(path);
        parent = tree_nearest_from(records->loading->last_node, directory);
        if (parent->path_size != directory.size) return false;
    }
    struct node *node = stored_make_node(records->tree, &records->loading->decoder, parent, path,
                                         &stored.identity, &stored.version);
    if (node == NULL) return false;
    node->creator = accounts_get(records->accounts, stored.creator)->number;
    if (stored.contents.size > 0 || stored.version.shows_writer)
        node->now.writer = accounts_get(records->accounts, stored.writer)->number;
    node->now.contents = load_contents(records, &node->record, stored.contents);
    tree_append(records->tree, node);
    records->loading->last_node = node;
    /* No record says when a container's last child went, so the container may be due at once. */
    lapses_schedule(records->locks->lapses, node, true, node->now.modified_ms);
    records->loading->children_expected += node_children(node).count;
    return true;
}

static bool load_session(struct records *records, uint64_t session, struct bytes value)
{
    struct stored_session stored;
    if (!decode(records, value, &stored_session_schema, &stored) ||
        !credentials_are_valid(stored.credentials))
        return false;
    struct session_resources *resources = handle_table_get_session(records->locks->table, session);
    if (stored.last_handle > 0 || stored.identified)
        resources->account = accounts_get(records->accounts, stored.principal);
    resources->last_handle = stored.last_handle;
    resources->barred = stored.barred;
    resources->ended = stored.ended;
    resources->expired = stored.expired;
    resources->record.stored = true;
    if (!stored.identified) return true;
    resources->credentials = credentials_make(stored.credentials);
    account_charge(resources->account,
                   (struct usage){.list_bytes = credentials_weight(resources->credentials)});
    return true;
}

static bool claim_is_sound(const struct records *records, const struct stored_handle *stored)
{
    const struct claim *claim = &stored->claim;
    if (claim->state == CLAIM_NONE) return stored->value.size == 0;
    return claim->state <= CLAIM_HOLDING && claim->mode <= PAWL_SHARED && stored->path.size > 0 &&
           claim->revision > 0 && claim->revision <= records->tree->revision &&
           contents_are_sound(stored->value);
}

static bool load_handle(struct records *records, uint64_t opened, struct bytes value)
{
    struct stored_handle stored;
    if (!decode(records, value, &stored_handle_schema, &stored) ||
        !claim_is_sound(records, &stored) || records->tree->root == NULL ||
        opened > records->tree->revision)
        return false;
    struct handle plan = {
        .number = stored.number,
        .owner = handle_table_find_session(records->locks->table, stored.session),
        .flags = stored.flags,
        .lock_delay_ms = stored.lock_delay_ms,
        .opened = opened,
        .fence = stored.fence,
        .record.stored = true,
    };
    if (plan.owner == NULL || plan.number == 0 || plan.number > plan.owner->last_handle ||
        handle_table_find(records->locks->table, stored.session, stored.number) != NULL)
        return false;
    if (stored.path.size > 0) {
        if (path_problem(stored.path, false) != NULL) return false;
        struct node *node = tree_find(records->tree, stored.path);
        bool is_stale = node == NULL || node->instance > opened;
        plan.group = is_stale
                         ? group_of_backlog(backlogs_get(&records->locks->backlogs, stored.path))
                         : group_of_node(node);
    }
    struct handle *handle = handle_table_add(records->locks->table, &plan);
    handle->claim.number = stored.claim.number;
    if (stored.claim.state == CLAIM_NONE) return true;
    stored.claim.value = load_contents(records, &handle->record, stored.value);
    if (locks_load_claim(records->locks, handle, &stored.claim)) return true;
    contents_drop(stored.claim.value);
    return false;
}

static bool load_record(struct records *records, struct bytes key, struct bytes value)
{
    struct text name = bytes_text(bytes_after(key, 1));
    bool numbered = name.size == sizeof(uint64_t);
    uint64_t number = numbered ? buffer_read_u64(key.data + 1) : 0;
    if (key.data[0] > RECORD_NODE) tree_finish_appending(records->tree);
    switch (key.data[0]) {
    case RECORD_ACCOUNT:
        return load_account(records, name, value);
    case RECORD_CELL:
        return name.size == 0 && load_cell(records, value);
    case RECORD_DELAY:
        return numbered && load_delay(records, number, value);
    case RECORD_NODE:
        return load_node(records, name, value);
    case RECORD_SESSION:
        return numbered && load_session(records, number, value);
    case RECORD_HANDLE:
        return numbered && load_handle(records, number, value);
    case RECORD_TRAIL_BLOCK:
        return numbered && trail_store_load(records->trail, records->tree,
                                            &records->loading->decoder, number, value);
    case RECORD_HISTORY_START:
        return name.size == 0 &&
               archive_load_start(records->archive, &records->loading->decoder, value);
    case RECORD_HISTORY_CHUNK:
        return numbered &&
               archive_load_chunk(records->archive, number, value, &records->loading->edits);
    default:
        return false;
    }
}

bool records_load(struct records *records, struct bytes key, struct bytes value)
{
    if (records->loading == NULL) {
        records->loading = memory_zeroed(sizeof *records->loading);
        decoder_init(&records->loading->decoder);
    }
    struct loading *loading = records->loading;
    if (bytes_compare(key, buffer_bytes(&loading->last_key)) <= 0) return false;
    bool sound = loading->unfilled != NULL ? fill_contents(loading, key, value)
                                           : load_record(records, key, value);
    loading->last_key.size = 0;
    buffer_append(&loading->last_key, key.data, key.size);
    decoder_clear(&loading->decoder);
    return sound;
}

bool records_finish_load(struct records *records)
{
    struct loading *loading = records->loading;
    if (loading == NULL || loading->unfilled != NULL || records->tree->root == NULL ||
        loading->children_expected != records->tree->paths.count - 1)
        return false;
    tree_finish_appending(records->tree);
    struct node *directory = tree_find(records->tree, TEXT(ACL_DIRECTORY));
    if (directory == NULL) return false;
    for (struct node *file = node_first_child(directory); file != NULL;
         file = node_next_sibling(file))
        acl_install_file(records->tree->acls, node_name(file), file->now.contents);
    locks_finish_load(records->locks);
    trail_finish_load(records->trail);
    bool sound =
        archive_finish_load(records->archive, &loading->decoder, buffer_bytes(&loading->edits));
    records_discard_load(records);
    return sound;
}
