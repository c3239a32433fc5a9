/* Wires the parts together, and hands each call of handles.h to the part that does it. */
#include "handles/access/quota.h"
#include "handles/history/watch.h"
#include "handles/operations/commit.h"
#include "handles/operations/handlers.h"
#include "handles/operations/limits.h"
#include "handles/parts.h"

#define DEFAULT_BATCH_STEPS 1024

/* Lifetime and storage. */

struct handles *handles_create(const struct handles_settings *settings)
{
    struct handles *handles = memory_zeroed(sizeof *handles);
    struct unsaved *unsaved = &handles->unsaved;
    struct tree *tree = &handles->tree;
    handles->accounts = (struct accounts){.budget = &handles->budget, .unsaved = unsaved};
    acls_init(&handles->acls, &handles->budget);
    tree_init(tree, &handles->accounts, &handles->acls, unsaved);
    history_init(&handles->history, tree, settings->history_bytes);
    edit_index_init(&handles->index, &handles->history);
    trail_init(&handles->trail, &handles->acls,
               settings->audit_bytes != 0 ? settings->audit_bytes : DEFAULT_AUDIT_BYTES);
    handles->table = (struct handle_table){.unsaved = unsaved};
    outbox_init(&handles->outbox, tree);
    handles->delays =
        (struct delays){.acls = &handles->acls, .outbox = &handles->outbox, .unsaved = unsaved};
    handles->locks = (struct locks){.tree = tree,
                                    .table = &handles->table,
                                    .delays = &handles->delays,
                                    .outbox = &handles->outbox,
                                    .lapses = &handles->lapses};
    handles->locks.batch_steps =
        settings->batch_steps != 0 ? settings->batch_steps : DEFAULT_BATCH_STEPS;
    handles->archive = (struct archive){.history = &handles->history, .save_limit = SIZE_MAX};
    handles->records = (struct records){
        tree, &handles->accounts, &handles->locks, &handles->archive, &handles->trail, unsaved};
    return handles;
}

void handles_destroy(struct handles *handles)
{
    if (handles == NULL) return;
    records_discard_load(&handles->records);
    buffer_free(&handles->archive.chunks);
    buffer_free(&handles->storage.rows);
    buffer_free(&handles->storage.text);
    locks_free(&handles->locks);
    delays_free(&handles->delays);
    outbox_free(&handles->outbox);
    handle_table_free(&handles->table);
    locks_free_backlogs(&handles->locks);
    trail_free(&handles->trail);
    edit_index_free(&handles->index);
    history_free(&handles->history);
    tree_free(&handles->tree);
    acls_free(&handles->acls);
    accounts_free(&handles->accounts);
    unsaved_free(&handles->unsaved);
    free(handles);
}

void handles_set_cell_version(struct handles *handles, uint32_t cell_version)
{
    handles->tree.cell_version = cell_version;
}

/* Frees what the change before left behind. */
static void forget_last_change(struct handles *handles)
{
    outbox_clear(&handles->outbox);
    edit_index_trim(&handles->index);
}

/* NULL before cell version 2. The trail begins with the first entry from then on. */
static struct trail *running_trail(struct handles *handles)
{
    if (handles->tree.cell_version < CELL_VERSION_2) return NULL;
    if (!trail_has_begun(&handles->trail)) trail_begin(&handles->trail, handles->tree.revision);
    return &handles->trail;
}

static struct editor begin_edits(struct handles *handles, uint64_t time_ms)
{
    forget_last_change(handles);
    locks_begin_entry(&handles->locks);
    return editor_begin(&handles->history, running_trail(handles), time_ms);
}

static struct node *found_node(struct editor *editor, struct account *creator, struct node *parent,
                               const char *path, const char *contents)
{
    struct new_node plan = {
        .path = text_of(path),
        .kind = contents[0] != '\0' ? PAWL_KIND_FILE : PAWL_KIND_DIRECTORY,
        .creator = creator,
        .contents = text_bytes(text_of(contents)),
    };
    return editor_add(editor, parent, &plan);
}

void handles_found(struct handles *handles, uint64_t cell, uint64_t revision)
{
    INVARIANT(handles->tree.root == NULL);
    handles->tree.cell = cell;
    struct editor editor = begin_edits(handles, 0);
    handles->tree.revision = revision + 1;
    handles->history.floor = revision;
    struct account *admin = accounts_get(&handles->accounts, TEXT(ADMINISTRATOR));
    editor_act_for(&editor, (struct actor){admin});
    struct node *root = found_node(&editor, admin, NULL, "/", "");
    struct node *reserved = found_node(&editor, admin, root, RESERVED_DIRECTORY, "");
    struct acl_names guarded =
        acl_names_replacing(root->now.acl, (struct acl_names){.write = TEXT(ADMINISTRATOR)});
    editor_set_acl(&editor, reserved, acl_make(&handles->acls, guarded, (acl_entry_array){0}));
    struct node *files = found_node(&editor, admin, reserved, ACL_DIRECTORY, "");
    found_node(&editor, admin, files, ACL_DIRECTORY "/" ADMINISTRATOR, ADMINISTRATOR "\n");
    found_node(&editor, admin, files, ACL_DIRECTORY "/everyone", "*\n");
    commit_edits(&editor, &handles->locks);
}

