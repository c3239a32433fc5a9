/* The module's lifetime, and its counters. */
#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/history/edit_index.h"
#include "handles/history/editor.h"
#include "handles/history/history.h"
#include "handles/locks/delays.h"
#include "handles/locks/handle_table.h"
#include "handles/locks/locks.h"
#include "handles/records/load.h"
#include "handles/tree/path_index.h"
#include "handles/tree/tree.h"

struct handles *handles_create(const struct handles_settings *settings)
{
    struct handles *handles = memory_zeroed(sizeof *handles);
    handles->history = (struct history){.first = 1, .end = 1, .max_bytes = settings->history_bytes};
    event_index_init(&handles->history);
    handles->cell_version = CELL_VERSION_1;
    decoder_init(&handles->arena);
    path_index_init(&handles->paths);
    acl_start(handles);
    return handles;
}

void handles_destroy(struct handles *handles)
{
    if (handles == NULL) return;
    load_discard(handles);
    events_free(handles);
    claim_free_locks(handles);
    delay_free_all(handles);
    tenant_free_all(handles);
    tree_free_all(handles);
    path_index_free(&handles->paths);
    acl_stop(handles);
    account_free_all(handles);
    decoder_free(&handles->arena);
    buffer_free(&handles->notices);
    buffer_free(&handles->delays_begun);
    buffer_free(&handles->rows);
    buffer_free(&handles->text);
    buffer_free(&handles->erasures);
    free(handles);
}

void handles_set_cell_version(struct handles *handles, uint32_t cell_version)
{
    handles->cell_version = cell_version;
}

static struct node *found_node(struct handles *handles, struct node *parent, struct text path,
                               struct text contents)
{
    struct new_node plan = {
        .path = path,
        .kind = contents.size > 0 ? PAWL_KIND_FILE : PAWL_KIND_DIRECTORY,
        .creator = account_of(handles, TEXT(ADMINISTRATOR)),
        .contents = text_bytes(contents),
    };
    return edit_create(handles, parent, &plan);
}

void handles_found(struct handles *handles, uint64_t cell, uint64_t revision)
{
    INVARIANT(handles->root == NULL);
    handles->cell = cell;
    handles->history.floor = revision;
    handles->revision = revision + 1;
    edit_begin(handles, 0);
    struct node *root = found_node(handles, NULL, TEXT("/"), TEXT(""));
    struct node *own = found_node(handles, root, TEXT(RESERVED_DIRECTORY), TEXT(""));
    struct acl_names guarded =
        acl_names_replacing(root->now.acl, (struct acl_names){.write = TEXT(ADMINISTRATOR)});
    edit_set_acl(handles, own, acl_make(handles, guarded));
    struct node *acls = found_node(handles, own, TEXT(ACL_DIRECTORY), TEXT(""));
    found_node(handles, acls, TEXT(ACL_DIRECTORY "/" ADMINISTRATOR), TEXT(ADMINISTRATOR "\n"));
    found_node(handles, acls, TEXT(ACL_DIRECTORY "/everyone"), TEXT("*\n"));
    edit_commit(handles);
}

void handles_restore(struct handles *handles, uint64_t cell, uint64_t revision, uint32_t pause_ms)
{
    edit_begin(handles, 0);
    handles->cell = cell;
    handles->revision = revision > handles->revision ? revision : handles->revision + 1;
    events_trim(handles, handles->history.end, 0);
    handles->history.floor = handles->revision;
    handles->history.has_trimmed = false;
    handles->history.saved_first = 0;
    delay_pause_all(handles, pause_ms);
    budget_set(handles, (voter_budget_array){0});
}

uint64_t handles_take_revision(struct handles *handles)
{
    edit_begin(handles, 0);
    return ++handles->revision;
}

struct consequences handles_consequences(const struct handles *handles)
{
    return (struct consequences){
        .notices = {(const struct notice *)handles->notices.data,
                    handles->notices.size / sizeof(struct notice)},
        .delays = {(const struct delay *)handles->delays_begun.data,
                   handles->delays_begun.size / sizeof(struct delay)},
    };
}

uint64_t handles_history_age(const struct handles *handles)
{
    return handles->history.recorded_bytes / (handles->history.max_bytes / 4 + 1);
}

uint64_t handles_revision(const struct handles *handles)
{
    return handles->revision;
}

uint64_t handles_base_revision(const struct handles *handles)
{
    return handles->root->instance - 1;
}

uint64_t handles_edit_count(const struct handles *handles)
{
    return handles->edit_count;
}

uint64_t handles_node_count(const struct handles *handles)
{
    return handles->paths.count;
}

uint64_t handles_waiter_count(const struct handles *handles)
{
    return handles->waiter_count;
}
