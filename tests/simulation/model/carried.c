/* Carried sessions: their locks by path, and their keys. No seed reaches the limits on keys, or
 * uses one key for two requests. */
#include "common/api/carried.h"

#include "tests/simulation/model/parts.h"

struct model_handle *model_handle_at(const struct model_session *session, struct text path)
{
    for (size_t i = 0; i < session->handles.count; i++)
        if (text_equal(session->handles.items[i]->path->text, path))
            return session->handles.items[i];
    return NULL;
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t one = (*(struct model_handle *const *)left)->number;
    uint64_t other = (*(struct model_handle *const *)right)->number;
    return (one > other) - (one < other);
}

static uint64_t lock_afresh(struct model *model, struct model_session *session,
                            const struct request *request, struct model_handle **made)
{
    struct request open = {METHOD_OPEN,
                           .handle = carried_handle(request->path),
                           .path = request->path,
                           .flags =
                               PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS | PAWL_DIRECTORY,
                           .lifetime = PAWL_EPHEMERAL,
                           .open.lock_delay_ms = request->acquire.lock_delay_ms};
    uint64_t refusals = changes_try_open(model, session, &open, &(struct result){0});
    if (refusals != 0) return refusals;
    struct model_handle *handle = *made = session->handles.items[session->handles.count - 1];
    struct request acquire = *request;
    acquire.method = METHOD_ACQUIRE;
    acquire.handle = open.handle;
    refusals = locks_try_acquire(model, handle, &acquire);
    if (refusals != 0) {
        VECTOR_DROP(session->handles, handle);
        VECTOR_DROP(handle->path->open, handle);
        model->totals.handles--;
    }
    /* A sweep takes them in this order. */
    qsort(session->handles.items, session->handles.count, sizeof(struct model_handle *),
          compare_numbers);
    return refusals;
}

uint64_t carried_try_lock(struct model *model, struct model_session *session,
                          const struct request *request, struct result *result)
{
    struct model_handle *former = model_handle_at(session, request->path), *handle = former;
    if (former != NULL && former->claim != MODEL_UNCLAIMED) {
        bool publishes = (request->flags & PAWL_PUBLISH) != 0;
        if (former->mode != request->acquire.mode || former->limit != request->acquire.limit ||
            former->lock_delay_ms != request->acquire.lock_delay_ms ||
            former->publishes != publishes ||
            (publishes && !bytes_equal(former->value, request->contents)))
            return REFUSAL(PAWL_LOCK_MISMATCH);
    } else {
        uint64_t refusals = lock_afresh(model, session, request, &handle);
        if (refusals != 0) return refusals;
        if (former != NULL) locks_close(model, former);
    }
    handle->ask = result->revision;
    if (handle->claim == MODEL_HOLDING) result->token = handle->token;
    return 0;
}

uint64_t carried_try_unlock(struct model *model, const struct model_session *session,
                            const struct request *request)
{
    struct model_handle *handle = model_handle_at(session, request->path);
    uint64_t held = handle != NULL && handle->claim == MODEL_HOLDING ? handle->token : 0;
    if (request->unlock.token != held)
        return REFUSAL_IF(request->unlock.token != 0, PAWL_NOT_HOLDER);
    bool is_wanted = handle != NULL && handle->claim == MODEL_WAITING && request->unlock.ask != 0 &&
                     handle->ask > request->unlock.ask;
    if (handle != NULL && !is_wanted) locks_close(model, handle);
    return 0;
}

static uint64_t begin(struct model *model, const struct model_session *carrier,
                      const struct request *request)
{
    struct model_session *session =
        model_open_session(model, carrier->account->principal, request->begin.lease_ms, 0);
    if (session == NULL) return REFUSAL(PAWL_OVER_LIMIT);
    session->is_carried = true;
    session->secret = model_keep(model, request->carried.secret);
    return 0;
}

static bool leaves_key_unused(const struct request *request, const struct result *result)
{
    if (request->method == METHOD_LOCK) return result->token == 0;
    return request->carried.provisional && result->nodes.items[0].stat.instance == 0;
}

uint64_t carried_change(struct model *model, const struct model_session *carrier,
                        const struct request *request, struct result *result)
{
    bool lets_go = request->method == METHOD_END || request->method == METHOD_UNLOCK;
    if (carrier->evicted && !lets_go) return REFUSAL(PAWL_SESSION_EVICTED);
    if (request->method == METHOD_BEGIN) return begin(model, carrier, request);
    struct model_session *session = model_session(model, request->carried.session);
    if (session == NULL || !session->is_carried || session->state != MODEL_LIVE ||
        !bytes_equal(session->secret, request->carried.secret) || (session->evicted && !lets_go))
        return REFUSAL(PAWL_SESSION_GONE);
    if (session->account != carrier->account) return REFUSAL(PAWL_DENIED);
    if (request->method == METHOD_END)
        return changes_apply(model, session, &(struct request){METHOD_CLOSE_SESSION}, result);

    struct bytes key = request->carried.key;
    for (const struct model_key *used = session->keys; used != NULL; used = used->next) {
        if (!bytes_equal(used->key, key)) continue;
        model->repeated_keys++;
        return used->refusals;
    }
    uint64_t refusals = changes_apply(model, session, request, result);
    if (key.size == 0 || (refusals == 0 && leaves_key_unused(request, result))) return refusals;
    struct model_key *used = decoder_allocate(&model->memory, sizeof *used);
    *used = (struct model_key){model_keep(model, key), refusals, session->keys};
    session->keys = used;
    return refusals;
}