void handles_appoint(struct handles *handles, const char *principal)
{
    struct editor editor = begin_edits(handles, 0);
    handles->tree.revision++;
    struct account *admin = accounts_get(&handles->accounts, TEXT(ADMINISTRATOR));
    editor_act_for(&editor, (struct actor){admin});
    char *line = memory_format("%s\n", principal);
    const char *path = ACL_DIRECTORY "/" ADMINISTRATOR;
    struct node *node = tree_find(&handles->tree, text_of(path));
    if (node != NULL)
        editor_write(&editor, node, contents_make(text_bytes(text_of(line))), admin, false);
    else
        found_node(&editor, admin, tree_find(&handles->tree, TEXT(ACL_DIRECTORY)), path, line);
    commit_edits(&editor, &handles->locks);
    free(line);
}

bool handles_load(struct handles *handles, struct bytes key, struct bytes value)
{
    return records_load(&handles->records, key, value);
}

bool handles_finish_load(struct handles *handles)
{
    return records_finish_load(&handles->records);
}

void handles_save(struct handles *handles, struct record_sink *sink)
{
    records_save(&handles->records, sink);
}

void handles_set_history_save_limit(struct handles *handles, size_t bytes)
{
    handles->archive.save_limit = bytes;
}

bool handles_history_is_saved(const struct handles *handles)
{
    return handles->archive.saved_end == handles->history.end;
}

size_t handles_unsaved_bytes(const struct handles *handles)
{
    return records_unsaved_bytes(&handles->records);
}

size_t handles_unsaved_records(const struct handles *handles)
{
    return records_unsaved_count(&handles->records);
}

bool handles_record_is_replicated(struct bytes key)
{
    return key.size == 0 ||
           (key.data[0] != RECORD_TRAIL_BLOCK && key.data[0] != RECORD_HISTORY_START &&
            key.data[0] != RECORD_HISTORY_CHUNK);
}

void handles_restore(struct handles *handles, uint64_t cell, uint64_t revision, uint32_t freeze_ms)
{
    forget_last_change(handles);
    handles->tree.cell = cell;
    handles->tree.revision = MAX(revision, handles->tree.revision + 1);
    history_forget(&handles->history);
    trail_free(&handles->trail);
    handles->archive.saved_first = 0;
    delays_set_freeze(&handles->delays, handles->tree.revision, freeze_ms);
    budget_replace_voters(&handles->budget, (voter_budget_array){0});
}

/* Changes. */

void handles_begin_batch(struct handles *handles)
{
    locks_begin_batch(&handles->locks);
}

enum pawl_status handles_change(struct handles *handles, const struct caller *caller,
                                const struct request *request, struct result *result,
                                struct refusal *refusal)
{
    struct change change = {
        .tree = &handles->tree,
        .accounts = &handles->accounts,
        .locks = &handles->locks,
        .editor = begin_edits(handles, caller->time_ms),
        .caller = caller,
        .asker = handle_table_asker(&handles->table, caller->session, caller->principal),
        .request = request,
        .result = result,
        .refusal = refusal,
        .storage = &handles->storage,
    };
    return handlers_apply(&change);
}

void handles_prefetch(const struct handles *handles, const struct text *paths, size_t count)
{
    path_index_prefetch(&handles->tree.paths, paths, count);
}

uint64_t handles_take_revision(struct handles *handles)
{
    (void)running_trail(handles);
    forget_last_change(handles);
    return ++handles->tree.revision;
}

void handles_bar_session(struct handles *handles, uint64_t session)
{
    handles_take_revision(handles);
    handle_table_bar_session(&handles->table, session);
}

void handles_audit_eviction(struct handles *handles, const struct caller *caller, uint64_t session,
                            struct text principal)
{
    struct editor editor = editor_begin(&handles->history, running_trail(handles), caller->time_ms);
    struct actor actor = {accounts_get(&handles->accounts, caller->principal), caller->session};
    editor_audit(&editor, &(struct trail_event){.type = PAWL_AUDIT_EVICTED,
                                                .actor = actor,
                                                .name = principal,
                                                .number = session});
}

