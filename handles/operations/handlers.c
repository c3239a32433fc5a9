#include "handles/operations/handlers.h"

#include "handles/operations/commit.h"

const struct handler handlers[METHOD_COUNT] = {
    [METHOD_OPEN] = {apply_open, write_set_of_open},
    [METHOD_CLOSE] = {apply_close, write_set_of_close},
    [METHOD_CREATE] = {apply_create, write_set_of_create},
    [METHOD_SET] = {apply_set, write_set_of_set},
    [METHOD_DELETE] = {apply_delete, write_set_of_delete},
    [METHOD_ACQUIRE] = {apply_acquire, write_set_of_claim},
    [METHOD_RELEASE] = {apply_release, write_set_of_claim},
    [METHOD_LOCK] = {apply_lock, write_set_of_create},
    [METHOD_UNLOCK] = {apply_unlock, write_set_of_delete},
    [METHOD_WITHDRAW] = {apply_withdraw, write_set_nothing},
    [METHOD_SET_SEQUENCER] = {apply_set_sequencer, write_set_nothing,
                              .takes_stale_sequencer = true},
    [METHOD_SET_ACL] = {apply_set_acl, write_set_of_set_acl},
    [METHOD_EDIT_ACLS] = {apply_edit_acls, write_set_everything},
    [METHOD_TRANSACT] = {apply_transact, write_set_of_transact},
    [METHOD_SET_QUOTA] = {apply_set_quota, write_set_nothing},
    [METHOD_REVOKE] = {apply_revoke, write_set_nothing},
    [METHOD_IDENTIFY] = {apply_identify, write_set_of_identify},
    [METHOD_SET_COUNTERS] = {apply_set_counters, write_set_of_set_counters},

    [METHOD_READ] = {.read = read_several},
    [METHOD_GET] = {.read = read_get},
    [METHOD_STAT] = {.read = read_stat},
    [METHOD_LIST] = {.read = read_list},
    [METHOD_GET_ACL] = {.read = read_get_acl},
    [METHOD_CHECK] = {.read = read_check},
    [METHOD_CLAIM] = {.read = read_claim},
    [METHOD_LEADER] = {.read = read_leader},
    [METHOD_LOCKS] = {.read = read_locks},
    [METHOD_QUOTAS] = {.read = read_quotas},
    [METHOD_WATCH] = {.read = read_watch},
    [METHOD_AUDIT] = {.read = read_audit},
    [METHOD_WHOAMI] = {.read = read_whoami},
};

static enum pawl_status apply(struct change *change)
{
    const struct request *request = change->request;
    const struct handler *handler = &handlers[request->method];
    if (request->sequencer.size > 0 && !handler->takes_stale_sequencer &&
        locks_find_grant(change->tree, request->sequencer) == NULL)
        return refuse_stale_sequencer(change->refusal);
    if (handler->apply == NULL)
        return refuse(change->refusal, PAWL_UNSUPPORTED, "that method is not a change");
    return handler->apply(change);
}

enum pawl_status handlers_apply(struct change *change)
{
    const struct budget *budget = change->accounts->budget;
    change->account = accounts_get(change->accounts, change->caller->principal);
    editor_act_for(&change->editor, (struct actor){change->account, change->caller->session});
    change->used_before = change->account->used;
    change->cell_bytes_before = budget->used_bytes;
    size_t unsaved_before = change->tree->unsaved->count;
    uint64_t revision = ++change->tree->revision;
    *change->result = (struct result){.revision = revision};

    enum pawl_status status = apply(change);
    if (status == PAWL_OK) {
        commit_edits(&change->editor, change->locks);
        return PAWL_OK;
    }
    editor_roll_back(&change->editor);
    /* The handler refused before it did anything that the editor cannot undo. */
    INVARIANT(change->tree->revision == revision && change->locks->outbox->notices.size == 0);
    INVARIANT(budget->used_bytes == change->cell_bytes_before &&
              change->tree->unsaved->count == unsaved_before);
    change->tree->revision--;
    *change->result = (struct result){0};
    return status;
}

enum pawl_status handlers_read(const struct read *read)
{
    *read->result = (struct result){.revision = read->tree->revision};
    read->storage->rows.size = 0;
    read->storage->text.size = 0;
    const struct handler *handler = &handlers[read->request->method];
    if (handler->read == NULL)
        return refuse(read->refusal, PAWL_UNSUPPORTED, "that method is not a read of nodes");
    return handler->read(read);
}

enum write_set handlers_write_set(const struct write_set_walk *walk, const struct request *request)
{
    const struct handler *handler = &handlers[request->method];
    return handler->apply != NULL ? handler->write_set(walk, request) : WRITE_SET_VISITED;
}
