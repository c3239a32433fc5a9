/* Handles, locks, sequencers and lock-delays. */
#include "common/api/sequencer.h"
#include "tests/simulation/model/parts.h"

struct text model_sequencer(struct model *model, const struct model_handle *holder)
{
    struct sequencer sequencer = {model->cell, paths_now(holder->path)->stat.instance, holder->mode,
                                  holder->token, holder->path->text};
    model->text.size = 0;
    sequencer_write(&model->text, &sequencer);
    return bytes_text(buffer_bytes(&model->text));
}

static struct model_handle *find_grant(struct model *model, struct text sequencer)
{
    /* The path comes last, and the model's paths need no escapes. */
    size_t start = sequencer.size;
    while (start > 0 && sequencer.data[start - 1] != ':') start--;
    const struct model_path *path =
        paths_find(model, bytes_text(bytes_after(text_bytes(sequencer), start)));
    for (size_t i = 0; path != NULL && i < path->holders.count; i++) {
        struct model_handle *holder = path->holders.items[i];
        if (holder->session->state == MODEL_LIVE &&
            text_equal(model_sequencer(model, holder), sequencer))
            return holder;
    }
    return NULL;
}

bool locks_sequencer_stands(struct model *model, struct text sequencer)
{
    return find_grant(model, sequencer) != NULL;
}

uint64_t locks_try_withdraw(struct model *model, const struct model_session *session,
                            struct text sequencer)
{
    struct model_handle *holder = find_grant(model, sequencer);
    if (holder->session->account != session->account) return REFUSAL(PAWL_DENIED);
    if (holder->publishes) paths_announce(model, holder->path, PAWL_VACATED, holder->token);
    holder->publishes = false;
    return 0;
}

struct model_handle *model_handle(const struct model_session *session, uint64_t number)
{
    for (size_t i = 0; i < session->handles.count; i++)
        if (session->handles.items[i]->number == number) return session->handles.items[i];
    return NULL;
}

uint64_t locks_use_handle(struct model *model, const struct model_session *session, uint64_t number,
                          uint32_t flags, struct model_handle **handle)
{
    struct model_handle *found = *handle = model_handle(session, number);
    if (found == NULL) return REFUSAL(PAWL_HANDLE_CLOSED);
    return REFUSAL_IF(found->stale, PAWL_NODE_DELETED) |
           REFUSAL_IF((flags & ~found->flags) != 0, PAWL_WRONG_MODE) |
           REFUSAL_IF(found->sequencer.size > 0 && !locks_sequencer_stands(model, found->sequencer),
                      PAWL_STALE_SEQUENCER);
}

static bool is_barred(const struct model_handle *handle)
{
    return handle->session->state != MODEL_LIVE || handle->session->evicted;
}

static bool fits(const struct model_path *path, enum pawl_lock_mode mode, uint32_t limit)
{
    for (size_t i = 0; i < path->holders.count; i++)
        if (mode == PAWL_EXCLUSIVE || path->holders.items[i]->mode == PAWL_EXCLUSIVE) return false;
    return path->delays.count == 0 && (limit == 0 || path->holders.count < limit);
}

static void grant(struct model *model, struct model_handle *handle)
{
    struct model_path *path = handle->path;
    if (path->holders.count == 0) paths_edit(model, path)->stat.lock_generation++;
    handle->claim = MODEL_HOLDING;
    handle->warned = false;
    handle->token = model->totals.revision;
    VECTOR_PUSH(path->holders, handle);
    audit_note_grant(model, handle, PAWL_AUDIT_GRANTED);
    if (handle->publishes) {
        struct model_actor former = model->actor;
        model->actor = audit_actor(handle->session);
        model->writer = handle->session->account;
        nodes_overwrite(model, path, handle->value);
        paths_announce(model, path, PAWL_ELECTED, handle->token);
        model->actor = former;
    }
    model->hooks.on_grant(model->hooks.context, handle);
}

static void unclaim(struct model *model, struct model_handle *handle)
{
    if (handle->claim == MODEL_HOLDING) {
        audit_note_grant(model, handle,
                         handle->session->expired ? PAWL_AUDIT_EXPIRED : PAWL_AUDIT_RELEASED);
        model->hooks.on_grant_end(model->hooks.context, handle);
        VECTOR_DROP(handle->path->holders, handle);
    } else if (handle->claim == MODEL_WAITING) {
        VECTOR_DROP(handle->path->waiters, handle);
        model->totals.waiters--;
    }
    handle->claim = MODEL_UNCLAIMED;
}

static uint64_t forbid_locking(const struct model *model, const struct model_handle *handle)
{
    const struct model_version *now = paths_now(handle->path);
    return nodes_forbid(model, handle->session, now->acl.write) |
           lists_forbid(model, handle->session, now, PAWL_MAY_WRITE);
}

void model_begin_batch(struct model *model)
{
    model->steps_left = model->batch_steps;
}

void model_begin_entry(struct model *model)
{
    uint32_t least = 1 + model->batch_steps / 256;
    if (model->steps_left < least) model->steps_left = least;
}

static bool take_step(struct model *model)
{
    if (model->cell_version < 2) return true;
    if (model->steps_left == 0) return false;
    model->steps_left--;
    return true;
}

static void warn_holders(struct model *model, const struct model_path *path)
{
    for (size_t i = 0; i < path->holders.count; i++) {
        struct model_handle *holder = path->holders.items[i];
        if ((holder->flags & PAWL_CONFLICTS) != 0 && !holder->warned)
            holder->warned = take_step(model);
    }
}

static bool must_wait(const struct model_handle *first)
{
    return !fits(first->path, first->mode, first->limit) || queues_lack_item(first);
}