void handles_clear_credentials(struct handles *handles, uint64_t session)
{
    struct session_resources *resources = handle_table_find_session(&handles->table, session);
    if (resources != NULL && resources->credentials != NULL)
        handle_table_set_credentials(&handles->table, resources,
                                     credentials_make((credential_array){0}));
}

void handles_end_session(struct handles *handles, uint64_t session, bool expired)
{
    handles_take_revision(handles);
    handle_table_end_session(&handles->table, session, expired);
}

bool handles_sweep(struct handles *handles, uint64_t session, uint32_t max_steps, uint64_t time_ms)
{
    struct editor editor = begin_edits(handles, time_ms);
    return commit_sweep(&editor, &handles->locks, session, max_steps);
}

void handles_end_delay(struct handles *handles, struct text path, uint64_t token, uint64_t time_ms)
{
    struct editor editor = begin_edits(handles, time_ms);
    if (locks_end_delay(&handles->locks, &editor, path, token))
        commit_edits(&editor, &handles->locks);
}

void handles_go_on(struct handles *handles, struct text path, uint64_t time_ms)
{
    struct editor editor = begin_edits(handles, time_ms);
    locks_go_on(&handles->locks, &editor, path);
    commit_edits(&editor, &handles->locks);
}

void handles_lapse(struct handles *handles, struct lapse lapse, uint64_t time_ms)
{
    struct editor editor = begin_edits(handles, time_ms);
    commit_lapse(&editor, &handles->locks, lapse);
}

struct consequences handles_consequences(const struct handles *handles)
{
    return outbox_consequences(&handles->outbox);
}

/* Containers and nodes with a time to live. */

uint64_t handles_next_lapse_ms(const struct handles *handles)
{
    return lapses_next_ms(&handles->lapses);
}

size_t handles_due_lapses(const struct handles *handles, uint64_t time_ms, struct lapse *lapses,
                          size_t most)
{
    return lapses_list_due(&handles->lapses, time_ms, lapses, most);
}

/* Reads. */

enum pawl_status handles_read(struct handles *handles, const struct caller *caller,
                              const struct request *request, struct result *result,
                              struct refusal *refusal)
{
    struct read read = {
        .tree = &handles->tree,
        .history = &handles->history,
        .trail = &handles->trail,
        .accounts = &handles->accounts,
        .locks = &handles->locks,
        .caller = caller,
        .asker = handle_table_asker(&handles->table, caller->session, caller->principal),
        .request = request,
        .result = result,
        .refusal = refusal,
        .storage = &handles->storage,
    };
    return handlers_read(&read);
}

uint64_t handles_revision(const struct handles *handles)
{
    return handles->tree.revision;
}

uint64_t handles_history_age(const struct handles *handles)
{
    return handles->history.recorded_bytes / (handles->history.max_bytes / 4 + 1);
}

uint64_t handles_base_revision(const struct handles *handles)
{
    return handles->tree.root->instance - 1;
}

uint64_t handles_edit_count(const struct handles *handles)
{
    return handles->history.recorded_count;
}

uint64_t handles_node_count(const struct handles *handles)
{
    return handles->tree.paths.count;
}

uint64_t handles_handle_count(const struct handles *handles, uint64_t session)
{
    if (session == 0) return handles->table.handle_count;
    const struct session_resources *resources = handle_table_find_session(&handles->table, session);
    return resources != NULL ? resources->handle_count : 0;
}

uint64_t handles_last_handle(const struct handles *handles, uint64_t session)
{
    const struct session_resources *resources = handle_table_find_session(&handles->table, session);
    return resources != NULL ? resources->last_handle : 0;
}

uint64_t handles_waiter_count(const struct handles *handles)
{
    return handles->locks.waiter_count;
}

uint64_t handles_freeze_token(const struct handles *handles)
{
    const struct running_delay *freeze = delays_freeze(&handles->delays);
    return freeze != NULL ? freeze->delay.token : 0;
}

uint64_t handles_report_session(struct handles *handles, uint64_t session, uint64_t from)
{
    forget_last_change(handles);
    return outbox_report_session(&handles->outbox,
                                 handle_table_find_session(&handles->table, session), from);
}

void handles_report_unfinished(struct handles *handles)
{
    forget_last_change(handles);
    delays_report(&handles->delays);
    locks_report_backlogs(&handles->locks);
}

/* Watches. */

size_t handles_changes_after(struct handles *handles, const struct watch_filter *filter,
                             uint64_t after, size_t max_bytes, struct notice *notice)
{
    struct asker asker = handle_table_asker(&handles->table, filter->session, filter->principal);
    return watch_fill_notice(&handles->index, filter, &asker, after, max_bytes,
                             &handles->storage.rows, notice);
}

bool handles_visit_changed(const struct handles *handles, uint64_t after, bool leaders,
                           path_visitor *visit, path_visitor *visit_new_acl, void *context)
{
    return watch_visit_edits(&handles->history, after, leaders, visit, visit_new_acl, context);
}

