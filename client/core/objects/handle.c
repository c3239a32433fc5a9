#include "client/core/objects/handle.h"

#include <stdio.h>
#include <stdlib.h>

static int compare_handles(const struct client_handle *left, const struct client_handle *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_GENERATE(client_handles, client_handle, node, compare_handles)

/* NULL if it has been closed. */
static struct client_handle *find(struct session_handles *handles, uint64_t id)
{
    struct client_handle key;
    key.id = id;
    return RB_FIND(client_handles, &handles->by_id, &key);
}

static struct client_runtime *runtime_of(const struct client_handle *handle)
{
    return handle->handles->session->sessions->runtime;
}

static void make_stale(struct client_handle *handle, struct failure cause)
{
    handle->stale = cause.status;
    handle->why_stale = text_copy(cause.message);
    client_cache_drop(handle->handles->cache, handle->cached);
}

void client_handle_invalidate(struct client_handle *handle, struct failure cause)
{
    client_lock_forget(&handle->lock, cause);
    if (handle->stale != PAWL_OK) return;
    make_stale(handle, cause);
    handle_events_emit(&handle->events,
                       (struct client_event){.type = PAWL_EVENT_INVALID, .status = cause.status});
}

static void free_handle(struct client_handle *handle)
{
    client_lock_forget(&handle->lock, client_failure(PAWL_HANDLE_CLOSED, "the handle was closed"));
    client_cache_drop(handle->handles->cache, handle->cached);
    handle_events_unwatch(&handle->events);
    RB_REMOVE(client_handles, &handle->handles->by_id, handle);
    free(handle->why_stale);
    free(handle->path);
    free(handle);
}

void client_handles_free(struct session_handles *handles)
{
    while (!RB_EMPTY(&handles->by_id)) free_handle(RB_ROOT(&handles->by_id));
}

struct client_handle *client_handles_open(struct session_handles *handles,
                                          const struct request *open,
                                          const struct handle_settings *settings,
                                          struct client_ticket ticket, uint64_t now_ms)
{
    struct failure obstacle = client_session_obstacle(handles->session, now_ms);
    /* Only the resume's answer says which numbers are free. */
    if (handles->session->target != 0)
        obstacle = client_failure(PAWL_INVALID, "wait for the resume before opening a handle");
    struct client_handle *handle = memory_allocate(sizeof *handle);
    char *path = text_copy(open->path);
    *handle = (struct client_handle){
        .handles = handles,
        .id = ++handles->last_id,
        .path = path,
        .caching = (open->flags & PAWL_CACHE) != 0,
        .events = {handles->watches, settings->context, settings->events, path},
        .lock = {handles->session, &handle->events},
    };
    RB_INSERT(client_handles, &handles->by_id, handle);

    struct request request = *open;
    request.handle = handle->id;
    if ((settings->events & PAWL_EVENT_CONFLICT) != 0) request.flags |= PAWL_CONFLICTS;
    struct refusal refusal;
    if (request_validate(&request, &refusal) != PAWL_OK) obstacle = refusal.failure;
    if (obstacle.status == PAWL_OK) {
        client_queue_add(&handles->session->queue, &request, TEXT(""), ticket);
    } else {
        make_stale(handle, obstacle);
        client_ticket_fail(runtime_of(handle), ticket, obstacle);
    }
    return handle;
}

static void on_opened(struct client_handle *handle, const struct client_outcome *outcome)
{
    if (handle->stale != PAWL_OK) return;
    if (outcome->failure.status != PAWL_OK) {
        make_stale(handle, outcome->failure);
        return;
    }
    struct text path = outcome->result.path;
    if (path.size > 0 && !text_equal(path, text_of(handle->path))) {
        free(handle->path);
        handle->events.path = handle->path = text_copy(path);
    }
    handle_events_watch(&handle->events, outcome->result.revision + 1);
}

void client_handles_on_send(struct session_handles *handles, struct queued_call *call)
{
    call->cache_drops = handles->cache->drops;
    if (call->call.method != METHOD_DELETE) return;
    struct client_handle *handle = find(handles, call->handle);
    if (handle != NULL) handle->deletion = MAX(handle->deletion, call->number);
}

/* For an acquire that its handle no longer waits for. A release or a close is queued behind it, or
 * the handle is stale, so this only tells the caller how it went. */
static void settle_undone_acquire(struct session_handles *handles,
                                  const struct client_handle *handle, struct client_call *call,
                                  const struct client_outcome *outcome)
{
    bool granted = outcome->result.token != 0;
    if (outcome->failure.status != PAWL_OK || (granted && handles->session->phase == SESSION_SAFE))
        client_call_finish(call, outcome);
    else if (granted)
        client_call_fail(call, client_failure(PAWL_IN_DOUBT, NULL));
    else if (handle == NULL)
        client_call_fail(call, client_failure(PAWL_HANDLE_CLOSED, "the handle was closed"));
    else if (handle->stale != PAWL_OK)
        client_call_fail(call, client_failure(handle->stale, handle->why_stale));
    else
        client_call_fail(call, client_failure(PAWL_TIMED_OUT, "the wait was given up"));
}

static void cache_outcome(struct client_handle *handle, const struct queued_call *call,
                          const struct client_outcome *outcome)
{
    const struct client_session *session = handle->handles->session;
    struct session_cache *cache = handle->handles->cache;
    if (call->cache_drops == cache->drops && session->phase == SESSION_SAFE && !session->evicted &&
        handle->stale == PAWL_OK)
        client_cache_store(cache, &handle->cached, handle->path, call->call.note, outcome);
}

void client_handles_settle(struct session_handles *handles, struct queued_call *call,
                           const struct client_outcome *outcome)
{
    enum method method = call->call.method;
    /* A delete ends its handle's lock whether or not anyone still waits to hear of it. */
    if (call->call.finished && method != METHOD_DELETE) return;
    struct client_handle *handle = find(handles, call->handle);
    enum pawl_status status = outcome->failure.status;
    struct client_outcome instead;
    if (method == METHOD_CLOSE && status != PAWL_POISONED) {
        instead =
            (struct client_outcome){.method = method, .result.revision = outcome->result.revision};
        outcome = &instead;
    } else if (handle != NULL && status == PAWL_HANDLE_CLOSED && handle->stale != PAWL_OK) {
        /* The cell knows only that the handle is not open; we know why the open failed. */
        instead = (struct client_outcome){
            .method = method, .failure = client_failure(handle->stale, handle->why_stale)};
        outcome = &instead;
    }
    if (method == METHOD_ACQUIRE) {
        if (handle != NULL && handle->lock.acquire == call)
            client_lock_on_answer(&handle->lock, outcome);
        else
            settle_undone_acquire(handles, handle, &call->call, outcome);
        return;
    }
    if (handle != NULL && method == METHOD_OPEN) on_opened(handle, outcome);
    if (handle != NULL && call->caching) cache_outcome(handle, call, outcome);
    bool deleted = status == PAWL_NODE_DELETED || (status == PAWL_OK && method == METHOD_DELETE);
    if (handle != NULL && deleted)
        client_handle_invalidate(handle, client_failure(PAWL_NODE_DELETED, NULL));
    client_call_finish(&call->call, outcome);
}

void client_handles_on_notice(struct session_handles *handles, const struct notice *notice)
{
    struct client_handle *handle = find(handles, notice->handle);
    if (handle == NULL) return;
    if (notice->type == NOTICE_INVALID)
        client_handle_invalidate(handle, client_failure(PAWL_NODE_DELETED, NULL));
    else
        client_lock_on_notice(&handle->lock, notice);
}

void client_handle_poison(struct client_handle *handle, uint64_t now_ms)
{
    runtime_of(handle)->now_ms = now_ms;
    handle->poisoned = true;
    client_lock_give_up(&handle->lock, client_failure(PAWL_POISONED, NULL));
    client_queue_poison(&handle->handles->session->queue, handle->id);
}

enum pawl_status client_handle_holding(struct client_handle *handle, uint64_t *token,
                                       struct text *sequencer, uint64_t now_ms)
{
    struct client_session *session = handle->handles->session;
    runtime_of(handle)->now_ms = now_ms;
    client_session_check_lease(session);
    if (handle->stale != PAWL_OK) return handle->stale;
    if (handle->lock.token == 0 || handle->lock.acquire != NULL) return PAWL_NOT_HOLDER;
    if (token != NULL) *token = handle->lock.token;
    if (sequencer != NULL) *sequencer = text_of(handle->lock.sequencer);
    /* A delete may apply long before its answer comes. Another client can then create the node
     * again and lock it, whatever our lease says. */
    bool deleting = handle->deletion > session->queue.confirmed;
    return session->phase == SESSION_SAFE && !deleting ? PAWL_OK : PAWL_IN_DOUBT;
}

bool client_handle_next_event(struct client_handle *handle, struct client_event *event)
{
    return handle_events_next(&handle->events, handle->stale != PAWL_OK, event);
}

static void close_handle(struct client_handle *handle, struct client_ticket ticket)
{
    struct client_session *session = handle->handles->session;
    struct request request = {.method = METHOD_CLOSE, .handle = handle->id};
    if (session->phase == SESSION_ENDED)
        client_ticket_fail(runtime_of(handle), ticket, (struct failure){0});
    else
        client_queue_add(&session->queue, &request, TEXT(""), ticket);
    free_handle(handle);
}

static struct failure handle_obstacle(const struct client_handle *handle, enum method method)
{
    if (handle->poisoned) return client_failure(PAWL_POISONED, NULL);
    if (handle->stale != PAWL_OK) return client_failure(handle->stale, handle->why_stale);
    if (method == METHOD_ACQUIRE && (handle->lock.acquire != NULL || handle->lock.token != 0))
        return client_failure(PAWL_INVALID, "this handle already holds the lock or waits for it: "
                                            "release it first, or open another handle");
    return (struct failure){0};
}

/* Asks for a cacheable answer where one can be had, and spells out a child's path in `path`. */
static enum pawl_status prepare_read(const struct client_handle *handle, struct request *request,
                                     char path[2 * PAWL_MAX_PATH], struct refusal *refusal)
{
    if (request->method != METHOD_GET && request->method != METHOD_STAT) return PAWL_OK;
    bool caching = handle->caching && request->at_revision == 0;
    if (caching) request->flags |= PAWL_CACHE;
    struct text child = request->path;
    if (child.size == 0) return PAWL_OK;
    if (!caching || memchr(child.data, '/', child.size) != NULL)
        return refuse(refusal, PAWL_INVALID,
                      "`child` is one name, for a read of the present through a handle opened "
                      "with PAWL_CACHE");
    snprintf(path, (size_t)2 * PAWL_MAX_PATH, "%s/%.*s",
             handle->path[1] != '\0' ? handle->path : "", TEXT_ARGUMENTS(child));
    request->path = text_of(path);
    return PAWL_OK;
}

/* Unlike other changes, an acquire that has left still ends at its deadline: a release undoes it.
 */
static void on_acquire_deadline(struct client_call *call)
{
    struct queued_call *acquire = CONTAINER_OF(call, struct queued_call, call);
    struct client_handle *handle = find(call->owner, acquire->handle);
    struct failure failure = client_failure(PAWL_TIMED_OUT, "the wait for the lock ran out");
    if (acquire->number == 0)
        client_queue_on_deadline(call);
    else if (handle != NULL && handle->lock.acquire == acquire)
        client_lock_give_up(&handle->lock, failure);
    else
        client_call_fail(call, failure);
}

static void submit(struct client_handle *handle, const struct request *original,
                   struct client_ticket ticket)
{
    struct call_queue *queue = &handle->handles->session->queue;
    struct request request = *original;
    request.handle = handle->id;
    char path[2 * PAWL_MAX_PATH];
    struct refusal refusal;
    if (prepare_read(handle, &request, path, &refusal) != PAWL_OK ||
        request_validate(&request, &refusal) != PAWL_OK) {
        client_ticket_fail(runtime_of(handle), ticket, refusal.failure);
        return;
    }
    bool caching = (request.flags & PAWL_CACHE) != 0 && !handle->guarded &&
                   request.after.size == 0 && request.page_limit == 0;
    struct text child = original->path;
    struct client_outcome outcome;
    /* A read must see its session's earlier changes and end after its earlier calls, so the cache
     * answers only when the queue is empty. */
    if (caching && client_queue_is_empty(queue) &&
        client_cache_find(handle->handles->cache, handle->cached, request.method, child,
                          &outcome)) {
        client_ticket_finish(runtime_of(handle), ticket, &outcome);
        return;
    }
    struct queued_call *call = client_queue_add(queue, &request, child, ticket);
    call->caching = caching;
    if (request.method == METHOD_ACQUIRE) {
        handle->lock.acquire = call;
        call->call.owner = handle->handles;
        call->call.on_deadline = on_acquire_deadline;
    }
    if (request.method == METHOD_RELEASE)
        client_lock_forget(&handle->lock, client_failure(PAWL_TIMED_OUT, "the wait was given up"));
    /* The handle stays guarded for good, since a later call to detach the sequencer might fail. */
    if (request.method == METHOD_SET_SEQUENCER) handle->guarded = true;
}

void client_handle_submit(struct client_handle *handle, const struct request *request,
                          struct client_ticket ticket, uint64_t now_ms)
{
    struct failure obstacle = client_session_obstacle(handle->handles->session, now_ms);
    if (obstacle.status == PAWL_OK) obstacle = handle_obstacle(handle, request->method);
    if (request->method == METHOD_CLOSE)
        close_handle(handle, ticket);
    else if (obstacle.status != PAWL_OK)
        client_ticket_fail(runtime_of(handle), ticket, obstacle);
    else
        submit(handle, request, ticket);
}
