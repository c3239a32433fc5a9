#include "handles/records/load.h"

#include "common/api/validate.h"
#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/base/unsaved.h"
#include "handles/locks/delays.h"
#include "handles/locks/handle_table.h"
#include "handles/locks/locks.h"
#include "handles/records/archive.h"
#include "handles/records/schemas.h"
#include "handles/tree/tree.h"

struct loading {
    struct buffer last_key;
    struct contents *unfilled; /* The next record must be these contents. */
    uint64_t children_expected;
    struct buffer events;
};

void load_discard(struct handles *handles)
{
    if (handles->loading == NULL) return;
    buffer_free(&handles->loading->last_key);
    buffer_free(&handles->loading->events);
    free(handles->loading);
    handles->loading = NULL;
}

static bool contents_are_sound(struct stored_contents stored)
{
    return stored.size <= PAWL_MAX_CONTENTS &&
           stored.bytes.size == (stored.size > INLINE_CONTENTS ? 0 : stored.size);
}

static struct contents *load_contents(struct handles *handles, struct record *record,
                                      struct stored_contents stored, struct account *writer)
{
    record->stored = true;
    record->stored_apart = stored.size > INLINE_CONTENTS;
    if (!record->stored_apart) return contents_make(stored.bytes, writer);
    handles->loading->unfilled = contents_allocate(stored.size, writer);
    return handles->loading->unfilled;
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

static bool load_cell(struct handles *handles, struct bytes value)
{
    struct stored_cell stored;
    if (!decoder_read(&handles->arena, value, &stored_cell_schema, &stored)) return false;
    handles->cell = stored.cell;
    handles->revision = handles->saved_revision = stored.revision;
    if (stored.budget.count == 0) return true;
    if (!budget_set(handles, stored.budget.items[0].voters)) return false;
    handles->budget.reserve_start_bytes = stored.budget.items[0].reserve_start_bytes;
    handles->budget.unsaved = false;
    return true;
}

static bool load_account(struct handles *handles, struct text principal, struct bytes value)
{
    struct stored_account stored;
    if (!decoder_read(&handles->arena, value, &stored_account_schema, &stored) ||
        !name_is_valid(principal))
        return false;
    struct account *account = account_of(handles, principal);
    account->limit = stored.limit;
    account->revoked_before_us = stored.revoked_before_us;
    account->record.stored = true;
    return true;
}

static bool load_delay(struct handles *handles, uint64_t token, struct bytes value)
{
    struct stored_delay stored;
    if (!decoder_read(&handles->arena, value, &stored_delay_schema, &stored)) return false;
    bool pause = stored.path.size == 0;
    struct acl_names names = format_acl_names(handles, &stored.acl);
    if (token > handles->revision ||
        (!pause && (path_problem(stored.path, false) != NULL || !acl_names_are_valid(names))))
        return false;
    struct running_delay plan = {
        .delay = {stored.path, token, stored.length_ms},
        .session = stored.session,
        .since_ms = stored.since_ms,
        .mode = stored.mode,
        .acl = pause ? NULL : acl_make(handles, names),
        .account = stored.principal.size > 0 ? account_of(handles, stored.principal) : NULL,
        .record.stored = true,
    };
    return delay_add(handles, &plan) != NULL;
}

static bool load_node(struct handles *handles, struct text path, struct bytes value)
{
    struct stored_node stored;
    if (!decoder_read(&handles->arena, value, &stored_node_schema, &stored) ||
        path_problem(path, false) != NULL || !contents_are_sound(stored.contents))
        return false;
    struct node *parent = tree_find(handles, path_parent(path));
    if (parent == NULL && path.size > 1) return false;
    struct node *node = format_make_node(handles, parent, path, &stored.identity, stored.version);
    if (node == NULL) return false;
    node->creator = account_of(handles, stored.creator);
    struct account *writer = stored.contents.size > 0 ? account_of(handles, stored.writer) : NULL;
    node->now.contents = load_contents(handles, &node->record, stored.contents, writer);
    tree_link(handles, node);
    handles->loading->children_expected += node->now.child_count;
    return true;
}

static bool load_tenant(struct handles *handles, uint64_t session, struct bytes value)
{
    struct stored_tenant stored;
    if (!decoder_read(&handles->arena, value, &stored_tenant_schema, &stored)) return false;
    struct tenant *tenant = tenant_of(handles, session);
    if (stored.last_handle > 0) tenant->account = account_of(handles, stored.principal);
    tenant->last_handle = stored.last_handle;
    tenant->barred = stored.barred;
    tenant->ended = stored.ended;
    tenant->expired = stored.expired;
    tenant->record.stored = true;
    return true;
}

static bool claim_is_sound(const struct handles *handles, const struct stored_handle *stored)
{
    const struct claim *claim = &stored->claim;
    if (claim->state == CLAIM_NONE) return stored->value.size == 0;
    return claim->state <= CLAIM_HOLDING && claim->mode <= PAWL_SHARED && stored->path.size > 0 &&
           claim->ticket > 0 && claim->ticket <= handles->revision &&
           contents_are_sound(stored->value);
}

static bool load_handle(struct handles *handles, uint64_t opened, struct bytes value)
{
    struct stored_handle stored;
    if (!decoder_read(&handles->arena, value, &stored_handle_schema, &stored) ||
        !claim_is_sound(handles, &stored) || handles->root == NULL || opened > handles->revision)
        return false;
    struct handle plan = {
        .number = stored.number,
        .tenant = tenant_find(handles, stored.session),
        .flags = stored.flags,
        .lock_delay_ms = stored.lock_delay_ms,
        .opened = opened,
        .fence = stored.fence,
        .record.stored = true,
    };
    if (plan.tenant == NULL || plan.number == 0 || plan.number > plan.tenant->last_handle ||
        tenant_find_handle(handles, stored.session, stored.number) != NULL)
        return false;
    if (stored.path.size > 0) {
        if (path_problem(stored.path, false) != NULL) return false;
        plan.node = tree_find(handles, stored.path);
        if (plan.node == NULL) return false;
    }
    struct handle *handle = tenant_add_handle(handles, &plan);
    handle->claim.number = stored.claim.number;
    if (stored.claim.state == CLAIM_NONE) return true;
    stored.claim.value =
        load_contents(handles, &handle->record, stored.value, plan.tenant->account);
    if (claim_restore(handles, handle, &stored.claim)) return true;
    contents_drop(stored.claim.value);
    return false;
}

static bool load_record(struct handles *handles, struct bytes key, struct bytes value)
{
    struct text name = bytes_text(bytes_after(key, 1));
    bool numbered = name.size == sizeof(uint64_t);
    uint64_t number = numbered ? buffer_read_u64(key.data + 1) : 0;
    switch (key.data[0]) {
    case RECORD_ACCOUNT:
        return load_account(handles, name, value);
    case RECORD_CELL:
        return name.size == 0 && load_cell(handles, value);
    case RECORD_DELAY:
        return numbered && load_delay(handles, number, value);
    case RECORD_NODE:
        return load_node(handles, name, value);
    case RECORD_TENANT:
        return numbered && load_tenant(handles, number, value);
    case RECORD_HANDLE:
        return numbered && load_handle(handles, number, value);
    case RECORD_HISTORY_START:
        return name.size == 0 && archive_load_start(handles, value);
    case RECORD_HISTORY_CHUNK:
        return numbered && archive_load_chunk(handles, number, value, &handles->loading->events);
    default:
        return false;
    }
}

bool handles_load(struct handles *handles, struct bytes key, struct bytes value)
{
    if (handles->loading == NULL) handles->loading = memory_zeroed(sizeof *handles->loading);
    struct loading *loading = handles->loading;
    if (bytes_compare(key, buffer_bytes(&loading->last_key)) <= 0) return false;
    bool sound = loading->unfilled != NULL ? fill_contents(loading, key, value)
                                           : load_record(handles, key, value);
    loading->last_key.size = 0;
    buffer_append(&loading->last_key, key.data, key.size);
    decoder_clear(&handles->arena);
    return sound;
}

bool handles_finish_load(struct handles *handles)
{
    const struct loading *loading = handles->loading;
    if (loading == NULL || loading->unfilled != NULL || handles->root == NULL ||
        loading->children_expected != handles->paths.count - 1)
        return false;
    struct node *directory = tree_find(handles, TEXT(ACL_DIRECTORY));
    if (directory == NULL) return false;
    struct node *file;
    RB_FOREACH (file, child_tree, &directory->children)
        acl_install_file(handles, tree_name(file), file->now.contents);
    bool sound = archive_finish_load(handles, buffer_bytes(&loading->events));
    load_discard(handles);
    return sound;
}