/* The cache. */

bool handles_any_caching(const struct handles *handles)
{
    return handles->table.caching_count > 0;
}

struct text handles_caching_path(const struct handles *handles, uint64_t session, uint64_t handle)
{
    return handle_table_caching_path(&handles->table, session, handle);
}

void handles_visit_caching(const struct handles *handles, uint64_t session, path_visitor *visit,
                           void *context)
{
    handle_table_visit_caching(&handles->table, session, visit, context);
}

enum write_set handles_visit_write_set(const struct handles *handles, uint64_t session,
                                       const struct request *request, path_visitor *visit,
                                       void *context)
{
    struct write_set_walk walk = {&handles->tree, &handles->table, session, visit, context};
    return handlers_write_set(&walk, request);
}

void handles_visit_sweep(const struct handles *handles, uint64_t session, uint32_t max_steps,
                         path_visitor *visit, void *context)
{
    struct write_set_walk walk = {&handles->tree, &handles->table, session, visit, context};
    write_set_of_sweep(&walk, max_steps);
}

void handles_visit_lapse(const struct handles *handles, struct text path, path_visitor *visit,
                         void *context)
{
    struct write_set_walk walk = {&handles->tree, &handles->table, 0, visit, context};
    write_set_of_lapse(&walk, path);
}

/* Principals. */

bool handles_is_administrator(const struct handles *handles, struct text principal)
{
    return acl_is_administrator(&handles->acls, principal);
}

bool handles_has_role(const struct handles *handles, enum role role, struct text principal)
{
    return acl_has_role(&handles->acls, role, principal);
}

uint64_t handles_acl_file_changes(const struct handles *handles)
{
    return handles->acls.file_changes;
}

bool handles_may_act_as(const struct handles *handles, enum role role, struct text principal)
{
    return acl_may_act_as(&handles->acls, role, principal);
}

uint32_t handles_root_openness(const struct handles *handles)
{
    return acl_openness(&handles->acls, handles->tree.root->now.acl);
}

bool handles_know(const struct handles *handles, struct text principal)
{
    return acls_know(&handles->acls, principal);
}

void handles_visit_mentions(const struct handles *handles,
                            void (*visit)(void *context, struct text principal), void *context)
{
    acls_visit_mentions(&handles->acls, visit, context);
}

uint64_t handles_mention_losses(const struct handles *handles)
{
    return handles->acls.losses;
}

void handles_revoke(struct handles *handles, struct text principal, uint64_t before_us)
{
    accounts_revoke(&handles->accounts, principal, before_us);
}

uint64_t handles_revoked_before_us(const struct handles *handles, struct text principal)
{
    const struct account *account = accounts_find(&handles->accounts, principal);
    return account != NULL ? account->revoked_before_us : 0;
}

bool handles_is_revoked(const struct handles *handles, struct text principal, uint64_t issued_us)
{
    return issued_us < handles_revoked_before_us(handles, principal);
}

struct pawl_quota handles_quota(const struct handles *handles, struct text principal)
{
    return quota_in_force(&handles->accounts, &handles->acls, principal,
                          accounts_find(&handles->accounts, principal));
}

uint64_t handles_quota_use_percent(const struct handles *handles)
{
    return quota_use_percent(&handles->accounts, &handles->acls);
}

/* The memory budget. */

uint64_t budget_state_bytes(const struct handles *handles)
{
    return handles->budget.used_bytes + handles->history.bytes + handles->trail.bytes;
}

bool budget_set(struct handles *handles, voter_budget_array voters)
{
    return budget_replace_voters(&handles->budget, voters);
}

voter_budget_array budget_voters(const struct handles *handles)
{
    return budget_list_voters(&handles->budget);
}

struct budget_report budget_report(const struct handles *handles)
{
    const struct budget *budget = &handles->budget;
    return (struct budget_report){budget->least.bytes, budget->used_bytes, budget->least.replica};
}

enum pawl_status budget_admit_session(struct handles *handles, struct text principal,
                                      struct refusal *refusal)
{
    return limits_check_session(&handles->acls, accounts_get(&handles->accounts, principal),
                                refusal);
}

void budget_add_session(struct handles *handles, struct text principal)
{
    account_charge(accounts_get(&handles->accounts, principal), (struct usage){.sessions = 1});
}

void budget_remove_session(struct handles *handles, struct text principal)
{
    account_refund(accounts_get(&handles->accounts, principal), (struct usage){.sessions = 1});
}

struct allowance budget_for_results(const struct handles *handles)
{
    return budget_result_allowance(&handles->budget);
}

struct allowance budget_for_watches(const struct handles *handles)
{
    return budget_watch_allowance(&handles->budget);
}
