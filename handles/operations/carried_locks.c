/* The locks of a carried session. It has one handle for each path that it locks. `lock` opens and
 * acquires that in one step, and `unlock` closes it. Any carrier may repeat either, or be late.
 *
 * A waiting claim's number is its *ask*: the revision of the latest `lock` for it. */
#include "common/api/carried.h"
#include "handles/operations/handle_changes.h"
#include "handles/operations/handlers.h"

/* It may be stale, or have no claim since it was denied at its turn. */
static enum pawl_status find_handle(const struct handle_table *table, uint64_t session,
                                    struct text path, struct handle **handle,
                                    struct refusal *refusal)
{
    *handle = handle_table_find(table, session, carried_handle(path));
    if (*handle == NULL || handle_node(*handle) == NULL || text_equal(handle_path(*handle), path))
        return PAWL_OK;
    return refuse(refusal, PAWL_INVALID,
                  "the session has a lock whose path has the same checksum: use another session");
}

static enum claim_state state_of(const struct handle *handle)
{
    return handle != NULL && handle_node(handle) != NULL ? handle->claim.state : CLAIM_NONE;
}

static void report_grant(const struct tree *tree, const struct handle *handle,
                         struct result_storage *storage, struct result *result)
{
    if (state_of(handle) != CLAIM_HOLDING) return;
    result->token = handle->claim.revision;
    result->sequencer = sequencer_of_holder(tree, handle, &storage->text);
}

static enum pawl_status ask_again(struct change *change, struct handle *handle)
{
    const struct request *request = change->request;
    struct claim *claim = &handle->claim;
    bool publishes = (request->flags & PAWL_PUBLISH) != 0;
    if (claim->mode != request->acquire.mode || claim->limit != request->acquire.limit ||
        handle->lock_delay_ms != request->acquire.lock_delay_ms || claim->publishes != publishes ||
        (publishes && !bytes_equal(contents_bytes(claim->value), request->contents)))
        return refuse(change->refusal, PAWL_LOCK_MISMATCH,
                      "the session holds or waits for %.*s with another mode, limit, value or "
                      "lock-delay: release it first",
                      TEXT_ARGUMENTS(request->path));
    if (claim->state == CLAIM_WAITING) {
        claim->number = change->tree->revision;
        handle_table_mark_unsaved(change->locks->table, handle, false);
    }
    report_grant(change->tree, handle, change->storage, change->result);
    return PAWL_OK;
}

enum pawl_status apply_lock(struct change *change)
{
    const struct request *request = change->request;
    struct handle_table *table = change->locks->table;
    uint64_t session = change->caller->session;
    struct handle *handle;
    RETURN_IF_FAILED(find_handle(table, session, request->path, &handle, change->refusal));
    if (state_of(handle) != CLAIM_NONE) return ask_again(change, handle);

    /* The node is what pawl_lock would make. */
    struct request open = {
        .method = METHOD_OPEN,
        .handle = carried_handle(request->path),
        .path = request->path,
        .flags = PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS | PAWL_DIRECTORY,
        .lifetime = PAWL_EPHEMERAL,
        .open.lock_delay_ms = request->acquire.lock_delay_ms,
    };
    struct node *node;
    RETURN_IF_FAILED(open_find_node(change, &open, &node));
    /* Adding a handle cannot be undone, so the checks are given a likeness of it. */
    struct handle likeness = {.owner = handle_table_get_session(table, session),
                              .group = &(struct handle_group){.node = node}};
    RETURN_IF_FAILED(acquire_check(change, &likeness, handle == NULL));

    if (handle != NULL && handle_node(handle) == NULL) {
        locks_close_handle(change->locks, &change->editor, handle);
        handle = NULL;
    }
    if (handle == NULL) handle = open_add_handle(change, &open, node);
    handle->lock_delay_ms = open.open.lock_delay_ms;
    acquire_claim(change, handle, change->result->revision);
    report_grant(change->tree, handle, change->storage, change->result);
    return PAWL_OK;
}

enum pawl_status apply_unlock(struct change *change)
{
    const struct request *request = change->request;
    struct handle *handle;
    RETURN_IF_FAILED(find_handle(change->locks->table, change->caller->session, request->path,
                                 &handle, change->refusal));
    enum claim_state state = state_of(handle);
    uint64_t token = request->unlock.token;
    if (token != 0 && (state != CLAIM_HOLDING || handle->claim.revision != token))
        return refuse(change->refusal, PAWL_NOT_HOLDER,
                      "the session does not hold %.*s with token %" PRIu64,
                      TEXT_ARGUMENTS(request->path), token);
    /* The caller may have learnt of the grant through another carrier, or be waiting at one. */
    bool is_asked_again = state == CLAIM_WAITING && request->unlock.ask != 0 &&
                          handle->claim.number > request->unlock.ask;
    if (token == 0 && (state == CLAIM_HOLDING || is_asked_again))
        report_grant(change->tree, handle, change->storage, change->result);
    else if (handle != NULL)
        locks_close_handle(change->locks, &change->editor, handle);
    return PAWL_OK;
}

enum pawl_status read_claim(const struct read *read)
{
    struct handle *handle;
    RETURN_IF_FAILED(find_handle(read->locks->table, read->caller->session, read->request->path,
                                 &handle, read->refusal));
    report_grant(read->tree, handle, read->storage, read->result);
    read->result->more = state_of(handle) == CLAIM_WAITING;
    return PAWL_OK;
}