bool model_keeps_waiter(const struct model *model)
{
    for (const struct model_path *path = model->paths; path != NULL; path = path->hh.next)
        if (path->waiters.count > 0 && !is_barred(path->waiters.items[0]) &&
            !must_wait(path->waiters.items[0]))
            return true;
    return false;
}

static void serve_queue(struct model *model, struct model_path *path)
{
    while (path->waiters.count > 0) {
        struct model_handle *first = path->waiters.items[0];
        if (!is_barred(first) && must_wait(first)) {
            warn_holders(model, path);
            return;
        }
        if (!take_step(model)) return;
        unclaim(model, first);
        if (is_barred(first)) continue;
        if (forbid_locking(model, first) != 0) {
            first->was_denied = true;
            continue;
        }
        model->totals.revision++;
        grant(model, first);
    }
}

uint64_t locks_try_acquire(struct model *model, struct model_handle *handle,
                           const struct request *request)
{
    struct model_path *path = handle->path;
    const struct model_version *now = paths_now(path);
    bool at_once =
        fits(path, request->acquire.mode, request->acquire.limit) && !queues_lack_item(handle);
    uint64_t refusals =
        forbid_locking(model, handle) | queues_forbid_waiting(model, handle) |
        REFUSAL_IF(handle->claim != MODEL_UNCLAIMED, PAWL_INVALID) |
        REFUSAL_IF(now->stat.owner != 0 && now->stat.owner != handle->session->id, PAWL_DENIED);
    if (model->cell_version >= 2 && path->waiters.count > 64) at_once = false;
    for (size_t i = 0; i < path->open.count; i++) {
        const struct model_handle *other = path->open.items[i];
        if (other->claim == MODEL_WAITING && !is_barred(other)) at_once = false;
        refusals |= REFUSAL_IF(other->claim != MODEL_UNCLAIMED && other->mode == PAWL_SHARED &&
                                   request->acquire.mode == PAWL_SHARED &&
                                   other->limit != request->acquire.limit,
                               PAWL_LOCK_MISMATCH);
    }
    refusals |= REFUSAL_IF(!at_once && (request->flags & PAWL_TRY) != 0, PAWL_LOCK_HELD);
    if (refusals == 0) refusals = weights_check(model, handle->session, request);
    if (refusals != 0) return refusals;

    handle->mode = request->acquire.mode;
    handle->limit = request->acquire.limit;
    handle->publishes = (request->flags & PAWL_PUBLISH) != 0;
    handle->value = model_keep(model, request->contents);
    if (at_once) {
        grant(model, handle);
    } else {
        handle->claim = MODEL_WAITING;
        VECTOR_PUSH(path->waiters, handle);
        model->totals.waiters++;
    }
    serve_queue(model, path);
    return 0;
}

void locks_let_go(struct model *model, struct model_handle *handle)
{
    if (handle->claim == MODEL_HOLDING && handle->publishes)
        paths_announce(model, handle->path, PAWL_VACATED, handle->token);
    unclaim(model, handle);
    serve_queue(model, handle->path);
}

static void begin_delay(struct model *model, const struct model_handle *holder)
{
    struct model_delay *delay = decoder_allocate(&model->memory, sizeof *delay);
    *delay = (struct model_delay){
        holder->path,          holder->token,    holder->session->id,     holder->mode,
        holder->lock_delay_ms, model->true_time, model->cell_version >= 2};
    VECTOR_PUSH(holder->path->delays, delay);
}

void locks_close(struct model *model, struct model_handle *handle)
{
    if (handle->claim == MODEL_HOLDING && handle->session->expired && handle->lock_delay_ms > 0)
        begin_delay(model, handle);
    if (handle->claim != MODEL_UNCLAIMED) locks_let_go(model, handle);
    VECTOR_DROP(handle->session->handles, handle);
    model->totals.handles--;
    for (size_t i = 0; i < handle->path->untold.count; i++)
        if (handle->path->untold.items[i] == handle) VECTOR_DROP(handle->path->untold, handle);
    if (handle->stale) return;
    VECTOR_DROP(handle->path->open, handle);
    nodes_remove_if_unused(model, handle->path);
}

static void tell_stale(struct model *model, struct model_path *path)
{
    while (path->untold.count > 0 && take_step(model)) {
        struct model_handle *first = path->untold.items[0];
        first->pays_for_wait = false;
        VECTOR_DROP(path->untold, first);
    }
}

void locks_make_stale(struct model *model, struct model_path *path)
{
    if (path->open.count == 0) return;
    for (size_t i = 0; i < path->open.count; i++) {
        struct model_handle *handle = path->open.items[i];
        handle->pays_for_wait = handle->claim == MODEL_WAITING;
        unclaim(model, handle);
        handle->stale = true;
        VECTOR_PUSH(path->untold, handle);
    }
    path->open.count = 0;
    tell_stale(model, path);
}

void model_go_on(struct model *model, struct text text)
{
    struct model_path *path = paths_find(model, text);
    model->totals.revision++;
    serve_queue(model, path);
    tell_stale(model, path);
    paths_commit(model);
}

struct model_delay *model_delay(const struct model *model, struct text text, uint64_t token)
{
    const struct model_path *path = paths_find(model, text);
    for (size_t i = 0; path != NULL && i < path->delays.count; i++)
        if (path->delays.items[i]->token == token) return path->delays.items[i];
    return NULL;
}

void model_end_delay(struct model *model, struct model_delay *delay)
{
    model->totals.revision++;
    VECTOR_DROP(delay->path->delays, delay);
    serve_queue(model, delay->path);
    paths_commit(model);
}
